// The routes that a probe chooses from a sample of its keys. On a tiny device, small inputs take those of large ones.
#include "gpu/support/fixtures.cuh"

namespace joinery::test::gpu::routes {

constexpr std::size_t small_table = 800;
constexpr std::size_t large_table = 6000;
constexpr std::size_t long_probe = 14'000;

// A left join in which every seventh probe row is null, so that rows which are not looked up travel the route too.
template <class Key>
class LeftJoin {
 public:
  LeftJoin(std::vector<Key> build, std::vector<Key> probe, DeviceJoinOptions<> options = {})
      : sides_{std::move(build), std::move(probe)},
        validity_(upload_validity(sides_.probe.size(), is_null)),
        options_(options) {
    options_.seed = 1;
    options_.resource = &memory_;
    if (!options_.device_limits) options_.device_limits = tiny_device;

    std::erase_if(sides_.expected, [](const auto& pair) { return is_null(pair.first); });
    std::vector<bool> has_match(sides_.probe.size());
    for (const auto& pair : sides_.expected) has_match[pair.first] = true;
    for (Row row = 0; row < has_match.size(); ++row) {
      if (!has_match[row]) sides_.expected.emplace_back(row, no_row);
    }
    std::sort(sides_.expected.begin(), sides_.expected.end());
  }

  std::size_t result_rows() const { return sides_.expected.size(); }

  // Checks the rows and the budget, and returns what explain() says. The output starts `offset` rows into its buffers.
  std::string run(std::size_t buffer_rows, std::size_t offset = 0) {
    const DeviceJoinOperator joiner(JoinKind::left, sides_.device_build.view(), stream_, options_);
    Columns columns(offset + buffer_rows);
    memory_.peak = memory_.held;
    Pairs pairs;
    steps = 0;
    for (auto cursor = joiner.probe(KeyColumn(sides_.device_probe, validity_.data()), stream_); !cursor.done();
         ++steps) {
      const std::size_t rows =
          cursor.next(columns.probe_rows.span().subspan(offset), columns.build_rows.span().subspan(offset));
      columns.append_pairs(rows, stream_, pairs, offset);
    }
    is_in_probe_order =
        std::is_sorted(pairs.begin(), pairs.end(), [](const auto& a, const auto& b) { return a.first < b.first; });
    scratch_bytes = memory_.peak - joiner.memory_bytes();
    CHECK((sorted(pairs) == sides_.expected));
    CHECK(scratch_bytes <= options_.scratch_bytes.value_or(256 << 20));
    return joiner.explain();
  }

  std::string run() { return run(result_rows() + 32); }

  std::size_t steps = 0;
  std::size_t scratch_bytes = 0;
  bool is_in_probe_order = false;

 private:
  static bool is_null(std::size_t row) { return row % 7 == 3; }

