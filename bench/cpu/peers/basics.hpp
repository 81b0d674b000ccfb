// What the peers share: a hash and their tuning.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>

#include "cpu/common/output.hpp"
#include "cpu/common/pair_writer.hpp"

namespace joinery::bench::peers {

inline constexpr Row no_row = ~Row{0};
inline constexpr std::size_t batch_rows = 1024;
// How far the loops that do little else prefetch ahead. Their arrays have this many spare entries.
inline constexpr std::size_t lookahead = 40;

// One folded multiply: the cheapest hash that mixes both the high and the low bits.
struct IntegerHash {
  using is_avalanching = std::true_type;  // or Boost would mix again

  std::uint64_t operator()(std::uint64_t key) const {
    const auto product = __uint128_t{key} * 0x9e3779b97f4a7c15;
    return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64);
  }
};

// A table that stays in cache is faster with spare slots, which save collisions.
inline std::size_t with_spare_slots(std::size_t keys) { return keys < 55'000 ? 4 * keys : keys; }

// Shifts a hash down to one of at least `slots` slots.
inline int shift_for(std::size_t slots) {
  return 64 - std::countr_zero(std::bit_ceil(std::max<std::size_t>(slots, 2)));
}
inline std::size_t slots_for(int shift) { return std::size_t{1} << (64 - shift); }

template <class T>
using Array = std::unique_ptr<T[]>;  // NOLINT(*-c-arrays)

// Where a vector would spend time on zeros.
template <class T>
Array<T> uninitialised(std::size_t count) {
  return std::make_unique_for_overwrite<T[]>(count);  // NOLINT(*-c-arrays)
}

}  // namespace joinery::bench::peers
