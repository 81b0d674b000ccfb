// Budgets, footprints, and what a refused allocation or a failed CUDA call leaves behind.
#include "gpu/support/fixtures.cuh"

namespace joinery::test::gpu::memory {

using Key = std::int64_t;
using Table = RubberbandTable<Key>;

TEST_CASE("a build and a probe stay within the footprint that was announced", "[gpu][memory]") {
  const std::size_t rows = 20'000;
  const Stream stream;
  const Sides<Key> sides{drawn_keys<Key>(rows, rows), drawn_keys<Key>(rows, rows, 2)};
  const Buckets buckets = GENERATE(Buckets(), Buckets::per_row(0.05), Buckets::per_row(4));
  const std::size_t budget = GENERATE(0U, 420'000U);
  CAPTURE(buckets.count_for(rows), budget);
  WatchedResource memory;
  const Table::Options options{.resource = &memory, .scratch_bytes = budget, .device_limits = tiny_device};
  const RubberbandFootprint footprint = Table::footprint(rows, buckets, options);
  CHECK(footprint.build_scratch_bytes <= std::max(budget, least_scratch));
  CHECK(footprint.probe_scratch_bytes == std::max(budget, least_scratch));
  {
    const Table table(sides.device_build.view(), buckets, stream, options);
    CHECK(table.memory_bytes() == footprint.table_bytes);
    CHECK(memory.held == footprint.table_bytes);
    CHECK(memory.peak == table.peak_bytes());
    CHECK(memory.peak <= footprint.table_bytes + footprint.build_scratch_bytes);

    memory.peak = 0;
    CHECK(sides.are_joined_by(table, stream));
    CHECK(memory.peak <= footprint.table_bytes + footprint.probe_scratch_bytes);
    CHECK(memory.held == footprint.table_bytes);
  }
  CHECK(memory.held == 0);
}

TEST_CASE("by default the peak is within 18 bytes a row, and leaves room for tiles", "[gpu][memory]") {
  const std::size_t rows = GENERATE(1'000'000U, 15'000'000U, 150'000'000U, 4'000'000'000U);
  const RubberbandFootprint footprint = Table::footprint(rows, Buckets::per_row(GENERATE(1.05, 0.9, 0.05)));
  const std::size_t limit = std::max<std::size_t>(18 * rows, 256 << 20);
  CHECK(footprint.table_bytes + footprint.build_scratch_bytes >= 16 * rows);
  CHECK(footprint.table_bytes + footprint.build_scratch_bytes <= limit);
  CHECK(footprint.table_bytes + footprint.probe_scratch_bytes <= limit);
}

TEST_CASE("a byte budget buys as many buckets as fit, up to the default", "[gpu][memory]") {
  CHECK(Buckets::within_bytes(4008).count_for(1000) == 1);
  CHECK(Buckets::within_bytes(6003).count_for(1000) == 499);
  CHECK(Buckets::within_bytes(1 << 30).count_for(1000) == 1050);
  CHECK(Table::footprint(1000, Buckets::within_bytes(6000)).table_bytes == 6000);
  CHECK_THROWS_WITH(Buckets::within_bytes(4007).count_for(1000), ContainsSubstring("at least 4008 bytes"));
}

// Nullable keys with repeats, which between them allocate nearly everything that a join can.
struct Inputs {
  static constexpr std::size_t build_rows = 5000;
  static constexpr std::size_t probe_rows = 40;

  Stream stream;
  Sides<Key> sides{drawn_keys<Key>(build_rows, 50), drawn_keys<Key>(probe_rows, 70, 2)};
  DeviceVector<std::uint8_t> validity = upload_validity(build_rows, is_null);
  KeyColumn<Key> build{sides.device_build, validity.data()};
  KeyColumn<Key> probe{sides.device_probe, validity.data()};
  Sparse residual{11};

  static bool is_null(std::size_t row) { return row % 9 == 4; }

  Result expected(JoinKind kind) const {
    return nested_loops(kind, probe_rows, build_rows, [this](Row p, Row b) {
      if (!residual(p, b)) return Mark::no;
      return is_null(p) || is_null(b) ? Mark::unknown : sides.probe[p] == sides.build[b] ? Mark::yes : Mark::no;
    });
  }
};

TEST_CASE("a join whose n-th allocation is refused throws, and leaks nothing", "[gpu][memory]") {
  const Inputs in;
  const JoinKind kind = GENERATE(JoinKind::full, JoinKind::mark);
  const std::size_t budget = GENERATE(std::size_t{least_scratch}, std::size_t{1} << 20);
  for (std::size_t n = 0;; ++n) {
    WatchedResource memory;
    memory.refused_allocation = n;
    try {
      const auto rows =
          join(kind, in.build, in.probe, in.stream, in.residual, {.resource = &memory, .scratch_bytes = budget});
      CHECK((result_of(rows) == in.expected(kind)));
      if (memory.has_refused()) continue;
      CHECK(n > 10);
      break;
    } catch (const AllocationError&) {
      REQUIRE(memory.held == 0);
    }
  }
  CHECK((download(in.sides.device_build, in.stream) == in.sides.build));
}

template <class Action>
auto with_a_second_try(Action action) {
  try {
    return action();
  } catch (const AllocationError&) {
    return action();
  }
}

TEST_CASE("a builder, a cursor and a shrinking table all go on after a refusal", "[gpu][memory]") {
  const Stream stream;
  const Sides<Key> sides{drawn_keys<Key>(4200, 3000), drawn_keys<Key>(2500, 4000, 2)};
  const std::size_t budget = GENERATE(std::size_t{least_scratch}, std::size_t{1} << 20);
  for (std::size_t n = 0;; ++n) {
    CAPTURE(budget, n);
    WatchedResource memory;
    memory.refused_allocation = n;
    Table::Builder builder(Buckets::per_row(0.6), stream,
                           {.resource = &memory, .scratch_bytes = budget, .device_limits = tiny_device});
    builder.add(sides.device_build.view());
    with_a_second_try([&] { builder.count(); });
    with_a_second_try([&] { builder.scan(); });
    with_a_second_try([&] { builder.scatter(); });
    Table table = with_a_second_try([&] { return std::move(builder).finish(); });
    with_a_second_try([&] { table.shrink(Buckets::per_row(0.3)); });

    Columns columns(2500);
    Pairs pairs;
    for (auto cursor = table.probe(sides.device_probe.view()); !cursor.done();) {
      columns.append_pairs(with_a_second_try([&] { return columns.fill_from(cursor); }), stream, pairs);
    }
    REQUIRE((sorted(pairs) == sides.expected));
    REQUIRE(memory.held == table.memory_bytes());
    if (!memory.has_refused()) break;
  }
}

TEST_CASE("a join of repeated keys probes once by default, and twice within a budget or after a refusal",
          "[gpu][memory]") {
  const Stream stream;
  const Sides<Key> sides{drawn_keys<Key>(100, 50), drawn_keys<Key>(20'000, 5000, 2)};
  const auto peak_with = [&](std::optional<std::size_t> budget, std::size_t refused_allocation) {
    WatchedResource memory;
    memory.refused_allocation = refused_allocation;
    const auto rows = join(JoinKind::inner, sides.device_build.view(), sides.device_probe.view(), stream,
                           {.resource = &memory, .scratch_bytes = budget});
    CHECK(rows.probe_rows.size() == sides.expected.size());
    return memory.peak;
  };
  const std::size_t none = ~std::size_t{0};
  CHECK(peak_with(std::nullopt, none) > 8 * sides.probe.size());
  CHECK(peak_with(least_scratch, none) < least_scratch + 8 * sides.expected.size() + 2000);
  peak_with(std::nullopt, 2);
}

TEST_CASE("a selective join does not keep the room that its bound asked for", "[gpu][memory]") {
  const Stream stream;
  const Sides<Key> sides{distinct_keys<Key>(100), distinct_keys<Key>(5000)};
  WatchedResource memory;
  const auto rows =
      join(JoinKind::inner, sides.device_build.view(), sides.device_probe.view(), stream, {.resource = &memory});
  CHECK(rows.probe_rows.size() == 100);
  CHECK(memory.held == 2 * 100 * sizeof(Row));
}

TEST_CASE("a refused probe leaves no kernel reading the table from another stream", "[gpu][memory]") {
  const Stream building;
  const Stream probing;
  const Sides<Key> sides{drawn_keys<Key>(600, 300), drawn_keys<Key>(300, 400, 2)};
  WatchedResource memory;
  const Table table(sides.device_build.view(), Buckets(), building, {.resource = &memory});
  Columns columns(sides.expected.size());
  for (std::size_t n = 0;; ++n) {
    CAPTURE(n);
    memory.refused_allocation = memory.allocations + n;
    DeviceCursor cursor = table.probe(sides.device_probe.view(), probing);
    try {
      const std::size_t rows = columns.fill_from(cursor);
      CHECK(rows == sides.expected.size());
      CHECK(n >= 2);
      break;
    } catch (const AllocationError&) {
      REQUIRE(cudaStreamQuery(probing.get()) == cudaSuccess);
    }
  }
}

#if defined(JOINERY_CUDA_EMULATED)

TEST_CASE("a full device gives an allocation error that names the size", "[gpu][memory]") {
  const Inputs in;
  const cuda_host::ScopedFailure failure(cuda_host::ScopedFailure::allocation, 2);
  CHECK_THROWS_WITH(Table(in.build, Buckets(), in.stream), ContainsSubstring("bytes for a device buffer"));
  CHECK(cudaGetLastError() == cudaSuccess);
}

TEST_CASE("the failure of any CUDA call reaches the caller, and leaks nothing", "[gpu][memory]") {
  const Inputs in;
  const JoinKind kind = GENERATE(JoinKind::full, JoinKind::mark);
  const std::size_t live_bytes = cuda_host::counters().live_bytes;
  for (std::size_t n = 0;; ++n) {
    CAPTURE(n);
    const cuda_host::ScopedFailure failure(cuda_host::ScopedFailure::any_call, n);
    bool has_thrown = true;
    try {
      // Without a budget, a join would go on after some refusals.
      static_cast<void>(join(kind, in.build, in.probe, in.stream, in.residual, {.scratch_bytes = 1 << 20}));
      has_thrown = false;
    } catch (const CudaError& error) {
      REQUIRE(error.code() != cudaSuccess);
    } catch (const AllocationError& error) {
      REQUIRE_THAT(error.what(), ContainsSubstring("out of memory"));
    }
    REQUIRE(has_thrown == failure.happened());
    REQUIRE(cuda_host::counters().live_bytes == live_bytes);
    if (!has_thrown) break;
  }
}

#endif

}  // namespace joinery::test::gpu::memory
