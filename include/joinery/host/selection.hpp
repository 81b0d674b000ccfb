// Turns a batch's flags or bits into the list of their indices.
//
// Loops over a batch write one flag per row, and select afterwards. Appending to a list as they go
// would make each store's address wait for the row's loads, which took 1.8 ns a row in place of 0.5.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

#include <joinery/core/config.hpp>
#include <joinery/core/validity.hpp>
#include <joinery/host/instruction_set.hpp>
#include <joinery/host/memory.hpp>

namespace joinery::detail {

// Rows handled at a time. Each batch waits once for memory, which cost a selective probe 5% more at 512.
inline constexpr std::size_t batch_rows = 1024;

// The rows and candidates that one call of next() may go through: a millisecond or so.
inline constexpr std::size_t work_per_call = std::size_t{1} << 16;

// A value for each row of a batch. Loops may run on to the end of a vector, or prefetch ahead.
template <class T>
using BatchArray = Uninitialized<T, batch_rows + 64>;

using Flags = BatchArray<std::uint8_t>;  // each 0 or 1
using Selection = BatchArray<std::uint16_t>;
using BatchBits = std::array<std::uint64_t, batch_rows / 64>;

struct SetBitTable {
  std::array<std::array<std::uint16_t, 8>, 256> indices{};
  std::array<std::uint8_t, 256> counts{};

  constexpr SetBitTable() {
    for (std::size_t byte = 0; byte < 256; ++byte) {
      for (std::uint16_t bit = 0; bit < 8; ++bit) {
        if (((byte >> bit) & 1) != 0) indices[byte][counts[byte]++] = bit;
      }
    }
  }
};

alignas(cache_line) inline constexpr SetBitTable set_bit_table;

// Lists which of the first `count` bits equal `wanted`, in order, and returns their number.
inline std::size_t select_bits(const BatchBits& bits, std::size_t count, bool wanted, Selection& selection) {
  using Eight = std::uint16_t __attribute__((vector_size(16)));
  std::size_t selected = 0;
  for (std::size_t first = 0; first < count; first += 64) {
    std::uint64_t word = wanted ? bits[first / 64] : ~bits[first / 64];
    if (count - first < 64) word &= low_bits(count - first);
    if (word == 0) continue;
    Eight base = Eight{} + static_cast<std::uint16_t>(first);
    JOINERY_UNROLL(8)
    for (std::size_t part = 0; part < 8; ++part) {
      const std::size_t byte = (word >> 8 * part) & 0xff;
      Eight indices;  // load() and store() are device code too, where nvcc allows no vectors
      std::memcpy(&indices, set_bit_table.indices[byte].data(), sizeof indices);
      indices += base;
      std::memcpy(&selection[selected], &indices, sizeof indices);
      selected += set_bit_table.counts[byte];
      base += 8;
    }
  }
  return selected;
}

// Packs 64 flags into a word.
JOINERY_INLINE inline std::uint64_t flags_to_bits(const std::uint8_t* flags) {
  std::uint64_t word = 0;
#if defined(__x86_64__)
  JOINERY_UNROLL(4)
  for (std::size_t part = 0; part < 64; part += 16) {
    const __m128i sixteen = _mm_loadu_si128(reinterpret_cast<const __m128i*>(flags + part));
    word |= static_cast<std::uint64_t>(_mm_movemask_epi8(_mm_slli_epi16(sixteen, 7))) << part;
  }
#else
  JOINERY_UNROLL(8)
  for (std::size_t part = 0; part < 64; part += 8) {
    // The multiplication gathers the low bits of eight bytes in the top one.
    word |= load<std::uint64_t>(flags + part) * 0x0102'0408'1020'4080 >> 56 << part;
  }
#endif
  return word;
}

// As select_bits(), for flags.
inline std::size_t select_flags(Flags& flags, std::size_t count, bool wanted, Selection& selection) {
  std::memset(&flags[count], 0, 64);
  BatchBits bits;
  for (std::size_t first = 0; first < count; first += 64) bits[first / 64] = flags_to_bits(&flags[first]);
  return select_bits(bits, count, wanted, selection);
}

// Calls step(i) for the `lanes` rows from `first`, unless they lie past `count`. A stage that trails
// another starts below 0, which wraps past any count.
template <class Step>
JOINERY_INLINE inline void for_each_in_group(std::size_t first, std::size_t count, const Step& step) {
  if (first >= count) return;
  JOINERY_UNROLL(16)
  for (std::size_t lane = 0; lane < lanes; ++lane) step(first + lane);
}

// Sets the bits of the `lanes` rows from `first` to test(row). A loop that also stores a value for
// each row took 1.0 ns a row this way, and 1.5 with a second store for a flag.
template <class Test>
JOINERY_INLINE inline void test_group(std::size_t first, BatchBits& bits, const Test& test) {
  std::uint32_t group = 0;
  JOINERY_UNROLL(16)
  for (std::size_t lane = 1; lane <= lanes; ++lane) group = 2 * group + std::uint32_t{test(first + lanes - lane)};
  store(reinterpret_cast<std::byte*>(bits.data()) + first / 8, static_cast<std::uint16_t>(group));
}

// Calls step(i) for i in [0, count) and on to the end of the last vector.
template <class Step>
JOINERY_INLINE inline void for_each_lane(std::size_t count, const Step& step) {
  for (std::size_t first = 0; first < count; first += lanes) {
    JOINERY_VECTOR_LOOP
    for (std::size_t lane = 0; lane < lanes; ++lane) step(first + lane);
  }
}

// The same for arrays that end at `count`.
template <class Step>
JOINERY_INLINE inline void for_each_row(std::size_t count, const Step& step) {
  for_each_lane(count / lanes * lanes, step);
  for (std::size_t i = count / lanes * lanes; i < count; ++i) step(i);
}

// Calls step(i, indices[i]) for i in [0, count), for steps that store through their index. Reading
// four indices ahead of their stores keeps each from waiting on the store before it.
template <class Index, class Step>
JOINERY_INLINE inline void for_each_index(const Index* indices, std::size_t count, const Step& step) {
  std::size_t i = 0;
  for (; i + 4 <= count; i += 4) {
    const std::array<std::uint32_t, 4> four{indices[i], indices[i + 1], indices[i + 2], indices[i + 3]};
    JOINERY_UNROLL(4)
    for (std::size_t j = 0; j < 4; ++j) step(i + j, four[j]);
  }
  for (; i < count; ++i) step(i, indices[i]);
}

JOINERY_INLINE inline void select_all(std::size_t count, Selection& selection) {
  using Eight = std::uint16_t __attribute__((vector_size(16)));
  Eight indices{0, 1, 2, 3, 4, 5, 6, 7};
  JOINERY_UNROLL(4)
  for (std::size_t first = 0; first < count; first += 8, indices += 8) {
    std::memcpy(&selection[first], &indices, sizeof indices);
  }
}

}  // namespace joinery::detail
