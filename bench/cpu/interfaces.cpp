// Every way to build and probe, from 10 rows to 100M, and payloads of 4 to 64 bytes, relative to the plain cursor.
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <joinery/joinery.hpp>

#include "cpu/common/keys.hpp"
#include "cpu/common/measure.hpp"
#include "cpu/common/pair_writer.hpp"
#include "cpu/ours/engine.hpp"
#include "cpu/ours/joins.hpp"
#include "cpu/ours/table.hpp"
#include "support/race.hpp"

namespace joinery::bench {
namespace {

using Table = RowTable<std::uint64_t>;

template <void (*probe)(const Table&, const Keys64&, Output&)>
Measurement measure_probe(const Keys64& keys) {
  return measure(
      rows_of(keys), [&] { return Table(keys.build); },
      [&](const Table& table, Output& output) { probe(table, keys, output); });
}

template <std::size_t buffer_rows>
void probe_with_buffer(const Table& table, const Keys64& keys, Output& output) {
  drain(table.probe(keys.probe), output, 0, buffer_rows);
}

void probe_with_large_buffer(const Table& table, const Keys64& keys, Output& output) {
  constexpr std::size_t buffer_rows = 1 << 16;
  static std::array<Row, buffer_rows> probe_rows;
  static std::array<Row, buffer_rows> build_rows;
  for (auto cursor = table.probe(keys.probe); !cursor.done();) {
    output.digest += digest_pairs(probe_rows.data(), build_rows.data(), cursor.next(probe_rows, build_rows));
  }
}

void probe_batches(const Table& table, const Keys64& keys, Output& output) {
  for_each_batch(keys.probe, [&](auto batch, std::size_t first) { drain(table.probe(batch), output, first); });
}

void probe_key_by_key(const Table& table, const Keys64& keys, Output& output) {
  PairWriter writer(output);
  for (std::size_t row = 0; row < keys.probe.size(); ++row) {
    table.for_each_match(keys.probe[row], [&](Row build_row) { writer.add(row, build_row); });
  }
}

void count_matches(const Table& table, const Keys64& keys, Output& output) {
  output.digest.rows = table.count_matches(keys.probe);
}

Measurement measure_streaming_builder(const Keys64& keys) {
  const auto build = [&] {
    Table::Builder builder;
    for_each_batch(keys.build, [&](auto batch, std::size_t /*first*/) { builder.add(batch); });
    return finish(std::move(builder));
  };
  return measure(rows_of(keys), build,
                 [&](const Table& table, Output& output) { drain(table.probe(keys.probe), output); });
}

Measurement measure_compact(const Keys64& keys) {
  return measure(
      rows_of(keys), [&] { return Table(keys.build, {.compact = true}); },
      [&](const Table& table, Output& output) { probe_batches(table, keys, output); });
}

Measurement measure_inner_join(const Keys64& keys) { return measure_join(JoinKind::inner, keys.build, keys.probe); }

Measurement measure_join_size(const Keys64& keys) {
  return measure_one_call(rows_of(keys), [&] { return Digest{join_size(JoinKind::inner, keys.build, keys.probe), 0}; });
}

template <std::size_t bytes>
Measurement measure_payload(const Keys64& keys) {
  using Payload = std::array<Row, bytes / sizeof(Row)>;
  using PayloadTable = UnchainedTable<std::uint64_t, Payload>;
  std::vector<Payload> payloads(keys.build.size());
  for (std::size_t row = 0; row < payloads.size(); ++row) payloads[row].fill(static_cast<Row>(row));
  std::vector<Payload> matched(Output::capacity);

  const auto probe = [&](const PayloadTable& table, Output& output) {
    for (auto cursor = table.probe(keys.probe); !cursor.done();) {
      const std::size_t count = cursor.next(output.probe_rows, matched);
      for (std::size_t i = 0; i < count; ++i) output.build_rows[i] = matched[i].back();
      output.consume(count);
    }
  };
  return measure(rows_of(keys), [&] { return PayloadTable(keys.build, payloads); }, probe);
}

struct Interface {
  const char* name;
  Measurement (*measure)(const Keys64&);
  const char* query = "";
};

constexpr std::array interfaces{
    Interface{"cursor.buffer_16", measure_probe<probe_with_buffer<16>>},
    Interface{"cursor.buffer_64K", measure_probe<probe_with_large_buffer>},
    Interface{"cursor.batches", measure_probe<probe_batches>},
    Interface{"compact.batches", measure_compact},
    Interface{"for_each_match", measure_probe<probe_key_by_key>},
    Interface{"count_matches", measure_probe<count_matches>, "count"},
    Interface{"streaming_builder", measure_streaming_builder},
    Interface{"operator", measure_operator<std::uint64_t>},
    Interface{"join", measure_inner_join},
    Interface{"join_size", measure_join_size, "count"},
    Interface{"payload_4", measure_payload<4>},
    Interface{"payload_8", measure_payload<8>},
    Interface{"payload_16", measure_payload<16>},
    Interface{"payload_32", measure_payload<32>},
    Interface{"payload_64", measure_payload<64>},
};

void enter(Race& race, const std::string& name, InputRows rows, std::span<const Interface> compared) {
  const Workload workload{name, "unique 64-bit keys, all hit"};
  const auto keys = race.input([=, &settings = race.settings()] {
    return random_keys(settings.scaled(rows.build), settings.scaled(rows.probe));
  });
  race.add(workload, {"cursor", Role::baseline}, [=] { return measure_table(keys()); });
  for (const Interface interface : compared) {
    race.add(workload, {interface.name, Role::subject, interface.query}, [=] { return interface.measure(keys()); });
  }
}

void enter_all(Race& race) {
  enter(race, "10", {10, 40}, interfaces);
  enter(race, "1K", {1'000, 4'000}, interfaces);
  enter(race, "100K", {100'000, 400'000}, interfaces);
  enter(race, "5M", {5'000'000, 20'000'000}, interfaces);
  enter(race, "100M", {100'000'000, 100'000'000}, {});
}

}  // namespace
}  // namespace joinery::bench

int main(int argc, char** argv) { return joinery::bench::Race::main(argc, argv, joinery::bench::enter_all); }
