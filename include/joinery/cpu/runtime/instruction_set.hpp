// Compiles a kernel once for each instruction set, and picks one at run time, so that nothing depends on -m flags.
//
// A kernel is one loop for every processor. Its functions on eight rows are overloaded for Portable and for Avx2. They
// take and give arrays, because the convention for passing a vector depends on the flags.
#pragma once

#include <cstddef>
#include <cstdint>

#include <joinery/core/config.hpp>

// nvcc's pass for the device needs no host code, and cannot take its vectors.
#if defined(__x86_64__) && !defined(__CUDA_ARCH__)
#define JOINERY_AVX2 [[gnu::target("avx2,bmi,bmi2,popcnt")]]
#endif

#if defined(__NVCC__)
#define JOINERY_UNROLL
#else
#define JOINERY_UNROLL _Pragma("GCC unroll 8")
#endif

namespace joinery {

enum class InstructionSet : std::uint8_t { portable, avx2, avx512 };

inline InstructionSet best_instruction_set() {
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2")) return InstructionSet::portable;
  const bool has_avx512 =
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return has_avx512 ? InstructionSet::avx512 : InstructionSet::avx2;
#else
  return InstructionSet::portable;
#endif
}

namespace detail {

struct Portable {};
struct Avx2 {};

// The rows of one vector. Arrays that kernels read or write have room up to a multiple of it.
inline constexpr std::size_t simd_width = 8;

// Kernels are passed by value, so that their stores cannot alias what they have captured.
template <class Kernel>
[[gnu::noinline]] auto run_portable(const Kernel kernel) {
  return kernel(Portable{});
}

#if defined(JOINERY_AVX2)
template <class Kernel>
JOINERY_AVX2 [[gnu::noinline, gnu::flatten]] auto run_avx2(const Kernel kernel) {
  return kernel(Avx2{});
}

// The compilers' own vectors and built-ins. <immintrin.h> would add half a second to every file.
namespace avx2 {

using Lanes = std::uint32_t __attribute__((vector_size(32)));
using Signed = int __attribute__((vector_size(32)));
using Floats = float __attribute__((vector_size(32)));
using Pairs = long long __attribute__((vector_size(32)));

JOINERY_AVX2 inline Lanes load(const void* source) {
  Lanes lanes;
  __builtin_memcpy(&lanes, source, sizeof lanes);
  return lanes;
}

JOINERY_AVX2 inline void store(void* destination, Lanes lanes) { __builtin_memcpy(destination, &lanes, sizeof lanes); }

// A bit for each lane that a comparison has set.
JOINERY_AVX2 inline std::uint32_t mask_of(Signed lanes) {
  return static_cast<std::uint32_t>(__builtin_ia32_movmskps256(Floats(lanes)));
}

JOINERY_AVX2 inline std::uint64_t equal_bits(const std::uint32_t* eight, std::uint32_t value) {
  return mask_of(load(eight) == value);
}

JOINERY_AVX2 inline Lanes permute(Lanes lanes, Lanes indices) {
  return Lanes(__builtin_ia32_permvarsi256(Signed(lanes), Signed(indices)));
}

// The high halves of the lanes' 64-bit products.
JOINERY_AVX2 inline Lanes multiply_high(Lanes lanes, std::uint32_t factor) {
  const auto factors = Signed(Lanes{} + factor);
  const auto even = Pairs(__builtin_ia32_pmuludq256(Signed(lanes), factors));
  const auto odd = Pairs(__builtin_ia32_pmuludq256(Signed(__builtin_ia32_psrlqi256(Pairs(lanes), 32)), factors));
  return Lanes(__builtin_ia32_pblendd256(Signed(__builtin_ia32_psrlqi256(even, 32)), Signed(odd), 0xaa));
}

// The set bits of lanes that are below 2^16.
JOINERY_AVX2 inline Lanes count_low_bits(Lanes lanes) {
  using Bytes = char __attribute__((vector_size(32)));
  const auto of_nibble = Bytes(Pairs{0x0302020102010100, 0x0403030203020201, 0x0302020102010100, 0x0403030203020201});
  const auto counts = Lanes(__builtin_ia32_pshufb256(of_nibble, Bytes((lanes | lanes << 12) & 0x0f0f'0f0f)));
  return counts * 0x0101'0101 >> 24;
}

// The low and the high halves of eight words.
JOINERY_AVX2 inline void split_halves(Pairs first, Pairs second, Lanes& low, Lanes& high) {
  low = Lanes(__builtin_ia32_permdi256(Pairs(__builtin_ia32_shufps256(Floats(first), Floats(second), 0x88)), 0xd8));
  high = Lanes(__builtin_ia32_permdi256(Pairs(__builtin_ia32_shufps256(Floats(first), Floats(second), 0xdd)), 0xd8));
}

template <class Word>
JOINERY_AVX2 void load_halves(const std::byte* words, Lanes& low, Lanes& high) {
  low = load(words);
  high = Lanes{};
  if constexpr (sizeof(Word) == 8) split_halves(Pairs(low), Pairs(load(words + sizeof low)), low, high);
}

}  // namespace avx2
#endif

// Calls kernel(Avx2{}) or kernel(Portable{}). The set is one that the processor has.
template <class Kernel>
auto run_kernel([[maybe_unused]] InstructionSet set, const Kernel& kernel) {
#if defined(JOINERY_AVX2)
  if (set != InstructionSet::portable) return run_avx2(kernel);
#endif
  return run_portable(kernel);
}

// The address need not be valid, so it is formed as an integer. The hint is for the outer caches: with the default one,
// a probe of a table beyond them took a tenth longer.
JOINERY_INLINE inline void prefetch(const void* base, std::size_t byte_offset = 0) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(base) + byte_offset), 0, 1);
  asm volatile("");  // or GCC takes a function that only prefetches for one without effect, and drops its calls
}

}  // namespace detail
}  // namespace joinery
