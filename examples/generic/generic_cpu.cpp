// join_in_phases with the CPU table.
#include <cstddef>
#include <cstdint>
#include <vector>

#include <joinery/unchained_table.hpp>

#include "join_in_phases.hpp"
#include "sample.hpp"

int main() {
  using namespace joinery::examples;
  using Table = joinery::UnchainedTable<int, std::uint32_t>;

  std::vector<std::uint32_t> probe_rows(buffer_rows);
  std::vector<std::uint32_t> build_rows(buffer_rows);
  PairList pairs;
  join_in_phases<Table>(Table::Builder(), {build_keys, probe_keys, probe_rows, build_rows},
                        [&](std::size_t count) { pairs.append(probe_rows, build_rows, count); });
  pairs.print_sorted();
}
