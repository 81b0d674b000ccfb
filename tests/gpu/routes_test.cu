// The routes that a probe chooses from a sample of its keys. The tests describe a tiny device to the probe, so that
// small inputs take the routes of large ones.
#include "gpu/fixtures.cuh"

namespace joinery::test::gpu {
namespace {

namespace internal = detail::gpu;
using internal::Route;
using Routes = std::vector<Route>;

/// Samples every 32,768 rows, and counts on 25 KiB of cache.
constexpr internal::DeviceShape tiny_device{.l2_bytes = 64 << 10, .resident_threads = 32};
constexpr std::size_t stretch = 32'768;
constexpr std::size_t small_table = 800;
constexpr std::size_t large_table = 10'000;

template <class Key>
class TinyDeviceJoin {
  using Storage = internal::TableStorage<KeyColumn<Key>, KeyPolicy<Key>>;
  using Table = typename Storage::Table;

 public:
  TinyDeviceJoin(std::vector<Key> build, std::vector<Key> probe, Buckets buckets = {})
      : sides_{std::move(build), std::move(probe)},
        storage_(means_.queue, {KeyColumn<Key>(sides_.device_build), {}}, std::nullopt, internal::Waiting::allowed) {
    storage_.build(buckets);
  }

  void limit_scratch(std::size_t bytes) { means_.scratch_bytes = bytes; }

  Routes route_of_each_piece() const {
    internal::ProbeFeed<Table, KeyColumn<Key>> feed(means_, {storage_.table()}, {sides_.device_probe, {}}, 0);
    Routes taken;
    while (!feed.is_exhausted()) {
      feed.consume(feed.prepare(true));
      taken.push_back(feed.route());
    }
    return taken;
  }

  /// The routes taken, each once for as long as it lasts.
  Routes routes() const {
    Routes taken = route_of_each_piece();
    taken.erase(std::unique(taken.begin(), taken.end()), taken.end());
    return taken;
  }

  /// A left join in which every seventh probe row is null, so that rows which are not looked up travel the route too.
  bool gives_the_right_rows() {
    const auto is_null = [](std::size_t row) { return row % 7 == 3; };
    Pairs expected = sides_.expected;
    std::erase_if(expected, [&](const auto& pair) { return is_null(pair.first); });
    std::vector<bool> matched(sides_.probe.size());
    for (const auto& pair : expected) matched[pair.first] = true;
    for (Row row = 0; row < matched.size(); ++row) {
      if (!matched[row]) expected.emplace_back(row, no_row);
    }

    const auto validity = upload_validity(matched.size(), is_null);
    const JoinRules left(JoinKind::left);
    memory_.peak = 0;
    auto pass = internal::make_pass(means_, internal::Finder<Table>{storage_.table()},
                                    KeyColumn(sides_.device_probe, validity.data()), {left}, NoResidual{});
    const bool is_right = drain({left, std::move(pass)}, stream_, 9000) == sorted(expected);
    CHECK(memory_.peak <= storage_.memory_bytes() + means_.scratch_bytes);
    return is_right;
  }

