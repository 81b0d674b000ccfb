// Where some rows of a table lie in its chunks. It is worked out once, and serves all columns.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "arrays/gather.hpp"
#include "table.hpp"

namespace joinery_python {

// `starts` has the first row of each chunk, and then the end of the last.
inline std::size_t chunk_of(std::span<const std::size_t> starts, std::size_t row) {
  return static_cast<std::size_t>(std::ranges::upper_bound(starts, row) - starts.begin()) - 1;
}

// A binary search would mispredict for each random row. So a table gives the first chunk of each range of rows, and the
// ranges are so short that few reach into more than two chunks.
class ChunkFinder {
 public:
  explicit ChunkFinder(std::span<const std::size_t> starts)
      : starts_(starts), shift_(std::bit_width((starts.back() - starts.front()) / (4 * starts.size()))) {
    for (std::size_t row = starts.front(); row < starts.back(); row += std::size_t{1} << shift_) {
      first_chunks_.push_back(chunk_of(starts, row));
    }
  }

  Position position_of(std::size_t row) const {
    std::size_t chunk = first_chunks_[(row - starts_.front()) >> shift_];
    chunk += row >= starts_[chunk + 1] ? 1 : 0;
    if (row >= starts_[chunk + 1]) chunk = chunk_of(starts_, row);
    return {chunk, row - starts_[chunk]};
  }

 private:
  std::span<const std::size_t> starts_;
  int shift_;
  std::vector<std::size_t> first_chunks_;
};

class RowsInChunks {
 public:
  // Rows that are ascending have any no_row at their end.
  RowsInChunks(const Table& table, std::span<const std::uint32_t> rows, bool are_ascending)
      : rows_(rows), starts_(table.chunk_starts()) {
    const bool has_both_ends = !rows.empty() && rows.front() != joinery::no_row && rows.back() != joinery::no_row;
    const bool is_range = has_both_ends && are_consecutive(rows);
    if (is_range || (has_both_ends && are_ascending)) {
      first_chunk_ = chunk_of(starts_, rows.front());
      starts_ = starts_.first(chunk_of(starts_, rows.back()) + 2).subspan(first_chunk_);
    } else {
      has_missing_ = has_missing(rows);
    }
    is_slice_ = is_range && chunk_count() == 1 && !table.may_change();
  }

  Array take(const ChunkedColumn& column) {
    const std::span<const Array> arrays = std::span(column.chunks).subspan(first_chunk_, chunk_count());
    if (is_slice_) return arrays[0].slice(rows_.front() - starts_.front(), rows_.size());
    if (arrays.size() == 1 && !has_missing_ && column.field.layout == Layout::fixed_width &&
        !arrays[0].may_have_nulls()) {
      return gather_plain(column.field, arrays[0], rows_, starts_.front());
    }
    if (!positions_) find_positions();
    const std::vector<Chunk> chunks(arrays.begin(), arrays.end());
    return gather(column.field, chunks, {{positions_.get(), rows_.size()}, has_missing_});
  }

 private:
  // These two loops have no early exit, so that they become vector code.
  static bool are_consecutive(std::span<const std::uint32_t> rows) {
    if (rows.back() - rows.front() != rows.size() - 1) return false;
    std::uint32_t differences = 0;
    std::uint32_t expected = rows.front();
    for (const std::uint32_t row : rows) differences |= row ^ expected++;
    return differences == 0;
  }

  static bool has_missing(std::span<const std::uint32_t> rows) {
    std::uint32_t missing = 0;
    for (const std::uint32_t row : rows) missing += row == joinery::no_row ? 1 : 0;
    return missing != 0;
  }

  std::size_t chunk_count() const { return starts_.size() - 1; }

  void find_positions() {
    positions_ = allocate<Position>(rows_.size());
    const auto first = static_cast<std::uint32_t>(starts_.front());
    if (chunk_count() <= 1) {
      std::ranges::transform(rows_, positions_.get(), [first](std::uint32_t row) {
        return Position::in_first_chunk(row - first, row != joinery::no_row ? 1 : 0);
      });
      return;
    }
    const ChunkFinder finder(starts_);
    std::ranges::transform(rows_, positions_.get(), [&finder, first](std::uint32_t row) {
      const std::uint32_t searched = std::max(row + 1, first + 1) - 1;  // no_row becomes the first, without a branch
      return finder.position_of(searched).unless(row == joinery::no_row);
    });
  }

  std::span<const std::uint32_t> rows_;
  std::span<const std::size_t> starts_;  // of the chunks that may hold the rows
  std::size_t first_chunk_ = 0;
  bool has_missing_ = false;
  bool is_slice_ = false;
  std::shared_ptr<Position> positions_;
};

}  // namespace joinery_python
