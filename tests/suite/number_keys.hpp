// Keys of one fixed-width column, and the cases that need no other.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>

#include "suite/properties.hpp"

// NOLINTBEGIN(misc-definitions-in-headers): a program includes this once
namespace joinery::test::suite {

using Int32Key = OneColumn<Array<std::int32_t>>;
using Int64Key = OneColumn<Array<std::int64_t>>;
using FloatKey = OneColumn<Array<float>>;
using DoubleKey = OneColumn<Array<double>>;

TEST_CASE("every kind is right on integers of each width", "[suite]") {
  check_properties<OneColumn<Array<std::int8_t>>>();
  check_properties<OneColumn<Array<std::uint16_t>>>();
  check_properties<Int32Key>(2 * usual_rounds);
  check_properties<Int64Key>(2 * usual_rounds);
  check_properties<OneColumn<Array<Int128>>>();
}

TEST_CASE("every kind is right on floats", "[suite]") {
  check_properties<FloatKey>();
  check_properties<DoubleKey>();
}

TEST_CASE("every kind is right on selected rows", "[suite]") { check_properties<Selected<Int32Key>>(); }

TEMPLATE_TEST_CASE("no integer is reserved", "[suite]", std::int8_t, std::int32_t, std::int64_t) {
  using Limits = std::numeric_limits<TestType>;
  const Side keys{{{0, -1, Int128{Limits::min()}, Int128{Limits::max()}}}};
  check_answer<OneColumn<Array<TestType>>>({JoinKind::full}, keys, keys, {{0, 0}, {1, 1}, {2, 2}, {3, 3}});
}

TEST_CASE("tiny tables find a present key and miss an absent one", "[suite]") {
  const Request request{JoinKind::left, {}, {.buckets_per_row = GENERATE(1e-9, 1.05)}};
  const Side probe{{{0, 7}}};
  check_answer<Int32Key>(request, {{Values{}}}, probe, {{0}, {1}});
  check_answer<Int32Key>(request, {{Values{7}}}, probe, {{0}, {1, 0}});
  check_answer<Int32Key>(request, {{{1'000'000'000, 7, -1'000'000'000}}}, probe, {{0}, {1, 1}});
}

TEMPLATE_TEST_CASE("the zeros are one key, and so are the NaNs", "[suite]", FloatKey, DoubleKey) {
  const Side build{{{0.0, std::bit_cast<double>(0x7ff8'1000'0000'0000), std::numeric_limits<double>::infinity()}}};
  const Side probe{{{-0.0, std::bit_cast<double>(0xfffa'0000'0000'0000)}}};
  check_answer<TestType>({JoinKind::inner}, build, probe, {{0, 0}, {1, 1}});
}

TEST_CASE("an anti join keeps every row of a probe if the build is empty", "[suite]") {
  const Side rows{{{4, null}}};
  const Side empty{{Values{}}};
  check_answer<Int32Key>({JoinKind::left_anti}, empty, rows, {{0}, {1}});
  check_answer<Int32Key>({JoinKind::left_anti}, rows, empty, {});
  check_answer<Int32Key>({JoinKind::right_anti}, rows, empty, {{no_row, 0}, {no_row, 1}});
}

TEST_CASE("NOT IN an empty list keeps even a null, and a null in the list keeps nothing", "[suite]") {
  check_answer<Int32Key>({JoinKind::null_aware_anti}, {{Values{}}}, {{{4, null}}}, {{0}, {1}});
  check_answer<Int32Key>({JoinKind::null_aware_anti}, {{{5, null}}}, {{{4, 5, 6}}}, {});
  check_answer<Int32Key>({JoinKind::null_aware_anti, rejects_all}, {{{5, null}}}, {{{5, null}}}, {{0}, {1}});
}

TEST_CASE("a semi join gives a row once, though its matches span many steps", "[suite]") {
  const Side build{{Values(5000, 9)}};
  check_answer<Int32Key>({JoinKind::left_semi, Residual{.mask = 1}}, build, {{{9, 8, 9}}}, {{0}, {2}});
}

TEST_CASE("an outer join gives a row once, unmatched, if the residual rejects all its matches", "[suite]") {
  check_answer<Int32Key>({JoinKind::left, rejects_all}, {{Values(5000, 9)}}, {{{9, 8}}}, {{0}, {1}});
  check_answer<Int32Key>({JoinKind::right, rejects_all}, {{Values{9}}}, {{Values(700, 9)}}, {{no_row, 0}});
}

// Equal keys on both sides, and a count of the residual's calls.
struct EqualKeys {
  Input input;
  PlacedJoin join{subject<Int32Key>(), input};
  std::shared_ptr<void> counter = copy_in(std::vector<unsigned long long>(1).data(), sizeof(unsigned long long));

  EqualKeys(std::size_t build_rows, std::size_t probe_rows)
      : input{Int32Key::types(), {{Values(build_rows, 9)}}, {{Values(probe_rows, 9)}}} {}

  Residual counting(Residual residual) const {
    residual.calls = static_cast<unsigned long long*>(counter.get());
    return residual;
  }
  unsigned long long calls() const { return read_counter(counting({}).calls); }
};

TEST_CASE("sizes pass 2^32, and kinds without pairs expand none", "[suite]") {
  const EqualKeys keys(70'000, 70'000);
  CHECK(keys.join.size({JoinKind::full}) == 4'900'000'000);
  CHECK(keys.join.in_one_call({JoinKind::left_semi}).size() == 70'000);
  CHECK(keys.join.in_batches({JoinKind::right_semi}).size() == 70'000);
  CHECK(keys.join.in_batches({JoinKind::right_anti}).empty());
}

TEST_CASE("a residual judges each of 2,500,000,000 candidates", "[suite][heavy]") {
#if defined(JOINERY_CUDA_EMULATED) || !(defined(__OPTIMIZE__) || defined(__NVCC__))
  const std::uint64_t rows = 800;
#else
  const std::uint64_t rows = 50'000;
#endif
  const EqualKeys keys(rows, rows);
  CHECK(keys.join.size({JoinKind::inner, keys.counting({.mask = 15})}) == rows * rows / 16);
  CHECK(keys.calls() == rows * rows);
}

TEST_CASE("each step judges a bounded number of candidates", "[suite]") {
  const JoinKind kind = GENERATE(JoinKind::inner, JoinKind::left_anti, JoinKind::right_semi, JoinKind::mark);
  const std::size_t build_rows = 200'000;
  const std::size_t probe_rows = 2 * most_work_per_step() / build_rows + 1;
  const EqualKeys keys(build_rows, probe_rows);
  const auto join = joiner<Int32Key>().make_operator({kind}, keys.join.build());
  const auto cursor = join->probe(keys.join.probe(), keys.counting(rejects_all), buffer_sizes(kind, 1 << 16));
  for (unsigned long long judged = 0; !cursor->done(); judged = keys.calls()) {
    cursor->next();
    REQUIRE(keys.calls() - judged <= most_work_per_step());
  }
  CHECK(keys.calls() >= build_rows * probe_rows);
}

TEST_CASE("a semi join with a residual stops soon after a row's first match", "[suite]") {
  const EqualKeys keys(20'000, 100);
  CHECK(keys.join.size({JoinKind::left_semi, keys.counting({.mask = 7})}) == 100);
  CHECK(keys.calls() <= 100 * 100);
}

}  // namespace joinery::test::suite
// NOLINTEND(misc-definitions-in-headers)
