// What the caller can choose about a table, and the memory that follows from it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>

#include <joinery/device/algorithms.cuh>
#include <joinery/device/resource.cuh>
#include <joinery/hash_policy.hpp>
#include <joinery/rubberband/buckets.cuh>

namespace joinery {

template <class Hasher = DefaultHasher>
struct RubberbandOptions {
  Hasher hasher{};
  std::uint64_t seed = 0;
  DeviceResource* resource = default_device_resource();

  /// The most that the build, or one cursor, holds beside the table. Less is slower, never wrong. By default the table
  /// and its scratch stay within 18 bytes a build row, or 256 MiB if that is more.
  std::optional<std::size_t> scratch_bytes{};
};

/// Device memory in bytes, known before the build.
struct RubberbandFootprint {
  std::size_t table_bytes = 0;          ///< What the table keeps; 4 less for each null row.
  std::size_t build_scratch_bytes = 0;  ///< The most that the build holds beyond that.
  std::size_t probe_scratch_bytes = 0;  ///< The most that each cursor holds.
};

namespace detail::gpu {

/// Room for counters and summaries, of which a call holds a few.
inline constexpr std::size_t bookkeeping_bytes = 8 << 10;

/// A smaller budget is raised to this, so that a probe's pieces have a thousand rows or more.
inline constexpr std::size_t least_scratch_bytes = 64 << 10;

/// How a table of known size spends its scratch budget.
struct MemoryPlan {
  RubberbandFootprint footprint;
  bool can_sort = false;

  MemoryPlan() = default;

  MemoryPlan(std::size_t rows, std::size_t buckets, std::optional<std::size_t> scratch_bytes) {
    const std::size_t table = Buckets::table_bytes(rows, buckets);
    const std::size_t budget =
        std::max(scratch_bytes.value_or(default_scratch_bytes(rows, table)), least_scratch_bytes);
    const std::size_t to_scan = bookkeeping_bytes + scan_scratch_bytes(buckets + 1);
    // The sort's four arrays are down to two before the offsets exist, and one of those becomes the entries.
    const std::size_t while_sorting = bookkeeping_bytes + 16 * rows + sort_scratch_bytes(rows);
    const std::size_t to_sort = std::max(while_sorting, table + 4 * rows + to_scan) - table;
    can_sort = to_sort <= budget;
    footprint = {table, can_sort ? to_sort : to_scan, budget};
  }

 private:
  static std::size_t default_scratch_bytes(std::size_t rows, std::size_t table_bytes) {
    const std::size_t peak = std::max(18 * rows, std::size_t{256} << 20);
    const std::size_t beside_a_huge_table = std::size_t{16} << 20;
    return std::max(peak, table_bytes + beside_a_huge_table) - table_bytes;
  }
};

inline DeviceResource* checked_resource(DeviceResource* resource) {
  if (resource == nullptr) throw std::invalid_argument("joinery: the device resource is null");
  return resource;
}

}  // namespace detail::gpu
}  // namespace joinery
