// Different keys with the same hash share a run. Such a run is made to begin and end with different keys, so that one
// comparison tells it from the run of a single key, whose rows then need no comparing however many they are.
#pragma once

#include <cstdint>

#include <joinery/gpu/table/search.cuh>

namespace joinery::detail::gpu {

template <class Words>
__device__ bool has_several_keys(const Csr& table, const Words& words, Run run) {
  return table.may_collide && run.size() > 1 &&
         !words.have_equal_keys(table.row_at(run.begin), table.row_at(run.end - 1));
}

// Entries move only within their run, so what other threads read meanwhile still has the right sort key.
template <class Words>
struct ExposeCollision {
  GlobalTable<Words> table;

  __device__ void operator()(std::uint32_t position) const {
    const Csr& csr = table.csr;
    if (position == 0 || position >= csr.offsets[csr.layout.buckets()]) return;
    const std::uint32_t entry = csr.entries[position];
    const std::uint32_t row = csr.layout.row_of(entry);
    const std::uint32_t previous_row = csr.entries[position - 1] - (entry - row);
    const bool shares_remainder = previous_row < csr.layout.row_count();
    if (!shares_remainder || table.words.have_equal_keys(row, previous_row)) return;

    const Run run = gpu::find_run(table, table.sort_key_of_row(row));
    if (position + 1 == run.end || table.words.have_equal_keys(row, csr.row_at(run.begin))) return;
    csr.entries[position] = atomicExch(csr.entries + run.end - 1, entry);
  }
};

}  // namespace joinery::detail::gpu
