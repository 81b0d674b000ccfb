// One unstable count, scan and scatter of a probe piece, 256 ways by code. Probing in that order keeps the part of
// the table that is in use inside L2.
#pragma once

#include <cstdint>

#include <cub/block/block_scan.cuh>

#include <joinery/device/algorithms.cuh>
#include <joinery/device/launch.cuh>
#include <joinery/rubberband/layout.cuh>
#include <joinery/rubberband/piece.cuh>

namespace joinery::detail::gpu {

/// Each thread of a block looks after one partition.
inline constexpr unsigned partition_count = block_threads;

template <class Keys, class KeyPolicy>
struct PieceToPartition {
  using Policy = KeyPolicy;
  using Staged = StagedRowOf<Policy>;

  /// As many as let a tile fit the 48 KiB of static shared memory.
  static constexpr unsigned items = sizeof(Staged) == 8 ? 20 : 14;
  static constexpr std::uint32_t tile_size = block_threads * items;

  Piece<Keys, Policy> piece;
  Ranking<Policy> ranking;
  Divisor codes_per_partition;

  /// Rows that will not be looked up are spread, so that they do not all count in one place.
  [[nodiscard]] __device__ std::uint32_t partition_of(const ProbeRow<Policy>& row) const {
    if (row.is_skipped || !ranking.covers(row.key)) return row.position % partition_count;
    return codes_per_partition.quotient(code_of(ranking.rank(row.key)));
  }
};

/// A thread's rows of a tile. Positions are implied and flags share a word, to leave registers for more blocks.
template <class Policy, unsigned items>
struct HeldRows {
  std::uint32_t first_position;
  std::uint32_t skipped = 0;
  typename Policy::Normal keys[items] = {};  // NOLINT(modernize-avoid-c-arrays): kernels cannot index std::array

  __device__ void hold(unsigned i, const ProbeRow<Policy>& row) {
    keys[i] = row.key.normal;
    skipped |= (row.is_skipped ? 1U : 0U) << i;
  }

  __device__ ProbeRow<Policy> operator[](unsigned i) const {
    return {{keys[i], 0}, first_position + i * block_threads, (skipped >> i & 1) != 0};
  }
};

template <class Rows>
__global__ void __launch_bounds__(block_threads) count_partitions_kernel(const Rows rows, std::uint32_t* counts) {
  __shared__ std::uint32_t block_counts[partition_count];
  block_counts[threadIdx.x] = 0;
  __syncthreads();
#pragma unroll 4
  for (std::uint64_t i = thread_index(); i < rows.piece.size; i += thread_count()) {
    atomicAdd(block_counts + rows.partition_of(rows.piece.read(narrow(i))), 1U);
  }
  __syncthreads();
  atomicAdd(counts + threadIdx.x, block_counts[threadIdx.x]);
}

// A block orders its tile in shared memory, so that it writes each partition's rows side by side. Three blocks
// to a multiprocessor keep loads in flight while one of them is at a barrier.
template <class Rows>
__global__ void __launch_bounds__(block_threads, 3)
    scatter_partitions_kernel(const Rows rows, std::uint32_t* cursors, typename Rows::Staged* staged) {
  using Scan = cub::BlockScan<std::uint32_t, block_threads>;
  __shared__ typename Scan::TempStorage scan_storage;
  __shared__ std::uint32_t in_tile[partition_count];  // Each partition's count, and then its start.
  __shared__ std::uint32_t tile_to_staged[partition_count];
  __shared__ typename Rows::Staged tile[Rows::tile_size];
  const std::uint32_t first = blockIdx.x * Rows::tile_size + threadIdx.x;
  in_tile[threadIdx.x] = 0;
  __syncthreads();

  HeldRows<typename Rows::Policy, Rows::items> own{rows.piece.first + first};
  std::uint32_t places[Rows::items] = {};
#pragma unroll
  for (unsigned i = 0; i < Rows::items; ++i) {
    if (first + i * block_threads < rows.piece.size) own.hold(i, rows.piece.read(first + i * block_threads));
  }
#pragma unroll
  for (unsigned i = 0; i < Rows::items; ++i) {
    if (first + i * block_threads >= rows.piece.size) continue;
    const std::uint32_t partition = rows.partition_of(own[i]);
    places[i] = atomicAdd(in_tile + partition, 1U) * partition_count + partition;
  }
  __syncthreads();

  const std::uint32_t count = in_tile[threadIdx.x];
  std::uint32_t start = 0;
  std::uint32_t tile_rows = 0;
  Scan(scan_storage).ExclusiveSum(count, start, tile_rows);
  tile_to_staged[threadIdx.x] = atomicAdd(cursors + threadIdx.x, count) - start;
  in_tile[threadIdx.x] = start;
  __syncthreads();

#pragma unroll
  for (unsigned i = 0; i < Rows::items; ++i) {
    if (first + i * block_threads >= rows.piece.size) continue;
    tile[in_tile[places[i] % partition_count] + places[i] / partition_count] = rows.piece.stage(own[i]);
  }
  __syncthreads();
  for (std::uint32_t i = threadIdx.x; i < tile_rows; i += block_threads) {
    staged[tile_to_staged[rows.partition_of(rows.piece.unstage(tile[i]))] + i] = tile[i];
  }
}

template <class Keys, WordPolicy Policy>
void partition(const Queue& queue, const Piece<Keys, Policy>& piece, const Ranking<Policy>& ranking,
               StagedRowOf<Policy>* staged) {
  using Rows = PieceToPartition<Keys, Policy>;
  const Rows rows{piece, ranking, Divisor(divide_up(ranking.code_count(), partition_count))};
  auto cursors = queue.filled<std::uint32_t>(partition_count, 0);
  launch(queue, count_partitions_kernel<Rows>, looping_blocks(piece.size / Rows::items + 1), rows, cursors.data());
  exclusive_scan(queue, cursors.data(), partition_count);
  launch(queue, scatter_partitions_kernel<Rows>, narrow(divide_up(piece.size, Rows::tile_size)), rows, cursors.data(),
         staged);
}

}  // namespace joinery::detail::gpu
