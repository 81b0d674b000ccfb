// Turns run-time columns into normalised keys, a column at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include <joinery/cpu/keys/field_reader.hpp>

namespace joinery::detail {

// A table of format version 1 did not record its types. It holds each row as one string of this encoding: for each
// field a null flag if nulls are equal, then 8 bytes for a word, or a 4-byte size and the bytes.
[[gnu::cold]] inline StringRef encode_as_version_1(const RowKey& key, Arena& arena) {
  std::size_t most_bytes = 0;
  for (std::size_t i = 0; i < key.column_count; ++i) most_bytes += 9 + key.columns[i].field(key.row).bytes.size;
  std::byte* const start = arena.allocate(most_bytes);
  std::size_t size = 0;
  const auto put = [&](const void* part, std::size_t bytes) {
    if (bytes != 0) std::memcpy(start + std::exchange(size, size + bytes), part, bytes);
  };
  for (std::size_t i = 0; i < key.column_count; ++i) {
    const Field field = key.columns[i].field(key.row);
    if (key.columns[i].nulls_equal) put(&field.is_null, 1);
    if (key.columns[i].type.fits_word()) {
      put(&field.word, 8);
    } else {
      put(&field.bytes.size, 4);
      put(field.bytes.data, field.bytes.size);
    }
  }
  return {reinterpret_cast<const char*>(start), size};
}

// The counterpart of TypedKeys for RowKey. The table hashes these keys itself, so it needs no hasher.
struct RuntimeKeys {
  [[gnu::noinline]] static KeyForm form(std::span<const FieldType> types, HashSource hash_source) {
    FieldOffsets offsets({});
    bool has_flags = false;
    for (const FieldType& field : types) {
      offsets.next(field);
      has_flags = has_flags || field.nulls_equal;
    }
    if (has_flags) hash_source = HashSource::library;  // the engine's hash of a null may be anything
    KeyForm form{.field_count = types.size(), .hash_source = hash_source, .types = types, .copy_without = copy_without};
    if (offsets.strings_end == 0 && offsets.fixed_end <= 8) {
      form.word_bytes = offsets.fixed_end <= 4 ? 4 : 8;
      form.hash_source = HashSource::library;
    } else {
      form.record = {offsets.strings_end / string_field_bytes, ceil_div(offsets.fixed_end, 8)};
    }
    form.needs_zeros = has_flags || offsets.strings_end != 0 ||
                       offsets.fixed_end != (form.has_records() ? form.record.key_bytes() : form.word_bytes);
    return form;
  }

  static KeyForm form_of_version_1() { return {.record = {1, 0}, .encodes_as_version_1 = true}; }

  static void copy_without(const KeyForm& form, const std::byte* key, NullPattern fields, std::byte* copy) {
    std::memcpy(copy, key, form.stride());
    FieldOffsets offsets(form.record);
    for (std::size_t i = 0; i < form.types.size(); ++i) {
      const FieldOffset field = offsets.next(form.types[i]);
      if ((fields >> i & 1) == 0) continue;
      std::memset(copy + field.value, 0, field.width);
      if (form.types[i].nulls_equal) copy[field.null_flag] = {};
    }
  }

  [[gnu::noinline]] static void append(const RuntimeColumns& columns, RowList rows, KeyBatch& batch) {
    const KeyForm& form = batch.form;
    const std::span<const AnyColumn> fields = columns.fields();
    const std::size_t first = batch.size;
    if (rows.list == nullptr && is_array_of_words(fields, form)) {
      find_nulls(fields[0].validity, rows, first, batch.unmatchable);
      return batch.append_normalised(bytes_of(fields[0].values) + rows.base * form.word_bytes, rows.count);
    }
    const StridedOutput keys{batch.append(rows.count, form.needs_zeros), form.stride()};
    if (form.encodes_as_version_1) {
      for (std::size_t i = 0; i < rows.count; ++i) {
        if (columns.is_null(rows[i])) batch.unmatchable.insert(first + i);
        write_string(keys[i], encode_as_version_1(columns[rows[i]], batch.arena()));
      }
    }
    FieldOffsets offsets(form.record);
    for (std::size_t i = 0; i < form.types.size(); ++i) {
      FieldReader(fields[i], rows, form.types[i].type, offsets.next(form.types[i]), keys)
          .read(first, batch.unmatchable);
    }
  }

