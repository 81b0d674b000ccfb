// Reads one run-time column into its field of a batch of normalised keys. core/row_form.hpp has the rules.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include <joinery/core/row_form.hpp>
#include <joinery/cpu/keys/key_batch.hpp>

namespace joinery::detail {

// Where a field lies in a normalised key.
struct FieldOffset {
  std::size_t value;
  std::size_t width;
  std::size_t null_flag;  // a byte, if nulls are equal
};

// Wide binary values are kept as strings, so that a record's size has a bound.
inline bool is_kept_as_string(const ValueType& type) { return type.has_any_length() || type.width > 32; }

// Gives the offsets of a key's fields, one after another.
class FieldOffsets {
 public:
  explicit FieldOffsets(RecordShape shape) : fixed_end(shape.string_bytes()) {}

  FieldOffset next(const FieldType& field) {
    std::size_t& end = is_kept_as_string(field.type) ? strings_end : fixed_end;
    const std::size_t width = is_kept_as_string(field.type) ? string_field_bytes : field.type.width;
    const std::size_t offset = std::exchange(end, end + width);
    return {offset, width, field.nulls_equal ? fixed_end++ : 0};
  }

  std::size_t strings_end = 0;
  std::size_t fixed_end;
};

// Gives the indices of some rows' values: where they lie if they can be read there, or else in `room`.
[[gnu::noinline]] inline const std::uint32_t* read_indices(const AnyColumn& column, RowList rows, const RowSet& nulls,
                                                           std::uint32_t* room) {
  const std::uint32_t* indices = room;
  if (column.indexing == AnyColumn::Indexing::constant) {
    std::memset(room, 0, rows.count * sizeof *room);
  } else if (column.index_width == 4 && rows.list == nullptr && nulls.empty() && address_of(column.indices) % 4 == 0) {
    indices = static_cast<const std::uint32_t*>(column.indices) + rows.base;
  } else if (column.index_width <= 4) {
    std::memset(room, 0, rows.count * sizeof *room);
    copy_values({bytes_of(column.indices), column.index_width}, rows, column.index_width, {bytes_of(room), 4});
  } else {
    for (std::size_t i = 0; i < rows.count; ++i) {
      room[i] = low_half(std::min<std::uint64_t>(word_at(column.indices, 8, rows[i]), no_row));
    }
  }
  nulls.for_each([room](std::size_t i) { room[i] = 0; });
  // An engine that does not know its dictionary's size says max_rows.
  if (column.value_count < max_rows || column.index_width > 4) {
    check_indices(indices, rows.count, std::min(column.value_count, max_rows), ColumnFault::dictionary_index);
  }
  return indices;
}

// Reads some rows of one column into one field of their keys, which hold zeros there.
class FieldReader {
 public:
  FieldReader(const AnyColumn& column, RowList rows, const ValueType& type, FieldOffset offset, StridedOutput keys)
      : column_(column),
        values_(rows),
        type_(type),
        offset_(offset),
        keys_(keys),
        fields_{keys.first + offset.value, keys.stride} {}

  // Adds the rows that can have no match, counted from `first`.
  void read(std::size_t first, RowSet& unmatchable) {
    const std::size_t count = values_.count;
    if (column_.nulls_equal) find_nulls(column_.struct_validity, values_, first, unmatchable);
    if (find_values()) read_values();
    unmatchable.insert_all(first, out_of_range_, count);
    if (!column_.nulls_equal) return unmatchable.insert_all(first, nulls_, count);
    nulls_.for_each([this](std::size_t i) {
      std::memset(fields_[i], 0, offset_.width);
      keys_[i][offset_.null_flag] = std::byte{1};
    });
  }

 private:
  // Finds the null rows, and turns the rows into their values' indices. Returns whether there may be a value.
  bool find_values() {
    find_nulls(column_.struct_validity, values_, 0, nulls_);
    find_nulls(column_.row_validity, values_, 0, nulls_);
    if (column_.type.kind == ValueType::Kind::null || column_.value_count == 0) {
      for (std::size_t i = 0; i < values_.count; ++i) {
        if (column_.type.kind != ValueType::Kind::null && !nulls_.contains(i)) {
          require_none(ColumnFault::dictionary_index);
        }
        nulls_.insert(i);
      }
      return false;
    }
    if (column_.indexing != AnyColumn::Indexing::direct) {
      values_ = {0, values_.count, read_indices(column_, values_, nulls_, indices_.data())};
    }
    find_nulls(column_.validity, values_, 0, nulls_);
    return true;
  }

