// The last step of the scatter: putting each bucket's entries in the order of their sort keys.
//
//   a short bucket    One thread sorts it: by a network if it has up to four rows, and otherwise by insertion.
//   a long bucket     It nearly always holds one hot key and a few other rows. Its block finds those, moves them to the
//                     two ends, and sorts only them. If they are many, it sorts the whole bucket.
//   a huge bucket     The same, but all blocks help to find the other rows.
//
// Each way compares the rows that end up side by side, which also shows whether keys repeat.
#pragma once

#include <cstdint>

#include <joinery/core/column_fault.hpp>
#include <joinery/gpu/table/layout.cuh>

namespace joinery::detail::gpu {

// What a build finds out on the device. A flag is 1 if it is raised.
struct BuildStatus {
  std::uint32_t repeats;     // Two rows share a sort key.
  std::uint32_t collides;    // Two rows share a sort key, but not a key.
  std::uint32_t is_crowded;  // Far more rows fall in one place than an even spread would put there.
  std::uint32_t huge_buckets;
  ColumnFault fault;
};

// The rows of a long bucket that do not have its hot key.
struct Outliers {
  static constexpr std::uint32_t most = 256;

  std::uint32_t count;  // May exceed the most.
  Array<std::uint32_t, most> positions;
};

struct HugeBucket {
  // A block of 256 threads reads this many entries in about the time of ten launches.
  static constexpr std::uint32_t fewest_rows = 1 << 16;

  Run run;
  Outliers outliers;
};

// Each thread has its own, and reports its findings when it is destroyed.
template <class Words>
class BucketSorter {
 public:
  // `entries` are the table's, or those of one part in shared memory.
  __device__ BucketSorter(const Csr& table, const Words& words, std::uint32_t* entries, BuildStatus* status)
      : table_(table), words_(words), entries_(entries), status_(status) {}

  __device__ ~BucketSorter() {
    if (repeats_) status_->repeats = 1;
    if (collides_) status_->collides = 1;
  }

  // Orders up to 64 buckets for each thread. Huge ones are only listed, if there is a list. All threads call it.
  __device__ void order_buckets(const std::uint32_t* offsets, std::uint32_t buckets, HugeBucket* huge_buckets) {
    const auto bucket_at = [offsets](std::uint32_t index) { return Run{offsets[index], offsets[index + 1]}; };
    const auto index_of_first = [](std::uint64_t bits) {
      return static_cast<std::uint32_t>(__ffsll(static_cast<long long>(bits)) - 1) * blockDim.x + threadIdx.x;
    };

    // Both have a bit for each of this thread's buckets.
    std::uint64_t left_for_thread = 0;
    std::uint64_t left_for_block = 0;
    for (std::uint32_t bit = 0, index = threadIdx.x; index < buckets; ++bit, index += blockDim.x) {
      if (!order_by_network(bucket_at(index))) left_for_thread |= std::uint64_t{1} << bit;
    }
    for (; left_for_thread != 0; left_for_thread &= left_for_thread - 1) {
      const Run bucket = bucket_at(index_of_first(left_for_thread));
      if (order_by_insertion(bucket)) continue;
      if (huge_buckets != nullptr && bucket.size() >= HugeBucket::fewest_rows) {
        HugeBucket& listed = huge_buckets[atomicAdd(&status_->huge_buckets, 1U)];
        listed.run = bucket;
        listed.outliers.count = 0;
      } else {
        left_for_block |= left_for_thread & ~(left_for_thread - 1);
      }
    }

    __shared__ std::uint32_t chosen;
    __shared__ Outliers outliers;
    while (__syncthreads_or(left_for_block != 0) != 0) {
      const std::uint32_t own = left_for_block != 0 ? index_of_first(left_for_block) : no_row;
      if (threadIdx.x == 0) {
        chosen = no_row;
        outliers.count = 0;
      }
      __syncthreads();
      if (own != no_row) atomicMin(&chosen, own);
      __syncthreads();
      if (own == chosen) left_for_block &= left_for_block - 1;
      const Run bucket = bucket_at(chosen);
      find_outliers(bucket, bucket, outliers);
      __syncthreads();
      order_around_hot_key(bucket, outliers);
    }
  }

