// Inner joins of integer keys beside the peers: workloads G1 to G9 or key files, the sweep of K/N, and skew.
#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

#include "examples/support/device_copy.cuh"
#include "gpu/common/measure.cuh"
#include "gpu/contenders.cuh"
#include "gpu/suites/suites.cuh"
#include "support/file_keys.hpp"

namespace joinery::bench {
namespace {

enum class BuildKeys { unique, repeated };

template <class Key>
std::uint8_t find_absent_byte(const std::vector<Key>& build) {
  for (std::uint8_t byte = 0xff; byte != 0; --byte) {
    if (std::ranges::find(build, repeated_byte<Key>(byte)) == build.end()) return byte;
  }
  throw std::invalid_argument("the build keys include every value with which the peers could mark a free slot");
}

template <class Key, class Visit>
void visit_files_as(Race& race, const Workload& workload, const KeyFiles& files, Visit visit) {
  const auto build = converted<Key>(files.build);
  const bool unique = are_unique(build);
  visit(
      workload, unique ? BuildKeys::unique : BuildKeys::repeated, race.input([=, probe = converted<Key>(files.probe)] {
        return Keys<Key>{examples::copy_to_device<Key>(build, stream()), examples::copy_to_device<Key>(probe, stream()),
                         unique, std::ranges::is_sorted(probe), find_absent_byte(build)};
      }));
}

template <class Visit>
void visit_files(Race& race, const Workload& workload, const KeyFiles& files, Visit visit) {
  if (fit_32_bits(files)) {
    visit_files_as<Key32>(race, workload, files, visit);
  } else {
    visit_files_as<Key64>(race, workload, files, visit);
  }
}

template <class Visit>
void visit_generated(Race& race, Visit visit) {
  const auto rows = [&settings = race.settings()](std::size_t count) { return settings.scaled(count); };
  const auto unique = [&](const Workload& workload, auto make) {
    visit(workload, BuildKeys::unique, race.input(make));
  };
  const auto repeated = [&](const Workload& workload, auto make) {
    visit(workload, BuildKeys::repeated, race.input(make));
  };
  unique({"G1", "TPC-H-shaped, key order"}, [=] { return orders_and_line_items(rows(150'000'000)); });
  unique({"G2", "TPC-H-shaped, shuffled"}, [=] { return shuffled(orders_and_line_items(rows(150'000'000))); });
  unique({"G3", "random 32-bit keys"}, [=] { return random_keys(rows(100'000'000), rows(400'000'000)); });
  unique({"G4", "random 64-bit keys"}, [=] { return widened(random_keys(rows(100'000'000), rows(400'000'000))); });
  unique({"G5", "a small table"}, [=] { return random_keys(rows(1'000'000), rows(400'000'000)); });
  unique({"G6", "2% hit"}, [=] { return random_keys(rows(15'000'000), rows(400'000'000), 50); });
  repeated({"G7", "10 rows per key"},
           [=] { return repeated_keys(rows(50'000'000), rows(50'000'000), rows(5'000'000)); });
  repeated({"G8", "100 keys"}, [=] { return repeated_keys(rows(353'000), rows(50'000), 100); });
  repeated({"G9", "one key holds 55%"}, [=] { return hot_key(rows(12'500'000)); });
}

// Calls `visit(workload, build_keys, input)` for the workloads that the options ask for.
template <class Visit>
void visit_workloads(Race& race, Visit visit) {
  const Settings& settings = race.settings();
  if (settings.build_keys.empty()) {
    visit_generated(race, visit);
  } else {
    const std::string name = std::filesystem::path(settings.probe_keys).filename();
    visit_files(race, {"files", name}, read_key_files(settings.build_keys, settings.probe_keys), visit);
  }
  if (!settings.graph.empty()) visit_files(race, {"graph", "two hops"}, read_edge_file(settings.graph), visit);
}

template <class Input>
void enter_baseline(Race& race, const Workload& workload, BuildKeys build_keys, const Input& keys,
                    Afterwards afterwards = Afterwards::nothing) {
  const char* const name = build_keys == BuildKeys::unique ? "open_addressing" : "keyed_csr";
  race.add(workload, {name, Role::peer}, warmed_up([=] { return measure_baseline(keys(), afterwards); }));
}

template <class Input>
Race::Round joinery_round(const Input& keys, TableSettings settings) {
  return warmed_up([=] { return measure_joinery(keys(), settings); });
}

// bench/plot_buckets.py reads K/N back from the contender's name.
template <class Input>
void enter_ratios(Race& race, const Workload& workload, const Input& keys, const std::vector<std::string>& ratios) {
  for (const std::string& ratio : ratios) {
    race.add(workload, {"joinery_k" + ratio}, joinery_round(keys, {.buckets_per_row = std::stod(ratio)}));
  }
}

}  // namespace

void enter_race(Race& race, FloorReport& floors) {
  visit_workloads(race, [&](const Workload& workload, BuildKeys build_keys, const auto& keys) {
    race.add(workload, {"joinery"}, [=, &floors, round = joinery_round(keys, {})] {
      const Measurement measured = round();
      floors.add_round(workload, measured, sizeof(*keys().build.data()), keys().probe_ascends);
      return measured;
    });
    race.add(workload, {"joinery_ample_scratch"}, joinery_round(keys, {.scratch_bytes = std::size_t{16} << 30}));
    race.add(workload, {"joinery_1MiB_scratch"}, joinery_round(keys, {.scratch_bytes = std::size_t{1} << 20}));
    enter_baseline(race, workload, build_keys, keys);
    if (build_keys == BuildKeys::unique) {
      race.add(workload, {"as_published", Role::peer}, warmed_up([=] { return measure_as_published(keys()); }));
    }
    const Workload gathered{workload.name + "_gathered", "with two probe columns and a build column gathered"};
    race.add(gathered, {"joinery_gathered"}, joinery_round(keys, {.afterwards = Afterwards::gather}));
    enter_baseline(race, gathered, build_keys, keys, Afterwards::gather);
  });
}

void enter_buckets(Race& race) {
  visit_workloads(race, [&](const Workload& workload, BuildKeys build_keys, const auto& keys) {
    enter_ratios(race, workload, keys, {"2", "1.05", "0.5", "0.25", "0.15", "0.1", "0.05", "0.02"});
    enter_baseline(race, workload, build_keys, keys);
  });
}

void enter_skew(Race& race) {
  const auto rows = [&settings = race.settings()](std::size_t count) { return settings.scaled(count); };
  const auto enter = [&race](const Workload& workload, BuildKeys build_keys, auto make) {
    const auto keys = race.input(make);
    enter_ratios(race, workload, keys, {"1.05", "0.15"});
    enter_baseline(race, workload, build_keys, keys);
  };
  for (const std::size_t distinct : {15U, 50U, 100U, 300U}) {
    enter({"keys_" + std::to_string(distinct), "many rows over few keys"}, BuildKeys::repeated,
          [=] { return repeated_keys(rows(353'000), rows(10'000), distinct); });
  }
  const std::size_t size = rows(12'500'000);
  enter({"no_skew", "unique keys, to compare the next three with"}, BuildKeys::unique,
        [=] { return random_keys(size, size); });
  enter({"hot_key", "one key holds 55%"}, BuildKeys::repeated, [=] { return hot_key(size); });
  enter({"zipf_build", "Zipf build keys"}, BuildKeys::repeated, [=] { return zipf_build(size, size); });
  enter({"zipf_probe", "Zipf probe keys"}, BuildKeys::unique, [=] { return zipf_probe(size, size); });
}

}  // namespace joinery::bench
