// The arithmetic of the layout, and the plans for an H100. None of it needs a device.
#include "gpu/support/fixtures.cuh"

namespace joinery::test::gpu::layout {

TEST_CASE("a divisor divides every 32-bit number exactly", "[gpu][table]") {
  std::mt19937_64 random(1);
  std::vector<std::uint64_t> divisors{std::uint64_t{1} << 32, no_row};
  for (std::uint64_t small = 1; small < 300; ++small) divisors.push_back(small);
  for (unsigned i = 0; i < 3000; ++i) divisors.push_back((random() >> (32 + i % 32)) + 1);
  for (unsigned bit = 1; bit < 32; ++bit) {
    divisors.insert(divisors.end(), {(1U << bit) - 1, 1U << bit, (1U << bit) + 1});
  }

  std::size_t wrong = 0;
  for (const std::uint64_t value : divisors) {
    const internal::Divisor divisor(value);
    const std::uint64_t last_multiple = no_row / value * value;
    for (const std::uint64_t near : {std::uint64_t{1}, value, last_multiple, std::uint64_t{no_row}, random()}) {
      for (const auto dividend : {static_cast<Row>(near - 1), static_cast<Row>(near)}) {
        wrong +=
            divisor.quotient(dividend) != dividend / value || divisor.remainder(dividend) != dividend % value ? 1U : 0U;
      }
    }
  }
  CHECK(wrong == 0);
}

constexpr DeviceLimits h100{
    .l2_bytes = 50 << 20, .shared_bytes = 227 << 10, .multiprocessors = 132, .resident_threads = 132 * 2048};

// A table of unique random keys, and a cursor on it with the default budget.
struct PlannedJoin {
  internal::MemoryPlan memory;
  internal::Csr table;
  bool has_wide_keys;

  PlannedJoin(Row rows, double buckets_per_row, bool wide)
      : memory(rows, Buckets::per_row(buckets_per_row).count_for(rows), std::nullopt), has_wide_keys(wide) {
    table.ordering = internal::Ordering::of_any_word(wide ? internal::WordKind::key64 : internal::WordKind::key32, 1);
    table.layout = internal::Layout::spreading(table.ordering.code_count(), rows, memory.buckets());
    table.stored_rows = rows;
    table.may_repeat = false;
  }

  std::uint64_t scratch_bytes() const { return memory.footprint().probe_scratch_bytes - internal::bookkeeping_bytes; }

  internal::PiecePlan tiled_piece(Row rows) const {
    static Row column[2];
    const internal::Parts parts = plan_parts(table, internal::SharedSortKeys::of(table).part_bytes(), h100);
    return internal::PiecePlanner({.uses_whole_slots = has_wide_keys}, scratch_bytes())
        .tiled(rows, {parts, h100}, {column, column, nullptr, std::uint64_t{rows} + 1});
  }

  internal::Route route(Row rows, std::uint64_t one_hit_in) const {
    constexpr std::uint64_t pairs = internal::ProbeSample::pairs;
    return internal::RouteChooser(table, h100, scratch_bytes())
        .choose({{pairs / one_hit_in}, {pairs}}, rows, tiled_piece(rows).rows);
  }
};

TEST_CASE("on an H100 the standard workloads take their intended routes", "[gpu][table]") {
  using internal::Route;
  CHECK(PlannedJoin(100'000'000, 1.05, false).route(400'000'000, 1) == Route::tiled);
  CHECK(PlannedJoin(100'000'000, 1.05, true).route(400'000'000, 1) == Route::tiled);
  CHECK(PlannedJoin(1'000'000, 1.05, false).route(400'000'000, 1) == Route::indexed);
  CHECK(PlannedJoin(15'000'000, 1.05, false).route(400'000'000, 50) == Route::filtered);
  CHECK(PlannedJoin(100'000'000, 1.05, false).route(2'000'000, 1) == Route::direct);
}

TEST_CASE("on an H100 the default budget has tiles for the build and reads the table once, at any K", "[gpu][table]") {
  const double buckets_per_row = GENERATE(2.0, 1.4, 1.05, 0.9, 0.5, 0.25, 0.15, 0.1, 0.05);
  CAPTURE(buckets_per_row);
  for (const Row rows : {100'000'000U, 150'000'000U}) {
    const PlannedJoin narrow(rows, buckets_per_row, false);
    CHECK(narrow.memory.buckets_with_tiles().has_value());
    CHECK(narrow.tiled_piece(4 * rows).rows == 4 * rows);
  }
  // Wide keys keep their places in scratch, of which a table beyond the default K leaves too little.
  CHECK(PlannedJoin(100'000'000, buckets_per_row, true).tiled_piece(400'000'000).rows ==
        (buckets_per_row > 1.05 ? 200'000'000 : 400'000'000));
}

TEST_CASE("a few rows among many buckets get parts that hold them", "[gpu][table]") {
  DeviceLimits device = h100;
  device.multiprocessors = 128;
  internal::Csr table = PlannedJoin(8'000'000, 1.05, false).table;
  table.stored_rows = GENERATE(0U, 1U, 1000U);
  const internal::Parts parts = plan_parts(table, internal::build_part_bytes, device);
  CHECK(std::uint64_t{parts.count} * parts.buckets_per_part >= table.used_buckets());
  CHECK(parts.room >= table.stored_rows);
}

}  // namespace joinery::test::gpu::layout
