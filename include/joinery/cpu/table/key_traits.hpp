// What the tables, builders and operators of one key type share: the choices that their template arguments make.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>

#include <joinery/cpu/keys/column_source.hpp>
#include <joinery/cpu/keys/common_types.hpp>
#include <joinery/cpu/table/build.hpp>
#include <joinery/cpu/table/record_work.hpp>
#include <joinery/cpu/table/search_column.hpp>

namespace joinery {

// Payloads that are the rows' numbers, counted from `first`. Null rows are counted too, and selected rows keep their
// ids.
struct RowNumbers {
  std::uint64_t first = 0;
};

namespace detail {

template <class Payload>
concept RowNumber = std::integral<Payload> && (sizeof(Payload) == 4 || sizeof(Payload) == 8);

// The ids of a column's rows are below this.
template <Column Keys>
std::size_t id_limit(const Keys& keys) {
  if constexpr (is_instance<Keys, SelectedColumn>) {
    return detail::id_limit(keys.base());
  } else {
    return keys.size();
  }
}

// A column's payloads: the caller's array, or the rows' numbers.
class ColumnPayloads final : public PayloadSource {
 public:
  template <class Payload>
  ColumnPayloads(const KeySource& keys, std::span<const Payload> payloads) : array_(bytes_of(payloads.data())) {
    check_row_count(keys.size(), "build");
    check_same_length(keys.size(), payloads.size(), "the keys and the payloads");
    bytes = sizeof(Payload);
  }

  template <RowNumber Payload, class Reader, Column Keys>
  ColumnPayloads(const ColumnSource<Reader, Keys>& keys, RowNumbers numbers, std::type_identity<Payload> /*type*/)
      : numbered_keys_(&keys), first_(numbers.first) {
    check_row_count(keys.size(), "build");
    constexpr auto greatest = static_cast<std::uint64_t>(std::numeric_limits<Payload>::max());
    const std::size_t ids = detail::id_limit(keys.column());
    if (first_ > greatest || ids > greatest - first_) {
      throw_error<std::length_error>("joinery: too many build rows: their numbers do not fit the payload type");
    }
    bytes = sizeof(Payload);
    if (!Selects<Keys>) limit = first_ + ids;
    are_positions = !Selects<Keys> && first_ == 0;
  }

  void read(std::size_t first, std::size_t count, std::byte* payloads) const override {
    if (numbered_keys_ == nullptr) {
      std::memcpy(payloads, array_ + first * bytes, count * bytes);
      return;
    }
    if (are_positions && bytes == 4) {
      return count_up(low_half(first), count, reinterpret_cast<std::uint32_t*>(payloads));
    }
    BatchArray<std::uint32_t> ids;
    for (std::size_t done = 0; done < count; done += batch_rows) {
      const std::size_t size = std::min(batch_rows, count - done);
      std::byte* const numbers = payloads + done * bytes;
      count_up(low_half(first + done), size, ids.data());
      numbered_keys_->to_row_ids(ids.data(), size);
      if (bytes == 4) {
        for_each_row(
            size, [&ids, numbers, base = low_half(first_)](std::size_t i) { store(numbers + 4 * i, base + ids[i]); });
      } else {
        for (std::size_t i = 0; i < size; ++i) store(numbers + 8 * i, first_ + ids[i]);
      }
    }
  }

 private:
  const std::byte* array_ = nullptr;
  const KeySource* numbered_keys_ = nullptr;
  std::uint64_t first_ = 0;
};

// Chooses the reader, the form and the search for one key type and hasher. All code below this is untyped.
template <class Key, class Hasher>
struct KeyTraits {
  static constexpr bool is_runtime = RuntimeKey<Key>;
  using Reader = KeysFor<Key, Hasher>;

  template <ColumnLike Keys>
  using Source = ColumnSource<Reader, ColumnOf<Keys>>;

