// The paths that a build chooses from its keys and its budget, K, and shrinking.
#include <limits>

#include "gpu/fixtures.cuh"

namespace joinery::test::gpu {
namespace {

constexpr std::size_t rows = 6000;

template <class Key, class Hasher = DefaultHasher>
struct Build {
  bool is_frugal = GENERATE(false, true);
  Stream stream;

  RubberbandOptions<Hasher> options() const {
    return {.scratch_bytes = is_frugal ? std::optional(least_scratch) : std::nullopt};
  }

  RubberbandTable<Key, Hasher> operator()(const Sides<Key>& sides, Buckets buckets = {}) const {
    return {sides.device_build.view(), buckets, stream, options()};
  }
};

/// Probes every key, its neighbours, and the ends of the type.
template <class Key>
Sides<Key> probed_around(const std::vector<Key>& build) {
  using Unsigned = std::make_unsigned_t<Key>;
  std::vector<Key> probe{0, std::numeric_limits<Key>::min(), std::numeric_limits<Key>::max()};
  for (std::size_t i = 0; i < build.size(); ++i) {
    probe.push_back(static_cast<Key>(static_cast<Unsigned>(build[i]) + i % 3 - 1));
    if (i < 2 || i + 2 > build.size()) probe.push_back(build[i]);
  }
  return {build, probe};
}

TEMPLATE_TEST_CASE("any K gives the same pairs in 4(K + 1 + N) bytes", "[gpu][build]", std::uint32_t, std::int64_t) {
  const Build<TestType> build;
  const bool unique = GENERATE(true, false);
  const Sides<TestType> sides{unique ? distinct_keys<TestType>(rows) : drawn_keys<TestType>(rows, 700),
                              drawn_keys<TestType>(1500, unique ? 2 * rows : 1400, 2)};
  for (const std::size_t buckets : {1U, 2U, 37U, 300U, 5999U, 6000U, 6300U, 40'000U}) {
    CAPTURE(build.is_frugal, unique, buckets);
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
    CAPTURE(shape, build.is_frugal);
    const auto keys = tabulate(rows, [&](std::size_t i) { return static_cast<Key>(formula(i)); });
    const Sides<Key> sides = probed_around(shuffle ? shuffled(keys) : keys);
    for (const double ratio : {1.05, 0.05}) {
      const auto table = build(sides, Buckets::per_row(ratio));
      CHECK(table.maps_by_range() == by_range);
      CHECK(sides.are_joined_by(table, build.stream));
    }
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
    for (const double ratio : {1.05, 0.15})
      CHECK(sides.are_joined_by(build(sides, Buckets::per_row(ratio)), build.stream));
  }
}

/// Keys that differ only in their low 4 bits share a code, though not a hash. Counts its comparisons of keys.
struct SharedCodeHasher {
  using is_avalanching = void;

  unsigned long long* comparisons = nullptr;

  __host__ __device__ std::uint64_t operator()(std::int64_t key) const {
    const auto word = static_cast<std::uint64_t>(key);
    return rehash(word >> 4, 0) << 32 | rehash(word, 1) >> 32;
  }

  __device__ bool equal(std::int64_t a, std::int64_t b) const {
    atomicAdd(comparisons, 1ULL);
    return a == b;
  }
};

TEST_CASE("a hot key costs those that share its code or bucket a logarithm", "[gpu][build]") {
  const Build<std::int64_t, SharedCodeHasher> build;
  const bool waits = GENERATE(true, false);
  const Buckets buckets = GENERATE(Buckets(), Buckets::exactly(1));
  CAPTURE(build.is_frugal, waits, buckets.count_for(rows));
  // Key 5 holds half the rows; 0 to 7 are present, and 8 to 15 absent.
  const auto build_key = [](std::size_t i) {
    return static_cast<std::int64_t>(i % 2 != 0 ? 5 : i < 16 ? i / 2 : 3 * i);
  };
  const auto probe_key = [](std::size_t i) { return static_cast<std::int64_t>(i % 16 != 5 || i == 5 ? i % 16 : 4); };
  const Sides<std::int64_t> sides{shuffled(tabulate(rows, build_key)), tabulate(rows, probe_key)};

  const auto comparisons = upload(std::vector<unsigned long long>{0});
  auto options = build.options();
  options.hasher.comparisons = comparisons.data();
  using Table = RubberbandTable<std::int64_t, SharedCodeHasher>;
  const Table table = waits ? Table(sides.device_build.view(), buckets, build.stream, options)
                            : Table::build_async(sides.device_build.view(), buckets, build.stream, options);
  CHECK(sides.are_joined_by(table, build.stream));
  CHECK(download(comparisons, build.stream)[0] < 40 * rows);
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

/// A bijection whose codes are the keys themselves.
struct KeyAsCode {
  using is_avalanching = void;
  using is_bijection = void;

  __host__ __device__ std::uint64_t operator()(std::uint32_t key) const { return std::uint64_t{key} << 32; }
};

TEST_CASE("the lowest and highest codes stay apart from null rows", "[gpu][build]") {
  const Stream stream;
  const auto keys = upload(std::vector<std::uint32_t>{7, no_row, 7, 0, 7, no_row});
  const auto validity = upload_validity(6, [](std::size_t row) { return row % 2 == 0; });
  const auto table = RubberbandTable<std::uint32_t, KeyAsCode>::build_async(
      KeyColumn(keys, validity.data()), Buckets::exactly(GENERATE(1U, 3U, 1000U)), stream);
  CHECK(drain(table.probe(keys.view()), stream) == Pairs{{1, 1}, {1, 5}, {3, 3}, {5, 1}, {5, 5}});
}

}  // namespace
}  // namespace joinery::test::gpu