  // Lists the outliers among some of a bucket's positions. The block's threads share them.
  __device__ void find_outliers(Run bucket, Run positions, Outliers& outliers) {
    const std::uint32_t hot = hot_entry(bucket);
    for (std::uint64_t at = std::uint64_t{positions.begin} + threadIdx.x; at < positions.end; at += blockDim.x) {
      if (compare(entries_[at], hot) == 0) continue;
      const std::uint32_t index = atomicAdd(&outliers.count, 1U);
      if (index < Outliers::most) outliers.positions[index] = narrow(at);
    }
  }

  // All threads call it.
  __device__ void order_around_hot_key(Run bucket, const Outliers& outliers) {
    const std::uint32_t count = outliers.count;
    if (count == 0) return;
    const bool has_hot_key = count <= lesser(Outliers::most, bucket.size() / 8);
    const Run front{bucket.begin, bucket.begin + count};
    if (has_hot_key && threadIdx.x == 0) move_to_front(outliers, front, hot_entry(bucket));
    __syncthreads();
    sort_with_block(has_hot_key ? front : bucket);
    if (has_hot_key && threadIdx.x == 0) move_greater_to_back(front, bucket);
  }

 private:
  // Negative, zero or positive. Keys are read only if the remainders agree and do not decide.
  __device__ int compare(std::uint32_t entry, std::uint32_t other) {
    const Layout& layout = table_.layout;
    const int by_remainder = entry < other ? -1 : 1;
    if (greater(entry, other) - lesser(entry, other) >= layout.row_count()) return by_remainder;
    const std::uint32_t row = layout.row_of(entry);
    const std::uint32_t other_row = other - (entry - row);
    if (other_row >= layout.row_count()) return by_remainder;
    if (row == other_row) return 0;

    if (!table_.entries_prove_match()) {
      const std::uint64_t sort_key = table_.ordering.sort_key_of(words_.word(row));
      const std::uint64_t other_sort_key = table_.ordering.sort_key_of(words_.word(other_row));
      if (sort_key != other_sort_key) return sort_key < other_sort_key ? -1 : 1;
      collides_ = collides_ || !words_.have_equal_keys(row, other_row);
    }
    repeats_ = true;
    return 0;
  }

  // A sorting network for up to four entries, so that a warp's lanes stay together. False if the bucket is longer, or
  // if only the keys can order it.
  __device__ bool order_by_network(Run bucket) {
    constexpr std::uint32_t most_rows = 4;
    if (bucket.size() < 2) return true;
    if (bucket.size() > most_rows) return false;
    std::uint32_t* const entries = entries_ + bucket.begin;
    Array<std::uint32_t, most_rows> sorted;
#pragma unroll
    for (std::uint32_t i = 0; i < most_rows; ++i) sorted[i] = i < bucket.size() ? entries[i] : no_row;
    const auto order = [&sorted](unsigned low, unsigned high) {
      const std::uint32_t least = lesser(sorted[low], sorted[high]);
      sorted[high] = greater(sorted[low], sorted[high]);
      sorted[low] = least;
    };
    order(0, 1);
    order(2, 3);
    order(0, 2);
    order(1, 3);
    order(1, 2);

    bool has_tie = false;
#pragma unroll
    for (std::uint32_t i = 0; i < most_rows; ++i) {
      if (i >= bucket.size()) continue;
      entries[i] = sorted[i];
      has_tie |= i != 0 && table_.layout.remainder_of(sorted[i]) == table_.layout.remainder_of(sorted[i - 1]);
    }
    if (has_tie && !table_.entries_prove_match()) return false;
    repeats_ |= has_tie;
    return true;
  }

  // An insertion sort that gives up, and returns false, before it holds up its block.
  __device__ bool order_by_insertion(Run bucket) {
    constexpr std::uint32_t most_rows = 256;
    constexpr std::uint32_t most_moves = 4096;
    if (table_.layout.codes_per_bucket() == 1 && table_.ordering.has_32_bits()) {
      repeats_ = true;
      return true;
    }
    if (bucket.size() > most_rows) return false;
    std::uint32_t moves = 0;
    for (std::uint32_t next = bucket.begin + 1; next != bucket.end; ++next) {
      if (moves > most_moves) return false;
      const std::uint32_t entry = entries_[next];
      std::uint32_t at = next;
      for (; at != bucket.begin && compare(entry, entries_[at - 1]) < 0; --at) entries_[at] = entries_[at - 1];
      if (at != next) entries_[at] = entry;
      moves += next - at;
    }
    return true;
  }

