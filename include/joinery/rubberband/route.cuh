// Choosing how a stretch of probe rows reaches the table, from a sample of it. Every route gives the same rows.
#pragma once

#include <algorithm>
#include <cstdint>

#include <joinery/device/fold.cuh>
#include <joinery/rubberband/buckets.cuh>
#include <joinery/rubberband/finder.cuh>
#include <joinery/rubberband/piece.cuh>

namespace joinery::detail::gpu {

enum class Route : std::uint8_t { direct, indexed, filtered, partitioned };

/// Enough to know a share within 2%.
inline constexpr std::uint32_t sample_rows = 2048;

struct ProbeSample {
  Sum hits;
  Sum jumps;  ///< Rows that are looked up far from the row before them.

  template <class Step>
  __device__ void merge(const ProbeSample& other, Step step) {
    step(hits, other.hits);
    step(jumps, other.jumps);
  }
};

template <class Table, class Piece>
struct SampleRow {
  using Summary = ProbeSample;

  Table table;
  Piece stretch;
  std::uint64_t near_codes;

  __device__ void operator()(std::uint32_t i, ProbeSample& sample) const {
    // At random rather than at a stride, which a periodic column could mislead.
    const std::uint32_t index = 1 + bucket_of(rehash(i, 0), stretch.size - 1);
    const auto row = stretch.read(index);
    if (!is_looked_up(row)) return;
    const auto sought = table.seek(row.key);
    if (table.find(sought, Which::any) != no_row) ++sample.hits.value;
    const auto previous = stretch.read(index - 1);
    const std::uint32_t code = code_of(sought.rank);
    const std::uint32_t other = code_of(table.ranking.rank(previous.key));
    if (!is_looked_up(previous) || greater(code, other) - lesser(code, other) > near_codes) ++sample.jumps.value;
  }

  [[nodiscard]] __device__ bool is_looked_up(const typename Piece::Row& row) const {
    return !row.is_skipped && table.ranking.covers(row.key);
  }
};

/// The sizes that decide a route. The thresholds follow from the reads that each route saves, at the rates of an H100:
/// 136 billion random reads a second within L2, and 31 billion beyond it.
struct RouteChooser {
  DeviceShape device;
  std::uint64_t scratch_bytes = 0;
  std::uint64_t build_rows = 0;
  std::uint64_t table_bytes = 0;
  std::uint64_t key_bytes = 0;  ///< Of the build column, if codes are not exact.
  bool keys_are_unique = false;
  std::uint64_t staged_row_bytes = 0;  ///< With the piece's other scratch; 0 if the keys cannot be staged.

  /// A shorter stretch is over before the wait for its sample would have paid.
  [[nodiscard]] std::uint64_t fewest_rows() const { return 4 * device.resident_threads; }

  /// A longer one is sampled again, so that a change in the keys is noticed.
  [[nodiscard]] std::uint64_t most_rows() const {
    return std::min<std::uint64_t>(1024 * device.resident_threads, most_piece_rows);
  }

  /// Leaves a quarter of the budget for pieces.
  [[nodiscard]] std::uint64_t shortcut_bytes() const { return std::min(device.cached_bytes(), scratch_bytes / 4 * 3); }

  [[nodiscard]] std::uint32_t index_lines() const { return Buckets().count_for(build_rows); }

  /// 16 bits a row, if there is room. The count is even, since cells come in pairs.
  [[nodiscard]] std::uint32_t filter_cells() const {
    return narrow(std::min(build_rows + 1, shortcut_bytes() / 2) & ~1U);
  }

  [[nodiscard]] Route choose(const ProbeSample& sample, std::uint64_t rows_left) const {
    if (sample.jumps.value <= sample_rows / 4) return Route::direct;
    const std::uint64_t index_bytes = index_lines() * sizeof(LineIndex::Line);
    if (keys_are_unique && rows_left >= 16 * build_rows && index_bytes + key_bytes <= shortcut_bytes()) {
      return Route::indexed;
    }
    if (table_bytes + key_bytes <= device.cached_bytes()) return Route::direct;

    // At 8 bits a row, one absent key in 20 still passes the filter.
    const bool filter_fits = 2 * std::uint64_t{filter_cells()} >= build_rows;
    if (sample.hits.value <= sample.jumps.value / 4 && rows_left >= 2 * build_rows && filter_fits)
      return Route::filtered;

    // Partitioning pays if the rows of one piece share the table's 32-byte sectors.
    const std::uint64_t piece_rows = staged_row_bytes != 0 ? std::min(rows_left, scratch_bytes / staged_row_bytes) : 0;
    return table_bytes > device.l2_bytes && piece_rows >= table_bytes / 16 ? Route::partitioned : Route::direct;
  }
};

}  // namespace joinery::detail::gpu
