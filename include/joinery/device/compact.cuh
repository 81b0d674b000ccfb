// Appends at most one output row for each index, in one pass with one global atomic a block.
#pragma once

#include <cstdint>

#include <joinery/core/errors.hpp>
#include <joinery/core/join_kind.hpp>
#include <joinery/device/buffer.cuh>
#include <joinery/device/launch.cuh>

namespace joinery {

/// What a call that does not wait leaves in device memory.
struct DeviceJoinStatus {
  unsigned long long count;        ///< The rows of the whole result, whether or not they fitted.
  std::uint32_t overflow;          ///< 1 if `count` exceeds the output, which then holds a part of the result.
  std::uint32_t second_match;      ///< 1 if a single join found a second match,
  std::uint32_t second_match_row;  ///< and a probe row that has one.
};

namespace detail::gpu {

struct OutputRow {
  std::uint32_t probe_row = no_row;
  std::uint32_t build_row = no_row;
  Mark mark = Mark::no;
  bool is_kept = false;
};

/// Columns that rows are appended to, at `status->count`. Null columns are not written.
struct Output {
  static constexpr std::uint64_t unlimited = ~std::uint64_t{0};

  std::uint32_t* probe_rows = nullptr;
  std::uint32_t* build_rows = nullptr;
  Mark* marks = nullptr;
  std::uint64_t capacity = unlimited;
  DeviceJoinStatus* status = nullptr;
  bool is_ample = true;  ///< The caller knows that all rows fit.

  [[nodiscard]] bool only_counts() const { return probe_rows == nullptr && build_rows == nullptr; }

  /// Where the next `rows` rows start.
  __device__ std::uint64_t reserve(std::uint64_t rows) const {
    const std::uint64_t first = atomicAdd(&status->count, AtomicWord{rows});
    if (first + rows > capacity) status->overflow = 1;
    return first;
  }

  // Streaming stores, so that the output does not push the table out of L2.
  __device__ void write(std::uint64_t at, const OutputRow& row) const {
    if (at >= capacity) return;
    if (probe_rows != nullptr) __stcs(probe_rows + at, row.probe_row);
    if (build_rows != nullptr) __stcs(build_rows + at, row.build_row);
    if (marks != nullptr) marks[at] = row.mark;
  }
};

/// The indices from `first` up to `end`, or up to `*device_end` if that is given and smaller.
struct Extent {
  std::uint64_t first = 0;
  std::uint64_t end = 0;
  const std::uint64_t* device_end = nullptr;

  [[nodiscard]] __device__ std::uint64_t actual_end() const {
    return device_end != nullptr ? lesser(end, *device_end) : end;
  }
};

/// For a source that needs only the index.
struct ByIndex {
  using Input = std::uint32_t;
  static constexpr unsigned items = 4;

  __device__ static Input load(std::uint64_t index, Input /*previous*/) { return narrow(index); }
};

/// Where a warp's rows go. All threads of the block call it.
__device__ inline std::uint64_t reserve_for_warp(const Output& output, std::uint32_t warp_rows) {
  __shared__ std::uint32_t warp_starts[block_threads / warp_threads];
  __shared__ std::uint64_t block_start;
  const unsigned warp = threadIdx.x / warp_threads;
  __syncwarp();  // The other lanes have read the previous tile's start.
  if (threadIdx.x % warp_threads == 0) warp_starts[warp] = warp_rows;
  __syncthreads();
  if (threadIdx.x == 0) {
    std::uint32_t block_rows = 0;
    for (std::uint32_t& start : warp_starts) {
      const std::uint32_t rows = start;
      start = block_rows;
      block_rows += rows;
    }
    block_start = block_rows != 0 ? output.reserve(block_rows) : 0;
  }
  __syncthreads();
  return block_start + warp_starts[warp];
}

// A source has load(index, previous_input) and decide(input). A thread's loads all come before its decisions, so that
// their latencies overlap.
template <class Source>
__global__ void __launch_bounds__(block_threads)
    compact_kernel(const Extent extent, const Source source, const Output output) {
  constexpr unsigned items = Source::items;
  constexpr std::uint64_t tile_size = std::uint64_t{block_threads} * items;
  const unsigned lane = threadIdx.x % warp_threads;
  const std::uint64_t end = extent.actual_end();

  for (std::uint64_t tile = extent.first + blockIdx.x * tile_size; tile < end; tile += gridDim.x * tile_size) {
    const std::uint64_t first = tile + (threadIdx.x - lane) * items + lane;
    typename Source::Input inputs[items] = {};
    OutputRow rows[items];
    unsigned keepers[items];
    std::uint32_t warp_rows = 0;
#pragma unroll
    for (unsigned i = 0; i < items; ++i) {
      if (first + i * warp_threads < end) inputs[i] = source.load(first + i * warp_threads, inputs[i > 0 ? i - 1 : 0]);
    }
#pragma unroll
    for (unsigned i = 0; i < items; ++i) {
      if (first + i * warp_threads < end) rows[i] = source.decide(inputs[i]);
    }
#pragma unroll
    for (unsigned i = 0; i < items; ++i) {
      keepers[i] = __ballot_sync(~0U, rows[i].is_kept);
      warp_rows += static_cast<unsigned>(__popc(keepers[i]));
    }
    std::uint64_t next = reserve_for_warp(output, warp_rows);
#pragma unroll
    for (unsigned i = 0; i < items; ++i) {
      if (rows[i].is_kept) output.write(next + static_cast<unsigned>(__popc(keepers[i] & ((1U << lane) - 1))), rows[i]);
      next += static_cast<unsigned>(__popc(keepers[i]));
    }
  }
}

/// Appends the kept rows, in no fixed order. Without a `device_end`, the extent has fewer than 2^32 indices.
template <class Source>
void compact(const Queue& queue, const Extent& extent, const Source& source, const Output& output) {
  const std::uint64_t threads = divide_up(extent.end - extent.first, Source::items);
  const std::uint32_t blocks =
      extent.device_end != nullptr ? looping_blocks(threads) : narrow(divide_up(threads, block_threads));
  launch(queue, compact_kernel<Source>, blocks, extent, source, output);
}

}  // namespace detail::gpu
}  // namespace joinery
