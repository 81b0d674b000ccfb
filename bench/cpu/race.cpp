// Inner joins on integer keys: Joinery against its peers on workloads C1 to C12, or on key files.
//
// `joinery` is the operator with a new cursor for each 2,048 rows, and `joinery.whole` one cursor over the whole
// column. Each workload is run again as NAME.gather, where three other columns are read for each pair. Peers always get
// the whole column.
#include "support/race.hpp"

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "cpu/common/keys.hpp"
#include "cpu/ours/table.hpp"
#include "cpu/peers/integer_peers.hpp"
#include "support/file_keys.hpp"

namespace joinery::bench {
namespace {

template <class Key>
void write_key_file(const std::filesystem::path& path, const std::vector<Key>& keys) {
  std::filesystem::create_directories(path.parent_path());
  std::ofstream file(path);
  for (const Key key : keys) file << key << '\n';
  if (!file.flush()) throw std::runtime_error("cannot write " + path.string());
}

template <class Key>
void write_keys(const std::filesystem::path& folder, const Workload& workload, const Keys<Key>& keys) {
  write_key_file(folder / (workload.name + ".build.txt"), keys.build);
  write_key_file(folder / (workload.name + ".probe.txt"), keys.probe);
}

template <class Make>
void enter_contenders(Race& race, const Workload& workload, const std::string& suffix, Make make) {
  using Key = typename decltype(make().build)::value_type;
  const Settings& settings = race.settings();
  const auto keys = race.input(std::move(make));
  if (!settings.write_keys.empty() && suffix.empty() && race.is_selected(workload)) {
    write_keys(settings.write_keys, workload, keys());
  }

  const std::size_t threads = std::max<std::size_t>(settings.threads, 1);
  race.add(workload, {"joinery" + suffix, Role::subject}, [=] { return measure_batches(keys(), threads); });
  race.add(workload, {"joinery.whole" + suffix, Role::subject}, [=] { return measure_table(keys(), threads); });
  if (threads > 1) return;  // the peers have no parallel build
  for (const Peer<Key> peer : integer_peers<Key>()) {
    race.add(workload, {peer.name, Role::peer}, [=] { return peer.measure(keys()); });
  }
}

template <class Make>
void enter(Race& race, const Workload& workload, const Make& make) {
  enter_contenders(race, workload, "", make);
  enter_contenders(race, {workload.name + ".gather", workload.description}, ".gather", [make] {
    auto keys = make();
    keys.gathered = other_columns(keys.build.size(), keys.probe.size());
    return keys;
  });
}

template <class Key>
void enter_file_as(Race& race, const Workload& workload, const KeyFiles& files) {
  Keys<Key> keys{converted<Key>(files.build), converted<Key>(files.probe)};
  keys.build_is_unique = are_unique(keys.build);
  enter(race, workload, [shared = std::make_shared<const Keys<Key>>(std::move(keys))] { return *shared; });
}

void enter_file(Race& race, const Workload& workload, const KeyFiles& files) {
  if (fit_32_bits(files)) {
    enter_file_as<std::uint32_t>(race, workload, files);
  } else {
    enter_file_as<std::uint64_t>(race, workload, files);
  }
}

void enter_generated(Race& race) {
  const auto rows = [&settings = race.settings()](std::size_t count) { return settings.scaled(count); };
  enter(race, {"C1", "random 64-bit keys, 1K"}, [=] { return random_keys(rows(1'000), rows(16'000'000)); });
  enter(race, {"C2", "50K keys, half hit"}, [=] { return random_keys(rows(50'000), rows(16'000'000), 2); });
  enter(race, {"C3", "1M keys"}, [=] { return random_keys(rows(1'000'000), rows(16'000'000)); });
  enter(race, {"C4", "12M keys"}, [=] { return random_keys(rows(12'000'000), rows(48'000'000)); });
  enter(race, {"C5", "1.5M keys, 2% hit"}, [=] { return random_keys(rows(1'500'000), rows(48'000'000), 50); });
  enter(race, {"C6", "TPC-H-shaped, key order"}, [=] { return orders_and_line_items(rows(15'000'000)); });
  enter(race, {"C7", "TPC-H-shaped, shuffled"}, [=] { return shuffled(orders_and_line_items(rows(15'000'000))); });
  enter(race, {"C8", "10 rows per key"},
        [=] { return repeated_keys(rows(8'000'000), rows(8'000'000), rows(800'000)); });
  enter(race, {"C9", "100 keys, repeated"}, [=] { return repeated_keys(rows(353'000), rows(10'000), 100); });
  enter(race, {"C10", "one key holds 55%"}, [=] { return hot_key(rows(4'000'000)); });
  enter(race, {"C12", "30M keys"}, [=] { return random_keys(rows(30'000'000), rows(60'000'000)); });
}

void enter_all(Race& race) {
  const Settings& settings = race.settings();
  if (settings.build_keys.empty()) {
    enter_generated(race);
  } else {
    const std::string name = std::filesystem::path(settings.probe_keys).filename();
    enter_file(race, {"files", name}, read_key_files(settings.build_keys, settings.probe_keys));
  }
  if (!settings.graph.empty()) {
    enter_file(race, {"C11", "two hops in a graph"}, read_edge_file(settings.graph));
  } else if (settings.build_keys.empty() && race.is_selected({"C11", ""})) {
    std::cerr << "C11 is left out: it needs --graph=FILE\n";
  }
}

}  // namespace
}  // namespace joinery::bench

int main(int argc, char** argv) { return joinery::bench::Race::main(argc, argv, joinery::bench::enter_all); }
