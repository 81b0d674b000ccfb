// The three phases of a build one at a time, and what a build does about keys that crowd.
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "cpu/table_check.hpp"
#include "support/crafted_keys.hpp"

namespace joinery::test::cpu {
namespace {

using Table = UnchainedTable<std::uint64_t>;
using Oracle = TableOracle<std::uint64_t, std::uint32_t>;
using Phase = detail::Build::Phase;

TEST_CASE("count finds each partition's keys and runs, scan their places, and scatter fills those", "[table]") {
  using KeyTraits = detail::KeyTraits<std::uint64_t, DefaultHasher>;
  const Bits keys = joined(joined(unique_keys(60'000), unique_keys(500)), Bits(30'000, 7));
  const KeyTraits::Source<Bits> source(as_column(keys));
  const detail::ColumnPayloads payloads(source, RowNumbers{}, std::type_identity<std::uint32_t>{});
  const DefaultHasher hasher;
  const Options options = detail::checked({});
  MemoryMeter meter;
  detail::Build build(source, KeyTraits::first_form(hasher), KeyTraits::record_work(), payloads, options, meter);

  build.advance_to(Phase::counted);
  const detail::Counts& counts = build.counts();
  detail::KeyCounts total;
  for (const detail::Partition& partition : counts.partitions) {
    total = {total.rows + partition.rows, total.keys + partition.keys, total.runs + partition.runs,
             total.run_rows + partition.run_rows};
  }
  CHECK(counts.partitions.size() == keys.size() / detail::partition_rows);
  CHECK((total.rows == 60'500 && total.keys == 60'000 && total.runs == 500 && total.run_rows == 1000));
  REQUIRE(counts.hot.size() == 1);
  CHECK((counts.hot[0].word == 7 && counts.hot[0].rows == 30'000));

  build.advance_to(Phase::scanned);
  const detail::PrefixSums& sums = build.sums();
  for (std::size_t i = 0; i < counts.partitions.size(); ++i) {
    CHECK(sums.starts[i + 1].key - sums.starts[i].key == counts.partitions[i].all_keys());
    CHECK(sums.starts[i + 1].run_row - sums.starts[i].run_row == counts.partitions[i].run_rows);
  }
  CHECK((sums.end().key == 60'001 && sums.end().run == 501 && sums.end().run_row == 31'000));

  build.advance_to(Phase::scattered);
  Oracle(keys, row_numbers(keys.size())).check(Table(build.finish(), options, hasher), thorough_probe(keys));
}

const std::uint64_t first_seed = detail::first_hash_seed(0);

template <class Code>
Bits keys_with_codes(std::size_t rows, const Code& code) {
  return generate(rows, [&](std::uint64_t row) {
    return key_with_code(detail::low_half(code(row)), detail::low_half(row), first_seed);
  });
}

void check_spread(const Bits& keys, std::uint32_t retries) {
  const Oracle oracle(keys, row_numbers(keys.size()));
  for (const bool is_compact : {false, true}) {
    const Table table(keys, {.compact = is_compact});
    CAPTURE(table.explain());
    CHECK(table.layout().retries <= retries);
    CHECK(table.layout().statistics.longest_slot <= 20);
    CHECK(table.layout().statistics.overflowed_keys <= keys.size() / 5 + 64);
    oracle.check(table, keys);
    CHECK(load_table<Table>(store_table(table)).count_matches(keys) == table.count_matches(keys));
  }
}

TEST_CASE("keys that were made by inverting the hash get another seed", "[table]") {
  const std::size_t rows = GENERATE(std::size_t{300}, std::size_t{9000}, 2 * partitioned);
  const Bits one_code = keys_with_codes(rows, [](std::uint64_t) { return 77U; });
  CHECK_THAT(Table(one_code).explain(), ContainsSubstring("under a new seed, since the slots were crowded"));
  check_spread(one_code, 1);
  check_spread(joined(one_code, one_code), 1);
  check_spread(joined(unique_keys(rows), keys_with_codes(100, [](std::uint64_t) { return 5U; })), 1);
  check_spread(keys_with_codes(rows, [](std::uint64_t row) { return scatter(row) >> 34; }), 1);
  check_spread(keys_with_codes(rows, [](std::uint64_t row) { return scatter(row / 18) >> 32; }), 1);
  check_spread(keys_with_codes(rows, [](std::uint64_t row) { return (scatter(row) >> 32) & 0xfe7f'ffff; }), 1);
}

TEST_CASE("keys that an engine has shuffled by the library's hash need no other seed", "[table]") {
  Bits shuffled_here = unique_keys(4 * partitioned);
  std::erase_if(shuffled_here, [](std::uint64_t key) { return bucket_of(DefaultHasher{}(key), 4) != 1; });
  check_spread(shuffled_here, 0);
}

TEST_CASE("a range whose rows crowd into one partition is hashed instead", "[table]") {
  const Bits keys = joined(shuffled(sequence(135'000, 0, 1, 10)), {3'000'000});
  CHECK_THAT(Table(keys).explain(), ContainsSubstring("home lines"));
  check_spread(keys, 0);
}

struct Constant {
  std::uint64_t operator()(std::uint64_t /*key*/) const { return 1; }
};

TEST_CASE("a build does without hashes of the user's or the engine's that crowd", "[table]") {
  const Bits keys = unique_keys(20'000);
  const UnchainedTable<std::uint64_t, std::uint32_t, Constant> table(keys);
  CHECK_THAT(table.explain(), ContainsSubstring("hash: the library's"));
  Oracle(keys, row_numbers(keys.size())).check(table, thorough_probe(keys));

  const auto strings = generate(keys.size(), [&](std::uint64_t row) { return std::to_string(keys[row]); });
  const Bits hashes(keys.size(), 9);
  const JoinOperator join(JoinKind::inner, with_hashes(strings, hashes));
  CHECK_THAT(join.explain(), ContainsSubstring("hash: the library's"));
  CHECK(join.probe(with_hashes(strings, hashes)).count() == keys.size());
}

struct Point {
  double x;
  bool operator==(const Point&) const = default;
};

struct PointHasher {
  std::uint64_t operator()(const Point& point) const {
    return std::isnan(point.x) || point.x < 0 ? 0 : std::hash<double>{}(point.x);
  }
};

TEST_CASE("keys that do not equal themselves are left out, and keys with one hash are still told apart", "[table]") {
  auto points = generate(40'000, [](std::uint64_t) { return Point{std::nan("")}; });
  for (int x = -200; x < 200; ++x) points.push_back({static_cast<double>(x)});
  const UnchainedTable<Point, std::uint32_t, PointHasher> table(points);
  CHECK(table.size() == 400);
  CHECK(table.count_matches(points) == 400);
  CHECK(table.count(Point{-7}) == 1);
}

}  // namespace
}  // namespace joinery::test::cpu
