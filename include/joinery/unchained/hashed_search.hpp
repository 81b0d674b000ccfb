// Searches a hashed table for a batch of keys, in stages that do not branch on the data.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <joinery/unchained/key_batch.hpp>
#include <joinery/unchained/matches.hpp>
#include <joinery/unchained/view.hpp>

namespace joinery::detail {

// Finds each key's entry by its lead. With `reads_payloads`, which is for unique keys that lead
// small payloads, the result is the payload itself. Otherwise it is the entry's pointer.
template <class Format, bool reads_payloads>
class HashedSearch {
  using Lead = typename Format::Lead;
  using Found = Matches<Format::payload_size>;

 public:
  using Result = std::conditional_t<reads_payloads, typename Found::Single, std::uint64_t>;

  JOINERY_INLINE HashedSearch(const SearchedTable<Format>& table, const KeyBatch<Format>& batch)
      : policy_(table.policy),
        slots_(table.layout.slots),
        directory_(table.layout.directory),
        entries_{table.layout.tuples},
        leads_(batch.leads.data()),
        upcoming_(batch.upcoming),
        count_(batch.size),
        prefetches_(table.layout.searched_bytes() > cached_table_bytes),
        compares_two_(reads_payloads && table.layout.keys > slots_.words() / 3) {}

  // Returns the number of keys found, and whether that is all of them in their order.
  JOINERY_INLINE std::size_t run(bool expects_hits, Selection& keys, Result* results, bool& in_order) const {
    BatchArray<std::uint32_t> words;
    Flags flags;
    std::size_t candidates = count_;
    if (expects_hits) {
      compare_all(words.data(), flags.data(), results);
      select_all(candidates, keys);
    } else {
      filter(words.data(), flags.data());
      candidates = select_flags(flags, count_, true, keys);
      compare_candidates(words.data(), keys, candidates, flags.data(), results);
    }
    const std::size_t found = search_further(words.data(), flags, keys, candidates, results);
    in_order = found == count_;
    return found;
  }

 private:
  JOINERY_INLINE Lead lead(std::size_t key) const { return Leads<Lead>::at(leads_, key); }

  template <class Step>
  JOINERY_INLINE void for_group(std::size_t first, const Step& step) const {
    if (first >= count_) return;  // which includes a position that has wrapped below 0
    JOINERY_UNROLL(8)
    for (std::size_t lane = 0; lane < lanes; ++lane) step(first + lane);
  }

  template <bool with_tags>
  JOINERY_INLINE void hash_group(std::size_t first, std::uint32_t* words, std::uint32_t* tag_indices) const {
    if (first >= count_) return;
    for (std::size_t at = 0; at < lanes * sizeof(Lead); at += cache_line)
      prefetch(upcoming_, first * sizeof(Lead) + at);
    JOINERY_VECTOR_LOOP
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      const std::uint64_t hash = Format::hash_of(policy_, lead(first + lane));
      words[first + lane] = slots_.word_index(hash);
      if constexpr (with_tags) tag_indices[first + lane] = low_half(hash) >> (32 - tag_index_bits);
    }
  }

  JOINERY_INLINE void prefetch_entry(std::uint64_t word) const {
    constexpr std::size_t last_byte = reads_payloads ? 2 * Format::tuple_size - 1 : Format::key_size + 3;
    prefetch(entries_.tuples, offset_of(pointer_of(word)));
    prefetch(entries_.tuples, offset_of(pointer_of(word)) + last_byte);
  }

  // Compares a slot's first entry, and says whether it differs. Reading on into the next slot is
  // harmless among unique keys: whatever matches there is a tuple of the table.
  template <bool two>
  JOINERY_INLINE bool differs(std::uint64_t word, const Lead& wanted, Result& result) const {
    const std::byte* entry = entries_.key(pointer_of(word));
    if constexpr (reads_payloads) {
      if constexpr (two) entry += load<Lead>(entry) == wanted ? 0 : Format::tuple_size;
      result = load<Result>(entry + Format::key_size);
      return !(load<Lead>(entry) == wanted);
    } else {
      result = pointer_of(word);
      const bool is_same = load<Lead>(entry) == wanted;
      const bool is_occupied = tags_of(word) != 0;
      return !(is_same & is_occupied);
    }
  }

  // Where most keys hit, the tags would only cost time. The stages trail each other in one loop,
  // so that the memory system is never idle.
  JOINERY_INLINE void compare_all(std::uint32_t* words, std::uint8_t* differ, Result* results) const {
    const std::size_t lag = lanes + (prefetches_ ? 2 * prefetch_distance : 0);
    for (std::size_t first = 0; first < count_ + lag; first += lanes) {
      hash_group<false>(first, words, nullptr);
      if (prefetches_) {
        for_group(first - lanes, [&](std::size_t i) JOINERY_INLINE { prefetch(directory_ + words[i]); });
        for_group(first - lanes - prefetch_distance,
                  [&](std::size_t i) JOINERY_INLINE { prefetch_entry(directory_[words[i]]); });
      }
      const auto compare = [&](auto two) JOINERY_INLINE {
        for_group(first - lag, [&](std::size_t i) JOINERY_INLINE {
          differ[i] = differs<decltype(two)::value>(directory_[words[i]], lead(i), results[i]);
        });
      };
      compares_two_ ? compare(std::bool_constant<reads_payloads>{}) : compare(std::false_type{});
    }
  }

