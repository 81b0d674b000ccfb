// Probing a table beyond L2 through tiles. tiles.cuh has the picture.
//
//   order     each block orders one tile of the probe rows by part
//   search    each block loads one part of the table into shared memory, and turns its rows' sort keys into results
//   restore   each block puts one tile's results back in the column's order
//
// The table is read once and in sequence, and so is each build key where entries do not prove a match.
#pragma once

#include <cstddef>
#include <cstdint>

#include <joinery/gpu/runtime/output.cuh>
#include <joinery/gpu/table/matches.cuh>
#include <joinery/gpu/table/part_visitor.cuh>
#include <joinery/gpu/table/search.cuh>

namespace joinery::detail::gpu {

// What shared memory holds of each row's sort key, beyond the remainder in its entry.
struct SharedSortKeys {
  bool has_codes;
  bool has_low_halves;

  // Hashing every build key would not pay where few candidates need their sort key, since the keys are compared later.
  static SharedSortKeys of(const Csr& table) {
    const bool is_whole = table.layout.keeps_whole_remainder();
    const bool are_seldom_read = table.words_are_hashes && is_whole && !table.may_repeat;
    return {!is_whole, !table.ordering.has_32_bits() && !are_seldom_read};
  }

  [[nodiscard]] PartBytes part_bytes() const {
    return {.per_row = 4U + (has_codes ? 4U : 0U) + (has_low_halves ? 4U : 0U), .per_bucket = 2};
  }
};

// A part of the table in shared memory, for the functions of search.cuh. Positions count from the part's first.
template <class Words>
class SharedPart {
 public:
  const Csr& csr;

  __device__ SharedPart(const GlobalTable<Words>& table, const Parts& parts, std::uint32_t part,
                        SharedSortKeys sort_keys)
      : csr(table.csr),
        table_(table),
        sort_keys_(std::same_as<Words, NoWords> ? SharedSortKeys{} : sort_keys),
        first_bucket_(parts.first_bucket(part)),
        buckets_(parts.buckets_in(part)),
        positions_{csr.offsets[first_bucket_], csr.offsets[first_bucket_ + buckets_]},
        entries_(shared_memory<std::uint32_t>()),
        codes_(entries_ + parts.room),
        low_halves_(codes_ + (sort_keys_.has_codes ? parts.room : 0)),
        offsets_(reinterpret_cast<std::uint16_t*>(low_halves_ + (sort_keys_.has_low_halves ? parts.room : 0))) {}

  [[nodiscard]] __device__ Run positions() const { return positions_; }

  // All threads call it, and then need a barrier.
  __device__ void load() const {
    gpu::for_each_read<part_threads, part_reads_in_flight>(
        buckets_ + 1, [&](std::uint32_t i) { return __ldcs(csr.offsets + first_bucket_ + i); },
        [&](std::uint32_t i, std::uint32_t offset) {
          offsets_[i] = static_cast<std::uint16_t>(offset - positions_.begin);
        });
    gpu::for_each_read<part_threads, part_reads_in_flight>(
        positions_.size(), [&](std::uint32_t i) { return __ldcs(csr.entries + positions_.begin + i); },
        [&](std::uint32_t i, std::uint32_t entry) { entries_[i] = entry; });
    if (!sort_keys_.has_codes && !sort_keys_.has_low_halves) return;

    __syncthreads();
    gpu::for_each_read<part_threads, Words::reads_in_flight>(
        positions_.size(), [&](std::uint32_t i) { return table_.words.word(csr.layout.row_of(entries_[i])); },
        [&](std::uint32_t i, std::uint64_t word) { keep_sort_key(i, csr.ordering.sort_key_of(word)); });
  }

  [[nodiscard]] __device__ bool entries_prove_match() const { return table_.entries_prove_match(); }
  [[nodiscard]] __device__ std::uint32_t entry_at(std::uint32_t position) const { return entries_[position]; }

  [[nodiscard]] __device__ Run bucket(std::uint32_t index) const {
    return {offsets_[index - first_bucket_], offsets_[index - first_bucket_ + 1]};
  }