 private:
  Stream stream_;
  WatchedResource memory_;
  internal::ProbeMeans means_{{stream_.get(), &memory_}, tiny_device, 4 << 20};
  Sides<Key> sides_;
  Storage storage_;
};

template <class Key>
std::vector<Key> dense_keys(std::size_t rows, std::size_t repeats = 1) {
  return tabulate(rows, [=](std::size_t i) { return static_cast<Key>(100 + 2 * (i / repeats)); });
}

TEMPLATE_TEST_CASE("a probe takes the route that suits its keys", "[gpu][routes]", std::uint32_t, std::int64_t) {
  using Key = TestType;
  const Buckets buckets = GENERATE(Buckets(), Buckets::per_row(0.8));
  const auto check = [&](const char* shape, Route route, std::vector<Key> build, std::vector<Key> probe) {
    CAPTURE(shape);
    TinyDeviceJoin<Key> join(std::move(build), std::move(probe), buckets);
    CHECK(join.routes() == Routes{route});
    CHECK(join.gives_the_right_rows());
  };
  const auto small = distinct_keys<Key>(small_table);
  const auto large = distinct_keys<Key>(large_table);
  const auto repeated = drawn_keys<Key>(large_table, large_table / 2, 5);
  const auto dense = dense_keys<Key>(large_table);
  const auto near_dense = shuffled(tabulate(stretch, [](std::size_t i) { return static_cast<Key>(i * 2 % 24'000); }));
  const auto between_dense =
      shuffled(tabulate(stretch, [](std::size_t i) { return static_cast<Key>(i % 20'000 | (i > 999)); }));

  check("a short probe", Route::direct, large, drawn_keys<Key>(100, large_table));
  check("keys in order", Route::direct, dense, dense_keys<Key>(stretch, 4));
  check("a small table with repeats", Route::direct, drawn_keys<Key>(small_table, 700), drawn_keys<Key>(stretch, 900));
  check("a small table", Route::indexed, small, drawn_keys<Key>(stretch, 2 * small_table));
  check("few hits", Route::filtered, large, drawn_keys<Key>(stretch, 50 * large_table));
  check("few hits, with repeats", Route::filtered, repeated, drawn_keys<Key>(stretch, 50 * large_table));
  check("few hits, in a range", Route::filtered, dense, between_dense);
  check("a large table", Route::partitioned, large, drawn_keys<Key>(stretch - 5, large_table));
  check("a large table with repeats", Route::partitioned, repeated, drawn_keys<Key>(stretch, large_table / 2));
  check("a large table in a range", Route::partitioned, dense, near_dense);
}

TEST_CASE("a probe whose hit rate changes changes its route", "[gpu][routes]") {
  using Key = std::uint32_t;
  auto probe = drawn_keys<Key>(3 * stretch, 50 * large_table);
  const auto hits = drawn_keys<Key>(stretch, large_table);
  std::copy(hits.begin(), hits.end(), probe.begin() + stretch);
  TinyDeviceJoin<Key> join(distinct_keys<Key>(large_table), probe);
  CHECK(join.routes() == Routes{Route::filtered, Route::partitioned, Route::filtered});
  CHECK(join.gives_the_right_rows());
}

TEST_CASE("a route that was guessed wrongly still gives the right rows", "[gpu][routes]") {
  using Key = std::uint32_t;
  auto probe = drawn_keys<Key>(stretch, 500 * large_table);
  const auto hits = distinct_keys<Key>(stretch / 6);
  std::copy(hits.begin(), hits.end(), probe.begin() + stretch / 2);
  TinyDeviceJoin<Key> join(distinct_keys<Key>(large_table), probe);
  CHECK(join.routes() == Routes{Route::filtered});
  CHECK(join.gives_the_right_rows());
}

TEST_CASE("a probe key that fills one partition is no special case", "[gpu][routes]") {
  using Key = std::uint32_t;
  auto probe = drawn_keys<Key>(stretch, large_table);
  std::fill_n(probe.begin(), stretch / 2, probe.back());
  TinyDeviceJoin<Key> join(distinct_keys<Key>(large_table), probe);
  CHECK(join.routes() == Routes{Route::partitioned});
  CHECK(join.gives_the_right_rows());
}

TEST_CASE("a small scratch budget cuts the probe into pieces, or spares the partitioning", "[gpu][routes]") {
  using Key = std::int64_t;
  const auto build = GENERATE(distinct_keys<Key>(large_table), drawn_keys<Key>(large_table, large_table));
  TinyDeviceJoin<Key> limited(build, drawn_keys<Key>(stretch, large_table, 3));
  limited.limit_scratch(250 << 10);
  CHECK(limited.routes() == Routes{Route::partitioned});
  CHECK(limited.gives_the_right_rows());
  limited.limit_scratch(least_scratch);
  CHECK(limited.routes() == Routes{Route::direct});
  CHECK(limited.gives_the_right_rows());
}

TEST_CASE("a partitioned probe passes over the table as few times as its budget allows", "[gpu][routes]") {
  using Key = std::uint32_t;
  TinyDeviceJoin<Key> join(distinct_keys<Key>(large_table), drawn_keys<Key>(3 * stretch, large_table));
  join.limit_scratch(8 * (stretch - 1000) + internal::bookkeeping_bytes);
  CHECK(join.route_of_each_piece() == Routes(4, Route::partitioned));
  CHECK(join.gives_the_right_rows());
}

TEST_CASE("on an H100 the standard workloads take their intended routes", "[gpu][routes]") {
  const auto route = [](std::uint64_t build_rows, std::uint64_t key_bytes, std::uint64_t hits) {
    const auto footprint = RubberbandTable<std::uint32_t>::footprint(build_rows, Buckets());
    const internal::RouteChooser chooser{.device = {50 << 20, 132 * 2048},
                                         .scratch_bytes = footprint.probe_scratch_bytes,
                                         .build_rows = build_rows,
                                         .table_bytes = footprint.table_bytes,
                                         .key_bytes = key_bytes == 8 ? 8 * build_rows : 0,
                                         .keys_are_unique = true,
                                         .staged_row_bytes = key_bytes + 4};
    return chooser.choose({{hits}, {internal::sample_rows}}, 400'000'000);
  };
  CHECK(route(100'000'000, 4, internal::sample_rows) == Route::partitioned);
  CHECK(route(100'000'000, 8, internal::sample_rows) == Route::partitioned);
  CHECK(route(1'000'000, 4, internal::sample_rows) == Route::indexed);
  CHECK(route(15'000'000, 4, internal::sample_rows / 50) == Route::filtered);
}

}  // namespace
}  // namespace joinery::test::gpu
