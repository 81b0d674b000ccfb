// Counting and scattering with atomics in global memory, as the Rubberband paper does. It is fast while the buckets
// that are in use fit L2: in a table of that size, and in the crowded parts of a larger one. It also needs no scratch.
#pragma once

#include <cstdint>

#include <joinery/gpu/table/build_rows.cuh>
#include <joinery/gpu/table/order.cuh>

namespace joinery::detail::gpu {

// One thread can sort a bucket of about this many different keys. Keys that crowd more into one are better hashed than
// kept in order.
inline constexpr std::uint32_t crowded_bucket_rows = 128;

// Adds up a block's rows for the buckets that it meets first. Hot keys are among those, so each of them costs one
// global atomic for each block, and not one for each row.
struct BucketTotals {
  static constexpr std::uint32_t size = 1024;

  Array<std::uint32_t, size> buckets;
  Array<std::uint32_t, size> rows;

  __device__ void clear() {
    for (std::uint32_t i = threadIdx.x; i < size; i += blockDim.x) {
      buckets[i] = no_row;
      rows[i] = 0;
    }
  }

  // False if another bucket has its place.
  __device__ bool add_row(std::uint32_t bucket) {
    const std::uint32_t holder = atomicCAS(buckets + bucket % size, no_row, bucket);
    if (holder != no_row && holder != bucket) return false;
    atomicAdd(rows + bucket % size, 1U);
    return true;
  }
};

enum class CursorPass : std::uint8_t { count, scatter };

// Advances each row's cursor, which lies one place to the right of its bucket's offset. To count, the cursors start
// from 0. To scatter, they start from their buckets' first positions, and so end as the next buckets' offsets.
template <class Rows>
__device__ void advance_cursors(const Csr& table, const Rows& rows, CursorPass pass, BuildStatus* status) {
  __shared__ BucketTotals totals;
  const auto advance = [&](std::uint32_t bucket, std::uint32_t by) {
    const std::uint32_t before = atomicAdd(table.offsets + bucket + 1, by);
    if (pass == CursorPass::count && before + by > crowded_bucket_rows) status->is_crowded = 1;
    return before;
  };

  totals.clear();
  __syncthreads();
  rows.for_each_code([&](std::uint32_t code) {
    const std::uint32_t bucket = table.layout.bucket_of(code);
    if (!totals.add_row(bucket) && pass == CursorPass::count) advance(bucket, 1);
  });
  for (std::uint32_t i = threadIdx.x; i < BucketTotals::size; i += Rows::threads) {
    if (totals.buckets[i] != no_row) totals.rows[i] = advance(totals.buckets[i], totals.rows[i]);
  }
  if (pass == CursorPass::count) return;

  // Each total is now the first position that this block has reserved in its bucket.
  __syncthreads();
  rows.for_each([&](std::uint32_t code, std::uint32_t row) {
    const Home home = table.layout.home_of(code);
    const std::uint32_t i = home.bucket % BucketTotals::size;
    const std::uint32_t position =
        totals.buckets[i] == home.bucket ? atomicAdd(totals.rows + i, 1U) : advance(home.bucket, 1);
    table.entries[position] = home.first_entry + row;
  });
}

template <class Words>
__global__ void __launch_bounds__(block_threads)
    advance_column_kernel(const Csr table, const RowsOfColumn<Words> rows, CursorPass pass, BuildStatus* status) {
  gpu::advance_cursors(table, rows, pass, status);
}

template <class Rows = RowsOfPart>
__global__ void __launch_bounds__(part_threads, 1)
    advance_crowded_parts_kernel(const Csr table, const Tiles tiles, const PartSharing sharing, CursorPass pass,
                                 BuildStatus* status) {
  const PartShare share = sharing.of_this_block(tiles);
  if (share.shares == 0 || tiles.parts.has_room_for(tiles.rows_in_part(share.part))) return;
  gpu::advance_cursors(table, Rows{tiles, share}, pass, status);
}

template <unsigned threads = part_threads>
__global__ void __launch_bounds__(threads) scan_crowded_parts_kernel(const Csr table, const Tiles tiles) {
  const std::uint32_t part = blockIdx.x;
  if (tiles.parts.has_room_for(tiles.rows_in_part(part))) return;
  gpu::scan_in_block<threads>(table.offsets + tiles.parts.first_bucket(part) + 1, tiles.parts.buckets_in(part),
                              tiles.part_starts[part]);
}

// The buckets that atomics have filled: all of them, or those of the crowded parts.
struct BucketsToOrder {
  static constexpr std::uint32_t per_block = 4 * block_threads;

  Parts parts;
  const std::uint32_t* part_starts = nullptr;

  [[nodiscard]] __host__ __device__ std::uint32_t blocks_per_part() const {
    return narrow(divide_up(parts.buckets_per_part, per_block));
  }
};

template <class Words>
__global__ void __launch_bounds__(block_threads)
    order_buckets_kernel(const Csr table, const Words words, const BucketsToOrder which, HugeBucket* huge_buckets,
                         BuildStatus* status) {
  const std::uint32_t part = blockIdx.x / which.blocks_per_part();
  const std::uint32_t first = blockIdx.x % which.blocks_per_part() * BucketsToOrder::per_block;
  const std::uint32_t* const starts = which.part_starts;
  if (starts != nullptr && which.parts.has_room_for(starts[part + 1] - starts[part])) return;
  if (first >= which.parts.buckets_in(part)) return;
  BucketSorter(table, words, table.entries, status)
      .order_buckets(table.offsets + which.parts.first_bucket(part) + first,
                     lesser(BucketsToOrder::per_block, which.parts.buckets_in(part) - first), huge_buckets);
}

// `huge_buckets` has room for as many as the table's rows could fill.
template <class Words>
void order_buckets(const Queue& queue, const Csr& table, const Words& words, const BucketsToOrder& which,
                   DeviceBuffer<HugeBucket>& huge_buckets, BuildStatus* status) {
  const Grid grid{std::uint64_t{which.parts.count} * which.blocks_per_part()};
  launch(queue, order_buckets_kernel<Words>, grid, table, words, which, huge_buckets.data(), status);
  if (huge_buckets.empty()) return;
  const Grid slices{lesser<std::uint64_t>(table.stored_rows / (8 * block_threads), 1024)};
  launch(queue, find_huge_outliers_kernel<Words>, slices, table, words, huge_buckets.data(), status);
  launch(queue, order_huge_buckets_kernel<Words>, {huge_buckets.size()}, table, words, huge_buckets.data(), status);
}

}  // namespace joinery::detail::gpu
