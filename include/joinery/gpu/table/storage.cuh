// The owner of a table's arrays.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <joinery/gpu/table/options.cuh>
#include <joinery/gpu/table/rebucket.cuh>

namespace joinery::detail::gpu {

// Where a build counts and scatters.
enum class BuildMethod : std::uint8_t {
  one_block,  // A small table, in the shared memory of one block.
  one_pass,   // Keys that ascend are in the table's order already.
  atomics,    // A table within L2, or a budget without room for tiles.
  tiles,
};

// How a probe reaches the table. Every route gives the same rows.
enum class Route : std::uint8_t { direct, indexed, filtered, tiled };

struct TableStorage {
  TableStorage(const Queue& caller, const DeviceLimits& limits, const MemoryPlan& memory_plan)
      : meter(caller.resource), queue{caller.stream, &meter, caller.may_wait}, device(limits), plan(memory_plan) {}

  MeteredResource meter;
  Queue queue;
  DeviceLimits device;
  MemoryPlan plan;

  Csr csr;
  DeviceBuffer<std::uint32_t> offsets;
  DeviceBuffer<std::uint32_t> entries;

  // What a build that did not wait found wrong with the column, for each probe to report.
  DeviceBuffer<ColumnFault> fault;

  // Changes with the layout, so that a cursor can tell that it is out of date.
  std::uint64_t generation = 0;

  // For explain().
  BuildMethod method = BuildMethod::atomics;
  bool was_crowded_in_order = false;
  mutable std::array<std::atomic<std::uint64_t>, 4> probe_rows_by_route{};

  [[nodiscard]] std::size_t memory_bytes() const {
    return offsets.memory_bytes() + entries.memory_bytes() + fault.memory_bytes();
  }

  // After either array has been replaced.
  void update_pointers() {
    csr.offsets = offsets.data();
    csr.entries = entries.empty() ? offsets.data() : entries.data();
  }

  template <class Words>
  void change_layout(const Words& words, const Layout& layout) {
    offsets = gpu::rebucket(queue, GlobalTable<Words>{csr, words}, layout);
    update_pointers();
    csr.layout = layout;
    ++generation;
  }

  // Merges each few neighbouring buckets into one, so that at most `most_buckets` are left.
  template <class Words>
  void shrink(const Words& words, std::uint32_t most_buckets) {
    const Layout& old = csr.layout;
    if (most_buckets >= old.buckets()) return;
    const std::uint64_t merged = divide_up(old.buckets(), most_buckets);
    const std::uint64_t codes_per_bucket = lesser(old.codes_per_bucket() * merged, csr.ordering.code_count());
    change_layout(words, Layout(old.row_count(), narrow(divide_up(old.buckets(), merged)), codes_per_bucket));
  }
};

}  // namespace joinery::detail::gpu
