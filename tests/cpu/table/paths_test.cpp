// Every path that the CPU table chooses from its data, at the least size that reaches it.
#include <cstdint>
#include <string>
#include <vector>

#include "cpu/table_check.hpp"
#include "support/watched_resource.hpp"

namespace joinery::test::cpu {
namespace {

using Table = UnchainedTable<std::uint64_t>;
using Oracle = TableOracle<std::uint64_t, std::uint32_t>;

constexpr std::uint64_t minus_one = ~std::uint64_t{0};

struct Build {
  std::string name;
  Bits keys;
  std::string explained = "layout: home lines";
};

std::vector<Build> hashed_builds() {
  return {
      {"two keys", unique_keys(2)},
      {"unique, in cache", unique_keys(1000)},
      {"one repeat", joined(unique_keys(5000), {scatter(17)})},
      {"repeated", repeated_keys(5000, 3000)},
      {"long runs", repeated_keys(5000, 40)},
      {"the word of a free place", joined(unique_keys(500), {0})},
      {"partitioned, unique", unique_keys(partitioned), "tags first"},
      {"partitioned, one repeat", joined(unique_keys(partitioned), {scatter(17)})},
      {"partitioned, repeated", repeated_keys(partitioned, 50'000)},
      {"partitioned, long runs", repeated_keys(partitioned, 5000)},
      {"only hot keys", repeated_keys(partitioned, 100)},
      {"hot keys, until the end", joined(repeated_keys(partitioned, 100), unique_keys(5000))},
      {"one hot key", hot_key(partitioned, 55), "longest run 38500"},
      {"outlier first", joined({1'000'000'000}, sequence(partitioned))},
      {"outlier last", joined(sequence(partitioned), {1'000'000'000})},
      {"high bits", sequence(partitioned, 0, std::uint64_t{1} << 47)},
  };
}

std::vector<Build> range_builds() {
  const std::string no_load = "no load";
  const std::string values = "one load from an array of values";
  const std::string rank = "a rank from the directory; the keys came in order";
  const std::string rank_and_values = "a rank from the directory, then a value";
  const std::size_t large = detail::unpartitioned_range_rows + 1;
  return {
      {"one row", {5}, no_load},
      {"one key", Bits(partitioned, scatter(3)), values},
      {"a whole slot", sequence(16, 32), no_load},
      {"gapless", sequence(partitioned), no_load},
      {"gaps", sequence(partitioned, 11, 3), rank},
      {"descending", sequence(partitioned, 1'000'000, minus_one - 1), values},
      {"shuffled", shuffled(sequence(partitioned, 11, 3)), values},
      {"shuffled, with wide gaps", shuffled(sequence(partitioned, 11, 19)), rank_and_values},
      {"sorted repeats", sequence(partitioned, 11, 2, 3), values},
      {"shuffled repeats, with wide gaps", shuffled(sequence(partitioned, 11, 50, 7)), rank_and_values},
      {"a hot key", joined(sequence(partitioned), Bits(20'000, 77)), values},
      {"partitioned", shuffled(sequence(large, 11, 3)), values},
      {"partitioned repeats, and a hot key", joined(shuffled(sequence(large, 11, 2, 3)), Bits(20'000, 77)), values},
      {"partitioned repeats, with wide gaps", shuffled(sequence(large, 11, 50, 7)), rank_and_values},
      {"the same sequence twice", joined(sequence(partitioned / 2), sequence(partitioned / 2)), values},
      {"two far clusters", joined(sequence(partitioned / 2, 1'500'000), sequence(partitioned / 2)), rank_and_values},
      {"at the greatest key", sequence(1000, minus_one - 999), no_load},
      {"around zero", sequence(2000, minus_one - 1000, 2), values},
      {"across the sign bit", sequence(1000, minus_one / 2 - 500), no_load},
  };
}

void check_build(const Build& build, std::initializer_list<Options> variants) {
  CAPTURE(build.name);
  const Oracle oracle(build.keys, row_numbers(build.keys.size()));
  const Bits probe = thorough_probe(build.keys);
  for (Options options : variants) {
    CAPTURE(options.instruction_set, options.compact);
    WatchedResource memory;
    options.memory = &memory;
    const Table table(build.keys, options);
    if (!options.compact) CHECK_THAT(table.explain(), ContainsSubstring(build.explained));
    CHECK_THAT(table.explain(), !ContainsSubstring("crowded"));
    CHECK(table.memory_bytes() == memory.held);
    oracle.check(table, probe, options.instruction_set == InstructionSet::avx2 ? 7 : 3000);
  }
}

TEST_CASE("each layout gives the right pairs, in the probe's order and then the build's", "[table]") {
  for (const Build& build : GENERATE(hashed_builds(), range_builds())) {
    check_build(
        build,
        {{.instruction_set = InstructionSet::portable}, {.instruction_set = InstructionSet::avx2}, {.compact = true}});
  }
}

TEST_CASE("each layout gives the same pairs on several workers", "[table][threads]") {
  ThreadPool pool(3);
  for (const Build& build : GENERATE(hashed_builds(), range_builds())) check_build(build, {{.executor = &pool}});
  check_build({"most partitions empty", repeated_keys(8 * partitioned, 3)}, {{.executor = &pool}});
}

TEST_CASE("a compact table is searched through its directory", "[table]") {
  CHECK_THAT(Table(unique_keys(1000), {.compact = true}).explain(), ContainsSubstring("layout: compact"));
}

TEST_CASE("a table beyond the cache has full lines, and finds the keys that overflow them", "[table]") {
  const Bits keys = unique_keys(460'000);
  const Table table(keys);
  CHECK(table.layout().statistics.overflowed_keys > keys.size() / 50);
  Oracle(keys, row_numbers(keys.size())).check(table, joined(keys, probe_of(keys, 50'000, 5)));
}

TEST_CASE("every size around a vector and a batch is right", "[table]") {
  for (const std::size_t around : {2U, 16U, 64U, 128U, 1024U, 2048U}) {
    for (const std::size_t rows : {around - 1, around, around + 1}) {
      for (const Bits& keys :
           {unique_keys(rows), repeated_keys(rows, rows), sequence(rows, 0, 2), sequence(rows, 9, 1, 2)}) {
        CAPTURE(rows, keys.back());
        const Oracle oracle(keys, row_numbers(rows));
        oracle.check(Table(keys), keys, rows);
        oracle.check(Table(keys), thorough_probe(keys), 1);
      }
    }
  }
}

TEST_CASE("a probe's hit rate may change at any row", "[table]") {
  const Bits keys = GENERATE(unique_keys(30'000), repeated_keys(30'000, 20'000));
  Bits probe;
  for (const std::size_t rows : {3001U, 1500U, 700U, 513U, 64U}) {
    probe = joined(joined(probe, probe_of(keys, rows, 100)), probe_of(keys, rows, 0));
  }
  Oracle(keys, row_numbers(keys.size())).check(Table(keys), probe);
}

TEST_CASE("sorted foreign keys are right, also where they jump, go back or miss", "[table]") {
  const std::uint64_t first = GENERATE(std::uint64_t{0}, std::uint64_t{0xffff'f000});
  const std::uint64_t step = GENERATE(1U, 4U, 19U);
  const Bits keys = shuffled(sequence(3000, first, step));
  const Oracle oracle(keys, row_numbers(keys.size()));
  for (const InstructionSet set : {InstructionSet::portable, InstructionSet::avx2}) {
    const Table table(keys, {.instruction_set = set});
    for (const std::uint64_t change : {std::uint64_t{0}, std::uint64_t{1}, 16 * step, 0 - 3 * step, minus_one << 32}) {
      CAPTURE(first, step, set, change);
      Bits probe = sequence(4 * keys.size(), first, step, 4);
      probe[1500 + change % 16] += change;
      oracle.check(table, probe);
    }
  }
}

TEST_CASE("at most one absent key in 150 passes the tags, on ordinary key patterns", "[table]") {
  const std::uint64_t step =
      GENERATE(scatter(0), std::uint64_t{1000}, std::uint64_t{1} << 16, std::uint64_t{1} << 32, std::uint64_t{1} << 44);
  const std::size_t rows = 200'000;
  const Table table(sequence(rows, 0, step));
  std::size_t passed = 0;
  for (const std::uint64_t key : sequence(rows, rows * step, step)) passed += table.may_contain(key) ? 1U : 0U;
  CHECK(passed <= rows / 150);
}

using Pair = Composite<std::int64_t, std::int64_t>;

// The build's pairs, and for the probe each of them again with either field moved by a power of two.
void check_pairs(const Bits& firsts, const Bits& seconds, bool is_packed) {
  const auto first = narrowed<std::int64_t>(firsts);
  const auto second = narrowed<std::int64_t>(seconds);
  const UnchainedTable<Pair> table(columns(first, second));
  CHECK(table.layout().has(detail::Part::packing) == is_packed);
  CHECK(table.count_matches(columns(first, second)) == first.size());
  for (unsigned bit = 0; bit < 64; ++bit) {
    const auto moved = [bit](const Bits& keys) {
      return generate(keys.size(), [&](std::uint64_t row) {
        return static_cast<std::int64_t>(keys[row] + (std::uint64_t{1} << bit));
      });
    };
    const auto other_first = moved(firsts);
    const auto other_second = moved(seconds);
    REQUIRE(table.count_matches(columns(other_first, second)) + table.count_matches(columns(first, other_second)) == 0);
    REQUIRE(table.contains(make_composite(first[bit], second[bit])));
    REQUIRE_FALSE(table.contains(make_composite(first[bit], other_second[bit])));
  }
}

TEST_CASE("records are packed into words if their values fit, and values beyond those match nothing", "[table]") {
  const std::size_t rows = 3000;
  check_pairs(sequence(rows, minus_one - 500, 3), shuffled(sequence(rows, 1U << 31, 5)), true);
  check_pairs(unique_keys(rows), Bits(rows, 7), true);
  check_pairs(Bits(rows, minus_one), sequence(rows, 0, 3), true);
  check_pairs(sequence(rows, 0, 1'400'000), sequence(rows, 0, 1'400'000), true);
  check_pairs(sequence(rows, 0, 1'400'000), sequence(rows, 0, 1'500'000), false);
  check_pairs(joined(sequence(rows), {minus_one / 2}), sequence(rows + 1), false);
}

}  // namespace
}  // namespace joinery::test::cpu
