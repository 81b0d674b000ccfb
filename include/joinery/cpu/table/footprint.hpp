// Bounds on a table's memory that are known before it is built.
#pragma once

#include <cstddef>

#include <joinery/cpu/table/sizing.hpp>

namespace joinery {

// Bounds for any keys, in either layout. A large table of random, unique keys peaks well below them: at about 1.1 times
// its size from whole columns, and 1.5 times from batches.
struct Footprint {
  std::size_t table_bytes;
  std::size_t peak_bytes;           // while building from whole columns, the table included
  std::size_t streamed_peak_bytes;  // through a builder with one collector for each worker
};

namespace detail {

inline Footprint footprint_of(const Budget& budget, std::size_t string_bytes, std::size_t workers) {
  const std::size_t rows = budget.rows;
  check_row_count(rows, "build");
  const std::size_t partitions = std::min(rows / partition_rows + 1, most_partitions);
  const std::size_t hashed = (budget.home_lines(rows) + 8 * partitions) * (sizeof(Line) + 8) +
                             2 * Budget::tag_slots(rows) + budget.bytes_for_runs();
  const std::size_t by_range =
      budget.record_bytes != 0
          ? 0
          : budget.widest_range() / 2 + std::max(8 * rows, std::min(68 * rows, small_table_bytes / 8));
  const std::size_t fixed = 1024 + max_key_columns * sizeof(FieldType) * (budget.record_bytes > 1024 ? 1 : 0);
  const std::size_t table = std::max(hashed, by_range) + budget.record_and_payload_bytes() +
                            rows * budget.payload_bytes / 4 + string_bytes + fixed;

  // Beside the table: the staged rows, the copies in the input's order, and each worker's scratch for a partition.
  const std::size_t rows_at_once = std::max(workers * most_rows_in_partition(rows), unpartitioned_range_rows);
  const std::size_t scratch =
      48 * std::min(rows, rows_at_once) + workers * partitions * 64 + (rows >= 8 * partition_rows ? 1U << 17 : 1024U);
  const std::size_t peak = table + hashed * 2 / 3 + budget.record_and_payload_bytes() + 5 * rows + scratch;

  const std::size_t collected =
      rows * (std::max(budget.word_bytes, budget.record_bytes) + budget.payload_bytes) + 2 * string_bytes;
  return {table, peak, peak + collected * 7 / 4 + workers * 4096};
}

}  // namespace detail
}  // namespace joinery