  JOINERY_INLINE void filter(std::uint32_t* words, std::uint8_t* passes) const {
    BatchArray<std::uint32_t> tag_indices;
    const std::size_t lag = lanes + (prefetches_ ? prefetch_distance : 0);
    for (std::size_t first = 0; first < count_ + lag; first += lanes) {
      hash_group<true>(first, words, tag_indices.data());
      if (prefetches_) for_group(first - lanes, [&](std::size_t i) JOINERY_INLINE { prefetch(directory_ + words[i]); });
      for_group(first - lag, [&](std::size_t i) JOINERY_INLINE {
        passes[i] = tag_passes(directory_[words[i]], tag_pattern(tag_indices[i]));
      });
    }
  }

  JOINERY_INLINE void compare_candidates(const std::uint32_t* words, const Selection& keys, std::size_t candidates,
                                         std::uint8_t* differ, Result* results) const {
    BatchArray<std::uint64_t> slot_words;
    const auto read_word = [&](std::size_t i) JOINERY_INLINE {
      slot_words[i] = directory_[words[keys[i]]];
      if (prefetches_) prefetch_entry(slot_words[i]);
    };
    const auto compare = [&](std::size_t i)
                             JOINERY_INLINE { differ[i] = differs<false>(slot_words[i], lead(keys[i]), results[i]); };
    const std::size_t lag = std::min(candidates, prefetch_distance);
    for (std::size_t i = 0; i < lag; ++i) read_word(i);
    JOINERY_UNROLL(2)
    for (std::size_t i = lag; i < candidates; ++i) {
      read_word(i);
      compare(i - lag);
    }
    for (std::size_t i = candidates - lag; i < candidates; ++i) compare(i);
  }

  // Walks the slots whose first entry differed, and drops the candidates that are not there.
  JOINERY_INLINE std::size_t search_further(const std::uint32_t* words, Flags& differ, Selection& keys,
                                            std::size_t candidates, Result* results) const {
    Selection open;
    const std::size_t open_count = select_flags(differ, candidates, true, open);
    for (std::size_t i = open_count; prefetches_ && i-- > 0;) {
      const std::uint64_t* const word = directory_ + words[keys[open[i]]];
      prefetch(word + 1);
      prefetch(entries_.tuples, offset_of(entries_.next(pointer_of(*word))) + Format::key_size);
    }
    for (std::size_t i = open_count; i-- > 0;) {
      const std::size_t candidate = open[i];
      const Lead wanted = lead(keys[candidate]);
      const std::uint64_t* const word = directory_ + words[keys[candidate]];
      std::uint64_t pointer = entries_.next(pointer_of(*word));
      if (!entries_.seek(pointer, word,
                         [&](const std::byte* entry) JOINERY_INLINE { return load<Lead>(entry) == wanted; })) {
        --candidates;
        keys[candidate] = keys[candidates];
        results[candidate] = results[candidates];
      } else if constexpr (reads_payloads) {
        results[candidate] = load<Result>(entries_.key(pointer) + Format::key_size);
      } else {
        results[candidate] = pointer;
      }
    }
    return candidates;
  }

  typename Format::Policy policy_;
  HashedSlots slots_;
  const std::uint64_t* directory_;
  Entries<Format> entries_;
  const std::byte* leads_;
  const void* upcoming_;
  std::size_t count_;
  bool prefetches_;
  bool compares_two_;  // in a full directory a quarter of the keys are not first in their slot
};

// Compares the keys whose hashes have matched, and drops those that are not in the table after all.
template <class Format>
std::size_t confirm_keys(const SearchedTable<Format>& table, const KeyBatch<Format>& batch, Selection& keys,
                         std::uint64_t* pointers, std::size_t count) {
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
                   bool expects_hits, Matches<Format::payload_size>& found) {
  using Found = Matches<Format::payload_size>;
  const bool has_runs = table.layout.has_runs();
  if constexpr (Format::key_leads && Found::holds_payloads) {
    if (!has_runs) {
      return run_kernel(set, [&]() JOINERY_INLINE {
        found.single_count = HashedSearch<Format, true>(table, batch)
                                 .run(expects_hits, found.single_keys, found.singles.data(), found.every_key_is_single);
      });
    }
  }

  BatchArray<std::uint64_t> pointers;
  Selection& keys = has_runs ? found.run_keys : found.single_keys;
  std::size_t count = 0;
  bool in_order = false;
  run_kernel(set, [&]() JOINERY_INLINE {
    count = HashedSearch<Format, false>(table, batch).run(expects_hits, keys, pointers.data(), in_order);
  });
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
