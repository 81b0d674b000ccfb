// Keys of several columns whose types are known at compile time, and IS NOT DISTINCT FROM.
#pragma once

#include <cstdint>

#include "suite/properties.hpp"

// NOLINTBEGIN(misc-definitions-in-headers): a program includes this once
namespace joinery::test::suite {

using NarrowKey = Columns<Array<std::int16_t>, Array<std::int32_t>>;
using WideKey = Columns<Array<std::int8_t>, Array<double>, Array<std::int32_t>, Array<std::int64_t>>;
using TwoStrings = Columns<ArrowStrings, NullsEqual<ArrowStrings>>;
using NullsEqualKey = OneColumn<NullsEqual<Array<std::int32_t>>>;

TEST_CASE("every kind is right on composites, narrow and wide", "[suite]") {
  check_properties<NarrowKey>();
  check_properties<WideKey>();
  check_properties<HashedBy<TwoStrings, Crc32cHasher>>();
}

TEST_CASE("every kind is right where nulls are equal", "[suite]") { check_properties<NullsEqualKey>(); }

TEST_CASE("every kind is right on selected rows with the engine's hashes", "[suite]") {
  check_properties<Selected<WithHashes<NarrowKey>>>();
}

TEST_CASE("equal nulls match whatever bytes lie under them, and match no value", "[suite]") {
  Rows expected{{0, 0}};
  for (Row row = 1; row <= 20; ++row) expected.push_back({row, 1});
  Values probe(21, null);
  probe[0] = 0;
  check_answer<NullsEqualKey>({JoinKind::inner}, {{{0, null}}}, {{probe}}, expected);
}

TEST_CASE("a null in any one column keeps a row from matching", "[suite]") {
  const Side keys{{{null, 0, 0, 0}, {0.0, null, 0.0, 0.0}, {0, 0, null, 0}, {0, 0, 0, null}}};
  check_answer<WideKey>({JoinKind::inner}, keys, keys, {});
}

TEST_CASE("bytes do not move between the strings of a key", "[suite]") {
  const Side build{{{"p", "", "p"}, {"pq", "p", null}}};
  const Side probe{{{"pp", "p", "ppq", "p"}, {"q", "", "", "pq"}}};
  check_answer<HashedBy<TwoStrings, Crc32cHasher>>({JoinKind::inner}, build, probe, {{3, 0}});
}

TEST_CASE("IN over two columns is unknown only where the columns without a null agree", "[suite]") {
  const Side list{{{7, null}, {7, 2}}};
  const Side rows{{{7, 8, 9, null}, {7, 8, null, 2}}};
  check_answer<NarrowKey>(
      {JoinKind::mark}, list, rows,
      {{0, no_row, Mark::yes}, {1, no_row, Mark::no}, {2, no_row, Mark::unknown}, {3, no_row, Mark::unknown}});
  check_answer<NarrowKey>({JoinKind::null_aware_anti}, list, rows, {{1}});
}

}  // namespace joinery::test::suite
// NOLINTEND(misc-definitions-in-headers)