  // What is not held is the same as in the sought sort key.
  [[nodiscard]] __device__ std::uint64_t sort_key_at(std::uint32_t position, std::uint64_t sought) const {
    if (!sort_keys_.has_codes && !sort_keys_.has_low_halves) {
      return table_.sort_key_of_row(csr.layout.row_of(entries_[position]));
    }
    return from_halves(sort_keys_.has_low_halves ? low_halves_[position] : low_half(sought),
                       sort_keys_.has_codes ? codes_[position] : code_of(sought));
  }

 private:
  __device__ void keep_sort_key(std::uint32_t position, std::uint64_t sort_key) const {
    if (sort_keys_.has_codes) codes_[position] = code_of(sort_key);
    if (sort_keys_.has_low_halves) low_halves_[position] = low_half(sort_key);
  }

  const GlobalTable<Words>& table_;
  SharedSortKeys sort_keys_;
  std::uint32_t first_bucket_;
  std::uint32_t buckets_;
  Run positions_;
  std::uint32_t* entries_;
  std::uint32_t* codes_;
  std::uint32_t* low_halves_;
  std::uint16_t* offsets_;
};

enum class Result : std::uint8_t { row, run };

template <class Slot, class Table>
__device__ void search_share(const Table& table, std::uint32_t first_position, const Tiles& tiles, PartShare share,
                             Result result) {
  PartVisitor<Slot>(tiles, share).for_each([&](Slot sort_key, std::uint32_t position) {
    if (result == Result::run) {
      const Run run = gpu::find_run(table, whole_sort_key(sort_key));
      store_run(tiles.slots, position, {first_position + run.begin, first_position + run.end});
    } else {
      tiles.slots.front[position] = gpu::find_row(table, whole_sort_key(sort_key));
    }
  });
}

// A crowded part is searched where it lies. Its rows are still looked up together, so L2 holds it meanwhile.
template <class Slot, class Words>
__global__ void __launch_bounds__(part_threads, 1)
    search_parts_kernel(const GlobalTable<Words> table, const Tiles tiles, const PartSharing sharing,
                        const SharedSortKeys sort_keys, const Result result) {
  const PartShare share = sharing.of_this_block(tiles);
  if (share.shares == 0) return;
  const SharedPart<Words> part(table, tiles.parts, share.part, sort_keys);
  if (tiles.parts.has_room_for(part.positions().size())) {
    part.load();
    gpu::search_share<Slot>(part, part.positions().begin, tiles, share, result);
  } else {
    gpu::search_share<Slot>(table, 0, tiles, share, result);
  }
}

// Orders the tiles, and leaves each row's result in the slot that the row went to.
template <class Words>
void search_tiles(const Queue& queue, const DeviceLimits& device, const GlobalTable<Words>& table,
                  const TiledColumn& column, const SortKeySource& source, Result result) {
  const Tiles& tiles = column.get();
  column.count(source);
  column.scan();

  // Each share loads the part again, so only parts with twice their due are shared out.
  const PartSharing sharing(tiles, 2 * divide_up(tiles.rows, tiles.parts.count));
  const Grid grid{sharing.blocks(tiles), part_threads, dynamic_shared_bytes(device)};
  const SharedSortKeys sort_keys = SharedSortKeys::of(table.csr);
  if (table.csr.entries_prove_match()) {
    launch(queue, search_parts_kernel<std::uint32_t, NoWords>, grid, {table.csr, {}}, tiles, sharing, sort_keys,
           result);
  } else {
    const auto kernel = table.csr.ordering.has_32_bits() ? search_parts_kernel<std::uint32_t, Words>
                                                         : search_parts_kernel<std::uint64_t, Words>;
    launch(queue, kernel, grid, table, tiles, sharing, sort_keys, result);
  }
}

// Leaves one array of a tile in shared memory, in the column's order. It ends with a barrier.
__device__ inline void restore_tile(const Tiles& tiles, std::uint32_t tile, const std::uint32_t* array) {
  constexpr unsigned rows = tile_rows_per_thread;
  std::uint32_t* const results = shared_memory<std::uint32_t>();
  const std::uint32_t size = tiles.rows_in_tile(tile);
  const std::uint32_t rows_left = threadIdx.x < size ? size - threadIdx.x : 0;
  const auto exists = [rows_left](unsigned i) { return i * tile_threads < rows_left; };

  const std::uint16_t* const places = tiles.places_of(tile) + threadIdx.x;
  Array<std::uint32_t, rows> own;
#pragma unroll
  for (unsigned i = 0; i < rows; ++i) own[i] = exists(i) ? __ldcs(places + i * tile_threads) : 0U;
  const std::uint32_t* const ordered = array + tile * tiles.tile_rows;
  gpu::for_each_read<tile_threads, tile_reads_in_flight>(
      size, [&](std::uint32_t i) { return __ldcs(ordered + i); },
      [&](std::uint32_t i, std::uint32_t result) { results[i] = result; });
  __syncthreads();
#pragma unroll
  for (std::uint32_t& place : own) place = results[place];
  __syncthreads();
#pragma unroll
  for (unsigned i = 0; i < rows; ++i) {
    if (exists(i)) results[i * tile_threads + threadIdx.x] = own[i];
  }
  __syncthreads();
}

template <unsigned threads = tile_threads>
__global__ void __launch_bounds__(threads, 1) restore_slots_kernel(const Tiles tiles, std::uint32_t* array) {
  gpu::restore_tile(tiles, blockIdx.x, array);
  const std::uint32_t* const results = shared_memory<std::uint32_t>();
  std::uint32_t* const restored = array + blockIdx.x * tiles.tile_rows;
#pragma unroll 8
  for (std::uint32_t i = threadIdx.x; i < tiles.rows_in_tile(blockIdx.x); i += threads) restored[i] = results[i];
}

// Leaves each row's result in its own slot.
inline void restore_slots(const Queue& queue, const Tiles& tiles, Result result) {
  const Grid grid{tiles.count, tile_threads, tiles.tile_rows * sizeof(std::uint32_t)};
  launch(queue, restore_slots_kernel<>, grid, tiles, tiles.slots.front);
  if (result == Result::run) launch(queue, restore_slots_kernel<>, grid, tiles, tiles.slots.back);
}

// Places tiles in the output in their own order. A tile gives at most a row for each of its own, and writes only once
// all earlier tiles have loaded theirs. So the tiles may lie in the very columns that they are written to.
struct TileOrder {
  LookBack look_back;
  std::uint32_t tile;
  bool is_last;