  // The majority of three entries.
  __device__ std::uint32_t hot_entry(Run bucket) {
    const auto quarter = [&](std::uint32_t i) { return entries_[bucket.begin + bucket.size() / 4 * i]; };
    return compare(quarter(1), quarter(2)) == 0 ? quarter(1) : quarter(3);
  }

  __device__ void exchange(std::uint32_t at, std::uint32_t other) {
    const std::uint32_t entry = entries_[at];
    entries_[at] = entries_[other];
    entries_[other] = entry;
  }

  __device__ void move_to_front(const Outliers& outliers, Run front, std::uint32_t hot) {
    std::uint32_t free = front.begin;
    for (std::uint32_t i = 0; i < front.size(); ++i) {
      if (outliers.positions[i] < front.end) continue;
      while (compare(entries_[free], hot) != 0) ++free;
      exchange(free++, outliers.positions[i]);
    }
  }

  __device__ void move_greater_to_back(Run front, Run bucket) {
    const std::uint32_t hot = entries_[front.end];
    for (; front.size() != 0 && compare(entries_[front.end - 1], hot) > 0; --front.end, --bucket.end) {
      exchange(front.end - 1, bucket.end - 1);
    }
  }

  // A bitonic network in which every exchange puts the lesser entry first, so that a run of any length behaves as if
  // it were padded with entries that never move.
  __device__ void sort_with_block(Run run) {
    for (std::uint64_t sorted = 1; sorted < run.size(); sorted *= 2) {
      for (std::uint64_t distance = sorted; distance != 0; distance /= 2) {
        const std::uint64_t partner_bits = distance == sorted ? 2 * sorted - 1 : distance;
        for (std::uint64_t i = threadIdx.x; i < run.size(); i += blockDim.x) {
          const std::uint64_t partner = i ^ partner_bits;
          if (partner < i || partner >= run.size()) continue;
          const std::uint32_t at = run.begin + narrow(i);
          const std::uint32_t other = run.begin + narrow(partner);
          if (compare(entries_[other], entries_[at]) < 0) exchange(at, other);
        }
        __syncthreads();
      }
    }
  }

  const Csr& table_;
  const Words& words_;
  std::uint32_t* entries_;
  BuildStatus* status_;
  bool repeats_ = false;
  bool collides_ = false;
};

// Each block takes every so many slices of the entries, whichever huge buckets they fall in.
template <class Words>
__global__ void __launch_bounds__(block_threads)
    find_huge_outliers_kernel(const Csr table, const Words words, HugeBucket* huge_buckets, BuildStatus* status) {
  constexpr std::uint64_t slice_rows = 8 * block_threads;
  BucketSorter sorter(table, words, table.entries, status);
  for (std::uint32_t i = 0; i < status->huge_buckets; ++i) {
    const Run bucket = huge_buckets[i].run;
    const std::uint64_t own_slice = (blockIdx.x + bucket.begin) % gridDim.x;
    for (std::uint64_t at = bucket.begin + own_slice * slice_rows; at < bucket.end; at += gridDim.x * slice_rows) {
      const Run slice{narrow(at), narrow(lesser<std::uint64_t>(at + slice_rows, bucket.end))};
      sorter.find_outliers(bucket, slice, huge_buckets[i].outliers);
    }
  }
}

template <class Words>
__global__ void __launch_bounds__(block_threads)
    order_huge_buckets_kernel(const Csr table, const Words words, const HugeBucket* huge_buckets, BuildStatus* status) {
  if (blockIdx.x >= status->huge_buckets) return;
  const HugeBucket& bucket = huge_buckets[blockIdx.x];
  BucketSorter(table, words, table.entries, status).order_around_hot_key(bucket.run, bucket.outliers);
}

}  // namespace joinery::detail::gpu
