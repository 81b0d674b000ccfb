// Proves that a layout from outside is one that a build could have made, so that every search of it
// stays in bounds, ends, and finds each key with all its rows. The parts' own sizes are trusted.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory_resource>

#include <joinery/host/selection.hpp>
#include <joinery/stored/envelope.hpp>
#include <joinery/stored/respell.hpp>
#include <joinery/unchained/build/finishing.hpp>
#include <joinery/unchained/view.hpp>

namespace joinery::detail {

template <class Key, class Format>
class HashedStructure {
  using Lead = typename Format::Lead;
  using Stored = typename Format::Stored;

 public:
  HashedStructure(const SearchedTable<Format>& table, std::pmr::memory_resource* memory)
      : layout_(table.layout), policy_(table.policy), entries_{layout_.tuples}, slot_(memory) {}

  void check() && {
    const std::size_t words = layout_.slots.words_per_partition();
    std::size_t end = 0;
    for (std::size_t first = 0; first < layout_.words(); first += words) {
      check_gap(end, start_of(first));
      for (std::size_t done = 0; done < words - 1; done += batch_rows) {
        check_slots(first + done, std::min(batch_rows, words - 1 - done));
      }
      end = start_of(first + words - 1);
      expect(layout_.directory[first + words - 1] == word_step(end), "a partition's last word has tags or a run");
    }
    check_gap(end, used_bytes());
    expect(keys_ == layout_.keys && rows_ == layout_.rows, "the slots hold other numbers of keys and rows than stated");
    expect(heap_used_ == layout_.heap_bytes, "the heap has bytes that belong to no key");
  }

 private:
  struct Entry {
    std::uint64_t hash;
    const std::byte* key;
  };

  std::size_t used_bytes() const { return layout_.tuple_bytes - tuple_padding<Format>; }
  std::size_t start_of(std::size_t word) const { return offset_of(pointer_of(layout_.directory[word])); }

  void check_span(std::size_t begin, std::size_t end) const {
    expect(begin <= end && end <= used_bytes(), "the directory's pointers descend, or lie outside the tuples");
  }

  // A search of unique keys reads on past its slot, and would take a gap for a tuple.
  void check_gap(std::size_t begin, std::size_t end) const {
    check_span(begin, end);
    const auto is_zero = [](std::byte byte) { return byte == std::byte{0}; };
    expect(begin == end || (layout_.has_runs() && std::all_of(layout_.tuples + begin, layout_.tuples + end, is_zero)),
           "the tuples have bytes that belong to no slot");
  }

  // Empty slots come in no order to predict, so they are passed over without a branch.
  void check_slots(std::size_t first, std::size_t count) {
    Flags is_empty;
    for (std::size_t i = 0; i < count; ++i)
      is_empty[i] = layout_.directory[first + i] == word_step(start_of(first + i + 1));
    Selection others;
    const std::size_t other_count = select_flags(is_empty, count, false, others);
    for (std::size_t i = 0; i < other_count; ++i) check_slot(first + others[i]);
  }

  void check_slot(std::size_t word) {
    const std::size_t end = start_of(word + 1);
    check_span(start_of(word), end);
    slot_.clear();
    unsigned tags = 0;
    bool may_repeat = false;
    std::uint64_t pointer = pointer_of(layout_.directory[word]);
    for (; offset_of(pointer) < end; pointer = entries_.next(pointer)) {
      check_entry_fits(pointer, end);
      const std::uint64_t hash = checked_hash(entries_.key(pointer));
      expect(layout_.slots.word_index(hash) == word, "a key lies in another slot than its hash gives");
      may_repeat = may_repeat || tag_passes(tags, tag_of(hash));
      tags |= tag_of(hash);
      slot_.push_back({hash, entries_.key(pointer)});
    }
    expect(!is_run(pointer), "a slot announces a run that it does not hold");
    expect(tags == tags_of(layout_.directory[word]), "a slot's tags are not those of its keys");
    if (may_repeat) check_distinct();
  }

  void check_entry_fits(std::uint64_t pointer, std::size_t end) {
    expect(!is_run(pointer) || offset_of(pointer) + Format::key_size + sizeof(RunHeader) <= end,
           "a run's header lies outside its slot");
    const Run run = entries_.run(pointer);
    expect(!is_run(pointer) || run.rows >= 2, "a run has fewer than two rows");
    expect(run.offset + run.rows * Format::payload_size <= end, "a tuple or a run ends outside its slot");
    ++keys_;
    rows_ += run.rows;
  }

  std::uint64_t checked_hash(const std::byte* entry) {
    const auto lead = load<Lead>(entry);
    if constexpr (Format::key_leads) {
      expect(policy_.normalize(detail::respell<Plain<Key>>(lead)) == lead, "a key is no value of its type");
    } else {
      check_stored_key(entry + Format::lead_size, lead);
    }
    return Format::hash_of(policy_, lead);
  }

