// The sizes of parts and tiles, which follow from the table and the device's shared memory. tiles.cuh has the picture.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include <joinery/gpu/table/layout.cuh>

namespace joinery::detail::gpu {

// On an H100, a prototype's probe was fastest at 100M build rows with 512 threads of 88 rows, and level at 15M.
inline constexpr unsigned tile_threads = 512;
inline constexpr unsigned tile_rows_per_thread = 88;
inline constexpr std::uint32_t most_rows_in_tile = tile_threads * tile_rows_per_thread;
inline constexpr unsigned part_threads = 1024;

// As many as fit the registers that these kernels have left. A block has its multiprocessor to itself, so no other
// block hides the wait for memory.
inline constexpr unsigned tile_reads_in_flight = tile_rows_per_thread / 4;
inline constexpr unsigned part_reads_in_flight = 16;

// Places in a tile or a part have 16 bits.
inline constexpr std::uint32_t most_rows_in_part = 0xffff;

// Ranges of buckets that each fit shared memory, unless the keys crowd into them.
struct Parts {
  std::uint32_t count = 1;
  std::uint32_t buckets_per_part = 1;
  std::uint32_t used_buckets = 1;
  std::uint32_t room = 0;  // The most rows that fit, or 0 if not even the buckets do.
  Divisor codes_per_part;

  // If not, the part is crowded.
  [[nodiscard]] __device__ bool has_room_for(std::uint32_t rows) const { return room != 0 && rows <= room; }

  [[nodiscard]] __device__ std::uint32_t part_of(std::uint32_t code) const { return codes_per_part.quotient(code); }
  [[nodiscard]] __device__ std::uint32_t first_bucket(std::uint32_t part) const { return part * buckets_per_part; }
  [[nodiscard]] __device__ std::uint32_t buckets_in(std::uint32_t part) const {
    return lesser(buckets_per_part, used_buckets - first_bucket(part));
  }
};

// What a kernel keeps of a part in shared memory.
struct PartBytes {
  std::size_t per_row;
  std::size_t per_bucket;
};

inline Parts plan_parts(const Csr& table, PartBytes bytes, const DeviceLimits& device) {
  const std::uint32_t buckets = table.used_buckets();
  const std::size_t shared_bytes = dynamic_shared_bytes(device);
  const double rows_per_bucket = std::max(table.stored_rows, 1U) / static_cast<double>(buckets);
  const double bytes_per_row =
      static_cast<double>(bytes.per_row) + static_cast<double>(bytes.per_bucket) / rows_per_bucket;
  const double room = std::min<double>(static_cast<double>(shared_bytes) / bytes_per_row, most_rows_in_part);

  // Seven standard deviations for unique keys. Repeated ones vary more: a tenth covers about ten rows a key.
  const double slack = std::max(7 * std::sqrt(room), table.may_repeat ? room / 10 : 0);
  const double rows_per_part = std::max(room - slack, room / 2);
  const auto needed = static_cast<std::uint64_t>(table.stored_rows / rows_per_part) + 1;

  // Whole waves of blocks, and at least two. Past the most, a tile would have under five rows for each part, so the
  // parts outgrow shared memory instead, and only L2 holds them.
  const std::uint64_t waves = std::max<std::uint64_t>(divide_up(needed, device.multiprocessors), 2);
  const std::uint64_t most_parts = std::min<std::uint64_t>(shared_bytes / 24, most_rows_in_tile / 5);
  const std::uint32_t per_part = narrow(divide_up(buckets, std::min(waves * device.multiprocessors, most_parts)));

  const std::size_t bucket_bytes = std::min(bytes.per_bucket * (std::size_t{per_part} + 2), shared_bytes);
  const std::size_t rows_that_fit =
      std::min<std::size_t>((shared_bytes - bucket_bytes) / bytes.per_row, most_rows_in_part);
  const std::uint64_t codes_per_part = std::min(table.layout.codes_per_bucket() * per_part, std::uint64_t{1} << 32);
  return {narrow(divide_up(buckets, per_part)), per_part, buckets, narrow(rows_that_fit), Divisor(codes_per_part)};
}

struct TilePlan {
  Parts parts;
  std::uint32_t tile_rows = 0;

  // The largest tiles that fit, since they have the longest run for each part.
  TilePlan(const Parts& table_parts, const DeviceLimits& device) : parts(table_parts) {
    const std::size_t rows_that_fit = (dynamic_shared_bytes(device) - cursor_bytes()) / sizeof(std::uint32_t);
    tile_rows = std::min(narrow(rows_that_fit / tile_threads * tile_threads), most_rows_in_tile);
  }

  // A cursor for each part, and one for the rows without a sort key.
  [[nodiscard]] std::size_t cursor_bytes() const { return sizeof(std::uint32_t) * (parts.count + 1); }

  [[nodiscard]] std::uint32_t tiles_for(std::uint64_t rows) const { return narrow(divide_up(rows, tile_rows)); }
  [[nodiscard]] std::size_t run_starts_for(std::uint64_t rows) const {
    return std::size_t{parts.count + 1} * tiles_for(rows);
  }
};

}  // namespace joinery::detail::gpu