  void read_values() {
    const ValueType& from = column_.type;
    const bool is_array = column_.layout == AnyColumn::Layout::array;
    const bool is_same = from.has_encoding_of(type_);
    if (is_kept_as_string(type_)) return read_strings();
    if (is_same && from.width == 0) return;
    if (is_array && is_same && from.kind != ValueType::Kind::floating && from.kind != ValueType::Kind::boolean) {
      return copy_values({bytes_of(column_.values), from.width}, values_, from.width, fields_);
    }
    if (is_array && have_same_unit(from, type_)) {
      const bool only_widens = from.width == 4 && type_.width == 8 && (type_.is_signed || !from.is_signed);
      if (only_widens && values_.list == nullptr && fields_.stride == 8) return widen_integers();
      return change_words([from, to = type_](std::uint64_t& word) { return convert_word(from, to, word); });
    }
    if (is_same && from.kind == ValueType::Kind::floating) {
      return change_words([width = from.width](std::uint64_t& word) {
        word = canonical_float_bits(word, width);
        return true;
      });
    }
    convert_each_value();
  }

  // The commonest mix of types, in a loop that vectorises.
  void widen_integers() const {
    const std::uint64_t sign_bit = column_.type.is_signed ? std::uint64_t{1} << 31 : 0;
    const std::byte* const from = bytes_of(column_.values) + 4 * values_.base;
    for_each_row(values_.count, [from, sign_bit, to = fields_.first](std::size_t i) {
      store(to + 8 * i, (load<std::uint32_t>(from + 4 * i) ^ sign_bit) - sign_bit);
    });
  }

  // change(word) returns whether the build's type holds the value.
  template <class Change>
  void change_words(const Change change) {
    const auto change_all = [this, change, values = column_.values, rows = values_, fields = fields_](
                                std::size_t from_width, std::size_t to_width) JOINERY_INLINE {
      for (std::size_t i = 0; i < rows.count; ++i) {
        std::uint64_t word = word_at(values, from_width, rows[i]);
        if (!change(word) && !nulls_.contains(i)) [[unlikely]] {
          out_of_range_.insert(i);
        }
        store_word(fields[i], word, to_width);
      }
    };
    if (column_.type.width == 4 && type_.width == 8) return change_all(4, 8);
    if (column_.type.width == 8 && type_.width == 4) return change_all(8, 4);
    change_all(column_.type.width, type_.width);
  }

  JOINERY_INLINE static void store_word(std::byte* field, std::uint64_t word, std::size_t width) {
    if (width == 8) return store(field, word);
    if (width == 4) return store(field, low_half(word));
    field[0] = static_cast<std::byte>(word);
    field[width - 1] = static_cast<std::byte>(word >> 8 * (width - 1));
  }

  [[gnu::noinline]] void convert_each_value() {
    for (std::size_t i = 0; i < values_.count; ++i) {
      if (nulls_.contains(i)) continue;
      const Field value = column_.value_at(values_[i]);
      WideBits bits{{value.word}};
      const bool has_bytes = column_.type.has_bytes();
      const bool is_held = has_bytes
                               ? type_.has_bytes() && value.bytes.size == type_.width
                               : type_.kind == ValueType::Kind::boolean || convert(column_.type, value, type_, bits);
      if (is_held) {
        std::memcpy(fields_[i], has_bytes ? bytes_of(value.bytes.data) : bytes_of(bits.words), type_.width);
      } else {
        out_of_range_.insert(i);
      }
    }
  }

  void read_strings() {
    const AnyColumn column = column_;  // copies, which the stores cannot alias
    const RowList values = values_;
    const StridedOutput fields = fields_;
    const bool has_nulls = !nulls_.empty();
    for (std::size_t i = 0; i < values.count; ++i) {
      if (!has_nulls || !nulls_.contains(i)) write_string(fields[i], column.bytes_at(values[i]));
    }
  }

  const AnyColumn& column_;
  RowList values_;
  const ValueType& type_;
  FieldOffset offset_;
  StridedOutput keys_;
  StridedOutput fields_;
  RowSet nulls_;
  RowSet out_of_range_;
  BatchArray<std::uint32_t> indices_;
};

}  // namespace joinery::detail
