// Searches a hashed table for a batch of keys, in stages that do not branch on the data.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <joinery/unchained/lead_vectors.hpp>
#include <joinery/unchained/matches.hpp>
#include <joinery/unchained/view.hpp>

namespace joinery::detail {

// What earlier batches have shown about a probe.
struct SearchPlan {
  bool expects_hits = false;
  const std::uint16_t* tags = nullptr;  // a copy of the directory's tags alone, if there is one
};

// Finds each key's entry by its lead. With `reads_payloads`, which is for unique keys that lead
// small payloads, the result is the payload itself. Otherwise it is the entry's pointer.
template <class Format, bool reads_payloads>
class HashedSearch {
  using Lead = typename Format::Lead;
  using Found = Matches<Format::payload_size>;

 public:
  using Result = std::conditional_t<reads_payloads, typename Found::Single, std::uint64_t>;

  // Returns the number of keys found. If that is all of them, they are in order.
  static std::size_t run(InstructionSet set, const SearchedTable<Format>& table, const KeyBatch<Format>& batch,
                         SearchPlan plan, Selection& keys, Result* results) {
    const HashedSearch search(table, batch);
    const Hashes hashes(set, table.policy, std::type_identity<Format>{}, batch.leads.data(), batch.size,
                        table.layout.slots, !plan.expects_hits);
    const std::uint32_t* const words = hashes.words.data();
    BatchBits bits{};
    std::size_t candidates = batch.size;
    if (plan.expects_hits) {
      if (search.bytes_ <= l1_table_bytes) {
        search.compare_all_at_once(words, bits, results);
      } else if (reads_payloads && table.layout.keys > table.layout.words() / 3) {
        // In so full a directory, a quarter of the keys are not first in their slot.
        search.template compare_all<reads_payloads>(words, bits, results);
      } else {
        search.template compare_all<false>(words, bits, results);
      }
      select_all(candidates, keys);
    } else {
      BatchArray<std::uint64_t> slot_words;
      plan.tags != nullptr ? search.filter(plan.tags, hashes, bits, nullptr)
                           : search.filter(search.directory_, hashes, bits, slot_words.data());
      candidates = select_bits(bits, batch.size, true, keys);
      for (std::size_t i = 0; plan.tags != nullptr && i < candidates; ++i) prefetch(search.directory_ + words[keys[i]]);
      for (std::size_t i = 0; plan.tags != nullptr && i < candidates; ++i)
        slot_words[keys[i]] = search.directory_[words[keys[i]]];
      if (candidates != 0) search.compare_candidates(slot_words.data(), keys, candidates, bits, results);
    }
    return search.search_further(words, bits, keys, candidates, results);
  }

 private:
  HashedSearch(const SearchedTable<Format>& table, const KeyBatch<Format>& batch)
      : directory_(table.layout.directory),
        entries_{table.layout.tuples},
        leads_(batch.leads.data()),
        lookahead_(batch.lookahead),
        count_(batch.size),
        bytes_(table.layout.searched_bytes()) {}

  JOINERY_INLINE Lead lead(std::size_t key) const { return Leads<Lead>::at(leads_, key); }

  template <class Step>
  JOINERY_INLINE void for_group(std::size_t first, const Step& step) const {
    for_each_in_group(first, count_, step);
  }

  JOINERY_INLINE void prefetch_entry(std::uint64_t word, std::size_t last_byte) const {
    prefetch(entries_.tuples, offset_of(pointer_of(word)));
    prefetch(entries_.tuples, offset_of(pointer_of(word)) + last_byte);
  }

  // Compares a slot's first entry or two, and says whether they differ. Reading on into the next slot
  // is harmless among unique keys: whatever matches there is a tuple of the table.
  template <bool two>
  JOINERY_INLINE bool differs(std::uint64_t word, const Lead& wanted, Result& result) const {
    const std::byte* entry = entries_.key(pointer_of(word));
    const bool is_first = load<Lead>(entry) == wanted;
    if constexpr (!reads_payloads) {
      const bool is_occupied = tags_of(word) != 0;
      result = pointer_of(word);
      return !(is_first & is_occupied);
    } else if constexpr (two) {
      std::size_t step = std::size_t{is_first} - 1;
      asm("" : "+r"(step));  // or the compiler turns the mask into a branch
      entry += step & Format::tuple_size;
      result = load<Result>(entry + Format::key_size);
      return !(load<Lead>(entry) == wanted);
    } else {
      result = load<Result>(entry + Format::key_size);
      return !is_first;
    }
  }

