// Keys that are more than an integer, in kernels: their hashing and equality, and descriptions that live on the host.
#include <bit>
#include <functional>
#include <limits>
#include <string_view>

#include "gpu/support/all_kinds.cuh"

namespace joinery::test::gpu::key_types {

// Kernels cannot read standard strings or tuples, however they are wrapped.
using detail::gpu::holds_plain_keys;
using Views = KeyColumn<std::string_view>;
static_assert(holds_plain_keys<SelectedColumn<CompositeColumn<KeyColumn<int>, NullsEqualColumn<StringColumn<>>>>>);
static_assert(!holds_plain_keys<Views> && !holds_plain_keys<PrehashedColumn<Views>>);
static_assert(!holds_plain_keys<CompositeColumn<KeyColumn<int>, NullsEqualColumn<Views>>>);

TEST_CASE("floats join by value, with one zero and one NaN", "[gpu][keys]") {
  std::uint64_t spelling = 0;
  OneColumn().check_as([&spelling](int value) {
    ++spelling;
    if (value == 0) return spelling % 2 == 0 ? 0.0 : -0.0;
    return value == 1 ? std::bit_cast<double>(0x7ff8'0000'0000'0000 + spelling) : value * 0.1;
  });
}

// Equal without regard to `note`.
struct Part {
  std::int32_t id;
  std::int32_t note;
};

struct PartHasher {
  __device__ std::uint32_t operator()(const Part& part) const { return static_cast<std::uint32_t>(part.id); }
  __device__ bool equal(const Part& a, const Part& b) const { return a.id == b.id; }
};

struct Reading {
  float value;

  __host__ __device__ bool operator==(const Reading& other) const { return value == other.value; }
};

struct ReadingHasher {
  __device__ std::uint32_t operator()(const Reading& reading) const { return reading.value > 1 ? 1 : 0; }
};

TEST_CASE("a key that does not equal itself matches nothing, and is not null", "[gpu][keys]") {
  const Stream stream;
  const float nan = std::numeric_limits<float>::quiet_NaN();
  const auto keys = upload(std::vector<Reading>{{1}, {nan}, {2}, {nan}});
  const auto rows = join(JoinKind::mark, keys, keys, stream, DeviceJoinOptions<ReadingHasher>{});
  CHECK(rows.marks.to_host() == std::vector{Mark::yes, Mark::no, Mark::yes, Mark::no});
}

TEST_CASE("a user's type joins by its own hasher and equality", "[gpu][keys]") {
  int note = 0;
  OneColumn().check_as([&note](int value) { return Part{value, ++note}; }, NoResidual{},
                       DeviceJoinOptions<PartHasher>{});
}

struct TwoColumns {
  Values build[2] = {{build_rows, 9, 1}, {build_rows, 30, 2}};
  Values probe[2] = {{probe_rows, 12, 3}, {probe_rows, 30, 4}};
  bool second_has_equal_nulls = false;

  Mark operator()(Row p, Row b) const {
    const Mark second = !second_has_equal_nulls ? compare_values(probe[1].values[p], build[1].values[b])
                        : probe[1].values[p] == build[1].values[b] ? Mark::yes
                                                                   : Mark::no;
    return both(compare_values(probe[0].values[p], build[0].values[b]), second);
  }
};

template <class Key>
struct Numbers {
  DeviceVector<Key> keys;
  KeyColumn<Key> column;

  explicit Numbers(const Values& side) : keys(side.upload_as(as<Key>)), column(keys, side.validity.data()) {}
};

TEST_CASE("composite keys with the engine's hashes compare field by field where there are nulls", "[gpu][keys]") {
  const TwoColumns keys;
  struct Side {
    const Values (&values)[2];
    Numbers<std::uint32_t> numbers{values[0]};
    Strings strings{values[1]};
    DeviceVector<std::uint64_t> hashes = upload(tabulate(values[0].values.size(), [this](std::size_t row) {
      return static_cast<std::uint64_t>(std::int64_t{values[0].values[row]} * 100 + values[1].values[row]);
    }));

    auto column() const { return with_hashes(columns(numbers.column, strings.column), hashes); }
  };
  const Side build{keys.build};
  const Side probe{keys.probe};
  check_all_kinds(build.column(), probe.column(), keys, Sparse{2});
}

template <class First, class Second>
void check_described(bool second_has_equal_nulls) {
  const TwoColumns keys{.second_has_equal_nulls = second_has_equal_nulls};
  const auto describe = [&](const First& first, const Second& second) {
    return std::vector{any_column(first.column),
                       second_has_equal_nulls ? any_column(nulls_equal(second.column)) : any_column(second.column)};
  };
  check_all_kinds(describe(First(keys.build[0]), Second(keys.build[1])),
                  describe(First(keys.probe[0]), Second(keys.probe[1])), keys);
}

TEST_CASE("run-time columns join in each packed form, and as rows", "[gpu][keys]") {
  check_described<Numbers<std::int16_t>, Numbers<std::int16_t>>(false);
  check_described<Numbers<std::int16_t>, Numbers<std::uint32_t>>(true);
  check_described<Numbers<std::int64_t>, Numbers<std::uint32_t>>(false);
  check_described<Numbers<Int128>, Strings>(true);
}

TEST_CASE("descriptions of run-time columns are copied, and their types are checked", "[gpu][keys]") {
  const Stream stream;
  const Sides<std::int64_t> sides{drawn_keys<std::int64_t>(100, 70), distinct_keys<std::int64_t>(90)};
  const auto describe = [](const auto& keys) { return std::vector{any_column(keys.view())}; };
  DeviceJoinOperator joiner(JoinKind::inner, describe(sides.device_build), stream);
  DeviceCursor cursor = joiner.probe(describe(sides.device_probe), stream);
  const Strings text(Values(3, 0, 1));
  const auto pairs = drain(std::move(cursor), stream);
  CHECK((pairs == sides.expected));
  CHECK_THROWS_WITH(joiner.probe(std::vector{any_column(text.column)}, stream), ContainsSubstring("int64"));

  Columns columns(sides.expected.size());
  const Graph graph(stream, [&] {
    join_async(JoinKind::inner, describe(sides.device_build), describe(sides.device_probe), columns.output(), stream);
  });
  graph.launch(stream);
  CHECK((columns.pairs(stream) == sides.expected));
}

TEST_CASE("run-time columns of different widths join by value", "[gpu][keys]") {
  const Stream stream;
  const auto narrow = upload(std::vector<std::int16_t>{-1, 0, 7, 32'767});
  const auto wide = upload(std::vector<std::int64_t>{65'535, -1, 65'543, 7, 32'767, std::int64_t{1} << 32});
  const auto pairs_of = [&](const auto& build, const auto& probe) {
    const DeviceJoinOperator joiner(JoinKind::inner, std::vector{any_column(build)}, stream);
    return drain(joiner.probe(std::vector{any_column(probe)}, stream), stream);
  };
  CHECK(pairs_of(narrow, wide) == Pairs{{1, 0}, {3, 2}, {4, 3}});
  CHECK(pairs_of(wide, narrow) == Pairs{{0, 1}, {2, 3}, {3, 4}});
}

TEST_CASE("NOT IN over many nullable columns builds one index, and takes bounded steps", "[gpu][keys][kernels]") {
  constexpr std::size_t fields = 9;
  std::vector<Values> values;
  for (std::size_t i = 0; i < 2 * fields; ++i) values.emplace_back(i < fields ? build_rows : probe_rows, 2, i);
  const std::vector<Numbers<std::int64_t>> numbers(values.begin(), values.end());
  const auto build = tabulate(fields, [&](std::size_t i) { return any_column(numbers[i].column); });
  const auto probe = tabulate(fields, [&](std::size_t i) { return any_column(numbers[fields + i].column); });
  const auto compare = [&](Row p, Row b) {
    Mark all = Mark::yes;
    for (std::size_t i = 0; i < fields; ++i) {
      all = both(all, compare_values(values[fields + i].values[p], values[i].values[b]));
    }
    return all;
  };
  DeviceJoinOptions<> options{.device_limits = tiny_device};
  options.device_limits->resident_threads = 1;
  check_kinds({JoinKind::null_aware_anti}, build, probe, compare, NoResidual{}, options);

  const Stream stream;
  const DeviceJoinOperator joiner(JoinKind::mark, build, stream, options);
  const std::size_t table_bytes = joiner.memory_bytes();
  Columns columns(probe_rows);
  std::size_t steps = 0;
  for (DeviceCursor cursor = joiner.probe(probe, stream); !cursor.done(); ++steps) columns.fill_from(cursor);
  CHECK(steps > 3);
  const std::size_t with_index = joiner.memory_bytes();
  CHECK(with_index - table_bytes >= 8 * fields * build_rows);
  CHECK(joiner.probe(probe, stream).count() == probe_rows);
  CHECK(joiner.memory_bytes() == with_index);
}

struct HashAndTag {
  std::uint64_t* results;

  __host__ __device__ static std::uint64_t of(std::uint32_t key) {
    return Crc32cHasher{}(key) ^ tag_of(DefaultHasher{}(key));
  }
  __device__ void operator()(std::uint32_t key) const { results[key] = of(key); }
};

TEST_CASE("the device has the host's tables of tags and CRC remainders", "[gpu][keys]") {
  const Stream stream;
  const DeviceVector<std::uint64_t> results(20'000);
  detail::gpu::for_each({stream.get()}, results.size(), HashAndTag{results.data()});
  const auto on_host = [](std::size_t key) { return HashAndTag::of(static_cast<std::uint32_t>(key)); };
  CHECK((download(results, stream) == tabulate(results.size(), on_host)));
}

TEST_CASE("a table holds strings under the CRC hasher", "[gpu][keys]") {
  const Stream stream;
  const OneColumn keys;
  const Strings build(keys.build);
  const Strings probe(keys.probe);
  const RubberbandTable<StringRef, Crc32cHasher> table(build.column, Buckets::per_row(0.1), stream);
  Result rows;
  append_rows(JoinKind::inner, table.probe(probe.column), 100, stream, rows);
  CHECK((sorted(rows) == nested_loops(JoinKind::inner, probe_rows, build_rows, std::cref(keys))));
}

}  // namespace joinery::test::gpu::key_types
