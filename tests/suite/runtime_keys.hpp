// Keys whose columns are chosen at run time.
#pragma once

#include <vector>

#include "suite/properties.hpp"

// NOLINTBEGIN(misc-definitions-in-headers): a program includes this once
namespace joinery::test::suite {

constexpr Type integers(std::size_t width, bool nulls_equal = false) {
  return {Family::signed_integer, width, nulls_equal};
}

// Lone columns that are read in place, then rows of 4, 8 and 16 packed bytes, and unpacked ones.
inline const std::vector<std::vector<Type>> runtime_keys = {
    {integers(4)},
    {{Family::string}},
    {integers(1, true), integers(2)},
    {{Family::floating, 4}, integers(2, true)},
    {integers(2), integers(4), integers(1)},
    {integers(1), {Family::floating, 8, true}, integers(4)},
    {integers(16)},
    {{Family::string}, integers(4), {Family::string, 0, true}},
    {integers(8, true), integers(16)},
};

TEST_CASE("every kind is right on run-time columns, in each form", "[suite]") {
  for (const std::vector<Type>& types : runtime_keys) check_properties(subject<RunTime>(), types, usual_rounds / 2);
}

TEST_CASE("IN and NOT IN are right under many patterns of nulls", "[suite]") {
  // The emulator takes long over each pair of patterns.
  const std::size_t columns = usual_rounds < 10 ? 4 : GENERATE(7U, 64U);
  const std::vector<Type> types(columns, integers(1));
  Generator generator(columns);
  const Input input{types,
                    generator.side(types, 40 * std::min<std::size_t>(columns, 7), 300, false, 1200 / columns / 4),
                    generator.side(types, 2000 / columns, 2000, false, 1200 / columns / 4)};
  const std::vector<Candidates> candidates = by_nested_loops(input);
  const PlacedJoin join(subject<RunTime>(), input, {.batches = 3});
  join.check({JoinKind::mark}, expected_answer(JoinKind::mark, input, candidates, {}));
  const Request request{JoinKind::null_aware_anti, Residual{.mask = 3}};
  join.check(request, expected_answer(request.kind, input, candidates, *request.residual));
}

}  // namespace joinery::test::suite
// NOLINTEND(misc-definitions-in-headers)