  // Where most keys hit, the tags would only cost time.
  [[gnu::noinline]] void compare_all_at_once(const std::uint32_t* words, BatchBits& differ, Result* results) const {
    const HashedSearch self = *this;  // a copy that the stores below cannot alias
    for (std::size_t first = 0; first < self.count_; first += lanes) {
      lookahead_.prefetch_group(first);
      test_group(first, differ, [&](std::size_t i) JOINERY_INLINE {
        return self.template differs<false>(self.directory_[words[i]], self.lead(i), results[i]);
      });
    }
  }

  // The same in stages that trail each other in one loop, so that the memory system is never idle.
  template <bool two>
  [[gnu::noinline]] void compare_all(const std::uint32_t* words, BatchBits& differ, Result* results) const {
    constexpr std::size_t last_byte = two ? 2 * Format::tuple_size - 1 : Format::key_size + 3;
    const HashedSearch self = *this;
    const std::size_t lag = bytes_ > uncached_table_bytes ? prefetch_distance : 0;
    BatchArray<std::uint64_t> slot_words;
    for (std::size_t first = 0; first < self.count_ + lag + prefetch_distance; first += lanes) {
      if (first < self.count_) lookahead_.prefetch_group(first);
      if (lag != 0) {
        self.for_group(first, [&](std::size_t i) JOINERY_INLINE { prefetch(self.directory_ + words[i]); });
        self.for_group(first - lag, [&](std::size_t i) JOINERY_INLINE {
          self.prefetch_entry(slot_words[i] = self.directory_[words[i]], last_byte);
        });
      } else {
        self.for_group(first, [&](std::size_t i) JOINERY_INLINE { slot_words[i] = self.directory_[words[i]]; });
      }
      if (first < lag + prefetch_distance) continue;
      test_group(first - lag - prefetch_distance, differ, [&](std::size_t i) JOINERY_INLINE {
        return self.template differs<two>(slot_words[i], self.lead(i), results[i]);
      });
    }
  }

  // The slots are the directory's words, or their tags alone.
  template <class Slot>
  [[gnu::noinline]] void filter(const Slot* slots, const Hashes& hashes, BatchBits& passes,
                                std::uint64_t* slot_words) const {
    const std::size_t lag = bytes_ > cached_table_bytes ? prefetch_distance : 0;
    for (std::size_t first = 0; first < count_ + lag; first += lanes) {
      if (first < count_) lookahead_.prefetch_group(first);
      if (lag != 0) for_group(first, [&](std::size_t i) JOINERY_INLINE { prefetch(slots + hashes.words[i]); });
      if (first < lag) continue;
      test_group(first - lag, passes, [&](std::size_t i) JOINERY_INLINE {
        const Slot slot = slots[hashes.words[i]];
        if constexpr (sizeof(Slot) == sizeof(std::uint64_t)) slot_words[i] = slot;
        return tag_passes(slot, hashes.tag(i));
      });
    }
  }

  [[gnu::noinline]] void compare_candidates(const std::uint64_t* slot_words, Selection& keys, std::size_t candidates,
                                            BatchBits& differ, Result* results) const {
    std::fill_n(&keys[candidates], lanes, keys[0]);
    HashedSearch self = *this;
    self.count_ = candidates;
    for (std::size_t first = 0; first < candidates + prefetch_distance; first += lanes) {
      self.for_group(
          first, [&](std::size_t i) JOINERY_INLINE { self.prefetch_entry(slot_words[keys[i]], Format::key_size + 3); });
      if (first < prefetch_distance) continue;
      test_group(first - prefetch_distance, differ, [&](std::size_t i) JOINERY_INLINE {
        return self.template differs<false>(slot_words[keys[i]], self.lead(keys[i]), results[i]);
      });
    }
  }

