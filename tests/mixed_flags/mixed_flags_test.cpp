// Translation units that were built with different -m flags share a table.
#include <algorithm>
#include <cstdint>
#include <map>
#include <vector>

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

#include "support/catch.hpp"
#include "unit.hpp"

namespace joinery::test {
namespace {

std::vector<Unit> units_this_processor_runs() {
  std::vector<Unit> units{unit<0>()};
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) units.push_back(unit<1>());
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")) units.push_back(unit<2>());
#elif defined(__linux__)
  if ((getauxval(AT_HWCAP) & HWCAP_CRC32) != 0) units.push_back(unit<1>());
#endif
  return units;
}

std::vector<std::uint64_t> make_keys(std::uint64_t rows, std::uint64_t distinct, std::uint64_t stride) {
  std::vector<std::uint64_t> keys(rows);
  for (std::uint64_t row = 0; row < rows; ++row) keys[row] = row % distinct * stride;
  return keys;
}

Pairs expected_pairs(Keys build, Keys probe) {
  std::map<std::uint64_t, std::vector<std::uint32_t>> rows_of;
  for (std::uint32_t row = 0; row < build.size(); ++row) rows_of[build[row]].push_back(row);
  Pairs pairs;
  for (std::uint32_t row = 0; row < probe.size(); ++row) {
    for (const std::uint32_t build_row : rows_of[probe[row]]) pairs.emplace_back(row, build_row);
  }
  return pairs;
}

bool same_pairs(Pairs found, const Pairs& expected) {
  std::ranges::sort(found);
  return found == expected;
}

TEST_CASE("a table built under one set of -m flags is probed under every other") {
  constexpr std::uint64_t rows = 6000;
  const auto distinct = GENERATE_COPY(as<std::uint64_t>{}, rows, rows / 3);
  const auto stride = GENERATE(as<std::uint64_t>{}, 1, 0x9e3779b97f4a7c15);  // a dense range, and hashed keys
  CAPTURE(distinct, stride);
  const auto build = make_keys(rows, distinct, stride);
  const auto probe = make_keys(2 * rows, 2 * distinct, stride);
  const Pairs expected = expected_pairs(build, probe);

  const std::vector<Unit> units = units_this_processor_runs();
  for (const Unit& builder : units) {
    const SharedTable table = builder.build(build);
    for (const Unit& prober : units) {
      CHECK(same_pairs(prober.probe_in_batches(table, probe), expected));
      CHECK(same_pairs(prober.probe_key_by_key(table, probe), expected));
    }
  }
}

TEST_CASE("the CRC hasher gives the same hashes under every set of -m flags") {
  for (const Unit& other : units_this_processor_runs()) {
    for (const std::uint64_t key : make_keys(100, 100, 0x0123456789abcdef)) {
      CHECK(other.crc_hash(key) == Crc32cHasher{}(key));
    }
  }
}

}  // namespace
}  // namespace joinery::test
