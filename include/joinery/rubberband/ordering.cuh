// What both ways of building share: checking that rows are in the order of their ranks, and mending short stretches.
#pragma once

#include <cstdint>

#include <joinery/device/fold.cuh>
#include <joinery/rubberband/view.cuh>

namespace joinery::detail::gpu {

/// One thread orders a stretch of up to this many rows. A bucket stays below it down to K/N = 0.05.
inline constexpr std::uint32_t short_stretch = 64;

/// What a build learns from neighbouring rows.
struct Findings {
  Flag repeats;  ///< Two rows share a rank.
  Flag ties;     ///< Two rows share a rank, but not a key.
  Flag disorder;

  template <class Step>
  __device__ void merge(const Findings& other, Step step) {
    step(repeats, other.repeats);
    step(ties, other.ties);
    step(disorder, other.disorder);
  }
};

/// Compares the key at each position with the one before it.
template <class Table>
struct InspectNeighbours {
  using Summary = Findings;

  Table table;
  const std::uint32_t* entries;  ///< Plain rows are entries too, whose digits are 0.
  const std::uint32_t* codes;    ///< If given they are sorted, and only rows with equal codes are read.

  __device__ void operator()(std::uint32_t at, Findings& findings) const {
    if (at == 0 || (codes != nullptr && codes[at - 1] != codes[at])) return;
    const auto previous = table.keys.read(table.layout.row_of(entries[at - 1]));
    const auto own = table.keys.read(table.layout.row_of(entries[at]));
    const std::uint64_t previous_rank = table.ranking.rank(previous);
    const std::uint64_t own_rank = table.ranking.rank(own);
    findings.disorder.raise_if(own_rank < previous_rank);
    if (own_rank != previous_rank) return;
    findings.repeats.raise_if(true);
    findings.ties.raise_if(!table.keys.policy.equal(previous.normal, own.normal));
  }
};

/// Whether one entry of a bucket belongs before another. Keys are read only if the digits agree.
template <class Table>
__device__ bool precedes(const Table& table, std::uint32_t entry, std::uint32_t other) {
  const std::uint32_t row = table.layout.row_of(entry);
  const std::uint32_t other_row = table.layout.row_of(other);
  if (entry - row != other - other_row) return entry < other;
  return !table.entry_decides(table.layout) && table.rank_of_row(row) < table.rank_of_row(other_row);
}

/// An insertion sort, which leaves equal keys where they are.
template <class Table>
__device__ void order_stretch(const Table& table, std::uint32_t* entries, Run stretch) {
  for (std::uint32_t next = stretch.begin + 1; next < stretch.end; ++next) {
    const std::uint32_t entry = entries[next];
    std::uint32_t at = next;
    for (; at != stretch.begin && gpu::precedes(table, entry, entries[at - 1]); --at) entries[at] = entries[at - 1];
    if (at != next) entries[at] = entry;
  }
}

}  // namespace joinery::detail::gpu
