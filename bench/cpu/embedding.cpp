// What the runtime filter, the partitioner and a stored table cost, relative to building and probing a table.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include <joinery/partitioner.hpp>
#include <joinery/runtime_filter.hpp>
#include <joinery/stored_table.hpp>

#include "cpu/common/measure.hpp"
#include "cpu/ours/table.hpp"
#include "support/race.hpp"

namespace joinery::bench {
namespace {

using Key = std::uint64_t;
using Table = UnchainedTable<Key>;

// Calls step(keys) for the vectors in which an engine would pass a column.
template <class Step>
void for_each_vector(std::span<const Key> keys, const Step& step) {
  for (std::size_t first = 0; first < keys.size(); first += Output::capacity) {
    step(keys.subspan(first, std::min(Output::capacity, keys.size() - first)));
  }
}

Measurement measure_filter(const Keys64& keys) {
  const auto build = [&] {
    RuntimeFilter<Key> filter(FilterSize::for_keys(keys.build.size()));
    filter.add(keys.build);
    return filter;
  };
  return measure(rows_of(keys), build, [&](const RuntimeFilter<Key>& filter, Output& output) {
    for_each_vector(keys.probe, [&](auto batch) { output.digest.rows += filter.select(batch, output.probe_rows); });
  });
}

// Groups the build side whole, and assigns the probe side a vector at a time.
Measurement measure_partitioner(const Keys64& keys) {
  const Partitioner<Key> partitioner(100);
  const auto group = [&] { return group_by_partition(partitioner, keys.build); };
  return measure(rows_of(keys), group, [&](const PartitionedRows& /*grouped*/, Output& output) {
    for_each_vector(keys.probe, [&](auto batch) {
      assign_partitions(partitioner, batch, std::span(output.probe_rows).first(batch.size()));
      output.digest.checksum += output.probe_rows[0];
    });
  });
}

// Opening the bytes takes the place of the build.
Measurement measure_stored(const Keys64& keys, bool in_place) {
  const auto bytes = store_table(Table(keys.build));
  const auto open = [&] { return in_place ? map_table<Table>(bytes) : load_table<Table>(bytes); };
  return measure(rows_of(keys), open, [&](const Table& table, Output& output) {
    for (auto probe = table.probe(keys.probe); !probe.done();) {
      output.consume(probe.next(output.probe_rows, output.build_rows));
    }
  });
}

void enter(Race& race, const std::string& name, std::size_t build_rows, std::size_t probe_rows) {
  const Workload workload{name, "random 64-bit keys, a tenth hit"};
  const auto keys = race.input([=, &settings = race.settings()] {
    return random_keys(settings.scaled(build_rows), settings.scaled(probe_rows), 10);
  });
  race.add(workload, {"table", Role::baseline}, [=] { return measure_table(keys()); });
  race.add(workload, {"map_table"}, [=] { return measure_stored(keys(), true); });
  race.add(workload, {"load_table"}, [=] { return measure_stored(keys(), false); });
  race.add(workload, {"filter", Role::subject, "filter"}, [=] { return measure_filter(keys()); });
  race.add(workload, {"partitioner", Role::subject, "partitions"}, [=] { return measure_partitioner(keys()); });
}

void enter_all(Race& race) {
  enter(race, "medium", 100'000, 4'000'000);
  enter(race, "large", 8'000'000, 16'000'000);
}

}  // namespace
}  // namespace joinery::bench

int main(int argc, char** argv) { return joinery::bench::Race::main(argc, argv, joinery::bench::enter_all); }
