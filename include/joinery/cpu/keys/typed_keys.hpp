// Turns keys whose types are known at compile time into normalised keys, and back for the user's hasher and equality.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include <joinery/core/columns.hpp>
#include <joinery/core/key_policy.hpp>
#include <joinery/cpu/keys/key_batch.hpp>
#include <joinery/cpu/keys/spelling.hpp>

namespace joinery::detail {

// Calls visit(leaf) for each part of a KeyPolicy's Normal that is no Composite.
template <class Normal, class Visit>
JOINERY_INLINE constexpr void for_each_leaf(Normal& key, const Visit& visit) {
  if constexpr (is_instance<std::remove_const_t<Normal>, Composite>) {
    detail::for_each_leaf(key.first, visit);
    if constexpr (requires { key.rest; }) detail::for_each_leaf(key.rest, visit);
  } else {
    visit(key);
  }
}

template <class Normal>
inline constexpr std::size_t fixed_bytes_in = std::same_as<Normal, StringRef> ? 0 : sizeof(Normal);
template <class... Fields>
inline constexpr std::size_t fixed_bytes_in<Composite<Fields...>> = (fixed_bytes_in<Fields> + ...);

// Whether nulls_equal() may have made the key, whose nulls the engine's hashes would then not cover.
template <class Key>
inline constexpr bool may_hold_equal_null = false;
template <class... Fields>
inline constexpr bool may_hold_equal_null<Composite<Fields...>> =
    ((std::same_as<Fields, bool> || may_hold_equal_null<Fields>) || ...);

template <class Key, class Hasher>
struct TypedKeys {
  using Bare = WithoutHash<Key>;
  using Policy = KeyPolicy<Bare, Hasher>;
  using Normal = typename Policy::Normal;

  static_assert(std::is_trivially_copyable_v<Normal> && std::is_default_constructible_v<Normal>,
                "joinery: a key type of your own must be trivially copyable and default constructible");

  static constexpr std::size_t field_count = field_count_of<Plain<Bare>>;
  static constexpr bool is_word = Word<Normal> && Policy::compares_bytes;
  static constexpr RecordShape record =
      is_word ? RecordShape{} : RecordShape{strings_in<Normal>, ceil_div(fixed_bytes_in<Normal>, 8)};
  static constexpr std::size_t stride = is_word ? sizeof(Normal) : record.stride();
  static constexpr bool can_be_packed = !is_word && record.strings == 0 && Policy::compares_bytes;
  static constexpr bool has_user_hash = !std::same_as<Hasher, DefaultHasher> || !Policy::compares_bytes;

  static_assert(fixed_bytes_in<Normal> <= 1024 && stride <= longest_record,
                "joinery: a key type has at most 1,024 bytes; join longer keys as strings");

  // A word is hashed faster than the engine's hash of it could be read.
  static constexpr HashSource first_hash_source = is_instance<Key, Prehashed> && is_word ? HashSource::library
                                                  : is_instance<Key, Prehashed> && !may_hold_equal_null<Plain<Bare>>
                                                      ? HashSource::engine
                                                  : has_user_hash ? HashSource::hasher
                                                                  : HashSource::library;

  // It borrows the hasher.
  static KeyForm form(const Hasher& hasher) {
    KeyForm form{
        .word_bytes = is_word ? stride : 0, .record = record, .hash_source = first_hash_source, .hasher = &hasher};
    if constexpr (has_user_hash) form.user_hash = hash;
    if constexpr (!Policy::compares_bytes) form.user_equal = equal;
    if constexpr (field_count > 1 && field_count <= max_key_columns) {
      form.field_count = field_count;
      form.copy_without = copy_without;
    }
    return form;
  }

  // A record's bytes hold zeros.
  JOINERY_INLINE static void write(const Normal& key, std::byte* bytes) {
    std::byte* fixed = bytes + record.string_bytes();
    for_each_leaf(key, [&]<class Leaf>(const Leaf& leaf) JOINERY_INLINE {
      if constexpr (std::same_as<Leaf, StringRef>) {
        write_string(std::exchange(bytes, bytes + string_field_bytes), leaf);
      } else {
        store(std::exchange(fixed, fixed + sizeof leaf), leaf);
      }
    });
  }

