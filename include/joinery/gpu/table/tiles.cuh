// Tiles bring the rows of a column together with the part of the table that they belong to, in shared memory.
//
//   column    | tile 0          | tile 1          | tile 2          |
//
//   slots     | a a | b | c c c | a | b b b | c c | a a a | b b | c |    each block orders one tile by part, in place
//               ^^^               ^                 ^^^^^
//   part a      +-----------------+-----------------+                    each block takes one part, and that part's
//                                                                        short run from every tile
//
// No row leaves its tile, so there is no histogram to take first and no global atomic, and a probe can put its results
// back in the column's order. The build and the probe both start here.
#pragma once

#include <cstdint>

#include <joinery/gpu/runtime/scan.cuh>
#include <joinery/gpu/table/tile_plan.cuh>

namespace joinery::detail::gpu {

struct Tiles {
  Parts parts;
  std::uint32_t rows = 0;
  std::uint32_t tile_rows = 0;
  std::uint32_t count = 0;

  Slots slots;
  std::uint16_t* run_starts = nullptr;   // For each part, and within it for each tile.
  std::uint32_t* part_starts = nullptr;  // For each part, the rows in earlier parts. Until they are scanned, its own.
  std::uint16_t* places = nullptr;       // In a probe, where each row went in its tile.
  std::uint32_t places_per_tile = 0;

  [[nodiscard]] __device__ std::uint32_t rows_in_tile(std::uint32_t tile) const {
    return lesser(tile_rows, rows - tile * tile_rows);
  }
  [[nodiscard]] __device__ std::uint32_t rows_in_part(std::uint32_t part) const {
    return part_starts[part + 1] - part_starts[part];
  }
  [[nodiscard]] __device__ std::uint16_t* places_of(std::uint32_t tile) const {
    return places + std::size_t{tile} * places_per_tile;
  }
  [[nodiscard]] __device__ std::uint16_t& run_start(std::uint32_t part, std::uint32_t tile) const {
    return run_starts[std::size_t{part} * count + tile];
  }
};

// Orders one tile by part. Each thread holds its rows in registers, and the block's shared memory takes first the
// fronts of the slots and then their backs. All threads call each step, once and in order.
class TileSorter {
 public:
  __device__ explicit TileSorter(const Tiles& tiles)
      : tiles_(tiles),
        first_(blockIdx.x * tiles.tile_rows),
        size_(tiles.rows_in_tile(blockIdx.x)),
        rows_left_(size_ - lesser(threadIdx.x, size_)),
        halves_(shared_memory<std::uint32_t>()),
        cursors_(halves_ + tiles.tile_rows) {}

  // Reads the tile's codes into shared memory, and counts them by part. The source may be the tile's own slots.
  __device__ void count(const SortKeySource& source) {
    for (std::uint32_t part = threadIdx.x; part <= tiles_.parts.count; part += tile_threads) cursors_[part] = 0;
    __syncthreads();

    constexpr unsigned in_flight = tile_reads_in_flight;
    if (!is_build() && source.has_64_bits()) low_halves_ = tiles_.slots.back + first_;
    const bool writes_low_halves = low_halves_ != nullptr && source.low_halves == nullptr;
    __uint128_t has_sort_key = 0;
#pragma unroll 1
    for (std::uint32_t done = 0; exists(done); done += in_flight) {
      const std::uint32_t at = threadIdx.x + done * tile_threads;
      const auto group = source.load<std::uint64_t, in_flight, tile_threads>(first_ + at, first_ + size_);
      has_sort_key |= __uint128_t{group.has_sort_key.words[0]} << done;
#pragma unroll
      for (unsigned i = 0; i < in_flight; ++i) {
        // A row that does not exist counts as having no sort key. That count is the last, so it moves no other.
        const std::uint32_t code = row_or_none(group.has_sort_key[i], code_of(group.sort_keys[i]));
        atomicAdd(cursor_of(group.has_sort_key[i], code), 1U);
        if (exists(done + i)) (halves_ + at)[i * tile_threads] = code;
      }
      if (!writes_low_halves) continue;
#pragma unroll
      for (unsigned i = 0; i < in_flight; ++i) {
        if (exists(done + i)) (low_halves_ + at)[i * tile_threads] = low_half(group.sort_keys[i]);
      }
    }
    memcpy(has_sort_key_.words, &has_sort_key, sizeof has_sort_key_.words);
    __syncthreads();
  }

  __device__ void scan() const {
    gpu::scan_in_block<tile_threads>(cursors_, tiles_.parts.count + 1);
    for (std::uint32_t part = threadIdx.x; part <= tiles_.parts.count; part += tile_threads) {
      tiles_.run_start(part, blockIdx.x) = static_cast<std::uint16_t>(cursors_[part]);
    }
  }

  __device__ void scatter() const {
    Array<std::uint32_t, rows> places;
    scatter_codes(places);
    copy_out(tiles_.slots.front);
    if (is_build()) {
      scatter_to(places, [this](std::uint32_t offset) { return first_ + threadIdx.x + offset; });
    } else if (low_halves_ != nullptr) {
      scatter_to(places, [this](std::uint32_t offset) { return __ldcs(low_halves_ + threadIdx.x + offset); });
    } else {
      return;
    }
    copy_out(tiles_.slots.back);
  }

 private:
  static constexpr unsigned rows = tile_rows_per_thread;

  [[nodiscard]] __device__ bool is_build() const { return tiles_.places == nullptr; }
  [[nodiscard]] __device__ bool exists(unsigned i) const { return i * tile_threads < rows_left_; }