  __device__ std::uint64_t reserve(const Output& output, std::uint32_t tile_rows) const {
    const std::uint64_t earlier_calls = tile == 0 ? output.status->count : 0;
    __syncwarp();
    const std::uint64_t first = earlier_calls + look_back.sum_before(tile, earlier_calls + tile_rows);
    if (is_last && lane_index() == 0) {
      output.status->count = first + tile_rows;
      if (first + tile_rows > output.capacity) output.status->overflow = 1;
    }
    return first;
  }
};

template <class Writer>
__global__ void __launch_bounds__(tile_threads, 1)
    restore_and_write_kernel(const Tiles tiles, const LookBack look_back, const Writer writer) {
  const std::uint32_t tile = look_back.take_turn();
  gpu::restore_tile(tiles, tile, tiles.slots.front);
  const std::uint32_t* const results = shared_memory<std::uint32_t>();
  const std::uint32_t first = tile * tiles.tile_rows;
  const std::uint32_t size = tiles.rows_in_tile(tile);

  // Each warp writes consecutive rows.
  const std::uint32_t rows_per_thread = narrow(divide_up(size, tile_threads));
  const std::uint32_t own_first = warp_index() * warp_threads * rows_per_thread + lane_index();
  writer.template write<tile_threads>(
      MatchesInMemory{first + own_first, first + size, rows_per_thread, results + own_first},
      TileOrder{look_back, tile, tile + 1 == tiles.count});
}

// Hands the build rows that the search has found to writer.write(), in the column's order.
template <class Writer>
void restore_and_write(const Queue& queue, const Tiles& tiles, const LookBack& look_back, const Writer& writer) {
  const Grid grid{tiles.count, tile_threads, tiles.tile_rows * sizeof(std::uint32_t)};
  launch(queue, restore_and_write_kernel<Writer>, grid, tiles, look_back, writer);
}

}  // namespace joinery::detail::gpu