  Stream stream_;
  WatchedResource memory_;
  Sides<Key> sides_;
  DeviceVector<std::uint8_t> validity_;
  DeviceJoinOptions<> options_;
};

template <class Key>
std::vector<Key> dense_keys(std::size_t rows, std::size_t repeats = 1) {
  return tabulate(rows, [=](std::size_t i) { return static_cast<Key>(100 + 2 * (i / repeats)); });
}

TEMPLATE_TEST_CASE("a probe takes the route that suits its keys", "[gpu][routes][kernels]", std::uint32_t,
                   std::int64_t) {
  using Key = TestType;
  const Buckets buckets = GENERATE(Buckets(), Buckets::per_row(0.3));
  const auto check = [&](const char* shape, const char* route, std::vector<Key> build, std::vector<Key> probe) {
    CAPTURE(shape, buckets.count_for(100));
    CHECK_THAT(LeftJoin<Key>(std::move(build), std::move(probe), {.buckets = buckets}).run(), ContainsSubstring(route));
  };
  const auto small = distinct_keys<Key>(small_table);
  const auto large = distinct_keys<Key>(large_table);
  const auto repeated = drawn_keys<Key>(large_table, large_table / 2, 5);
  const auto dense = dense_keys<Key>(large_table);
  const auto near_dense = shuffled(tabulate(long_probe, [](std::size_t i) { return static_cast<Key>(i); }));
  const auto between_dense =
      shuffled(tabulate(long_probe, [](std::size_t i) { return static_cast<Key>(i % 12'000 | (i > 499)); }));

  check("a short probe", "rows directly", large, drawn_keys<Key>(100, large_table));
  check("keys in order", "rows directly", dense, dense_keys<Key>(long_probe, 4));
  check("a small table with repeats", "rows directly", drawn_keys<Key>(small_table, 700),
        drawn_keys<Key>(long_probe, 900));
  check("a small table", "through a line index", small, drawn_keys<Key>(long_probe, 2 * small_table));
  check("few hits", "through a filter", large, drawn_keys<Key>(long_probe, 50 * large_table));
  check("few hits, with repeats", "through a filter", repeated, drawn_keys<Key>(long_probe, 50 * large_table));
  check("few hits, in a range", "through a filter", dense, between_dense);
  check("a large table", "rows through tiles", large, drawn_keys<Key>(long_probe - 5, large_table));
  check("a large table with repeats", "rows through tiles", repeated, drawn_keys<Key>(long_probe, large_table / 2));
  check("a large table in a range", "rows through tiles", dense, near_dense);
}

TEST_CASE("a very long probe whose hit rate changes changes its route", "[gpu][routes]") {
  using Key = std::uint32_t;
  DeviceLimits limits = tiny_device;
  limits.resident_threads = 3;
  auto probe = drawn_keys<Key>(std::size_t{2} * 3 * 4096, 50 * large_table);
  const auto hits = drawn_keys<Key>(probe.size() / 2, large_table);
  std::copy(hits.begin(), hits.end(), probe.begin());
  CHECK_THAT(LeftJoin<Key>(distinct_keys<Key>(large_table), probe, {.device_limits = limits}).run(),
             ContainsSubstring("12288 rows through a filter") && ContainsSubstring("12288 rows through tiles"));
}

TEMPLATE_TEST_CASE("tiles lie in the output if it has room, and keep the probe's order", "[gpu][routes][kernels]",
                   std::uint32_t, std::int64_t) {
  LeftJoin<TestType> join(distinct_keys<TestType>(large_table), drawn_keys<TestType>(long_probe, 2 * large_table));
  CHECK_THAT(join.run(long_probe + 32, GENERATE(0U, 1U)), ContainsSubstring("14000 rows through tiles"));
  CHECK(join.steps == 1);
  CHECK(join.is_in_probe_order);
  CHECK(join.scratch_bytes < 3 * long_probe);

  CHECK_THAT(join.run(1000), ContainsSubstring("14000 rows through tiles"));
  CHECK(join.scratch_bytes > 6 * long_probe);
}

TEMPLATE_TEST_CASE("a small budget cuts a tiled probe into pieces, whatever the output's size", "[gpu][routes]",
                   std::uint32_t, std::int64_t) {
  const auto build = GENERATE(distinct_keys<TestType>(large_table), drawn_keys<TestType>(large_table, large_table));
  LeftJoin<TestType> join(build, drawn_keys<TestType>(long_probe, large_table, 3), {.scratch_bytes = least_scratch});
  CHECK_THAT(join.run(GENERATE(777U, 10'001U, long_probe)), ContainsSubstring("rows through tiles"));
}

TEST_CASE("the pairs of repeated keys come in the probe's order", "[gpu][routes]") {
  using Key = std::uint32_t;
  LeftJoin<Key> join(drawn_keys<Key>(large_table, 2000), drawn_keys<Key>(GENERATE(200U, long_probe), 3000, 2));
  join.run(5000);
  CHECK(join.is_in_probe_order);
}

TEST_CASE("runs give all their pairs wherever they end in a warp's share", "[gpu][routes][kernels]") {
  using Key = std::uint32_t;
  std::vector<Key> build;
  for (const Key rows : {1U, 2U, 31U, 32U, 33U, 255U, 256U, 257U, 2049U}) build.insert(build.end(), rows, rows);
  std::vector<Key> probe = shuffled(tabulate(600, [](std::size_t i) { return static_cast<Key>(i % 300); }));
  probe.insert(probe.begin() + 100, 70, 1);
  probe.push_back(2049);

  LeftJoin<Key> join(shuffled(build), probe);
  join.run(GENERATE(33U, 256U, 5000U));
  CHECK(join.is_in_probe_order);
}

TEMPLATE_TEST_CASE("tiles take skew on either side", "[gpu][routes][kernels]", std::uint32_t, std::int64_t) {
  using Key = TestType;
  const auto check = [](const char* shape, std::vector<Key> build, std::vector<Key> probe) {
    CAPTURE(shape);
    CHECK_THAT(LeftJoin<Key>(std::move(build), std::move(probe)).run(), ContainsSubstring("rows through tiles"));
  };
  auto hot_probe = drawn_keys<Key>(long_probe, large_table);
  std::fill_n(hot_probe.begin(), long_probe / 2, hot_probe.back());
  check("a hot probe key, in a block", distinct_keys<Key>(large_table), hot_probe);
  check("a hot probe key, throughout", distinct_keys<Key>(large_table), shuffled(hot_probe));

  auto hot_build = distinct_keys<Key>(2 * large_table);
  std::fill(hot_build.begin() + large_table, hot_build.end(), hot_build[5]);
  check("a hot build key", shuffled(hot_build), drawn_keys<Key>(long_probe, large_table));

  auto half_sorted = shuffled(dense_keys<Key>(long_probe, 3));
  std::sort(half_sorted.begin(), half_sorted.begin() + long_probe / 2);
  check("a probe that is half in order", dense_keys<Key>(large_table), half_sorted);
}

TEST_CASE("a probe that does not wait takes tiles too, piece by piece", "[gpu][routes]") {
  using Key = std::uint32_t;
  const Stream stream;
  const Sides<Key> sides{GENERATE(distinct_keys<Key>(large_table), drawn_keys<Key>(large_table, large_table)),
                         drawn_keys<Key>(long_probe, large_table, 3)};
  const RubberbandTable<Key> table(sides.device_build.view(), Buckets(), stream,
                                   {.scratch_bytes = least_scratch, .device_limits = tiny_device});
  for (const std::size_t room : {sides.expected.size(), sides.expected.size() / 3}) {
    Columns columns(room);
    Graph(stream, [&] { table.probe_async(sides.device_probe.view(), columns.output(), stream); }).launch(stream);
    const Pairs written = columns.pairs(stream);
    CHECK(std::includes(sides.expected.begin(), sides.expected.end(), written.begin(), written.end()));
    CHECK(download(columns.status, stream)[0].count == sides.expected.size());
    CHECK(download(columns.status, stream)[0].overflow == (room < sides.expected.size() ? 1 : 0));
  }
  CHECK_THAT(table.explain(), ContainsSubstring("28000 rows through tiles"));
}

}  // namespace joinery::test::gpu::routes