  [[nodiscard]] __device__ std::uint32_t* cursor_of(bool has_sort_key, std::uint32_t code) const {
    const std::uint32_t part = tiles_.parts.part_of(code);
    return cursors_ + (has_sort_key ? part : tiles_.parts.count);
  }

  // Registers hold each row's code while it moves, and afterwards its place.
  __device__ void scatter_codes(Array<std::uint32_t, rows>& own) const {
#pragma unroll
    for (unsigned i = 0; i < rows; ++i) own[i] = exists(i) ? halves_[threadIdx.x + i * tile_threads] : 0;
    __syncthreads();

    std::uint16_t* const kept_places = is_build() ? nullptr : tiles_.places_of(blockIdx.x) + threadIdx.x;
    // In groups, so that several atomics are in flight.
    constexpr unsigned in_flight = 4;
#pragma unroll
    for (unsigned group = 0; group < rows; group += in_flight) {
      if (!exists(group)) continue;
      Array<std::uint32_t, in_flight> places;
#pragma unroll
      for (unsigned i = group; i < group + in_flight; ++i) {
        places[i - group] = atomicAdd(cursor_of(has_sort_key_[i], own[i]), exists(i) ? 1U : 0U);
      }
#pragma unroll
      for (unsigned i = group; i < group + in_flight; ++i) {
        if (exists(i)) halves_[places[i - group]] = own[i];
        own[i] = places[i - group];
        if (exists(i) && !is_build()) __stcs(kept_places + i * tile_threads, static_cast<std::uint16_t>(own[i]));
      }
    }
  }

  template <class BackAt>
  __device__ void scatter_to(const Array<std::uint32_t, rows>& places, const BackAt& back_at) const {
    constexpr unsigned in_flight = tile_reads_in_flight;
#pragma unroll
    for (unsigned group = 0; group < rows; group += in_flight) {
      Array<std::uint32_t, in_flight> backs;
#pragma unroll
      for (unsigned i = 0; i < in_flight; ++i) backs[i] = exists(group + i) ? back_at((group + i) * tile_threads) : 0;
      // The first barrier waits until the fronts are copied out. All of them keep the reads ahead of the writes.
      __syncthreads();
#pragma unroll
      for (unsigned i = 0; i < in_flight; ++i) {
        if (exists(group + i)) halves_[places[group + i]] = backs[i];
      }
    }
  }

  __device__ void copy_out(std::uint32_t* array) const {
    __syncthreads();
#pragma unroll 8
    for (std::uint32_t i = threadIdx.x; i < size_; i += tile_threads) __stcs(array + first_ + i, halves_[i]);
  }

  const Tiles& tiles_;
  std::uint32_t first_;
  std::uint32_t size_;
  std::uint32_t rows_left_;  // From this thread's first.
  std::uint32_t* halves_;
  std::uint32_t* cursors_;
  std::uint32_t* low_halves_ = nullptr;  // In the column's order. Null unless a probe has sort keys of 64 bits.
  RowFlags<rows> has_sort_key_;          // The code of a row without one is no_row, which a probe reads as no match.
};

template <unsigned threads = tile_threads>
__global__ void __launch_bounds__(threads, 1) order_tiles_kernel(const SortKeySource source, const Tiles tiles) {
  TileSorter sorter(tiles);
  sorter.count(source);
  sorter.scan();
  sorter.scatter();
}

template <unsigned threads = block_threads>
__global__ void __launch_bounds__(threads) count_parts_kernel(const Tiles tiles) {
  const std::uint32_t part = blockIdx.x;
  std::uint32_t own_rows = 0;
  for (std::uint32_t tile = threadIdx.x; part != tiles.parts.count && tile < tiles.count; tile += threads) {
    own_rows += static_cast<std::uint32_t>(tiles.run_start(part + 1, tile) - tiles.run_start(part, tile));
  }
  std::uint32_t rows = 0;
  gpu::exclusive_block_sum<threads>(own_rows, rows);
  if (threadIdx.x == 0) tiles.part_starts[part] = rows;
}

// Owns what a column's tiles need besides their slots and places.
class TiledColumn {
 public:
  TiledColumn(const Queue& queue, const TilePlan& plan, std::uint32_t rows, const Slots& slots,
              std::uint16_t* places = nullptr, std::uint32_t places_per_tile = 0)
      : queue_(queue),
        cursor_bytes_(plan.cursor_bytes()),
        run_starts_(queue.allocate<std::uint16_t>(plan.run_starts_for(rows))),
        part_starts_(queue.allocate<std::uint32_t>(plan.parts.count + 1)),
        tiles_{plan.parts,          rows,   plan.tile_rows, plan.tiles_for(rows), slots, run_starts_.data(),
               part_starts_.data(), places, places_per_tile} {}

  [[nodiscard]] const Tiles& get() const { return tiles_; }

  // Orders each tile, and counts the rows of each part.
  void count(const SortKeySource& source) const {
    const Grid grid{tiles_.count, tile_threads, tiles_.tile_rows * sizeof(std::uint32_t) + cursor_bytes_};
    launch(queue_, order_tiles_kernel<>, grid, source, tiles_);
    launch(queue_, count_parts_kernel<>, {tiles_.parts.count + 1}, tiles_);
  }

  void scan() const { exclusive_scan(queue_, tiles_.part_starts, tiles_.parts.count + 1); }

 private:
  Queue queue_;
  std::size_t cursor_bytes_;
  DeviceBuffer<std::uint16_t> run_starts_;
  DeviceBuffer<std::uint32_t> part_starts_;
  Tiles tiles_;
};

}  // namespace joinery::detail::gpu