  // As KeySource::read_dictionary().
  [[gnu::noinline]] static bool append_dictionary(const RuntimeColumns& columns, RowList rows, KeyBatch& entries,
                                                  std::uint32_t* indices) {
    const AnyColumn& field = columns.fields()[0];
    const std::size_t size = field.value_count;
    if (columns.fields().size() != 1 || field.indexing == AnyColumn::Indexing::direct || size == 0 ||
        size > std::min(entries.wanted(), rows.count / 2)) {
      return false;
    }
    RowSet nulls;
    find_nulls(field.struct_validity, rows, 0, nulls);
    find_nulls(field.row_validity, rows, 0, nulls);
    if (field.nulls_equal && !nulls.empty()) return false;
    std::memmove(indices, read_indices(field, rows, nulls, indices), rows.count * sizeof *indices);
    nulls.for_each([=](std::size_t i) { indices[i] = low_half(size); });

    std::array values{field};
    values[0].indexing = AnyColumn::Indexing::direct;
    values[0].rows = size;
    values[0].row_validity = values[0].struct_validity = {};
    append(RuntimeColumns(values), {0, size}, entries);
    return true;
  }

  // As KeySource::read_packed(). A key outside the build's bounds gets the top bit, which no key of the table has.
  [[gnu::noinline]] static bool append_packed(const RuntimeColumns& columns, std::size_t first, const Packing& packing,
                                              KeyBatch& batch) {
    const std::span<const AnyColumn> fields = columns.fields();
    if (!can_pack_columns(fields, packing)) return false;
    const std::size_t count = batch.wanted();
    std::byte* const words = batch.append(count, true);
    BatchArray<std::uint32_t> indices;
    BatchArray<std::uint64_t> gathered;
    for (std::size_t i = 0; i < fields.size(); ++i) {
      const AnyColumn& field = fields[i];
      RowList rows{first, count};
      const std::byte* values = bytes_of(gathered.data());
      if (field.indexing == AnyColumn::Indexing::direct) {
        values = bytes_of(field.values) + 8 * first;
      } else {
        rows = {0, count, read_indices(field, rows, {}, indices.data())};
        copy_values({bytes_of(field.values), 8}, rows, 8, {bytes_of(gathered.data()), 8});
      }
      find_nulls(field.validity, rows, 0, batch.unmatchable);
      run_kernel(packing.set, [=, part = packing.parts[i]](auto /*isa*/) JOINERY_INLINE {
        for_each_row(count, [=](std::size_t row) JOINERY_INLINE {
          const std::uint64_t offset = load<std::uint64_t>(values + 8 * row) - part.low;
          const std::uint64_t excess = offset & part.excess_bits;
          const std::uint64_t outside = (excess | (0 - excess)) & top_bit;
          store(words + 8 * row, load<std::uint64_t>(words + 8 * row) | offset << part.shift | outside);
        });
      });
    }
    return true;
  }

  static MissingFields append_fields(const RuntimeColumns& columns, std::size_t row, KeyBatch& batch) {
    const KeyForm& form = batch.form;
    const StridedOutput key{batch.append(1, true), form.stride()};
    MissingFields missing{columns.null_pattern(row)};
    FieldOffsets offsets(form.record);
    for (std::size_t i = 0; i < form.types.size(); ++i) {
      RowSet unmatchable;
      FieldReader(columns.fields()[i], {row, 1}, form.types[i].type, offsets.next(form.types[i]), key)
          .read(0, unmatchable);
      missing.out_of_range |= NullPattern{!unmatchable.empty()} << i & ~missing.null;
    }
    return missing;
  }

 private:
  static constexpr std::uint64_t top_bit = std::uint64_t{1} << 63;

  // Whether each word of a record is one column's value as it is, and the packed word leaves the top bit free.
  static bool can_pack_columns(std::span<const AnyColumn> fields, const Packing& packing) {
    if (fields.size() != packing.parts.size()) return false;
    for (std::size_t i = 0; i < fields.size(); ++i) {
      const AnyColumn& field = fields[i];
      const bool is_word = holds_plain_integers(field, packing.types[i].type) && field.type.width == 8;
      const bool is_array = field.layout == AnyColumn::Layout::array && field.value_count != 0;
      if (!is_word || !is_array || (~packing.parts[i].excess_bits << packing.parts[i].shift & top_bit) != 0) {
        return false;
      }
    }
    return true;
  }

  static bool is_array_of_words(std::span<const AnyColumn> fields, const KeyForm& form) {
    const AnyColumn& field = fields[0];
    return form.types.size() == 1 && holds_plain_integers(field, form.types[0].type) &&
           field.type.width == form.word_bytes && field.indexing == AnyColumn::Indexing::direct;
  }
};

}  // namespace joinery::detail
