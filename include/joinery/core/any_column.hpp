// One key column whose type is known only at run time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <joinery/core/columns.hpp>
#include <joinery/core/composite_column.hpp>
#include <joinery/core/exact_value.hpp>
#include <joinery/core/value_type.hpp>

namespace joinery {
namespace detail {

// An element of an array of 1, 2, 4 or 8 bytes each.
JOINERY_HOST_DEVICE inline std::uint64_t word_at(const void* values, std::size_t width, std::size_t index) {
#if defined(__CUDA_ARCH__)
  const auto at = [=](auto type) { return static_cast<const decltype(type)*>(values)[index]; };
#else
  const auto at = [=](auto type) { return load<decltype(type)>(static_cast<const char*>(values) + index * width); };
#endif
  if (width == 8) return at(std::uint64_t{});
  if (width == 4) return at(std::uint32_t{});
  return width == 2 ? at(std::uint16_t{}) : at(std::uint8_t{});
}

// What a table remembers of a key column.
struct FieldType {
  ValueType type;
  bool nulls_equal = false;  // IS NOT DISTINCT FROM; both sides of a join must declare it
  ShortName name{};          // for messages
};

}  // namespace detail

// Describes memory that it borrows. Make one with any_column(), from Arrow, or from an engine's own vector:
//
//   AnyColumn(type, values, count, validity).through(selection_vector)
//
// A row leads to a value, directly or through an index. It is null if its row_validity or its value's validity says so.
struct AnyColumn : detail::FieldType {
  enum class Layout : std::uint8_t {
    array,          // `type.width` bytes a value
    bits,           // a bit a value, from bit `first_bit`
    offsets32,      // offsets into `bytes`
    offsets64,      //
    views,          // Arrow's 16-byte views into `buffers`
    pointer_views,  // 16-byte views as in Umbra, DuckDB and Velox: a size, then 12 bytes, or 4 bytes and an address
    string_refs,    // a StringRef a value
  };

  enum class Indexing : std::uint8_t { direct, dictionary, constant };

  Layout layout = Layout::array;
  Indexing indexing = Indexing::direct;
  bool is_on_device = false;
  std::size_t rows = 0;

  const void* values = nullptr;
  std::size_t value_count = 0;
  Validity validity;
  std::size_t first_bit = 0;
  StringRef bytes;
  const void* const* buffers = nullptr;
  const std::int64_t* buffer_sizes = nullptr;
  std::size_t buffer_count = 0;

  const void* indices = nullptr;
  std::uint32_t index_width = 0;
  Validity row_validity;

  // For a field of a struct. Where the struct is null, the row is null even under nulls_equal.
  Validity struct_validity;

  AnyColumn() = default;

  // A type of any length takes the layout pointer_views. Set `layout` afterwards for another.
  AnyColumn(const ValueType& value_type, const void* first_value, std::size_t count, Validity value_validity = {})
      : FieldType{value_type},
        layout(type.has_any_length() ? Layout::pointer_views : Layout::array),
        rows(count),
        values(first_value),
        value_count(count),
        validity(value_validity) {
    detail::require(type.is_valid(), "joinery: this ValueType's kind does not come in its width or scale");
  }

  // The column whose row i is this one's row rows[i]: a dictionary, or a selection vector that renumbers the rows.
  template <detail::Contiguous Indices>
    requires std::integral<detail::ElementOf<Indices>>
  [[nodiscard]] AnyColumn through(Indices&& row_indices) const {
    detail::check_borrowable<Indices>();
    AnyColumn indexed = reindexed(Indexing::dictionary, row_indices.size());
    indexed.is_on_device = is_on_device || detail::any_device_memory<Indices>;
    indexed.set_indices(row_indices.data(), ValueType::of<detail::ElementOf<Indices>>());
    return indexed;
  }

