// Memory that later batches will read in sequence. A search prefetches some with each group of keys,
// so that it arrives while the search computes.
#pragma once

#include <array>
#include <cstddef>

#include <joinery/core/composite_column.hpp>
#include <joinery/core/runtime_columns.hpp>
#include <joinery/host/instruction_set.hpp>
#include <joinery/host/memory.hpp>

namespace joinery::detail {

class Lookahead {
 public:
  void clear() { count_ = 0; }

  // Follows an array from a byte offset. Arrays past the third are left to the hardware.
  void follow(const void* array, std::size_t offset, std::size_t bytes_per_key) {
    if (count_ < streams_.size() && bytes_per_key <= cache_line) streams_[count_++] = {array, offset, bytes_per_key};
  }

  // Follows a column's fixed-width fields from a row.
  template <Column Keys>
  void follow(const Keys& column, std::size_t row) {
    if constexpr (is_instance<Keys, KeyColumn>) {
      follow(column.keys(), row * sizeof(column[row]), sizeof(column[row]));
    } else if constexpr (is_instance<Keys, CompositeColumn>) {
      follow_fields(column.fields(), row);
    } else if constexpr (is_instance<Keys, RowColumn>) {
      for (const AnyColumn& field : column.fields()) {
        if (field.layout == AnyColumn::Layout::array && field.index_width == 0)
          follow(field.values, row * field.width, field.width);
      }
    }
  }

  // Fetches the share of the `lanes` keys from `first`.
  JOINERY_INLINE void prefetch_group(std::size_t first) const {
    for (std::size_t i = 0; i < count_; ++i) {
      const Stream& stream = streams_[i];
      const std::size_t begin = stream.offset + first * stream.bytes_per_key;
      const std::size_t end = begin + lanes * stream.bytes_per_key;
      for (std::size_t at = round_up(begin, cache_line); at < end; at += cache_line) prefetch(stream.array, at);
    }
  }

 private:
  struct Stream {
    const void* array;
    std::size_t offset;
    std::size_t bytes_per_key;
  };

  void follow_fields(const auto& fields, std::size_t row) {
    follow(fields.first, row);
    if constexpr (requires { fields.rest; }) follow_fields(fields.rest, row);
  }

  std::array<Stream, 3> streams_{};
  std::size_t count_ = 0;
};

}  // namespace joinery::detail
