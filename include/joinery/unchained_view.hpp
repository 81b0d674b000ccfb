// Lookups of one key at a time, for an engine's own loops and generated code. They inline whole.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <joinery/core/exact_lookup.hpp>
#include <joinery/cpu/table/key_traits.hpp>

namespace joinery {
namespace detail {

// What a table and its views share. A number that Key cannot hold is not narrowed, but absent.
template <class Key, class Payload, class Hasher>
class Lookups {
  static_assert(std::is_trivially_copyable_v<Payload>, "joinery: a payload must be trivially copyable");

 public:
  // The rows in the table, which are those that can have a match.
  std::size_t size() const { return layout_.rows; }
  std::size_t distinct_keys() const { return layout_.keys; }

  template <class Argument = Key>
  bool contains(const Argument& key) const {
    return value_of(key) != no_row;
  }

  template <class Argument = Key>
  std::size_t count(const Argument& key) const {
    return layout_.rows_of(value_of(key));
  }

  // Calls visit(const Payload&) with a copy of each of the key's payloads.
  template <class Argument = Key, class Visit>
  JOINERY_INLINE void for_each_match(const Argument& key, Visit&& visit) const {
    const std::uint32_t value = value_of(key);
    const auto visit_at = [&visit](const void* payload) JOINERY_INLINE {
      const auto copy = std::bit_cast<Payload>(load<std::array<std::byte, sizeof(Payload)>>(payload));
      visit(copy);
    };
    if constexpr (sizeof(Payload) == sizeof value) {
      if (value < layout_.first_run && layout_.has_payload_array == 0) return visit_at(&value);
    }
    const std::size_t first = layout_.is_run(value) ? layout_.run_starts()[value - layout_.first_run] : value;
    for (std::size_t row = 0, rows = layout_.rows_of(value); row < rows; ++row) {
      visit_at(layout_.get(Part::payloads) + (first + row) * sizeof(Payload));
    }
  }

  // Reads only tags. True for every key in the table, and for few others.
  template <class Argument = Key>
  bool may_contain(const Argument& key) const {
    return with_word(key, false, [this](auto word, std::uint64_t hash, const auto& /*find*/) {
      return layout_.kind == LayoutKind::by_range ? search_range(layout_, word) != no_row
                                                  : TagFilter(layout_).passes(hash);
    });
  }

  // Starts to fetch what a lookup some 16 keys later will read first.
  template <class Argument = Key>
  void prefetch(const Argument& key) const {
    with_word(key, false, [this](auto word, std::uint64_t hash, const auto& /*find*/) {
      if (layout_.kind == LayoutKind::home_lines) {
        detail::prefetch(layout_.lines() + bucket_of(hash, layout_.slots));
      } else if (layout_.kind == LayoutKind::compact) {
        detail::prefetch(layout_.directory() + bucket_of(hash, layout_.slots));
      } else if (layout_.has(Part::directory)) {
        detail::prefetch(layout_.directory() + layout_.offset_of(word) / keys_per_range_slot);
      } else {
        detail::prefetch(layout_.get(Part::values), layout_.offset_of(word) * sizeof(std::uint32_t));
      }
      return true;
    });
  }

  // For the rest of the library.
  const Layout& layout() const { return layout_; }
  const Hasher& hasher() const { return hasher_; }

 protected:
  Lookups(const Layout& table_layout, const Hasher& table_hasher)
      : layout_(table_layout), hash_(table_layout.hash_seed), hasher_(table_hasher) {}

  Layout layout_;
  WordHash hash_;
  Hasher hasher_;

 private:
  using KeyTraits = detail::KeyTraits<Key, Hasher>;

  template <class Argument>
  JOINERY_INLINE std::uint32_t value_of(const Argument& key) const {
    return with_word(key, no_row,
                     [](auto /*word*/, std::uint64_t /*hash*/, const auto& find) JOINERY_INLINE { return find(); });
  }

  // Normalises and hashes the key, and returns use(word, hash, find), where find() searches for the key's value. It
  // returns `if_absent` at once for a key that the table cannot hold.
  template <class Argument, class Result, class Use>
  JOINERY_INLINE Result with_word(const Argument& argument, Result if_absent, const Use& use) const {
    constexpr bool is_a_spelling = std::same_as<Plain<Argument>, Plain<Key>>;
    static_assert(is_a_spelling || std::convertible_to<const Argument&, Key>,
                  "joinery: this is not a key of the table's type");
    if (layout_.kind == LayoutKind::empty) return if_absent;
    if constexpr (OtherNumbersThan<Argument, Key>) {
      Key key{};
      return detail::convert_exactly(argument, key) ? with_word(key, if_absent, use) : if_absent;
    } else if constexpr (KeyTraits::is_runtime) {
      return with_runtime_key(argument, if_absent, use);
    } else {
      return with_typed_key<std::conditional_t<is_a_spelling, Argument, Key>>(argument, if_absent, use);
    }
  }

