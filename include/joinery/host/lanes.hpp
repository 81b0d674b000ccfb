// Vectors of 32-bit lanes, in the vector extension that GCC and Clang have for every processor.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include <joinery/core/config.hpp>

#define JOINERY_PRAGMA(text) _Pragma(#text)
#if defined(__NVCC__)
#define JOINERY_UNROLL(count)
#define JOINERY_VECTOR_LOOP
#elif defined(__clang__)
#define JOINERY_UNROLL(count) JOINERY_PRAGMA(unroll count)
#define JOINERY_VECTOR_LOOP
#else
#define JOINERY_UNROLL(count) JOINERY_PRAGMA(GCC unroll count)
// GCC vectorises a short loop only if it has not unrolled it first, and knows that its arrays are distinct.
#define JOINERY_VECTOR_LOOP _Pragma("GCC ivdep") _Pragma("GCC unroll 4")
#endif

#if defined(__clang__)
#define JOINERY_SHUFFLE(Indices, first, second, ...) __builtin_shufflevector(first, second, __VA_ARGS__)
#else
#define JOINERY_SHUFFLE(Indices, first, second, ...) __builtin_shuffle(first, second, Indices{__VA_ARGS__})
#endif

namespace joinery::detail {

// The lanes of the widest vector. Batches are padded to a multiple of it.
inline constexpr std::size_t lanes = 16;

template <std::size_t width>
struct VectorOf;
template <>
struct VectorOf<4> {
  using type = std::uint32_t __attribute__((vector_size(16)));
};
template <>
struct VectorOf<8> {
  using type = std::uint32_t __attribute__((vector_size(32)));
};
template <>
struct VectorOf<16> {
  using type = std::uint32_t __attribute__((vector_size(64)));
};

#if defined(__clang__) && defined(__x86_64__)
// Clang's vector extension has no shuffle by indices that are known only at run time.
[[gnu::target("avx2")]] inline void permute_eight(VectorOf<8>::type& picked, const VectorOf<8>::type& values,
                                                  const VectorOf<8>::type& indices) {
  using Signed = int __attribute__((vector_size(32)));
  picked = reinterpret_cast<VectorOf<8>::type>(
      __builtin_ia32_permvarsi256(reinterpret_cast<Signed>(values), reinterpret_cast<Signed>(indices)));
}
#endif

// Vectors are never passed or returned by value, because that convention depends on the -m flags.
template <std::size_t lane_count>
struct Lanes {
  static constexpr std::size_t width = lane_count;
  using Vector = typename VectorOf<width>::type;

  JOINERY_INLINE static void load(Vector& vector, const void* source) { std::memcpy(&vector, source, sizeof vector); }
  JOINERY_INLINE static void store(void* destination, const Vector& vector) {
    std::memcpy(destination, &vector, sizeof vector);
  }

  // Loads `width` words of 4 or 8 bytes as their low and high halves.
  template <class Word>
  JOINERY_INLINE static void load_halves(Vector& low, Vector& high, const void* words) {
    if constexpr (sizeof(Word) == 4) {
      load(low, words);
      high = Vector{};
    } else {
      Vector first;
      Vector second;
      load(first, words);
      load(second, static_cast<const std::byte*>(words) + sizeof first);
      if constexpr (width == 8) {
        split_eight(low, high, first, second);
      } else {
        take_alternate<0>(low, first, second, std::make_integer_sequence<std::uint32_t, width>{});
        take_alternate<1>(high, first, second, std::make_integer_sequence<std::uint32_t, width>{});
      }
    }
  }

  // Picks from the `width` values at `source` by the low bits of each index. Only for AVX2's width.
  JOINERY_INLINE static void pick([[maybe_unused]] Vector& picked, const void* source,
                                  [[maybe_unused]] const Vector& indices) {
    Vector values;
    load(values, source);
#if !defined(__clang__)
    picked = __builtin_shuffle(values, indices);
#elif defined(__x86_64__)
    permute_eight(picked, values, indices);
#endif
  }

  // Replaces values below 2^16 with their numbers of set bits.
  JOINERY_INLINE static void count_bits(Vector& bits) {
    bits -= (bits >> 1) & 0x5555;
    bits = (bits & 0x3333) + ((bits >> 2) & 0x3333);
    bits = (bits + (bits >> 4)) & 0x0f0f;
    bits = (bits + (bits >> 8)) & 0x1f;
  }

  JOINERY_INLINE static bool any(const Vector& vector) {
    std::uint32_t bits = 0;
    for (std::size_t lane = 0; lane < width; ++lane) bits |= vector[lane];
    return bits != 0;
  }

  // Calls step(i) for each vector of the `lanes` positions from `first`.
  template <class Step>
  JOINERY_INLINE static void for_group(std::size_t first, const Step& step) {
    JOINERY_UNROLL(4)
    for (std::size_t lane = 0; lane < lanes; lane += width) step(first + lane);
  }

 private:
  template <std::uint32_t start, std::uint32_t... lane>
  JOINERY_INLINE static void take_alternate(Vector& result, const Vector& first, const Vector& second,
                                            std::integer_sequence<std::uint32_t, lane...> /*lanes*/) {
    result = JOINERY_SHUFFLE(Vector, first, second, (2 * lane + start)...);
  }

  // AVX2 is slow to move single lanes between the halves of a vector, so this moves pairs of them.
  JOINERY_INLINE static void split_eight(Vector& low, Vector& high, const Vector& first, const Vector& second) {
    using Floats = float __attribute__((vector_size(32)));
    using Pairs = std::uint64_t __attribute__((vector_size(32)));
    const auto a = __builtin_bit_cast(Floats, first);
    const auto b = __builtin_bit_cast(Floats, second);
    const auto even = __builtin_bit_cast(Pairs, JOINERY_SHUFFLE(Vector, a, b, 0, 2, 8, 10, 4, 6, 12, 14));
    const auto odd = __builtin_bit_cast(Pairs, JOINERY_SHUFFLE(Vector, a, b, 1, 3, 9, 11, 5, 7, 13, 15));
    low = __builtin_bit_cast(Vector, JOINERY_SHUFFLE(Pairs, even, even, 0, 2, 1, 3));
    high = __builtin_bit_cast(Vector, JOINERY_SHUFFLE(Pairs, odd, odd, 0, 2, 1, 3));
  }
};

}  // namespace joinery::detail