  static constexpr SearchColumn search() {
    if constexpr (is_runtime) {
      static_assert(LibraryHasher<Hasher>, "joinery: run-time columns take a library hasher, or with_hashes()");
      return search_runtime_columns;
    } else if constexpr (Reader::is_word) {
      return search_column<search_words<typename Reader::Normal, Reader::first_hash_source == HashSource::hasher>>;
    } else if constexpr (Reader::can_be_packed) {
      return search_column<search_packable_records>;
    } else {
      return search_column<search_records>;
    }
  }

  static constexpr const RecordWork* record_work() {
    if constexpr (requires { requires Reader::is_word; }) {
      return nullptr;
    } else {
      return &work_for_records;
    }
  }

  // The form that a build starts with. It borrows the hasher and the types.
  static KeyForm first_form([[maybe_unused]] const Hasher& hasher,
                            [[maybe_unused]] std::span<const FieldType> types = {}) {
    if constexpr (is_runtime) {
      return RuntimeKeys::form(types, is_instance<Key, Prehashed> ? HashSource::engine : HashSource::library);
    } else {
      return Reader::form(hasher);
    }
  }

  // The form of a table that has been built.
  static KeyForm form_of(const Layout& layout, const Hasher& hasher) {
    KeyForm form = first_form(hasher, layout.types());
    form.hash_source = layout.hash_source;
    if (is_runtime && layout.encodes_as_version_1 != 0) form = RuntimeKeys::form_of_version_1();
    return form;
  }

  // For run-time columns, whose sizes are not known, it counts a record with room for two words.
  static Budget budget(std::size_t rows, std::size_t payload_bytes) {
    if constexpr (is_runtime) {
      return {rows, 4, RecordShape{0, 2}.stride(), payload_bytes, true, false};
    } else {
      return {rows,
              Reader::is_word ? Reader::stride : 4,
              Reader::is_word ? 0 : Reader::stride,
              payload_bytes,
              payload_bytes != 4,
              false};
    }
  }

  template <Column Keys>
  static TableMemory build(const ColumnSource<Reader, Keys>& keys, const PayloadSource& payloads,
                           const Options& options, const Hasher& hasher) {
    MemoryMeter meter(options.memory);
    if constexpr (is_runtime) {
      CommonTypes types(&meter);
      detail::for_each_field_list(keys.column(), [&](std::span<const AnyColumn> fields) { types.include(fields); });
      return Build(keys, first_form(hasher, types.get()), record_work(), payloads, options, meter).finish();
    } else {
      return Build(keys, first_form(hasher), record_work(), payloads, options, meter).finish();
    }
  }

  // Throws unless these keys can probe the table.
  template <ColumnLike Keys>
  static Source<Keys> probe_source([[maybe_unused]] const Layout& layout, const Keys& keys) {
    const ColumnOf<Keys> column = detail::host_column(keys);
    check_row_count(column.size(), "probe");
    if constexpr (is_runtime) {
      const auto check = [&](std::span<const AnyColumn> fields) {
        check_comparable(layout.types(), fields, "the probe");
      };
      if (layout.has(Part::types)) detail::for_each_field_list(column, check);
    }
    return Source<Keys>(column);
  }
};

// Lets a cursor own a temporary that it was made from, which would otherwise be gone before its first next().
using KeptAlive = std::shared_ptr<const void>;

template <class Owner>
std::shared_ptr<const std::remove_cvref_t<Owner>> keep_alive(Owner&& owner, std::pmr::memory_resource* memory) {
  using Kept = std::remove_cvref_t<Owner>;
  static_assert(std::constructible_from<Kept, Owner>,
                "joinery: this would borrow from a const temporary; give it a name first, and pass that");
  return std::allocate_shared<Kept>(Allocator<Kept>(memory), std::forward<Owner>(owner));
}

// Calls open(keys, owner), with keys that last as long as the owner does.
template <class Keys, class Open>
auto with_lasting_keys(Keys&& keys, std::pmr::memory_resource* memory, const Open& open) {
  if constexpr (TemporaryOwner<Keys>) {
    const auto owned = detail::keep_alive(std::forward<Keys>(keys), memory);
    return open(*owned, KeptAlive(owned));
  } else {
    return open(keys, KeptAlive());
  }
}

}  // namespace detail
}  // namespace joinery