  template <class Spelling, class Result, class Use>
  JOINERY_INLINE Result with_typed_key(const Spelling& key, Result if_absent, const Use& use) const {
    using Reader = typename KeyTraits::Reader;
    std::array<std::byte, Reader::stride> bytes{};
    Reader::write(Reader::Policy::normalize(detail::without_hash(key)), bytes.data());
    const bool calls_hasher = Reader::has_user_hash && layout_.hash_source == HashSource::hasher;
    if constexpr (Reader::is_word) {
      const auto word = load<typename Reader::Normal>(bytes.data());
      return with_hash(word, calls_hasher ? Reader::hash(&hasher_, layout_.hash_seed, {bytes.data()}) : word, use);
    } else {
      if (Reader::can_be_packed && layout_.has(Part::packing)) return with_packed(bytes.data(), if_absent, use);
      const std::uint32_t hash = layout_.hash_source == HashSource::engine ? engine_hash_of(key)
                                 : calls_hasher
                                     ? Reader::hash(&hasher_, layout_.hash_seed, {bytes.data()})
                                     : Reader::record.hash({bytes.data()}, DefaultHasher::start(layout_.hash_seed));
      const auto is_equal = [&](Record record) {
        return Reader::Policy::compares_bytes ? Reader::record.equal({bytes.data()}, record)
                                              : Reader::equal(&hasher_, {bytes.data()}, record);
      };
      return use(hash, hash_(hash), [&] { return search_record(layout_, Reader::record, hash, is_equal); });
    }
  }

  template <class Result, class Use>
  Result with_runtime_key(const Key& key, Result if_absent, const Use& use) const {
    const RowKey& row = detail::without_hash(key);
    const std::span fields(row.columns, row.column_count);
    if (layout_.has(Part::types)) check_comparable(layout_.types(), fields, "the probe");
    const KeyForm form = KeyTraits::form_of(layout_, hasher_);
    KeyBatch one(form, 1, std::pmr::get_default_resource());
    RuntimeKeys::append(RuntimeColumns(fields), {row.row, 1}, one);
    if (!one.unmatchable.empty()) return if_absent;
    if (layout_.has(Part::packing)) return with_packed(one.keys(), if_absent, use);
    if (form.word_bytes == 4) return with_hash(load<std::uint32_t>(one.keys()), load<std::uint32_t>(one.keys()), use);
    if (form.word_bytes == 8) return with_hash(load<std::uint64_t>(one.keys()), load<std::uint64_t>(one.keys()), use);
    const std::uint32_t hash =
        form.hash_source == HashSource::engine ? engine_hash_of(key) : form.hash({one.keys()}, layout_.hash_seed);
    const auto is_equal = [&](Record record) { return form.equal({one.keys()}, record); };
    return use(hash, hash_(hash), [&] { return search_record(layout_, form.record, hash, is_equal); });
  }

  template <class Result, class Use>
  JOINERY_INLINE Result with_packed(const std::byte* record, Result if_absent, const Use& use) const {
    std::uint64_t word = 0;
    return pack(layout_.packing(), record, word) ? with_hash(word, word, use) : if_absent;
  }

  template <class Word, class Use>
  JOINERY_INLINE auto with_hash(Word word, std::uint64_t hashed, const Use& use) const {
    const std::uint64_t hash = hash_(hashed);
    return use(word, hash, [&]() JOINERY_INLINE {
      const auto accepts = [](std::uint32_t /*value*/) { return true; };
      return layout_.kind == LayoutKind::by_range ? search_range(layout_, word)
                                                  : search_hashed(layout_, word, hash, accepts);
    });
  }

  static std::uint32_t engine_hash_of([[maybe_unused]] const auto& key) {
    if constexpr (is_instance<Key, Prehashed>) return from_engine_hash(key.hash);
    return 0;
  }
};

template <class Table, class View>
concept HasView = std::same_as<typename std::remove_cvref_t<Table>::View, View>;

}  // namespace detail

// Trivially copyable if the hasher is. Valid as long as its table's contents live, also after a move.
template <class Key, class Payload, class Hasher = DefaultHasher>
class UnchainedView : public detail::Lookups<Key, Payload, Hasher> {
 public:
  template <detail::HasView<UnchainedView> Table>
  UnchainedView(Table&& table)  // NOLINT(bugprone-forwarding-reference-overload): constrained
      : detail::Lookups<Key, Payload, Hasher>(table.layout(), table.hasher()) {
    detail::check_borrowable<Table>();
  }
};

}  // namespace joinery
