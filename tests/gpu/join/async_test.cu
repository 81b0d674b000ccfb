// Calls that never wait, graph capture, and the order of work across streams.
#include <thread>

#include "gpu/support/fixtures.cuh"

namespace joinery::test::gpu::async {

using Key = std::int64_t;
using Table = RubberbandTable<Key>;

void overwrite(const DeviceVector<Key>& target, const std::vector<Key>& keys, const Stream& stream) {
  check_cuda(
      cudaMemcpyAsync(target.data(), keys.data(), keys.size() * sizeof(Key), cudaMemcpyHostToDevice, stream.get()));
  stream.wait();
}

TEST_CASE("a captured build, shrink and probe follow the keys of each replay", "[gpu][async]") {
  const std::size_t rows = 6000;
  const Stream stream;
  const DeviceVector<Key> build(rows);
  const DeviceVector<Key> probe(3000);
  Columns columns(40'000);
  const Table::Options options{.scratch_bytes = GENERATE(std::size_t{least_scratch}, std::size_t{1} << 20)};
  const Graph graph(stream, [&] {
    Table table = Table::build_async(build.view(), Buckets(), stream, options);
    table.shrink_async(Buckets::per_row(0.15));
    table.probe_async(probe.view(), columns.output(), stream);
  });

  const auto hot = tabulate(rows, [](std::size_t i) { return scattered<Key>(i % 2 == 0 ? 77 : i); });
  for (const auto& keys : {distinct_keys<Key>(rows), drawn_keys<Key>(rows, 900), hot}) {
    const auto probe_keys = drawn_keys<Key>(probe.size(), 2000, static_cast<std::uint64_t>(keys[0]));
    overwrite(build, keys, stream);
    overwrite(probe, probe_keys, stream);
    graph.launch(stream);
    CHECK((columns.pairs(stream) == expected_pairs(keys, probe_keys)));
    CHECK(download(columns.status, stream)[0].overflow == 0);
  }
}

TEST_CASE("every kind can be captured, with nulls and a residual", "[gpu][async]") {
  const Stream stream;
  const Sides<Key> sides{distinct_keys<Key>(90), drawn_keys<Key>(120, 150)};
  const auto is_null = [](std::size_t row) { return row % 13 == 5; };
  const auto validity = upload_validity(120, is_null);
  const KeyColumn build(sides.device_build, validity.data());
  const KeyColumn probe(sides.device_probe, validity.data());
  const Sparse residual{11};
  Columns columns(300);
  const DeviceVector<DeviceJoinStatus> size(1);
  for (const JoinKind kind : all_kinds) {
    CAPTURE(kind);
    const Graph graph(stream, [&] {
      join_async(kind, build, probe, columns.output(), stream, residual);
      join_size_async(kind, build, probe, size.data(), stream, residual);
    });
    graph.launch(stream);
    graph.launch(stream);
    Result rows;
    append_rows(kind, columns, download(columns.status, stream)[0].count, stream, rows);
    CHECK((sorted(rows) == nested_loops(kind, 120, 90, [&](Row p, Row b) {
             if (!residual(p, b)) return Mark::no;
             return is_null(p) || is_null(b) ? Mark::unknown : sides.probe[p] == sides.build[b] ? Mark::yes : Mark::no;
           })));
    CHECK(download(size, stream)[0].count == rows.size());
  }
}

TEST_CASE("an output that is too small gets true pairs, the full count and the overflow flag", "[gpu][async]") {
  const Stream stream;
  const Sides<Key> sides{GENERATE(distinct_keys<Key>(500), drawn_keys<Key>(500, 100)), drawn_keys<Key>(9000, 500, 2)};
  const Table::Options options{.scratch_bytes = least_scratch};
  const Table table = GENERATE(true, false) ? Table(sides.device_build.view(), Buckets(), stream, options)
                                            : Table::build_async(sides.device_build.view(), Buckets(), stream, options);
  for (const std::size_t room : {std::size_t{1}, sides.expected.size() - 1, sides.expected.size()}) {
    Columns columns(room);
    table.probe_async(sides.device_probe.view(), columns.output(), stream);
    const DeviceJoinStatus status = download(columns.status, stream)[0];
    CHECK(status.count == sides.expected.size());
    CHECK(status.overflow == (room < sides.expected.size() ? 1 : 0));
    const Pairs written = columns.pairs(stream);
    CHECK(std::includes(sides.expected.begin(), sides.expected.end(), written.begin(), written.end()));
  }
}

TEST_CASE("a table built on one stream is probed on two others, and destroyed at once", "[gpu][async]") {
  const Stream building;
  const Stream streams[2];
  const Sides<Key> sides{drawn_keys<Key>(5000, 2000), drawn_keys<Key>(3000, 3000, 2)};
  Columns columns[] = {Columns(sides.expected.size()), Columns(sides.expected.size())};
  std::size_t sizes[2] = {};
  std::optional<Table> table(std::in_place, sides.device_build.view(), Buckets(), building);
  DeviceCursor cursors[] = {table->probe(sides.device_probe.view(), streams[0]),
                            table->probe(sides.device_probe.view(), streams[1])};
  for (const int i : {0, 1}) sizes[i] = columns[i].fill_from(cursors[i]);
  table.reset();
  building.wait();
  for (const int i : {0, 1}) {
    Pairs pairs;
    columns[i].append_pairs(sizes[i], building, pairs);
    CHECK(cursors[i].done());
    CHECK((sorted(pairs) == sides.expected));
  }
}

TEST_CASE("threads feed one operator on their own streams", "[gpu][async]") {
  const std::size_t batch_rows = 100;
  const Stream stream;
  const Sides<Key> sides{drawn_keys<Key>(600, 500), drawn_keys<Key>(3 * batch_rows, 700, 2)};
  const auto is_null = [](std::size_t row) { return row % 50 == 1; };
  const auto validity = upload_validity(600, is_null);
  const JoinKind kind = GENERATE(JoinKind::full, JoinKind::right_semi, JoinKind::mark);
  DeviceJoinOperator joiner(kind, KeyColumn(sides.device_build, validity.data()), stream);

  Result batches[3];
  const auto feed = [&](std::size_t batch) {
    const Stream own;
    const auto ids = upload(tabulate(batch_rows, [&](std::size_t i) { return static_cast<Row>(3 * i + batch); }));
    append_rows(kind, joiner.probe(select(sides.device_probe.view(), ids), own), 64, own, batches[batch]);
  };
  {
    const std::jthread threads[] = {std::jthread(feed, 0), std::jthread(feed, 1), std::jthread(feed, 2)};
  }
  Result rows;
  for (const Result& batch : batches) rows.insert(rows.end(), batch.begin(), batch.end());
  append_rows(kind, joiner.finish(stream), 64, stream, rows);
  CHECK((sorted(rows) == nested_loops(kind, 3 * batch_rows, 600, [&](Row p, Row b) {
           return is_null(b) ? Mark::unknown : sides.probe[p] == sides.build[b] ? Mark::yes : Mark::no;
         })));
}

TEST_CASE("an operator's probe and finish can be captured", "[gpu][async]") {
  const Stream stream;
  const Sides<Key> sides{drawn_keys<Key>(300, 200), drawn_keys<Key>(200, 300, 2)};
  DeviceJoinOperator joiner(JoinKind::right, sides.device_build.view(), stream);
  Columns matched(1000);
  Columns unmatched(300);
  const Graph graph(stream, [&] {
    joiner.probe_async(sides.device_probe.view(), matched.output(), stream);
    joiner.finish_async(unmatched.output(), stream);
  });
  graph.launch(stream);
  CHECK((matched.pairs(stream) == sides.expected));

  Pairs expected;
  for (Row row = 0; row < sides.build.size(); ++row) {
    if (std::count(sides.probe.begin(), sides.probe.end(), sides.build[row]) == 0) expected.emplace_back(no_row, row);
  }
  CHECK((unmatched.pairs(stream) == expected));
}

}  // namespace joinery::test::gpu::async
