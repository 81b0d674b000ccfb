// Lookups of one key at a time, for an engine's own loops and generated code.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <joinery/core/key_policy.hpp>
#include <joinery/unchained/layout.hpp>
#include <joinery/unchained/tuple_format.hpp>

namespace joinery {
namespace detail {

// A table without its key and payload types, which the code that searches it does not need.
template <class Format>
struct SearchedTable {
  using Lead = typename Format::Lead;

  Layout layout;
  typename Format::Policy policy;

  // The pointer to the key's entry, in a hashed table.
  JOINERY_INLINE bool find_hashed(const Lead& lead, const typename Format::Normal& key, std::uint64_t& pointer) const {
    const std::uint64_t hash = Format::hash_of(policy, lead);
    const std::uint64_t* const word = layout.directory + layout.slots.word_index(hash);
    if (!tag_passes(*word, tag_of(hash))) return false;
    pointer = pointer_of(*word);
    return Entries<Format>{layout.tuples}.seek(pointer, word, [&](const std::byte* entry) {
      return load<Lead>(entry) == lead && Format::confirms(policy, entry + sizeof(Lead), layout.heap_address(), key);
    });
  }

  // A run of no rows if the key is absent.
  template <class Spelling>
  JOINERY_INLINE Run find(const Spelling& key) const {
    const Lead lead = Format::lead_of(policy, key);
    if (layout.mapping == Mapping::hashed) {
      std::uint64_t pointer = 0;
      return find_hashed(lead, policy.normalize(key), pointer) ? Entries<Format>{layout.tuples}.run(pointer) : Run{};
    }
    if constexpr (Format::Policy::is_integer) {
      if (layout.mapping == Mapping::by_range) {
        const std::uint32_t offset = layout.range.offset(lead);
        const std::uint64_t word = layout.directory[offset / keys_per_range_slot];
        if (KeyRange::holds(word, offset)) return run_at_rank(KeyRange::rank(word, offset));
      }
    }
    return {};
  }

  JOINERY_INLINE Run run_at_rank(std::size_t rank) const {
    if (!layout.has_runs()) return {rank * Format::payload_size, 1};
    const std::uint32_t start = layout.run_starts[rank];
    return {start * Format::payload_size, layout.run_starts[rank + 1] - start};
  }
};

}  // namespace detail

// Trivially copyable if the hasher is. Valid as long as its table's contents live, also after a move.
template <class Key, class Payload, class Hasher = DefaultHasher>
class UnchainedView {
  static_assert(std::is_trivially_copyable_v<Payload>, "joinery: a payload must be trivially copyable");

 public:
  using Format = detail::TupleFormat<KeyPolicy<Key, Hasher>, sizeof(Payload)>;

  explicit UnchainedView(const detail::SearchedTable<Format>& table) : table_(table) {}

  // The rows in the table, which are those whose key is not null.
  std::size_t size() const { return table_.layout.rows; }
  std::size_t distinct_keys() const { return table_.layout.keys; }

  bool contains(const Key& key) const { return count(key) != 0; }
  std::size_t count(const Key& key) const { return table_.find(key).rows; }

  // Reads one word of the directory. True for every key in the table, and for few others.
  bool may_contain(const Key& key) const {
    const detail::Layout& layout = table_.layout;
    if (layout.mapping != detail::Mapping::hashed) return contains(key);
    const std::uint64_t hash = table_.policy.hash(key);
    return tag_passes(layout.directory[layout.slots.word_index(hash)], tag_of(hash));
  }

  // Starts to fetch the key's word of the directory, for a lookup some 16 keys later.
  void prefetch(const Key& key) const {
    const detail::Layout& layout = table_.layout;
    std::size_t word = layout.slots.word_index(table_.policy.hash(key));
    if constexpr (Format::Policy::is_integer) {
      if (layout.mapping == detail::Mapping::by_range)
        word = layout.range.offset(table_.policy.normalize(key)) / detail::keys_per_range_slot;
    }
    detail::prefetch(layout.directory, word * sizeof(std::uint64_t));
  }

  // Calls visit(const Payload&) with a copy of each of the key's payloads.
  template <class Visit>
  void for_each_match(const Key& key, Visit&& visit) const {
    const detail::Run run = table_.find(key);
    const std::byte* payload = table_.layout.tuples + run.offset;
    for (std::size_t row = 0; row < run.rows; ++row, payload += sizeof(Payload)) {
      const auto copy = std::bit_cast<Payload>(detail::load<std::array<std::byte, sizeof(Payload)>>(payload));
      visit(copy);
    }
  }

  const detail::SearchedTable<Format>& searched() const { return table_; }

 protected:
  detail::SearchedTable<Format> table_;  // NOLINT(*-non-private-member-variables-in-classes)
};

}  // namespace joinery
