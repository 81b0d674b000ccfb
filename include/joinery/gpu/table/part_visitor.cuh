// How a block visits the rows of one part, which lie as a short run in every tile. tiles.cuh has the picture.
#pragma once

#include <algorithm>
#include <cstdint>

#include <joinery/gpu/table/tiles.cuh>

namespace joinery::detail::gpu {

// The rows of a part that one block takes: the same fraction of the part's run in every tile.
struct PartShare {
  std::uint32_t part = 0;
  std::uint32_t index = 0;
  std::uint32_t shares = 1;  // 0 if the block has nothing to do.
};

// Shares out parts that hold far more rows than the others, as under a hot key, so that no block has to take them all.
// Each part has one block. A part of over `rows_per_share` rows gets another for each multiple of that number which
// falls among its rows. These come first in the grid, so that the longest work starts first.
struct PartSharing {
  std::uint32_t rows_per_share = 1;
  std::uint32_t extra_blocks = 0;

  PartSharing(const Tiles& tiles, std::uint64_t share_rows)
      : rows_per_share(narrow(std::clamp<std::uint64_t>(share_rows, divide_up(tiles.rows, 0xffff), no_row))),
        extra_blocks(narrow(divide_up(tiles.rows, rows_per_share))) {}

  [[nodiscard]] std::uint64_t blocks(const Tiles& tiles) const { return extra_blocks + tiles.parts.count; }

  [[nodiscard]] __device__ PartShare of_this_block(const Tiles& tiles) const {
    const bool is_extra = blockIdx.x < extra_blocks;
    const std::uint32_t multiple = blockIdx.x * rows_per_share;
    if (is_extra && multiple >= tiles.part_starts[tiles.parts.count]) return {0, 0, 0};
    const std::uint32_t part =
        is_extra ? gpu::range_holding(multiple, tiles.part_starts, 0, tiles.parts.count) : blockIdx.x - extra_blocks;
    if (tiles.rows_in_part(part) <= rows_per_share) {
      return {part, 0, is_extra || tiles.rows_in_part(part) == 0 ? 0U : 1U};
    }

    const std::uint32_t first_extra = narrow(divide_up(tiles.part_starts[part], rows_per_share));
    const std::uint32_t extras = narrow(divide_up(tiles.part_starts[part + 1], rows_per_share)) - first_extra;
    return {part, is_extra ? blockIdx.x - first_extra : extras, extras + 1};
  }
};

// Visits the slots of one share of a part. Its block has `part_threads` threads. A Slot of 32 bits is the front, and
// one of 64 has the back below it.
template <class Slot>
class PartVisitor {
 public:
  __device__ PartVisitor(const Tiles& tiles, PartShare share) : tiles_(tiles), share_(share) {}

  // Calls visit(slot, position) for each. All threads call it, and it ends with a barrier.
  template <class Visit>
  __device__ void for_each(const Visit& visit) const {
    __shared__ LongRuns long_runs;
    if (threadIdx.x == 0) long_runs.count = 0;
    __syncthreads();

    // Each lane looks after a tile. With few tiles, each warp takes fewer, so that all warps have work.
    constexpr unsigned warps = part_threads / warp_threads;
    const std::uint32_t tiles_per_warp = lesser(narrow(divide_up(tiles_.count, warps)), warp_threads);
    const std::uint32_t stride = warps * tiles_per_warp;
    const auto bounds_in = [&](std::uint32_t tile) {
      if (lane_index() >= tiles_per_warp || tile >= tiles_.count) return Run{};
      return Run{tiles_.run_start(share_.part, tile), tiles_.run_start(share_.part + 1, tile)};
    };

    // A run is prefetched one step ahead. Its bounds come from memory too, so they are read two steps ahead.
    std::uint32_t tile = warp_index() * tiles_per_warp + lane_index();
    Run next = bounds_in(tile);
    Run after_next = bounds_in(tile + stride);
    for (; tile - lane_index() < tiles_.count; tile += stride) {
      Run run = share_of(next, tile);
      next = after_next;
      after_next = bounds_in(tile + 2 * stride);
      prefetch(next, tile + stride);
      if (run.size() >= part_threads && long_runs.take(run)) run = {};
      visit_with_warp(run, visit);
    }
    __syncthreads();

    for (std::uint32_t i = 0; i < lesser(long_runs.count, LongRuns::most); ++i) {
      const std::uint32_t begin = long_runs.begins[i];
      for (std::uint32_t at = threadIdx.x; at < long_runs.sizes[i]; at += part_threads) {
        visit(load(begin + at), begin + at);
      }
    }
    __syncthreads();
  }

