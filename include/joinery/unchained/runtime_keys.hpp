// Reads run-time columns a column at a time, where their layouts allow it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <joinery/core/runtime_columns.hpp>
#include <joinery/host/selection.hpp>

namespace joinery::detail {

// Whether a column's bytes are its packed form.
inline bool is_integer_array(const AnyColumn& field) {
  return field.type <= AnyColumn::Type::unsigned_integer && field.index_width == 0 && !field.nulls_equal;
}

// Whether a StringColumn can stand for a column of strings: it has one bitmap, and aligned offsets.
inline bool is_string_column(const AnyColumn& field) {
  const std::size_t offset_width = field.layout == AnyColumn::Layout::offsets32 ? 4 : 8;
  return field.layout != AnyColumn::Layout::views && field.index_width == 0 && field.parent_validity.bits == nullptr &&
         reinterpret_cast<std::uintptr_t>(field.values) % offset_width == 0;
}

// Packs run-time columns one after another, which is several times faster than row by row.
template <class Packed>
void pack_window(const RowColumn<Packed>& column, std::size_t first, std::size_t count, Packed* keys) {
  std::fill_n(keys, count, Packed{});
  std::size_t offset = 0;
  for (const AnyColumn& field : column.fields()) {
    const auto put_integers = [&]<class Integer>(Integer) {
      const std::byte* const values = static_cast<const std::byte*>(field.values) + first * sizeof(Integer);
      const auto put = [=](std::size_t i) {
        put_bytes(keys[i], offset, load<Integer>(values + i * sizeof(Integer)), sizeof(Integer));
      };
      for_each_row(count, put);
    };
    const bool is_plain = is_integer_array(field);
    if (is_plain && field.width == 4) {
      put_integers(std::uint32_t{});
    } else if (is_plain && field.width == 8) {
      put_integers(std::uint64_t{});
    } else if (is_plain && field.width == 2) {
      put_integers(std::uint16_t{});
    } else {
      for (std::size_t i = 0; i < count; ++i) put_field(keys[i], offset, field, field.field(first + i));
    }
    offset += packed_width(field);
  }
}

}  // namespace joinery::detail
