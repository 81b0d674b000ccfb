// How large a table's parts are.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include <joinery/cpu/table/layout.hpp>

namespace joinery::detail {

// A table of up to this size trades memory for speed.
inline constexpr std::size_t small_table_bytes = std::size_t{4} << 20;

// Partitions of this many rows are ordered within L2. Beyond so many of them, partitioning itself slows down.
inline constexpr std::size_t partition_rows = 8192;
inline constexpr std::size_t most_partitions = 1024;

// A range of up to this many rows is one partition, since its values fit L2. That makes a join up to 1.4 times as fast,
// for up to 6 MB of scratch.
inline constexpr std::size_t unpartitioned_range_rows = 16 * partition_rows;

// Any other partition counts as crowded beyond this: one worker would have to group it alone, and out of cache.
constexpr std::size_t most_rows_in_partition(std::size_t rows) { return rows / 16 + 8 * partition_rows; }

// The paper's rule: the power of two that holds 1.125 slots a key.
constexpr std::size_t papers_slots(std::size_t keys) { return std::bit_ceil(keys + keys / 8); }

// What a table of so many rows may take: the paper's bytes if it is compact, and else half as much again.
struct Budget {
  std::size_t rows;
  std::size_t word_bytes;    // in a line
  std::size_t record_bytes;  // 0 for words
  std::size_t payload_bytes;
  bool has_payload_array;
  bool is_compact;

  std::size_t tuples_per_line() const { return Line::tuples(word_bytes); }

  // What is left beside the records and the payloads. The paper's tuple of a record would hold an 8-byte hash.
  std::size_t bytes() const {
    const std::size_t key_bytes = record_bytes != 0 ? record_bytes + 4 : word_bytes;
    const std::size_t papers = rows * (key_bytes + payload_bytes) + papers_slots(rows) * sizeof(std::uint64_t);
    return (is_compact ? papers : papers + papers / 2) - record_and_payload_bytes();
  }

  std::size_t record_and_payload_bytes() const {
    return rows * (record_bytes + (has_payload_array ? payload_bytes : 0));
  }

  // Fuller lines overflow more: 3% of the keys do at 48%, and 9% at 66%, and a probe then takes a fifth longer.
  // Some room is left for runs, which are not yet known when the lines are allocated.
  std::size_t home_lines(std::size_t keys) const {
    constexpr std::size_t bytes_per_slot = sizeof(Line) + sizeof(std::uint64_t);
    const auto filled_to = [&](std::size_t percent) { return keys * 100 / (percent * tuples_per_line()) + 1; };
    const auto lines_that_fit = [&](std::size_t budget_bytes, std::size_t used_bytes) {
      return (budget_bytes - std::min(budget_bytes, used_bytes + bytes_for_runs())) / bytes_per_slot;
    };
    const std::size_t tag_bytes = tag_slots(keys) * sizeof(std::uint16_t);
    const std::size_t tight = std::max(filled_to(66), std::min(filled_to(48), lines_that_fit(bytes(), tag_bytes)));
    return std::max(tight,
                    std::min(filled_to(30), lines_that_fit(small_table_bytes, tag_bytes + record_and_payload_bytes())));
  }

  // At worst every key has two rows. Runs then take 6 bytes a row, and half as many keys save 1.5 bytes of tags.
  std::size_t bytes_for_runs() const { return rows * 9 / 2; }

  // At this fill of 2/3, one absent key in 169 passes the tags.
  static std::size_t tag_slots(std::size_t keys) {
    return std::min<std::size_t>(keys + keys / 2 + 8, std::size_t{1} << 31);
  }

  // Lines hold their tuples a little less tightly than the paper, and the directory makes up for that.
  std::size_t compact_slots(std::size_t keys, std::size_t used_bytes) const {
    const std::size_t fitting = (bytes() - std::min(bytes(), used_bytes)) / sizeof(std::uint64_t);
    return std::min(std::max(keys / 2, std::min(fitting, papers_slots(keys))), std::size_t{1} << 31);
  }

  // The widest range of keys whose directory fits the budget, after 8 bytes a row for values and runs. A small table
  // may take as much as it would with home lines.
  std::size_t widest_range() const {
    const std::size_t budget_bytes = std::max(bytes(), is_compact ? 0 : std::min(64 * rows, small_table_bytes));
    const std::size_t directory_bytes = std::max(budget_bytes, 8 * rows + 8) - 8 * rows;
    return std::min<std::size_t>(directory_bytes / sizeof(std::uint64_t) * keys_per_range_slot,
                                 no_row - keys_per_range_slot);
  }
};

}  // namespace joinery::detail
