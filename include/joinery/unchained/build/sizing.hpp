// How large a table's directory is, and how much memory a build may need.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include <joinery/unchained/layout.hpp>

namespace joinery::detail {

inline constexpr unsigned most_slot_bits = 31;

// Up to this size a table trades memory for speed.
inline constexpr std::size_t small_table_bytes = std::size_t{4} << 20;

// The paper's rule: the power of two that holds 1.125 slots a key.
constexpr unsigned tight_slot_bits(std::size_t keys) {
  const auto bits = static_cast<unsigned>(std::countr_zero(std::bit_ceil(keys + keys / 8)));
  return std::clamp(bits, 1U, most_slot_bits);
}

// A small table gets up to four times those slots: a probe of 1,000 keys took 3.2 ns without, and 2.4 with.
constexpr unsigned slot_bits_for(std::size_t keys, std::size_t tuple_bytes) {
  unsigned bits = tight_slot_bits(keys);
  const unsigned widest = bits + 2;
  while (bits < widest && (sizeof(std::uint64_t) << (bits + 1)) + tuple_bytes < small_table_bytes) ++bits;
  return bits;
}

// The directory and tuples of a hashed table of unique keys, which no other large table exceeds.
template <class Format>
constexpr std::size_t full_table_bytes(std::size_t rows) {
  const std::size_t tuple_bytes = rows * Format::tuple_size;
  return tuple_bytes + (sizeof(std::uint64_t) << slot_bits_for(rows, tuple_bytes));
}

// A table mapped by range may be as large as a hashed one. A small one may take up to eight words a row.
template <class Format>
constexpr std::size_t range_table_budget(std::size_t rows) {
  const std::size_t generous = rows * (Format::tuple_size + 8 * sizeof(std::uint64_t));
  return std::max(full_table_bytes<Format>(rows), std::min(generous, small_table_bytes - 4 * cache_line));
}

// What a build from whole columns keeps its peak within.
template <class Format>
constexpr std::size_t peak_build_bytes(std::size_t rows) {
  return full_table_bytes<Format>(rows) / 10 * 13;
}

}  // namespace joinery::detail