  void check_stored_key(const std::byte* bytes, [[maybe_unused]] std::uint64_t hash) {
    auto stored = load<Stored>(bytes);
    // Strings that follow each other cannot overlap, so hashing them all takes one pass over the heap.
    Format::Storage::for_each_long_string(stored, [this](const StoredString& string) {
      expect(string.offset() == heap_used_ && string.size() <= layout_.heap_bytes - heap_used_,
             "a string is out of its place in the heap");
      heap_used_ += string.size();
    });
    // Only the engine knows how it hashed a key, or the types of its run-time columns.
    if constexpr (!is_instance<Key, Prehashed> && !std::same_as<Key, RowKey>) {
      using Spelling = SpellingFor<Key, decltype(policy_.hasher)>;
      const auto key = detail::respell<Spelling>(Format::Storage::view(stored, layout_.heap_address()));
      expect(policy_.hash(key) == hash, "a key does not have the hash that is stored with it");
      expect(Format::confirms(policy_, bytes, layout_.heap_address(), policy_.normalize(key)),
             "a key is no value of its type");
    }
  }

  // A search stops at a key's first entry, and would miss the rows of a second.
  void check_distinct() {
    std::sort(slot_.begin(), slot_.end(), [](const Entry& a, const Entry& b) { return a.hash < b.hash; });
    for (auto entry = slot_.begin(); entry != slot_.end(); ++entry) {
      for (auto later = entry + 1; later != slot_.end() && later->hash == entry->hash; ++later) {
        expect(!is_same_key(entry->key, later->key), "a key is stored twice");
      }
    }
  }

  // For entries of equal hashes.
  bool is_same_key(const std::byte* a, const std::byte* b) const {
    if constexpr (Format::key_leads) {
      return load<Lead>(a) == load<Lead>(b);
    } else {
      const auto first = load<Stored>(a + Format::lead_size);
      const auto second = load<Stored>(b + Format::lead_size);
      const auto view = [this](const Stored& key) { return Format::Storage::view(key, layout_.heap_address()); };
      if constexpr (std::same_as<Key, RowKey>) {
        return view(first) == view(second);
      } else {
        return policy_.equal(view(first), view(second));
      }
    }
  }

  Layout layout_;
  typename Format::Policy policy_;
  Entries<Format> entries_;
  Vector<Entry> slot_;
  std::size_t keys_ = 0;
  std::size_t rows_ = 0;
  std::size_t heap_used_ = 0;
};

inline void check_ranks(const Layout& layout) {
  std::uint64_t rank = 0;
  for (std::size_t word = 0; word < layout.words(); ++word) {
    expect(pointer_of(layout.directory[word]) == rank, "a slot's rank is not the number of keys before it");
    rank += static_cast<std::uint64_t>(std::popcount(tags_of(layout.directory[word])));
  }
  const std::uint16_t last_tags = tags_of(layout.directory[layout.words() - 1]);
  expect(last_tags >> layout.range.size % keys_per_range_slot == 0, "a key lies outside the range");
  expect(rank == layout.keys, "the slots hold another number of keys than stated");
}

inline void check_run_starts(const Layout& layout) {
  const std::uint32_t* const starts = layout.run_starts;
  expect(starts[0] == 0 && starts[layout.keys] == layout.rows, "the runs do not cover the rows");
  for (std::size_t rank = 0; rank < layout.keys; ++rank) {
    expect(starts[rank] < starts[rank + 1], "the starts of the runs do not ascend");
  }
}

template <class Key, class Format>
void check_structure(const SearchedTable<Format>& table, std::pmr::memory_resource* memory) {
  const Layout& layout = table.layout;
  if (layout.mapping == Mapping::empty) return;
  std::array<std::byte, tuple_padding<Format>> padding{};
  expect(layout.tuple_bytes >= padding.size() + Format::payload_size, "the tuples are shorter than their padding");
  const std::size_t used_bytes = layout.tuple_bytes - padding.size();

  if (layout.mapping == Mapping::hashed) {
    HashedStructure<Key, Format>(table, memory).check();
  } else {
    expect(Format::Policy::is_integer, "keys that are not integers are mapped by range");
    expect(used_bytes == layout.rows * Format::payload_size, "there is not one payload for each row");
    check_ranks(layout);
    if (layout.has_runs()) check_run_starts(layout);
  }
  write_padding<Format>(layout, layout.tuples, padding.data());
  expect(std::memcmp(layout.tuples + used_bytes, padding.data(), padding.size()) == 0,
         "the padding after the tuples is not what a search expects");
}

}  // namespace joinery::detail