  JOINERY_INLINE static Normal read(Record from) {
    Normal key;
    const std::byte* fixed = from.bytes + record.string_bytes();
    for_each_leaf(key, [&]<class Leaf>(Leaf& leaf) JOINERY_INLINE {
      if constexpr (std::same_as<Leaf, StringRef>) {
        leaf = read_string(std::exchange(from.bytes, from.bytes + string_field_bytes), from.heap);
      } else {
        std::memcpy(static_cast<void*>(&leaf), std::exchange(fixed, fixed + sizeof leaf), sizeof leaf);
      }
    });
    return key;
  }

  static std::uint32_t hash(const void* hasher, std::uint64_t seed, Record key) {
    const Policy policy{*static_cast<const Hasher*>(hasher), seed};
    return from_engine_hash(policy.hash(detail::spell_as<SpellingFor<Bare, Hasher>>(read(key))));
  }

  static bool equal(const void* hasher, Record a, Record b) {
    return Policy{*static_cast<const Hasher*>(hasher), 0}.equal(read(a), read(b));
  }

  static void copy_without(const KeyForm& /*form*/, const std::byte* key, NullPattern fields, std::byte* copy) {
    std::memset(copy, 0, stride);
    write(Policy::normalize(detail::without_fields(detail::spell_as<Plain<Bare>>(read({key})), fields)), copy);
  }

  template <Column Keys>
  [[gnu::flatten]] static void append(const Keys column, const RowList rows, KeyBatch& batch) {
    if (column.may_have_nulls()) add_null_rows(column, rows, batch);
    using Spelling = typename Keys::key_type;
    if constexpr (is_instance<Keys, KeyColumn> && is_word && NarrowInteger<Spelling> && sizeof(Spelling) == stride) {
      // What lies under a null does no harm.
      if (rows.list == nullptr) return batch.append_normalised(column.keys() + rows.base, rows.count);
      copy_values({bytes_of(column.keys()), stride}, rows, stride, {batch.append(rows.count, false), stride});
    } else {
      const std::size_t first = batch.size;
      std::byte* const keys = batch.append(
          rows.count, (!is_word && record.key_bytes() != fixed_bytes_in<Normal>) || !batch.unmatchable.empty());
      const auto write_row = [&column, keys](std::size_t i, std::size_t row) JOINERY_INLINE {
        const Spelling& key = column[row];
        write(Policy::normalize(key), keys + i * stride);
      };
      if (rows.list == nullptr && batch.unmatchable.empty()) {
        for (std::size_t i = 0; i < rows.count; ++i) write_row(i, rows.base + i);
        return;
      }
      for (std::size_t i = 0; i < rows.count; ++i) {
        if (!batch.unmatchable.contains(first + i)) write_row(i, rows[i]);
      }
    }
  }

  template <Column Keys>
  static MissingFields append_fields(const Keys& column, std::size_t row, KeyBatch& batch) {
    const NullPattern nulls = detail::null_pattern(column, row);
    if constexpr (field_count > 1) {
      write(Policy::normalize(detail::key_ignoring(column, row, nulls)), batch.append(1, true));
    }
    return {nulls};
  }

 private:
  template <Column Keys>
  static void add_null_rows(const Keys& column, RowList rows, KeyBatch& batch) {
    if constexpr (std::is_base_of_v<NullableRows, Keys>) {
      find_nulls(column.validity(), rows, batch.size, batch.unmatchable);
    } else if constexpr (is_instance<Keys, CompositeColumn>) {
      for_each_leaf(column.fields(), [&](const auto& field) {
        if (field.may_have_nulls()) add_null_rows(field, rows, batch);
      });
    } else {
      for (std::size_t i = 0; i < rows.count; ++i) {
        batch.unmatchable.insert(batch.size + i, column.is_null(rows[i]) ? 1 : 0);
      }
    }
  }
};

}  // namespace joinery::detail