 private:
  // Where the column is nearly sorted, a part's rows lie in a few tiles. The whole block takes such runs.
  struct LongRuns {
    static constexpr std::uint32_t most = 64;

    std::uint32_t count;
    Array<std::uint32_t, most> begins;
    Array<std::uint32_t, most> sizes;

    __device__ bool take(Run run) {
      const std::uint32_t i = atomicAdd(&count, 1U);
      if (i >= most) return false;
      begins[i] = run.begin;
      sizes[i] = run.size();
      return true;
    }
  };

  [[nodiscard]] __device__ Slot load(std::uint32_t position) const {
    const std::uint32_t front = __ldcg(tiles_.slots.front + position);
    if constexpr (sizeof(Slot) == 4) {
      return front;
    } else {
      return from_halves(__ldcg(tiles_.slots.back + position), front);
    }
  }

  // Most runs lie within two cache lines, so their ends cover them.
  __device__ void prefetch(Run in_tile, std::uint32_t tile) const {
    if (in_tile.size() == 0) return;
    const auto prefetch_ends = [&](const std::uint32_t* halves) {
      const std::uint32_t first = tile * tiles_.tile_rows;
      prefetch_to_l2(halves + first + in_tile.begin);
      prefetch_to_l2(halves + first + in_tile.end - 1);
    };
    prefetch_ends(tiles_.slots.front);
    if constexpr (sizeof(Slot) == 8) prefetch_ends(tiles_.slots.back);
  }

  // The positions of this share's slots, given the part's run within the tile.
  [[nodiscard]] __device__ Run share_of(Run in_tile, std::uint32_t tile) const {
    const std::uint32_t size = in_tile.size();
    const std::uint32_t begin = tile * tiles_.tile_rows + in_tile.begin;
    if (share_.shares == 1) return {begin, begin + size};
    // The slices rotate, or the same share would get the odd row of every short run.
    const std::uint32_t slice = (share_.index + tile) % share_.shares;
    return {begin + size * slice / share_.shares, begin + size * (slice + 1) / share_.shares};
  }

  // The warp lays its lanes' runs end to end, and shares their rows evenly.
  template <class Visit>
  __device__ void visit_with_warp(Run own_run, const Visit& visit) const {
    constexpr unsigned in_flight = 8;  // On an H100, a search takes up to 1.15 times as long with 4.
    const std::uint32_t own_end = gpu::inclusive_warp_sum(own_run.size());
    const std::uint32_t total = gpu::from_lane(own_end, warp_threads - 1);

    // What turns the number of a row into its position. Lane i holds that for the i-th run that is not empty.
    const unsigned lanes_with_rows = __ballot_sync(all_lanes, own_run.size() != 0);
    const std::uint32_t shift = gpu::from_lane(own_run.end - own_end, set_bit_at(lanes_with_rows, lane_index()));

    RunWalk walk(0, 0);
    for (std::uint32_t first = lane_index(); first - lane_index() < total; first += in_flight * warp_threads) {
      Array<std::uint32_t, in_flight> positions;
      Array<Slot, in_flight> slots = {};
#pragma unroll
      for (unsigned i = 0; i < in_flight; ++i) {
        const std::uint32_t index = first + i * warp_threads;
        positions[i] = gpu::from_lane(shift, walk.next(own_end)) + index;
        if (index < total) slots[i] = load(positions[i]);
      }
#pragma unroll
      for (unsigned i = 0; i < in_flight; ++i) {
        if (first + i * warp_threads < total) visit(slots[i], positions[i]);
      }
    }
  }

  const Tiles& tiles_;
  PartShare share_;
};

}  // namespace joinery::detail::gpu