  // Walks the slots whose first entry differed, and drops the candidates that are not there.
  std::size_t search_further(const std::uint32_t* words, const BatchBits& differ, Selection& keys,
                             std::size_t candidates, Result* results) const {
    const Entries<Format> entries = entries_;
    const auto after = [entries](std::uint64_t word) {
      return reads_payloads ? pointer_of(word) + 2 * Format::tuple_size : entries.next(pointer_of(word));
    };
    Selection open;
    const std::size_t open_count = select_bits(differ, candidates, true, open);
    BatchArray<const std::uint64_t*> open_words;
    for (std::size_t i = open_count; i-- > 0;) {
      open_words[i] = directory_ + words[keys[open[i]]];
      prefetch(open_words[i] + 1);
      prefetch(entries.tuples, offset_of(after(*open_words[i])) + Format::key_size);
    }
    for (std::size_t i = open_count; i-- > 0;) {
      const std::size_t candidate = open[i];
      const Lead wanted = lead(keys[candidate]);
      std::uint64_t pointer = after(*open_words[i]);
      if (!entries.seek(pointer, open_words[i], [&](const std::byte* entry) { return load<Lead>(entry) == wanted; })) {
        --candidates;
        keys[candidate] = keys[candidates];
        results[candidate] = results[candidates];
      } else if constexpr (reads_payloads) {
        results[candidate] = load<Result>(entries.key(pointer) + Format::key_size);
      } else {
        results[candidate] = pointer;
      }
    }
    return candidates;
  }

  const std::uint64_t* directory_;
  Entries<Format> entries_;
  const std::byte* leads_;
  Lookahead lookahead_;
  std::size_t count_;
  std::size_t bytes_;
};

// Compares the keys whose hashes have matched, and drops those that are not in the table after all.
template <class Format>
[[gnu::flatten]] std::size_t confirm_keys(const SearchedTable<Format>& table, const KeyBatch<Format>& batch,
                                          Selection& keys, std::uint64_t* pointers, std::size_t count) {
  const auto stored_key = [&](std::size_t i) {
    return table.layout.tuples + offset_of(pointers[i]) + Format::lead_size;
  };
  const auto prefetch_strings = [&](std::size_t i) {
    auto stored = load<typename Format::Stored>(stored_key(i));
    Format::Storage::for_each_long_string(stored, [&](const StoredString& string) {
      prefetch(table.layout.heap, string.offset());
      prefetch(table.layout.heap, string.offset() + string.size() - 1);
    });
  };
  const bool prefetches = table.layout.heap_bytes > cached_table_bytes;
  constexpr std::size_t distance = prefetch_distance / 2;
  for (std::size_t i = count; prefetches && i > count - std::min(count, distance); --i) prefetch_strings(i - 1);
  for (std::size_t i = count; i-- > 0;) {
    if (prefetches && i >= distance) prefetch_strings(i - distance);
    const auto& key = batch.normals[keys[i]];
    if (Format::confirms(table.policy, stored_key(i), table.layout.heap_address(), key)) continue;
    if (table.find_hashed(batch.leads[keys[i]], key, pointers[i])) continue;
    --count;
    keys[i] = keys[count];
    pointers[i] = pointers[count];
  }
  return count;
}

template <class Format>
void search_hashed(InstructionSet set, const SearchedTable<Format>& table, const KeyBatch<Format>& batch,
                   SearchPlan plan, Matches<Format::payload_size>& found) {
  using Found = Matches<Format::payload_size>;
  const bool has_runs = table.layout.has_runs();
  if constexpr (Format::key_leads && Found::holds_payloads) {
    if (!has_runs) {
      found.single_count =
          HashedSearch<Format, true>::run(set, table, batch, plan, found.single_keys, found.singles.data());
      found.every_key_is_single = found.single_count == batch.size;
      return;
    }
  }

  BatchArray<std::uint64_t> pointers;
  Selection& keys = has_runs ? found.run_keys : found.single_keys;
  std::size_t count = HashedSearch<Format, false>::run(set, table, batch, plan, keys, pointers.data());
  if constexpr (!Format::key_leads) count = confirm_keys(table, batch, keys, pointers.data(), count);

  const Entries<Format> entries{table.layout.tuples};
  if (has_runs) {
    for (std::size_t i = 0; i < count; ++i) found.runs[i] = entries.run(pointers[i]);
    found.run_count = count;
    found.split_off_singles(entries.tuples);
  } else {
    for (std::size_t i = 0; i < count; ++i) {
      found.singles[i] = Found::single_at(entries.tuples, offset_of(pointers[i]) + Format::key_size);
    }
    found.single_count = count;
  }
}

}  // namespace joinery::detail
