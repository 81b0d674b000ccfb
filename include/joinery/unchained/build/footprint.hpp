// Bounds on a table's memory that are known before it is built.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>

#include <joinery/unchained/build/streamed_build.hpp>

namespace joinery {

// Bounds for any keys that the hasher spreads. Unique keys peak well below them: at about 1.1 times
// the table from whole columns, and 1.6 times from batches.
struct Footprint {
  std::size_t table_bytes;
  std::size_t peak_bytes;           // while building from whole columns, the table included
  std::size_t streamed_peak_bytes;  // through a builder with one collector for each worker
};

namespace detail {

template <class Format>
Footprint footprint_of(std::size_t rows, std::size_t string_bytes, std::size_t workers) {
  check_row_count(rows, "build");
  const bool is_partitioned = rows > unpartitioned_rows;
  const std::size_t tuple_bytes = rows * Format::tuple_size;
  const std::size_t words = (std::size_t{1} << slot_bits_for(rows, 0)) + (is_partitioned ? 2 * most_partitions : 1);
  const std::size_t by_range = Format::Policy::is_integer ? range_table_budget<Format>(rows) : 0;
  const std::size_t table =
      std::max(words * sizeof(std::uint64_t) + tuple_bytes, by_range) + tuple_padding<Format> + string_bytes;

  // At worst one key has all rows, whose partition is then copied whole, and other partitions repeat one key each.
  const std::size_t copied = tuple_bytes + rows * sizeof(std::uint32_t);
  const std::size_t grouped_keys =
      std::min(rows, workers * std::max(unpartitioned_rows, rows / collected_partitions * 9 / 8));
  const std::size_t lists =
      4096 + rows / 64 + (is_partitioned ? (16 + 4 * workers) * most_partitions * sizeof(std::size_t) : 0);
  const std::size_t peak = table + copied + grouped_keys * Groups<Format>::most_bytes_per_group + lists;

  // Blocks and arenas each leave a share unused, and each partition starts with a block of 16 tuples.
  const std::size_t first_blocks = (is_partitioned ? collected_partitions : 1) * 16 * (Format::tuple_size + 16);
  const std::size_t collected = (tuple_bytes + string_bytes + 8 * rows) * 4 / 3 + workers * (2 * first_blocks + 4096);
  return {table, std::same_as<typename Format::Normal, RowKey> ? peak + collected : peak, peak + collected};
}

}  // namespace detail
}  // namespace joinery
