// What the caller can choose about a table, and the memory that follows from it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include <joinery/core/hashers.hpp>
#include <joinery/gpu/runtime/scan.cuh>
#include <joinery/gpu/table/buckets.cuh>
#include <joinery/gpu/table/order.cuh>

namespace joinery {

template <class Hasher = DefaultHasher>
struct RubberbandOptions {
  Hasher hasher{};

  // With 0, each table takes a seed that no set of keys can be made against. Any other value repeats its buckets.
  std::uint64_t seed = 0;

  DeviceResource* resource = default_device_resource();

  // The most that the build, or one cursor, holds beside the table. Less is slower, never wrong. By default the table
  // and its scratch stay within 18 bytes a build row, or 256 MiB if that is more.
  std::optional<std::size_t> scratch_bytes{};

  std::optional<DeviceLimits> device_limits{};
};

// Device memory in bytes, known before the build.
struct RubberbandFootprint {
  std::size_t table_bytes = 0;          // What the table keeps; 4 less for each null row.
  std::size_t build_scratch_bytes = 0;  // The most that the build holds beyond that.
  std::size_t probe_scratch_bytes = 0;  // The most that each cursor holds.
};

namespace detail::gpu {

// Room for counters and summaries, of which a call holds a few.
inline constexpr std::size_t bookkeeping_bytes = 8 << 10;

// A smaller budget is raised to this, so that a probe's pieces have a thousand rows or more.
inline constexpr std::size_t least_scratch_bytes = 64 << 10;

// How a table of known size spends its scratch budget. It needs no device.
//
// A build is fastest with about a bucket for each row. So where the budget allows, a table with a smaller K is built
// that way and then given its K. So is a table with a K so large that it would leave no room for tiles.
class MemoryPlan {
 public:
  MemoryPlan(std::size_t rows, std::uint32_t buckets, std::optional<std::size_t> scratch_bytes)
      : rows_(rows), buckets_(buckets) {
    const std::size_t budget = std::max(scratch_bytes.value_or(default_scratch_bytes()), least_scratch_bytes);
    const std::uint32_t usual = Buckets().count_for(rows);
    const std::uint32_t fastest = buckets >= rows ? buckets : usual;
    if (scratch_with(fastest, tile_bytes()) <= budget) {
      buckets_with_tiles_ = fastest;
    } else if (scratch_with(usual, tile_bytes()) <= budget) {
      buckets_with_tiles_ = usual;
    }

    buckets_with_atomics_ = fastest;
    while (buckets_with_atomics_ != buckets && scratch_with(buckets_with_atomics_, 0) > budget) {
      buckets_with_atomics_ = std::max(buckets_with_atomics_ / 2, buckets);
    }

    const std::size_t with_tiles = buckets_with_tiles_ ? scratch_with(*buckets_with_tiles_, tile_bytes()) : 0;
    footprint_ = {table_bytes(buckets), std::max(with_tiles, scratch_with(buckets_with_atomics_, 0)), budget};
  }

  [[nodiscard]] const RubberbandFootprint& footprint() const { return footprint_; }
  [[nodiscard]] std::uint32_t buckets() const { return buckets_; }

  // The K to build with. There is none for tiles if they do not fit.
  [[nodiscard]] std::optional<std::uint32_t> buckets_with_tiles() const { return buckets_with_tiles_; }
  [[nodiscard]] std::uint32_t buckets_with_atomics() const { return buckets_with_atomics_; }

 private:
  [[nodiscard]] std::size_t table_bytes(std::size_t buckets) const { return Buckets::table_bytes(rows_, buckets); }

  [[nodiscard]] std::size_t default_scratch_bytes() const {
    const std::size_t peak = std::max(18 * rows_, std::size_t{256} << 20);
    const std::size_t beside_a_huge_table = std::size_t{16} << 20;
    return std::max(peak, table_bytes(buckets_) + beside_a_huge_table) - table_bytes(buckets_);
  }

  // A slot and a bit for each row, and the starts of runs and parts, on a device with any amount of shared memory.
  [[nodiscard]] std::size_t tile_bytes() const { return 8 * rows_ + rows_ / 8 + rows_ / 2 + (64 << 10); }

  // The tiles are freed before the final offsets are allocated beside the first ones.
  [[nodiscard]] std::size_t scratch_with(std::size_t first_buckets, std::size_t tiles) const {
    const std::size_t final_offsets = first_buckets != buckets_ ? 4 * (std::size_t{buckets_} + 1) : 0;
    const std::size_t peak = table_bytes(first_buckets) + std::max(tiles, final_offsets);
    const std::size_t huge_buckets = rows_ / HugeBucket::fewest_rows * sizeof(HugeBucket);
    return bookkeeping_bytes + scan_scratch_bytes(first_buckets) + huge_buckets + peak - table_bytes(buckets_);
  }

  std::size_t rows_;
  std::uint32_t buckets_;
  std::optional<std::uint32_t> buckets_with_tiles_;
  std::uint32_t buckets_with_atomics_ = 0;
  RubberbandFootprint footprint_;
};

}  // namespace detail::gpu
}  // namespace joinery
