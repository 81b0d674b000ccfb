// The table's interface: builder, cursor, view, moves, counts and bad arguments.
#include <limits>

#include "gpu/support/fixtures.cuh"

namespace joinery::test::gpu::interface {

using Key = std::uint32_t;
using Table = RubberbandTable<Key>;

static_assert(JoinTable<Table>);
static_assert(std::is_trivially_copyable_v<Table::View>);
static_assert(std::is_nothrow_move_constructible_v<Table> && std::is_nothrow_move_assignable_v<Table>);

TEST_CASE("a builder takes consecutive slices of one column", "[gpu][table]") {
  const Stream stream;
  Sides<Key> sides{drawn_keys<Key>(1000, 600), distinct_keys<Key>(700)};
  const auto is_null = [](std::size_t row) { return row % 5 == 0; };
  std::erase_if(sides.expected, [&](const auto& pair) { return is_null(pair.second); });
  const auto validity = upload_validity(1000, is_null);
  const auto keys = sides.device_build.view();

  Table::Builder builder(Buckets(), stream);
  builder.add(keys.first(0));
  builder.add(KeyColumn(keys.first(333), validity.data()));
  CHECK_THROWS_WITH(builder.add(KeyColumn(keys.subspan(334), validity.data(), 334)), ContainsSubstring("consecutive"));
  CHECK_THROWS_AS(builder.add(KeyColumn(keys.subspan(333), validity.data())), std::invalid_argument);
  CHECK_THROWS_AS(builder.add(keys.subspan(333)), std::invalid_argument);
  builder.add(KeyColumn(keys.subspan(333), validity.data() + 41, 5));
  builder.scan();
  CHECK_THROWS_WITH(builder.add(keys), ContainsSubstring("after count()"));
  builder.count();
  const auto table = std::move(builder).finish();
  CHECK(sides.are_joined_by(table, stream));
  CHECK_THROWS_WITH(std::move(builder).finish(), ContainsSubstring("finished"));  // NOLINT(bugprone-use-after-move)
}

TEST_CASE("empty sides give no pairs", "[gpu][table]") {
  const Stream stream;
  const auto keys = upload(distinct_keys<Key>(10));
  Table empty = Table::Builder(Buckets(), stream).finish();
  empty.shrink(Buckets::exactly(1));
  CHECK(empty.size() == 0);
  CHECK(empty.bucket_count() == 1);
  CHECK(drain(empty.probe(keys.view()), stream).empty());
  CHECK(Table(keys.view(), Buckets(), stream).probe(keys.view().first(0)).done());
}

TEST_CASE("a table without entries can be probed after its K has changed", "[gpu][table][kernels]") {
  const Stream stream;
  const auto keys = upload(distinct_keys<Key>(100));
  const auto all_null = upload_validity(100, [](std::size_t /*row*/) { return true; });
  const KeyColumn build(keys.view().first(GENERATE(0U, 100U)), all_null.data());

  Table table(build, GENERATE(Buckets::per_row(0.5), Buckets::exactly(200)), stream);
  CHECK(table.count_matches(keys.view(), stream) == 0);
  table.shrink(Buckets::exactly(8));
  CHECK(table.count_matches(keys.view(), stream) == 0);
}

TEST_CASE("a cursor takes buffers of any size", "[gpu][table]") {
  const Stream stream;
  const Sides<Key> sides{GENERATE(distinct_keys<Key>(60), drawn_keys<Key>(60, 8)), drawn_keys<Key>(300, 90, 2)};
  const Table table(sides.device_build.view(), Buckets(), stream);
  for (const std::size_t size : {1U, 2U, 33U, 1000U}) CHECK(sides.are_joined_by(table, stream, size));

  Columns columns(5);
  DeviceCursor cursor = table.probe(sides.device_probe.view());
  const std::size_t written = columns.fill_from(cursor);
  CHECK(written + cursor.count() == sides.expected.size());
  CHECK(cursor.done());
  CHECK(columns.fill_from(cursor) == 0);
}

TEST_CASE("a small buffer does not make a selective probe crawl, and a burst of hits is not lost", "[gpu][table]") {
  const Stream stream;
  const auto probe_key = [](std::size_t i) { return scattered<Key>(i >= 50'000 && i < 50'100 ? i % 100 : i + 100); };
  const Sides<Key> sides{distinct_keys<Key>(100), tabulate(100'000, probe_key)};
  const Table table(sides.device_build.view(), Buckets(), stream);
  Columns columns(16);
  Pairs pairs;
  std::size_t steps = 0;
  for (auto cursor = table.probe(sides.device_probe.view()); !cursor.done(); ++steps) {
    columns.append_pairs(columns.fill_from(cursor), stream, pairs);
  }
  CHECK((sorted(pairs) == sides.expected));
  CHECK(steps < 100);
}

TEST_CASE("counts pass 2^32 without a visit to each pair", "[gpu][table]") {
  const Stream stream;
  const auto keys = upload(std::vector<Key>(70'000, 9));
  CHECK(Table(keys.view(), Buckets(), stream).count_matches(keys.view(), stream) == 4'900'000'000);
  CHECK(join_size(JoinKind::full, keys.view(), keys.view(), stream) == 4'900'000'000);
  CHECK(join_size(JoinKind::left_semi, keys.view(), keys.view(), stream) == 70'000);
  CHECK(join_size(JoinKind::right_semi, keys.view(), keys.view(), stream) == 70'000);
}

struct CountingResidual {
  unsigned long long* calls;
  Row period;

  __device__ bool operator()(Row probe_row, Row build_row) const {
    atomicAdd(calls, 1ULL);
    return (probe_row + build_row) % period == 0;
  }
};

TEST_CASE("a step judges a bounded number of candidates", "[gpu][table][large]") {
  const Stream stream;
  const std::size_t bound = 64 * DeviceLimits::current().resident_threads;
  const auto keys = upload(std::vector<Key>(2000, 9));
  const auto probe = upload(std::vector<Key>(3 * bound / keys.size(), 9));
  const auto calls = upload(std::vector<unsigned long long>{0});
  DeviceJoinOperator joiner(JoinKind::inner, keys.view(), stream);
  Columns columns(1 << 20);
  unsigned long long judged = 0;
  std::size_t rows = 0;
  for (auto cursor = joiner.probe(probe.view(), stream, CountingResidual{calls.data(), no_row}); !cursor.done();) {
    rows += columns.fill_from(cursor);
    const unsigned long long before = std::exchange(judged, download(calls, stream)[0]);
    REQUIRE(judged - before <= bound);
  }
  CHECK(judged == keys.size() * probe.size());
  CHECK(rows == 1);
}

TEST_CASE("a semi join with a residual stops soon after each row's first match", "[gpu][table]") {
  const Stream stream;
  const auto keys = upload(std::vector<Key>(2000, 9));
  const auto calls = upload(std::vector<unsigned long long>{0});
  CHECK(join_size(JoinKind::left_semi, keys.view(), keys.view(), stream, CountingResidual{calls.data(), 10}) == 2000);
  CHECK(download(calls, stream)[0] <= 20 * keys.size());
}

struct Lookup {
  Row found;
  Row count;
  Row row_sum;
};

struct LookUpThroughView {
  Table::View table;
  const Key* keys;
  Lookup* lookups;

  __device__ void operator()(Row i) const {
    Lookup lookup{table.contains(keys[i]) ? table.find(keys[i]) : no_row, table.count(keys[i]), 0};
    table.for_each_match(keys[i], [&lookup](Row row) { lookup.row_sum += row; });
    lookups[i] = lookup;
  }
};

TEST_CASE("a view answers from inside the caller's kernel", "[gpu][table]") {
  const Stream stream;
  const auto dense = [](std::size_t i) { return static_cast<Key>(50 + i / 3 * 2); };
  const auto build = GENERATE_COPY(drawn_keys<Key>(5000, 2000), tabulate(5000, dense));
  const auto probe = tabulate(4000, [&](std::size_t i) { return i % 2 == 0 ? build[i] : static_cast<Key>(i); });
  const Sides<Key> sides{build, probe};
  const Table table(sides.device_build.view(), Buckets::per_row(GENERATE(1.05, 0.01)), stream);
  const DeviceVector<Lookup> lookups(probe.size());
  detail::gpu::for_each({stream.get()}, probe.size(),
                        LookUpThroughView{table.view(), sides.device_probe.data(), lookups.data()});

  std::vector<Lookup> expected(probe.size());
  for (const auto& [probe_row, build_row] : sides.expected) {
    ++expected[probe_row].count;
    expected[probe_row].row_sum += build_row;
  }
  const auto answers = download(lookups, stream);
  for (std::size_t i = 0; i < probe.size(); ++i) {
    REQUIRE(answers[i].count == expected[i].count);
    REQUIRE(answers[i].row_sum == expected[i].row_sum);
    REQUIRE((expected[i].count == 0 ? answers[i].found == no_row : build.at(answers[i].found) == probe[i]));
  }
}

TEST_CASE("a cursor survives a move of its table", "[gpu][table]") {
  const Stream stream;
  const Sides<Key> sides{drawn_keys<Key>(300, 200), distinct_keys<Key>(300)};
  RubberbandTable first(sides.device_build.view(), Buckets(), stream);
  Table second(sides.device_probe.view(), Buckets(), stream, {.seed = 5});
  DeviceCursor cursor = first.probe(sides.device_probe.view());
  second = std::move(first);
  const auto pairs = drain(std::move(cursor), stream);
  CHECK((pairs == sides.expected));
  CHECK(sides.are_joined_by(second, stream));
  CHECK(first.memory_bytes() == 0);  // NOLINT(bugprone-use-after-move)
  CHECK_THROWS_WITH(first.view(), ContainsSubstring("moved from"));
}

TEST_CASE("a cursor keeps a temporary table alive, and refuses one that has been shrunk", "[gpu][table]") {
  const Stream stream;
  const Sides<Key> sides{drawn_keys<Key>(300, 200), distinct_keys<Key>(300)};
  DeviceCursor of_temporary = Table(sides.device_build.view(), Buckets(), stream).probe(sides.device_probe.view());
  const auto pairs = drain(std::move(of_temporary), stream);
  CHECK((pairs == sides.expected));

  Table table(sides.device_build.view(), Buckets(), stream);
  DeviceCursor outdated = table.probe(sides.device_probe.view());
  table.shrink(Buckets::exactly(3));
  CHECK_THROWS_WITH(outdated.count(), ContainsSubstring("shrunk"));
}

TEST_CASE("a join that ends with build rows refuses to finish early, or to be probed late", "[gpu][table]") {
  const Stream stream;
  const auto keys = upload(distinct_keys<Key>(10));
  const DeviceJoinOperator joiner(JoinKind::right_anti, keys.view(), stream);
  DeviceCursor undrained = joiner.probe(keys.view().first(7), stream);
  CHECK_THROWS_WITH(joiner.finish(stream), ContainsSubstring("finish() while a cursor is not done"));
  CHECK(undrained.count() == 0);
  CHECK(joiner.finish(stream).count() == 3);
  CHECK_THROWS_WITH(joiner.probe(keys.view(), stream), ContainsSubstring("cannot be probed again"));

  const DeviceJoinOperator cancelled(JoinKind::right_anti, keys.view(), stream);
  CHECK_FALSE(cancelled.probe(keys.view(), stream).done());
  CHECK_THROWS_WITH(cancelled.finish(stream), ContainsSubstring("dropped early"));
}

struct CountWideKey {
  Table::View table;
  Row* counts;

  __device__ void operator()(Row i) const {
    const std::int64_t key = (std::int64_t{i} << 32) + 5;
    counts[i] = table.count(key) + (table.contains(key) ? 1 : 0);
  }
};

TEST_CASE("a view does not narrow the key that it is asked for", "[gpu][table]") {
  const Stream stream;
  const auto keys = upload(std::vector<Key>{5, 5});
  const Table table(keys.view(), Buckets(), stream);
  const DeviceVector<Row> counts(2);
  internal::for_each({stream.get()}, 2, CountWideKey{table.view(), counts.data()});
  CHECK(download(counts, stream) == std::vector<Row>{3, 0});
}

TEST_CASE("explain() gives the layout, the fill and the routes", "[gpu][table][kernels]") {
  const Stream stream;
  const auto keys = upload(tabulate(5000, [](std::size_t i) { return static_cast<Key>(i / 4); }));
  const Table table(keys.view(), Buckets::exactly(2000), stream);
  CHECK(table.count_matches(keys.view().first(10), stream) == 40);
  CHECK(table.explain() ==
        "Rubberband table of 5000 rows in 28004 bytes\n"
        "layout: by range, because the keys are dense or ascend\n"
        "built: in one pass, because the keys ascend\n"
        "keys: may repeat, and not read to find a match\n"
        "fill: 1250 of 2000 buckets, longest 4\n"
        "probed: 10 rows directly, because the table fits L2, or the rows were few or in order\n");
}

TEST_CASE("bad arguments are refused with their cause", "[gpu][table]") {
  const Stream stream;
  const auto keys = upload(distinct_keys<Key>(10));
  const cuda::std::span<const Key> too_long(keys.data(), std::size_t{1} << 32);
  const Table table(keys.view(), Buckets(), stream);
  Columns columns(4);

  for (const double ratio :
       {0.0, -1.0, std::numeric_limits<double>::quiet_NaN(), std::numeric_limits<double>::infinity()}) {
    CHECK_THROWS_AS(Buckets::per_row(ratio), std::invalid_argument);
  }
  CHECK_THROWS_WITH(Buckets::exactly(0), ContainsSubstring("at least 1 bucket"));
  CHECK_THROWS_AS(Buckets::exactly(std::size_t{1} << 32), std::length_error);
  CHECK_THROWS_AS(Table(keys.view(), Buckets::per_row(1e12), stream), std::length_error);
  CHECK_THROWS_AS(Table(keys.view(), Buckets::within_bytes(40), stream), std::invalid_argument);
  CHECK_THROWS_WITH(Table(keys.view(), Buckets(), stream, {.resource = nullptr}), ContainsSubstring("resource"));
  CHECK_THROWS_WITH(Table(keys.view(), Buckets(), stream, {.device_limits = DeviceLimits{}}),
                    ContainsSubstring("16 KiB"));
  CHECK_THROWS_WITH(Table(too_long, Buckets(), stream), ContainsSubstring("too many build rows"));
  CHECK_THROWS_WITH(table.probe(too_long), ContainsSubstring("too many probe rows"));
  CHECK_THROWS_AS(join(JoinKind::inner, keys.view(), too_long, stream), std::length_error);
  CHECK_THROWS_AS(join(static_cast<JoinKind>(99), keys.view(), keys.view(), stream), std::invalid_argument);
  CHECK_THROWS_WITH(table.probe(keys.view()).next(columns.probe_rows.span(), {}), ContainsSubstring("empty"));
  CHECK_THROWS_WITH(table.probe_async(keys.view(), {columns.probe_rows.span(), columns.build_rows.span()}, stream),
                    ContainsSubstring("status"));
  DeviceJoinOperator marker(JoinKind::mark, keys.view(), stream);
  CHECK_THROWS_AS(marker.probe(keys.view(), stream).next(columns.probe_rows.span(), {}), std::invalid_argument);
  CHECK_THROWS_AS(DeviceBuffer<Key>(~std::size_t{0} / 2, stream), std::length_error);
}

}  // namespace joinery::test::gpu::interface