  // The column that has this one's first row in each of its own.
  [[nodiscard]] AnyColumn repeated(std::size_t count) const {
    detail::require(rows != 0 || count == 0, "joinery: a constant column needs a value");
    return reindexed(Indexing::constant, count);
  }

  // Indices are read as unsigned, so no value beyond the greatest signed index may be in reach.
  void set_indices(const void* first_index, const ValueType& index_type) {
    indexing = Indexing::dictionary;
    indices = first_index;
    index_width = index_type.width;
    const std::size_t signed_limit = std::size_t{1} << (8 * index_width - 1);
    if (index_type.is_signed && value_count > signed_limit) value_count = signed_limit;
  }

  // Whether any row may be null, whatever nulls_equal makes of that.
  JOINERY_HOST_DEVICE bool may_have_nulls() const {
    return validity.bits != nullptr || row_validity.bits != nullptr || struct_validity.bits != nullptr ||
           type.kind == ValueType::Kind::null;
  }

  JOINERY_HOST_DEVICE bool is_null(std::size_t row) const {
    return may_have_nulls() && (is_null_row(row) || validity.is_null(value_index(row)));
  }

  // Whether the row is null, and is no value that equals another null.
  JOINERY_HOST_DEVICE bool is_unknown(std::size_t row) const {
    return nulls_equal ? struct_validity.is_null(row) : is_null(row);
  }

  JOINERY_HOST_DEVICE detail::Field field(std::size_t row) const {
    return is_null(row) ? detail::Field{0, {}, true} : value_at(value_index(row));
  }

  // For a value that is not null.
  JOINERY_HOST_DEVICE detail::Field value_at(std::size_t index) const {
    if (!type.fits_word()) return {0, bytes_at(index), false};
    if (type.width == 0) return {};
    if (layout == Layout::bits) {
      return {Validity{static_cast<const std::uint8_t*>(values), first_bit}.is_null(index) ? 0U : 1U, {}, false};
    }
    const std::uint64_t word = detail::word_at(values, type.width, index);
    if (type.kind == ValueType::Kind::floating) return {detail::canonical_float_bits(word, type.width), {}, false};
    return {type.kind == ValueType::Kind::boolean && word != 0 ? 1 : word, {}, false};
  }

  // The same for a type that does not fit a word.
  JOINERY_INLINE JOINERY_HOST_DEVICE StringRef bytes_at(std::size_t index) const {
    if (layout == Layout::array) return {static_cast<const char*>(values) + index * type.width, type.width};
    if (layout == Layout::string_refs) return static_cast<const StringRef*>(values)[index];
    if (layout != Layout::views && layout != Layout::pointer_views) return offsets_at(index).string_in(bytes);
    const View view = view_at(index);
    if (view.is_inline()) return {view_address(index) + sizeof(view.size), view.size};
    if (layout == Layout::pointer_views) return {detail::load<const char*>(view_address(index) + 8), view.size};
    detail::require_none(view_fault(view));
    return {static_cast<const char*>(buffers[view.buffer]) + view.offset, view.size};
  }

  JOINERY_HOST_DEVICE ColumnFault fault_at(std::size_t row) const {
    const bool has_offsets = layout == Layout::offsets32 || layout == Layout::offsets64;
    if (!has_offsets && layout != Layout::views && indexing != Indexing::dictionary) return ColumnFault::none;
    if (is_null_row(row)) return ColumnFault::none;
    if (unchecked_index(row) >= value_count) return ColumnFault::dictionary_index;
    const std::size_t index = unchecked_index(row);
    if (validity.is_null(index)) return ColumnFault::none;
    if (has_offsets) return offsets_at(index).fault_in(bytes);
    return layout == Layout::views ? view_fault(view_at(index)) : ColumnFault::none;
  }

 private:
  // A string of up to 12 bytes follows its size, in place of the other fields.
  struct View {
    std::uint32_t size, prefix, buffer, offset;

