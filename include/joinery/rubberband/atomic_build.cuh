// The frugal build: one atomic a row to count and one to scatter, and then each bucket is ordered where it lies.
#pragma once

#include <cstdint>

#include <joinery/device/fold.cuh>
#include <joinery/device/launch.cuh>
#include <joinery/rubberband/ordering.cuh>

namespace joinery::detail::gpu {

/// Counts a row into its bucket's cursor. With `entries`, the cursors have been scanned and give the row its place.
template <class Table>
struct ClaimPlace {
  Table table;
  std::uint32_t* cursors;
  std::uint32_t* entries;

  __device__ void operator()(std::uint32_t row) const {
    if (table.keys.skips(row)) return;
    const Place place = table.layout.place_of(code_of(table.rank_of_row(row)));
    const std::uint32_t at = atomicAdd(cursors + place.bucket, 1U);
    if (entries != nullptr) entries[at] = place.first_entry + row;
  }
};

/// The buckets that are too long for one thread.
struct FatBuckets {
  Smallest first;
  Largest last;
  Largest most_rows;

  template <class Step>
  __device__ void merge(const FatBuckets& other, Step step) {
    step(first, other.first);
    step(last, other.last);
    step(most_rows, other.most_rows);
  }
};

template <class Table>
struct OrderShortBucket {
  using Summary = FatBuckets;

  Table table;
  std::uint32_t* entries;

  __device__ void operator()(std::uint32_t bucket, FatBuckets& fat) const {
    const Run run{table.offsets[bucket], table.offsets[bucket + 1]};
    if (run.size() <= short_stretch) return gpu::order_stretch(table, entries, run);
    fat.first.include(bucket);
    fat.last.include(bucket);
    fat.most_rows.include(run.size());
  }
};

/// One step of a bitonic network over all fat buckets at once. Every exchange puts the lesser entry first, so a bucket
/// of any length behaves as if padded with entries that never move.
template <class Table>
struct ExchangeInFatBuckets {
  Table table;
  std::uint32_t* entries;
  const FatBuckets* fat;
  std::uint32_t threads;
  std::uint32_t ordered_length;  ///< This stage merges ordered stretches of this length.
  std::uint32_t partner_bits;    ///< What a place in the bucket and its partner's differ in.

  __device__ void operator()(std::uint32_t thread) const {
    if (fat->most_rows.value <= ordered_length) return;
    const std::uint32_t first = narrow(fat->first.value());
    const std::uint32_t last = narrow(fat->last.value);
    for (std::uint64_t at = std::uint64_t{table.offsets[first]} + thread; at < table.offsets[last + 1]; at += threads) {
      const std::uint32_t bucket = last_at_or_below(table.offsets, first, last, at);
      const Run run{table.offsets[bucket], table.offsets[bucket + 1]};
      const std::uint32_t own = narrow(at) - run.begin;
      const std::uint32_t partner = own ^ partner_bits;
      if (run.size() <= greater(ordered_length, short_stretch) || partner < own || partner >= run.size()) continue;
      const std::uint32_t entry = entries[at];
      const std::uint32_t other = entries[run.begin + partner];
      if (!gpu::precedes(table, other, entry)) continue;
      entries[at] = other;
      entries[run.begin + partner] = entry;
    }
  }
};

template <class Table>
void order_fat_buckets(const Queue& queue, const Table& table, std::uint32_t* entries, const FatBuckets* fat,
                       std::uint64_t most_rows) {
  if (most_rows <= short_stretch) return;
  const std::uint32_t threads = looping_blocks(table.stored_rows) * block_threads;
  const auto exchange = [&](std::uint64_t length, std::uint64_t partner_bits) {
    for_each(queue, threads,
             ExchangeInFatBuckets<Table>{table, entries, fat, threads, narrow(length), narrow(partner_bits)});
  };
  for (std::uint64_t length = 1; length < most_rows; length *= 2) {
    exchange(length, 2 * length - 1);
    for (std::uint64_t distance = length / 2; distance != 0; distance /= 2) exchange(length, distance);
  }
}

/// Orders every bucket by rank, in place. Without waiting, it enqueues the steps for the fattest bucket possible, and
/// finds nothing out.
template <class Table>
Findings order_buckets(const Queue& queue, const Table& table, std::uint32_t* entries, bool may_wait) {
  auto fat = queue.filled<FatBuckets>(1, 0);
  fold_into(queue, table.layout.buckets, OrderShortBucket<Table>{table, entries}, fat.data());
  if (!may_wait) {
    order_fat_buckets(queue, table, entries, fat.data(), table.stored_rows);
    return {};
  }
  const InspectNeighbours<Table> inspect{table, entries, nullptr};
  const Findings findings = fold(queue, table.stored_rows, inspect);
  if (!findings.disorder.is_raised()) return findings;
  order_fat_buckets(queue, table, entries, fat.data(), queue.read(fat.data()).most_rows.value);
  return fold(queue, table.stored_rows, inspect);
}

}  // namespace joinery::detail::gpu
