// Some rows of a column, and the loops that read their values and their validity.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include <joinery/core/column_fault.hpp>
#include <joinery/core/hash_bits.hpp>
#include <joinery/cpu/runtime/batch.hpp>

namespace joinery::detail {

// Some rows of a column: `base` plus each entry of the list, or without a list, plus 0, 1, 2 ... The sum may wrap
// around, so that a chunk can use a list of positions in the whole column.
struct RowList {
  std::size_t base;
  std::size_t count;
  const std::uint32_t* list = nullptr;

  std::size_t operator[](std::size_t i) const { return base + (list != nullptr ? list[i] : i); }
  RowList without_first(std::size_t rows) const {
    return list != nullptr ? RowList{base, count - rows, list + rows} : RowList{base + rows, count - rows};
  }
};

// An array whose elements lie `stride` bytes apart.
template <class Byte>
struct Strided {
  Byte* first;
  std::size_t stride;

  Byte* operator[](std::size_t index) const { return first + index * stride; }
};

using StridedInput = Strided<const std::byte>;
using StridedOutput = Strided<std::byte>;

inline const std::byte* bytes_of(const void* array) { return static_cast<const std::byte*>(array); }
inline std::byte* bytes_of(void* array) { return static_cast<std::byte*>(array); }

// Copies `width` bytes, 1 or more, for each of some rows of an array.
[[gnu::noinline]] inline void copy_values(StridedInput from, RowList rows, std::size_t width, StridedOutput to) {
  const auto copy = [=](std::size_t bytes) JOINERY_INLINE {
    if (rows.list == nullptr) {
      JOINERY_UNROLL
      for (std::size_t i = 0; i < rows.count; ++i) std::memcpy(to[i], from[rows.base + i], bytes);
    } else {
      JOINERY_UNROLL
      for (std::size_t i = 0; i < rows.count; ++i) std::memcpy(to[i], from[rows.base + rows.list[i]], bytes);
    }
  };
  if (width == 8) return copy(8);
  if (width == 4) return copy(4);
  const auto copy_each = [=](std::size_t bytes) JOINERY_INLINE {
    for (std::size_t i = 0; i < rows.count; ++i) std::memcpy(to[i], from[rows[i]], bytes);
  };
  if (width == 1) return copy_each(1);
  if (width == 2) return copy_each(2);
  if (width == 16) return copy_each(16);
  copy_each(width);
}

// `gathered` may be `indices`.
inline void gather(const std::uint32_t* values, const std::uint32_t* indices, std::size_t count,
                   std::uint32_t* gathered) {
  copy_values({bytes_of(values), 4}, {0, count, indices}, 4, {bytes_of(gathered), 4});
}

// Adds the indices in `rows`, counted from `first`, whose rows are null.
[[gnu::noinline]] inline void find_nulls(Validity validity, RowList rows, std::size_t first, RowSet& nulls) {
  if (validity.bits == nullptr) return;
  for (std::size_t done = 0; done < rows.count; done += 64) {
    const std::size_t count = std::min<std::size_t>(64, rows.count - done);
    std::uint64_t valid = 0;
    if (rows.list == nullptr) {
      valid = validity.valid_bits(rows.base + done, count);
    } else {
      for (std::size_t i = count; i-- > 0;) {
        const std::size_t bit = validity.offset + rows.base + rows.list[done + i];
        valid = 2 * valid + (validity.bits[bit / 8] >> bit % 8 & 1U);
      }
    }
    nulls.insert(first + done, ~valid & low_bits(count));
  }
}

// Throws unless every index is below the limit.
[[gnu::noinline]] inline void check_indices(const std::uint32_t* indices, std::size_t count, std::size_t limit,
                                            ColumnFault fault) {
  if (limit > no_row) return;
  if (any_row(count, [=](std::size_t i) { return indices[i] >= low_half(limit); })) require_none(fault);
}

}  // namespace joinery::detail
