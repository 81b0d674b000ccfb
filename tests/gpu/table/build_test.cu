// The paths that a build chooses from its keys and its budget, K, and shrinking.
#include <limits>
#include <set>

#include <joinery/core/partitioner.hpp>

#include "gpu/support/fixtures.cuh"
#include "support/crafted_keys.hpp"

namespace joinery::test::gpu::builds {

constexpr std::size_t rows = 6000;

template <class Key, class Hasher = DefaultHasher>
struct Build {
  enum Way { within_l2, through_tiles, without_scratch };

  Way way = GENERATE(within_l2, through_tiles, without_scratch);
  Stream stream;

  RubberbandOptions<Hasher> options() const {
    return {.seed = 1,
            .scratch_bytes = way == without_scratch ? std::optional(least_scratch) : std::nullopt,
            .device_limits = way == through_tiles ? std::optional(tiny_device) : std::nullopt};
  }

  RubberbandTable<Key, Hasher> operator()(const Sides<Key>& sides, Buckets buckets = {}) const {
    return {sides.device_build.view(), buckets, stream, options()};
  }
};

// Probes keys, their neighbours, and the ends of the type, once each.
template <class Key>
Sides<Key> probed_around(const std::vector<Key>& build) {
  using Unsigned = std::make_unsigned_t<Key>;
  std::vector<Key> probe{0, std::numeric_limits<Key>::min(), std::numeric_limits<Key>::max()};
  for (std::size_t i = 0; i < build.size(); ++i) {
    probe.push_back(static_cast<Key>(static_cast<Unsigned>(build[i]) + i % 3 - 1));
    if (i < 2 || i + 2 > build.size()) probe.push_back(build[i]);
  }
  std::set<Key> seen;
  std::erase_if(probe, [&seen](Key key) { return !seen.insert(key).second; });
  return {build, probe};
}

TEMPLATE_TEST_CASE("each way of building is taken where it suits", "[gpu][build][kernels]", std::uint32_t,
                   std::int64_t) {
  using Key = TestType;
  const Stream stream;
  const auto check = [&](const char* method, std::vector<Key> keys, const RubberbandOptions<>& options) {
    const Sides<Key> sides = probed_around(keys);
    RubberbandTable<Key> table(sides.device_build.view(), Buckets::per_row(0.5), stream, options);
    CHECK_THAT(table.explain(), ContainsSubstring(method));
    table.shrink(Buckets::per_row(0.1));
    CHECK(sides.are_joined_by(table, stream));
  };
  check("in one block", drawn_keys<Key>(1000, 700), {});
  check("in one pass", tabulate(rows, [](std::size_t i) { return static_cast<Key>(i / 2 * 5); }), {});
  check("with atomics, because the buckets in use fit L2", drawn_keys<Key>(rows, 30), {});
  check("with atomics, because the scratch budget", distinct_keys<Key>(rows),
        {.scratch_bytes = least_scratch, .device_limits = tiny_device});
  check("built: through tiles", distinct_keys<Key>(rows), {.device_limits = tiny_device});
  check("built: through tiles", drawn_keys<Key>(rows, 3), {.device_limits = tiny_device});
}

TEST_CASE("count counts the parts' rows, scan sums them, and scatter orders the rows", "[gpu][build]") {
  const Build<std::uint32_t> build;
  const auto keys = upload(drawn_keys<std::uint32_t>(rows, 4000));
  internal::BuildSide<KeyColumn<std::uint32_t>, DefaultHasher> side(JoinRules(JoinKind::inner), keys.view(), Buckets(),
                                                                    build.stream.get(), build.options(), true);

  side.build().count();
  std::vector<Row> counts = download(side.build().part_counts(), build.stream);
  CHECK(counts.size() > 1);
  CHECK(std::accumulate(counts.begin(), counts.end(), std::size_t{0}) == rows);

  side.build().scan();
  std::exclusive_scan(counts.begin(), counts.end(), counts.begin(), 0U);
  CHECK((download(side.build().part_counts(), build.stream) == counts));

  side.build().scatter();
  const auto offsets = download(side.storage.offsets, build.stream);
  const auto entries = download(side.storage.entries, build.stream);
  CHECK(std::is_sorted(offsets.begin(), offsets.end()));
  CHECK(std::includes(offsets.begin(), offsets.end(), counts.begin(), counts.end()));
  const auto stored_rows = sorted(tabulate(rows, [&](std::size_t at) { return entries[at] % rows; }));
  CHECK((stored_rows == tabulate(rows, [](std::size_t row) { return row; })));
}

TEMPLATE_TEST_CASE("any K gives the same pairs in 4(K + 1 + N) bytes", "[gpu][build]", std::uint32_t, std::int64_t) {
  const Build<TestType> build;
  const bool unique = GENERATE(true, false);
  const Sides<TestType> sides{unique ? distinct_keys<TestType>(rows) : drawn_keys<TestType>(rows, 700),
                              drawn_keys<TestType>(1500, unique ? 2 * rows : 1400, 2)};
  for (const std::size_t buckets : {1U, 2U, 37U, 300U, 5999U, 6000U, 6300U, 40'000U}) {
    CAPTURE(build.way, unique, buckets);
    const auto table = build(sides, Buckets::exactly(buckets));
    CHECK(table.size() == rows);
    CHECK(table.bucket_count() == buckets);
    CHECK(table.memory_bytes() == 4 * (buckets + 1 + rows));
    CHECK(table.has_unique_keys() == unique);
    CHECK(sides.are_joined_by(table, build.stream));
  }
}

TEMPLATE_TEST_CASE("keys are mapped by range only where that is safe", "[gpu][build]", std::uint32_t, std::int64_t) {
  using Key = TestType;
  const Build<Key> build;
  const auto check = [&](const char* shape, bool by_range, auto formula, bool shuffle = false) {
    CAPTURE(shape, build.way);
    const auto keys = tabulate(rows, [&](std::size_t i) { return static_cast<Key>(formula(i)); });
    const Sides<Key> sides = probed_around(shuffle ? shuffled(keys) : keys);
    const auto table = build(sides);
    CHECK(table.maps_by_range() == by_range);
    CHECK(sides.are_joined_by(table, build.stream));
    CHECK(sides.are_joined_by(build(sides, Buckets::per_row(0.05)), build.stream));
  };
  constexpr auto highest = static_cast<std::size_t>(std::numeric_limits<Key>::max());
  const auto order_keys = [](std::size_t i) { return i / 8 * 32 + i % 8 + 1; };
  const auto wide_steps = [](std::size_t i) { return i * 700'000; };
  const auto around_zero = [](std::size_t i) { return i - rows / 2; };
  const auto two_clusters = [](std::size_t i) { return i < rows / 2 ? i : 4'000'000'000 + i; };

  check("order keys", true, order_keys);
  check("shuffled order keys", true, order_keys, true);
  check("ascending in wide steps", true, wide_steps);
  check("shuffled wide steps", false, wide_steps, true);
  check("around zero", std::is_signed_v<Key>, around_zero, true);
  check("two clusters", false, two_clusters);
  check("ascending repeats", true, [](std::size_t i) { return i / 7; });
  check("at the bottom of the type", true, [](std::size_t i) { return highest + 1 + i; });
  check("at the top of the type", true, [](std::size_t i) { return highest - i; });
  check("one outlier", false, [](std::size_t i) { return i + 1 < rows ? i : highest; });
  check("one descent, at the end", true, [](std::size_t i) { return (i + 1) % rows; });
  check("a cluster in a dense range", true, [](std::size_t i) { return i + 1 < rows ? i : 30 * rows; });
  check("repeats, and one far key", false, [](std::size_t i) { return i + 1 < rows ? i / 30 : 30 * rows; }, true);
  check("hot neighbours in a dense range", false, [](std::size_t i) { return i % 4 != 0 ? i % 2 : 4 * i; });
}

TEST_CASE("keys with a null between each two are not taken to ascend", "[gpu][build]") {
  const Stream stream;
  const auto keys = upload(distinct_keys<std::uint32_t>(rows));
  const auto validity = upload_validity(rows, [](std::size_t row) { return row % 2 == 0; });
  CHECK_FALSE(RubberbandTable(KeyColumn(keys, validity.data()), Buckets(), stream).maps_by_range());
}

TEST_CASE("dense keys keep to the footprint at a K that leaves no room for tiles", "[gpu][build]") {
  constexpr std::size_t size = 60'000;
  const Stream stream;
  const auto keys = upload(shuffled(tabulate(size, [](std::size_t i) { return static_cast<Row>(i); })));
  const RubberbandOptions<> options{.scratch_bytes = 7 * size, .device_limits = tiny_device};
  const RubberbandTable table(keys, Buckets::per_row(2), stream, options);
  const RubberbandFootprint announced = table.footprint(size, Buckets::per_row(2), options);
  CHECK_THAT(table.explain(), ContainsSubstring("through tiles"));
  CHECK(table.peak_bytes() <= announced.table_bytes + announced.build_scratch_bytes);
}

TEST_CASE("one repeated key among thousands is noticed", "[gpu][build]") {
  const Build<std::int64_t> build;
  auto keys = GENERATE(distinct_keys<std::int64_t>(rows),
                       tabulate(rows, [](std::size_t i) { return static_cast<std::int64_t>(i); }));
  keys[GENERATE(std::size_t{0}, rows - 2)] = keys.back();
  const Sides<std::int64_t> sides{keys, keys};
  const auto table = build(sides);
  CHECK_FALSE(table.has_unique_keys());
  CHECK(sides.are_joined_by(table, build.stream));
}

TEST_CASE("skewed builds are right at a large and a small K", "[gpu][build]") {
  const Build<std::uint32_t> build;
  const auto hot = tabulate(rows, [](std::size_t i) { return scattered<std::uint32_t>(i % 20 < 11 ? 3 : i); });
  const auto zipf = tabulate(rows, [](std::size_t i) { return scattered<std::uint32_t>(rows / (i + 1)); });
  for (const auto& keys : {hot, zipf, drawn_keys<std::uint32_t>(rows, 15), drawn_keys<std::uint32_t>(rows, 300)}) {
    const Sides<std::uint32_t> sides{shuffled(keys), distinct_keys<std::uint32_t>(rows)};
    for (const double ratio : {1.05, 0.15}) {
      CHECK(sides.are_joined_by(build(sides, Buckets::per_row(ratio)), build.stream));
    }
  }
}

// The seed of a table whose options give the seed 1.
const std::uint64_t known_seed = internal::table_seed(1);

// Keys of these codes. Keys that share a code differ in their high halves.
std::vector<std::uint64_t> keys_with_codes(const std::vector<Row>& codes, std::size_t high_halves = 1) {
  return tabulate(codes.size(), [&](std::size_t i) {
    return key_with_code(codes[i], static_cast<Row>(i % high_halves + codes[i] * 77), known_seed);
  });
}

TEST_CASE("a bucket is ordered around its hot key, however many other rows it has", "[gpu][build][kernels]") {
  const Build<std::uint64_t> build;
  const auto [hot_rows, other_rows] = GENERATE(std::pair(5000U, 40U), std::pair(300U, 700U), std::pair(70'000U, 9U));
  CAPTURE(build.way, hot_rows, other_rows);
  std::vector<Row> codes(hot_rows, 2000);
  for (Row i = 0; i < other_rows; ++i) codes.push_back(1999 - other_rows / 2 + i);
  const auto keys = shuffled(keys_with_codes(codes));
  auto probe = sorted(keys);
  probe.erase(std::unique(probe.begin(), probe.end()), probe.end());
  const Sides<std::uint64_t> sides{keys, probe};
  const auto table = build(sides);
  CHECK_THAT(table.explain(), ContainsSubstring("fill: 1 of"));
  CHECK(sides.are_joined_by(table, build.stream));
}

TEST_CASE("keys that share a code are told apart, at both ends of the codes", "[gpu][build]") {
  const Build<std::uint64_t> build;
  const std::size_t high_halves = GENERATE(1500U, 7U);
  const auto codes = tabulate(3000, [](std::size_t i) { return i < 1500 ? 0 : no_row; });
  auto keys = keys_with_codes(codes, high_halves);
  const auto others = distinct_keys<std::uint64_t>(3000);
  keys.insert(keys.end(), others.begin(), others.end());
  for (const std::uint64_t sort_key : {std::uint64_t{0}, ~std::uint64_t{0}}) {
    keys.push_back(key_with_hash(sort_key, known_seed));
  }

  auto probe = keys_with_codes({0, 0, 0, no_row, no_row, no_row, 0, 0, 0, 0}, 10);
  probe.insert(probe.end(), keys.end() - 3002, keys.end());
  const Sides<std::uint64_t> sides{shuffled(keys), shuffled(probe)};
  for (const double ratio : {1.05, 0.1}) {
    CHECK(sides.are_joined_by(build(sides, Buckets::per_row(ratio)), build.stream));
  }
}

TEST_CASE("keys that were chosen by their hashes spread like any others", "[gpu][build]") {
  const Stream stream;
  const std::uint64_t seed = GENERATE(0U, 5U);
  const auto against_the_hasher = tabulate(rows, [&](std::size_t i) { return key_with_hash(i, seed); });
  std::vector<std::uint64_t> from_one_partition;
  const Partitioner<std::uint64_t> partitioner(64, {.seed = seed});
  for (std::size_t id = 0; from_one_partition.size() < rows; ++id) {
    if (partitioner.partition_of(scattered<std::uint64_t>(id)) == 0) {
      from_one_partition.push_back(scattered<std::uint64_t>(id));
    }
  }
  for (const auto& keys : {against_the_hasher, from_one_partition}) {
    const auto on_device = upload(keys);
    const std::string text = RubberbandTable(on_device.view(), Buckets(), stream, {.seed = seed}).explain();
    CHECK(std::stoul(text.substr(text.find("longest ") + 8)) < 20);
  }
}

TEMPLATE_TEST_CASE("shrinking keeps the pairs and gives memory back", "[gpu][build]", std::uint32_t, std::int64_t) {
  using Key = TestType;
  const Stream stream;
  const auto keys = GENERATE(distinct_keys<Key>(rows), drawn_keys<Key>(rows, 900),
                             tabulate(rows, [](std::size_t i) { return static_cast<Key>(3 * i); }));
  const Sides<Key> sides = probed_around(keys);
  WatchedResource memory;
  RubberbandTable<Key> table(sides.device_build.view(), Buckets(), stream, {.resource = &memory});

  const std::pair<Buckets, std::size_t> steps[] = {
      {Buckets::per_row(2), 6300},   {Buckets::exactly(6299), 3150},
      {Buckets::per_row(0.15), 788}, {Buckets::within_bytes(4 * (rows + 101)), 99},
      {Buckets::exactly(2), 2},      {Buckets::exactly(1), 1}};
  for (const auto& [wanted, buckets] : steps) {
    table.shrink(wanted);
    CHECK(table.bucket_count() == buckets);
    CHECK(table.memory_bytes() == 4 * (buckets + 1 + rows));
    CHECK(memory.held == table.memory_bytes());
    CHECK(sides.are_joined_by(table, stream));
  }
}

TEST_CASE("null rows take no entries, in either build", "[gpu][build]") {
  const Build<std::uint32_t> build;
  const std::size_t one_valid_in = GENERATE(2U, 10'000U);
  const bool waits = GENERATE(true, false);
  const auto is_null = [&](std::size_t row) { return row % one_valid_in != 6001 % one_valid_in; };
  Sides<std::uint32_t> sides{drawn_keys<std::uint32_t>(rows, 4000), distinct_keys<std::uint32_t>(5000)};
  std::erase_if(sides.expected, [&](const auto& pair) { return is_null(pair.second); });
  const auto validity = upload_validity(rows, is_null);
  const KeyColumn keys(sides.device_build, validity.data());

  using Table = RubberbandTable<std::uint32_t>;
  Table table = waits ? Table(keys, Buckets(), build.stream, build.options())
                      : Table::build_async(keys, Buckets(), build.stream, build.options());
  CHECK(table.size() == (waits ? rows / one_valid_in : rows));
  CHECK(table.memory_bytes() == 4 * (table.bucket_count() + 1 + table.size()));
  CHECK(sides.are_joined_by(table, build.stream));
  table.shrink(Buckets::per_row(0.05));
  CHECK(sides.are_joined_by(table, build.stream));
}

}  // namespace joinery::test::gpu::builds
