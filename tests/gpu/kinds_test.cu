// Every kind through each way of asking for it, on keys that take each way of matching.
#include <string>

#include "gpu/fixtures.cuh"

namespace joinery::test::gpu {
namespace {

constexpr std::size_t build_rows = 150;
constexpr std::size_t probe_rows = 200;

/// One side's values, where -1 stands for null.
struct Values {
  std::vector<int> values;
  DeviceVector<std::uint8_t> validity =
      upload_validity(values.size(), [this](std::size_t row) { return values[row] < 0; });

  Values(std::size_t rows, int distinct, std::uint64_t seed)
      : values(tabulate(rows, [distinct, random = std::mt19937_64(seed)](std::size_t row) mutable {
          if (random() % 16 == 0) return -1;
          return distinct == 0 ? static_cast<int>(row) : static_cast<int>(random() % static_cast<unsigned>(distinct));
        })) {}

  template <class Convert>
  auto upload_as(Convert convert) const {
    return upload(tabulate(values.size(), [&](std::size_t row) { return convert(values[row]); }));
  }
};

Mark compare_values(int a, int b) { return a < 0 || b < 0 ? Mark::unknown : a == b ? Mark::yes : Mark::no; }
Mark both(Mark a, Mark b) { return a == Mark::no || b == Mark::no ? Mark::no : a == b ? a : Mark::unknown; }

template <class Build, class Probe, class Residual, class Hasher>
void check_kind(JoinKind kind, const Build& build, const Probe& probe, const Residual& residual,
                const DeviceJoinOptions<Hasher>& options, const Result& expected) {
  const Stream stream;
  const bool fails = kind == JoinKind::single && has_second_match(expected);
  Columns columns(expected.size() + 1);
  join_async(kind, build, probe, columns.output(), stream, residual, options);
  const DeviceJoinStatus status = download(columns.status, stream)[0];
  REQUIRE((status.second_match != 0) == fails);
  if (fails) {
    CHECK_THROWS_AS(join(kind, build, probe, stream, residual, options), CardinalityError);
    return;
  }
  Result without_waiting;
  append_rows(kind, columns, status.count, stream, without_waiting);
  CHECK((sorted(without_waiting) == expected));
  CHECK((result_of(join(kind, build, probe, stream, residual, options)) == expected));
  CHECK(join_size(kind, build, probe, stream, residual, options) == expected.size());

  DeviceJoinOperator joiner(kind, build, stream, options);
  Result in_steps;
  append_rows(kind, joiner.probe(probe, stream, residual), 61, stream, in_steps);
  append_rows(kind, joiner.finish(stream), 61, stream, in_steps);
  CHECK((sorted(in_steps) == expected));
}

template <class Build, class Probe, class Compare, class Residual = NoResidual, class Hasher = DefaultHasher>
void check_all_kinds(const Build& build, const Probe& probe, const Compare& compare, const Residual& residual = {},
                     const DeviceJoinOptions<Hasher>& options = {}) {
  for (const JoinKind kind : all_kinds) {
    CAPTURE(kind);
    const auto judge = [&](Row p, Row b) { return residual(p, b) ? compare(p, b) : Mark::no; };
    check_kind(kind, build, probe, residual, options, nested_loops(kind, probe_rows, build_rows, judge));
  }
}

struct OneColumn {
  Values build;
  Values probe{probe_rows, 180, 2};

  explicit OneColumn(int distinct = 60) : build(build_rows, distinct, 1) {}

  template <class Convert, class... Rest>
  void check_as(Convert convert, const Rest&... rest) const {
    const auto build_keys = build.upload_as(convert);
    const auto probe_keys = probe.upload_as(convert);
    check_all_kinds(KeyColumn(build_keys, build.validity.data()), KeyColumn(probe_keys, probe.validity.data()), *this,
                    rest...);
  }

  Mark operator()(Row p, Row b) const { return compare_values(probe.values[p], build.values[b]); }
};

template <class Key>
Key as(int value) {
  return scattered<Key>(static_cast<std::size_t>(value));
}

/// Leaves so few hashes that different keys share them.
struct CoarseHasher {
  __host__ __device__ std::uint64_t operator()(std::uint64_t key) const { return key % 5; }
};

TEST_CASE("every kind is right on unique and on repeated keys", "[gpu][kinds]") {
  const OneColumn keys(GENERATE(0, 60));
  keys.check_as(as<std::uint32_t>);
  keys.check_as(as<std::uint32_t>, Sparse{3});
  keys.check_as(as<std::uint64_t>);
}

TEST_CASE("every kind is right when different keys share a hash", "[gpu][kinds]") {
  OneColumn(GENERATE(0, 60)).check_as(as<std::uint64_t>, NoResidual{}, DeviceJoinOptions<CoarseHasher>{});
}

TEST_CASE("a residual that rarely passes takes a semi join through several rounds", "[gpu][kinds]") {
  OneColumn(2).check_as(as<std::uint32_t>, Sparse{97});
}

struct Strings {
  DeviceVector<std::int32_t> offsets;
  DeviceVector<char> bytes;
  StringColumn<> column;

  explicit Strings(const Values& side) {
    std::vector<std::int32_t> ends{0};
    std::string text;
    for (const int value : side.values) {
      if (value > 0) text += std::string(static_cast<std::size_t>(value % 23), 'x') + std::to_string(value);
      ends.push_back(static_cast<std::int32_t>(text.size()));
    }
    offsets = upload(ends);
    bytes = upload(std::vector<char>(text.begin(), text.end()));
    column = StringColumn(offsets, bytes, side.validity.data());
  }
};

TEST_CASE("three-valued kinds compare composite keys field by field", "[gpu][kinds]") {
  const Values build[] = {{build_rows, 9, 1}, {build_rows, 30, 2}};
  const Values probe[] = {{probe_rows, 12, 3}, {probe_rows, 30, 4}};
  const auto compare = [&](Row p, Row b) {
    return both(compare_values(probe[0].values[p], build[0].values[b]),
                compare_values(probe[1].values[p], build[1].values[b]));
  };
  const auto build_first = build[0].upload_as(as<std::uint32_t>);
  const auto probe_first = probe[0].upload_as(as<std::uint32_t>);
  const KeyColumn build_numbers(build_first, build[0].validity.data());
  const KeyColumn probe_numbers(probe_first, probe[0].validity.data());
  const Strings build_strings(build[1]);
  const Strings probe_strings(probe[1]);

  check_all_kinds(columns(build_numbers, build_strings.column), columns(probe_numbers, probe_strings.column), compare,
                  Sparse{2});
}

}  // namespace
}  // namespace joinery::test::gpu
