// What each differently compiled copy of unit.cpp offers.
#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include <joinery/unchained_table.hpp>

namespace joinery::test {

using Keys = std::span<const std::uint64_t>;
using Pairs = std::vector<std::pair<std::uint32_t, std::uint32_t>>;
using SharedTable = UnchainedTable<std::uint64_t, std::uint32_t>;

struct Unit {
  SharedTable (*build)(Keys keys);
  Pairs (*probe_in_batches)(const SharedTable& table, Keys keys);
  Pairs (*probe_key_by_key)(const SharedTable& table, Keys keys);
  std::uint64_t (*crc_hash)(std::uint64_t key);  // the instruction in some units, and portable code in others
};

// Level 0 runs on every processor of its architecture.
template <int level>
Unit unit();

template <>
Unit unit<0>();
template <>
Unit unit<1>();
template <>
Unit unit<2>();

}  // namespace joinery::test