    JOINERY_HOST_DEVICE bool is_inline() const { return size <= 12; }
  };

  AnyColumn reindexed(Indexing new_indexing, std::size_t new_rows) const {
    detail::require(indexing == Indexing::direct && row_validity.bits == nullptr && struct_validity.bits == nullptr,
                    "joinery: a column takes one level of indices; combine the two first");
    AnyColumn column = *this;
    column.indexing = new_indexing;
    column.rows = new_rows;
    return column;
  }

  JOINERY_HOST_DEVICE bool is_null_row(std::size_t row) const {
    return type.kind == ValueType::Kind::null || struct_validity.is_null(row) || row_validity.is_null(row);
  }

  JOINERY_HOST_DEVICE std::size_t unchecked_index(std::size_t row) const {
    if (indexing == Indexing::direct) return row;
    return indexing == Indexing::constant ? 0 : detail::word_at(indices, index_width, row);
  }

  JOINERY_HOST_DEVICE std::size_t value_index(std::size_t row) const {
    if (indexing == Indexing::direct) return row;
    if (unchecked_index(row) >= value_count) detail::require_none(ColumnFault::dictionary_index);
    return unchecked_index(row);
  }

  // Arrow does not promise that offsets are aligned.
  JOINERY_HOST_DEVICE detail::StringOffsets offsets_at(std::size_t index) const {
    const std::size_t offset_width = layout == Layout::offsets32 ? 4 : 8;
    return {detail::word_at(values, offset_width, index), detail::word_at(values, offset_width, index + 1)};
  }

  JOINERY_HOST_DEVICE const char* view_address(std::size_t index) const {
    return static_cast<const char*>(values) + index * sizeof(View);
  }
  JOINERY_HOST_DEVICE View view_at(std::size_t index) const { return detail::load<View>(view_address(index)); }

  JOINERY_HOST_DEVICE ColumnFault view_fault(const View& view) const {
    if (view.is_inline()) return ColumnFault::none;
    const std::size_t end = std::size_t{view.offset} + view.size;
    const bool is_inside = view.buffer < buffer_count && end <= static_cast<std::size_t>(buffer_sizes[view.buffer]);
    return is_inside ? ColumnFault::none : ColumnFault::string_view;
  }
};

// Erases the type of a column of integers, floats, StringRefs or Arrow strings, nulls-equal or not.
template <ColumnLike Keys>
AnyColumn any_column(Keys&& keys) {
  detail::check_borrowable<Keys>();
  using Key = KeyOf<Keys>;
  const ColumnOf<Keys> column = joinery::as_column(keys);
  AnyColumn erased;
  if constexpr (detail::is_instance<ColumnOf<Keys>, NullsEqualColumn>) {
    erased = joinery::any_column(column.base());
    erased.nulls_equal = true;
  } else if constexpr (requires { column.offsets(); }) {
    constexpr std::size_t offset_width = sizeof(*column.offsets());
    static_assert(offset_width >= 4, "joinery: string offsets have 32 or 64 bits");
    erased = AnyColumn({ValueType::Kind::string}, column.offsets(), column.size(), column.validity());
    erased.layout = offset_width == 4 ? AnyColumn::Layout::offsets32 : AnyColumn::Layout::offsets64;
    erased.bytes = column.bytes();
  } else if constexpr (std::same_as<Key, StringRef>) {
    erased = AnyColumn({ValueType::Kind::string}, column.keys(), column.size(), column.validity());
    erased.layout = AnyColumn::Layout::string_refs;
  } else {
    static_assert(detail::NarrowInteger<Key> || detail::WideInteger<Key> || detail::Float<Key>,
                  "joinery: any_column() takes integers, floats, StringRefs and StringColumn");
    erased = AnyColumn(ValueType::of<Key>(), column.keys(), column.size(), column.validity());
  }
  erased.is_on_device = detail::is_on_device(column);
  return erased;
}

}  // namespace joinery
