#include <cstdint>
#include <vector>

#include <joinery/unchained_table.hpp>

#include "timed_join.hpp"

namespace joinery::examples {

Summary join_on_cpu(std::span<const Key> build, std::span<const Key> probe) {
  // The pairs come a buffer at a time, so a join may give far more of them than fit in memory.
  std::vector<std::uint32_t> probe_rows(2048);
  std::vector<std::uint32_t> build_rows(2048);
  std::uint64_t pairs = 0;

  const auto start = Clock::now();
  const UnchainedTable<Key, std::uint32_t> table(build);  // without payloads, a row's payload is its number
  for (auto cursor = table.probe(probe); !cursor.done();) pairs += cursor.next(probe_rows, build_rows);
  return {pairs, Clock::now() - start, build.size(), table.memory_bytes()};
}

}  // namespace joinery::examples
