// Joins inputs many times larger than its memory budget, without and with a hot key, and checks the answers.
#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <print>
#include <stdexcept>
#include <string_view>

#include "spilling_join.hpp"

namespace spilling {
namespace {

struct Digest {
  std::uint64_t pairs = 0;
  std::uint64_t sum_of_products = 0;

  bool operator==(const Digest&) const = default;
};

// Inputs whose join is known without running it. The first hot_rows build rows have id 0, and each further
// id has two. A few probe rows ask for id 0, and about half ask for an id that is absent.
struct Workload {
  std::uint64_t rows;
  std::uint64_t hot_rows;

  static Key key_of(std::uint64_t id) { return static_cast<Key>(joinery::rehash(id, 1)); }
  static Value value_of(std::uint64_t row) { return joinery::rehash(row, 2); }

  std::uint64_t build_id(std::uint64_t row) const { return row < hot_rows ? 0 : 1 + (row - hot_rows) / 2; }
  std::uint64_t probe_id(std::uint64_t row) const {
    return row % (rows / 4) == 0 ? 0 : 1 + joinery::rehash(row, 3) % (rows - hot_rows);
  }

  template <class IdOf>
  SpillFile write(IdOf id_of, MemoryBudget& budget) const {
    constexpr std::uint64_t batch_rows = 1024;
    SpillFile file;
    for (std::uint64_t first = 0; first < rows; first += batch_rows) {
      Rows batch(std::min(batch_rows, rows - first), &budget);
      for (std::size_t i = 0; i < batch.keys.size(); ++i) {
        batch.keys[i] = key_of((this->*id_of)(first + i));
        batch.values[i] = value_of(first + i);
      }
      file.append(batch);
    }
    return file;
  }

  Digest expected() const {
    Digest digest;
    for (std::uint64_t probe = 0; probe < rows; ++probe) {
      const std::uint64_t id = probe_id(probe);
      for (std::uint64_t build = id == 0 ? 0 : hot_rows + 2 * (id - 1); build < rows && build_id(build) == id;
           ++build) {
        ++digest.pairs;
        digest.sum_of_products += value_of(probe) * value_of(build);
      }
    }
    return digest;
  }
};

void run(const char* title, const Workload& workload, std::size_t budget_bytes) {
  MemoryBudget budget(budget_bytes);
  const SpillFile build = workload.write(&Workload::build_id, budget);
  const SpillFile probe = workload.write(&Workload::probe_id, budget);
  Digest found;
  SpillingJoin join(budget, [&found](Value probe_value, Value build_value) {
    ++found.pairs;
    found.sum_of_products += probe_value * build_value;
  });
  join.join(build, probe);
  if (found != workload.expected()) throw std::logic_error("the join gave wrong pairs");

  const Statistics& statistics = join.statistics();
  std::println("{}: {} pairs, all right", title, found.pairs);
  std::println("  each input {} KiB, budget {} KiB, peak {} KiB", build.size() * (sizeof(Key) + sizeof(Value)) >> 10,
               budget.limit() >> 10, budget.peak() >> 10);
  std::println("  levels {}, tables {}, hot partitions {}, probe rows filtered out {}", statistics.levels,
               statistics.tables, statistics.hot_partitions, statistics.filtered_rows);
}

std::size_t parse(std::string_view text, std::size_t least) {
  std::uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error == std::errc{} && end == text.data() + text.size() && number >= least) return number;
  throw std::invalid_argument("usage: spilling [ROWS, from 16 [BUDGET_KIB, from 64]]");
}

}  // namespace
}  // namespace spilling

int main(int argc, char** argv) try {
  const std::size_t rows = argc > 1 ? spilling::parse(argc > 3 ? "" : argv[1], 16) : 4'000'000;
  const std::size_t budget_bytes = (argc > 2 ? spilling::parse(argv[2], 64) : 8192) << 10;
  spilling::run("even keys", {rows, 0}, budget_bytes);
  spilling::run("a hot key", {rows, rows / 20 * 11}, budget_bytes);
} catch (const std::exception& error) {
  std::println(stderr, "spilling: {}", error.what());
  return 1;
}
