#include "unit.hpp"

#include <cstddef>

namespace joinery::test {
namespace {

SharedTable build(Keys keys) { return SharedTable(keys); }

Pairs probe_in_batches(const SharedTable& table, Keys keys) {
  Pairs pairs;
  std::vector<std::uint32_t> probe_rows(1000);
  std::vector<std::uint32_t> build_rows(1000);
  for (auto probe = table.probe(keys); !probe.done();) {
    const std::size_t count = probe.next(probe_rows, build_rows);
    for (std::size_t i = 0; i < count; ++i) pairs.emplace_back(probe_rows[i], build_rows[i]);
  }
  return pairs;
}

Pairs probe_key_by_key(const SharedTable& table, Keys keys) {
  Pairs pairs;
  for (std::uint32_t row = 0; row < keys.size(); ++row) {
    table.for_each_match(keys[row], [&](std::uint32_t build_row) { pairs.emplace_back(row, build_row); });
  }
  return pairs;
}

std::uint64_t crc_hash(std::uint64_t key) { return Crc32cHasher{}(key); }

}  // namespace

template <>
Unit unit<UNIT_LEVEL>() {
  return {build, probe_in_batches, probe_key_by_key, crc_hash};
}

}  // namespace joinery::test
