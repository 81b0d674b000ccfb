// Inputs for the tests of the filter and the partitioner.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>
#include <random>
#include <vector>

namespace joinery::test::routing {

using RowIds = std::vector<std::uint32_t>;

template <class Key>
std::vector<Key> random_keys(std::size_t rows, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<Key> keys(rows);
  for (Key& key : keys) key = static_cast<Key>(random());
  return keys;
}

template <class Key>
std::vector<Key> keys_from(Key first, std::size_t rows) {
  std::vector<Key> keys(rows);
  std::iota(keys.begin(), keys.end(), first);
  return keys;
}

inline constexpr std::size_t validity_offset = 5;

// Half the rows are null, from bit validity_offset.
inline std::vector<std::uint8_t> random_validity(std::size_t rows) {
  return random_keys<std::uint8_t>((validity_offset + rows + 7) / 8, 99);
}

// Row by row, the same keys in other bits.
inline const std::vector<double> odd_floats = {0.0, std::numeric_limits<double>::quiet_NaN(), -2.5};
inline const std::vector<double> odd_floats_respelled = {-0.0, std::bit_cast<double>(0xfff0'0000'0000'0123), -2.5};

}  // namespace joinery::test::routing
