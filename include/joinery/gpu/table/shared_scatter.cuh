// Building a part of the table in shared memory. A small table is a single part.
#pragma once

#include <cstdint>

#include <joinery/gpu/table/build_rows.cuh>
#include <joinery/gpu/table/order.cuh>

namespace joinery::detail::gpu {

// A part takes an entry for each row, and an offset for each bucket.
inline constexpr PartBytes build_part_bytes{.per_row = 4, .per_bucket = 4};

struct PartToBuild {
  std::uint32_t first_bucket;
  std::uint32_t buckets;
  std::uint32_t first_position;
  std::uint32_t room;
};

// A bucket's count starts one place to the right of its offset. The scan turns it into the bucket's start, and the
// scatter advances it to the bucket's end, which is the next bucket's offset.
template <class Rows, class Words>
__device__ void build_part(const Csr& table, const Words& words, const Rows& rows, PartToBuild part,
                           BuildStatus* status) {
  std::uint32_t* const entries = shared_memory<std::uint32_t>();
  std::uint32_t* const offsets = entries + part.room;
  std::uint32_t* const cursors = offsets + 1;
  const Layout& layout = table.layout;

  for (std::uint32_t i = threadIdx.x; i <= part.buckets; i += Rows::threads) offsets[i] = 0;
  __syncthreads();
  rows.for_each_code(
      [&](std::uint32_t code) { atomicAdd(cursors + (layout.bucket_of(code) - part.first_bucket), 1U); });
  const std::uint32_t size = gpu::scan_in_block<Rows::threads>(cursors, part.buckets);
  rows.for_each([&](std::uint32_t code, std::uint32_t row) {
    const Home home = layout.home_of(code);
    entries[atomicAdd(cursors + (home.bucket - part.first_bucket), 1U)] = home.first_entry + row;
  });
  BucketSorter(table, words, entries, status).order_buckets(offsets, part.buckets, nullptr);

  if (part.first_bucket == 0 && threadIdx.x == 0) table.offsets[0] = 0;
  std::uint32_t* const ends = table.offsets + part.first_bucket + 1;
  for (std::uint32_t i = threadIdx.x; i < part.buckets; i += Rows::threads) ends[i] = part.first_position + cursors[i];
  for (std::uint32_t i = threadIdx.x; i < size; i += Rows::threads) table.entries[part.first_position + i] = entries[i];
}

template <class Words>
__global__ void __launch_bounds__(block_threads)
    build_small_table_kernel(const Csr table, const RowsOfColumn<Words> rows, BuildStatus* status) {
  gpu::build_part(table, rows.words, rows, {0, table.layout.buckets(), 0, table.stored_rows}, status);
}

// A crowded part is only cleared, for atomic_scatter.cuh to build.
template <class Words>
__global__ void __launch_bounds__(part_threads, 1)
    build_parts_kernel(const Csr table, const Words words, const Tiles tiles, BuildStatus* status) {
  const std::uint32_t index = blockIdx.x;
  const Parts& parts = tiles.parts;
  const PartToBuild part{parts.first_bucket(index), parts.buckets_in(index), tiles.part_starts[index], parts.room};
  if (parts.has_room_for(tiles.rows_in_part(index))) {
    gpu::build_part(table, words, RowsOfPart{tiles, {index}}, part, status);
    return;
  }
  if (index == 0 && threadIdx.x == 0) table.offsets[0] = 0;
  for (std::uint32_t i = threadIdx.x; i < part.buckets; i += part_threads) table.offsets[part.first_bucket + 1 + i] = 0;
}

}  // namespace joinery::detail::gpu
