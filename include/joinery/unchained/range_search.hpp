// Searches a table that is mapped by range for a batch of keys.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <joinery/unchained/lead_vectors.hpp>
#include <joinery/unchained/matches.hpp>
#include <joinery/unchained/view.hpp>

namespace joinery::detail {

// Whether a batch's keys seem to lie close together, as sorted keys do. Those need no prefetching.
template <class Lead>
bool is_clustered(const Leads<Lead>& keys, std::size_t count) {
  constexpr Lead near = 64 * batch_rows;
  const auto is_near_first = [&](std::size_t i) { return Lead(keys[i] - keys[0] + near) < 2 * near; };
  return is_near_first(count / 2) && is_near_first(count - 1);
}

// KeyRange::rank() for a vector of offsets and the halves of their words, or no_row.
template <class L>
JOINERY_INLINE inline void rank_in_words(typename L::Vector& ranks, const typename L::Vector& offsets,
                                         const typename L::Vector& low, const typename L::Vector& high,
                                         typename L::Vector& missing) {
  using Vector = typename L::Vector;
  const Vector bits = offsets & (keys_per_range_slot - 1);
  Vector below = low & (((Vector{} + 1) << bits) - 1);
  L::count_bits(below);
  const Vector absent = ((low >> bits) & 1) - 1;
  missing |= absent;
  ranks = ((low >> tag_bits | high << tag_bits) + below) | absent;
}

// A foreign key in sorted order finds a whole vector's words in one load, and its payloads in another.
// Returns false, having found nothing, unless that holds for the whole batch and every key is there.
template <class L, class Format>
JOINERY_INLINE inline bool read_sorted_payloads(const Layout& layout, const KeyBatch<Format>& batch,
                                                std::uint32_t* payloads) {
  using Vector = typename L::Vector;
  if (layout.range.words() < L::width) return false;
  const KeyRange range = layout.range;
  const std::uint64_t* const directory = layout.directory;
  const std::byte* const tuples = layout.tuples;
  const std::byte* const leads = batch.leads.data();
  const Lookahead lookahead = batch.lookahead;
  const std::uint32_t last_slot = low_half(range.words() - L::width / 2);
  const std::uint32_t last_rank = low_half(layout.keys);
  const std::size_t count = round_up(batch.size, lanes);
  Vector missing{};
  Vector steps{};
  for (std::size_t i = 0; i < count; i += L::width) {
    const std::uint32_t slot =
        std::min(range.offset(Leads<typename Format::Lead>::at(leads, i)) / keys_per_range_slot, last_slot);
    Vector offsets;
    Vector low;
    Vector high;
    Vector ranks;
    offset_leads<L, typename Format::Lead>(range, leads, i, offsets);
    const Vector halves = 2 * (offsets / keys_per_range_slot - slot);
    L::pick(low, directory + slot, halves);
    L::pick(high, directory + slot, halves + 1);
    rank_in_words<L>(ranks, offsets, low, high, missing);
    L::store(payloads + i, ranks);
    steps |= halves;
  }
  for (std::size_t i = 0; i < count; i += L::width) {
    if (i % lanes == 0) lookahead.prefetch_group(i);
    const std::uint32_t rank = std::min(payloads[i], last_rank);
    Vector ranks;
    Vector picked;
    L::load(ranks, payloads + i);
    ranks -= rank;
    L::pick(picked, tuples + std::size_t{rank} * sizeof(std::uint32_t), ranks);
    L::store(payloads + i, picked);
    steps |= ranks;
  }
  return !L::any(missing | steps / std::uint32_t{L::width});
}

// Gives each key's rank among the table's keys, or no_row. Returns whether every key has one.
template <class L, class Format>
JOINERY_INLINE inline bool rank_keys(const Layout& layout, const KeyBatch<Format>& batch, bool prefetches,
                                     std::uint32_t* ranks) {
  using Vector = typename L::Vector;
  const KeyRange range = layout.range;
  const std::uint64_t* const directory = layout.directory;
  const std::byte* const leads = batch.leads.data();
  const Lookahead lookahead = batch.lookahead;
  const std::size_t count = batch.size;
  const bool has_gaps = layout.keys != range.size;
  BatchArray<std::uint32_t> slots;
  BatchArray<std::uint64_t> words;
  Vector missing{};

  const auto locate = [&](std::size_t i) JOINERY_INLINE {
    Vector offsets;
    offset_leads<L, typename Format::Lead>(range, leads, i, offsets);
    if (has_gaps) {
      L::store(slots.data() + i, offsets / keys_per_range_slot);
    } else {  // a key's offset is then its rank
      const Vector absent = offsets == range.size ? Vector{} + no_row : Vector{};
      missing |= absent;
      offsets |= absent;
    }
    L::store(ranks + i, offsets);
  };
  const auto rank = [&](std::size_t i) JOINERY_INLINE {
    Vector offsets;
    Vector low;
    Vector high;
    Vector found;
    L::load(offsets, ranks + i);
    L::template load_halves<std::uint64_t>(low, high, words.data() + i);
    rank_in_words<L>(found, offsets, low, high, missing);
    L::store(ranks + i, found);
  };

  const std::size_t lag = has_gaps ? lanes + (prefetches ? prefetch_distance : 0) : 0;
  for (std::size_t first = 0; first < count + lag; first += lanes) {
    if (first < count) {
      lookahead.prefetch_group(first);
      L::for_group(first, locate);
    }
    if (!has_gaps) continue;
    if (prefetches)
      for_each_in_group(first - lanes, count, [&](std::size_t i) JOINERY_INLINE { prefetch(directory + slots[i]); });
    for_each_in_group(first - lag, count, [&](std::size_t i) JOINERY_INLINE { words[i] = directory[slots[i]]; });
  }
  for (std::size_t first = 0; has_gaps && first < count; first += lanes) L::for_group(first, rank);
  return !L::any(missing);
}

// Calls use(i, indices[i]) for each of `count` indices into an array, with that element prefetched.
template <class Use>
void for_each_prefetched(const void* array, std::size_t element_size, const std::uint32_t* indices, std::size_t count,
                         bool prefetches, const Use use) {
  const std::size_t lead = prefetches ? std::min(count, prefetch_distance) : count;
  for (std::size_t i = 0; prefetches && i < lead; ++i) prefetch(array, indices[i] * element_size);
  JOINERY_UNROLL(4)
  for (std::size_t i = 0; i < count - lead; ++i) {
    prefetch(array, indices[i + lead] * element_size);
    use(i, indices[i]);
  }
  JOINERY_UNROLL(8)
  for (std::size_t i = count - lead; i < count; ++i) use(i, indices[i]);
}

// Whether it found the payloads of all keys. Otherwise the batch is still to be searched.
template <class Format>
bool search_sorted_keys(InstructionSet set, const Layout& layout, const KeyBatch<Format>& batch,
                        Matches<Format::payload_size>& found) {
  if constexpr (Format::payload_size == sizeof(std::uint32_t)) {
    if (layout.has_runs()) return false;
    run_kernel(std::min(set, InstructionSet::avx2), [&]<class L>(L) JOINERY_INLINE {
      if constexpr (L::width == 8)
        found.every_key_is_single = read_sorted_payloads<L>(layout, batch, found.singles.data());
    });
  }
  if (!found.every_key_is_single) return false;
  found.single_count = batch.size;
  select_all(batch.size, found.single_keys);
  return true;
}

// Without `reads_payloads` the singles are left unset, which spares a line for each.
template <class Format>
void search_by_range(InstructionSet set, const SearchedTable<Format>& table, const KeyBatch<Format>& batch,
                     bool reads_payloads, Matches<Format::payload_size>& found) {
  using Found = Matches<Format::payload_size>;
  const Layout& layout = table.layout;
  const bool prefetches = layout.searched_bytes() > cached_table_bytes && !is_clustered(batch.leads, batch.size);
  BatchArray<std::uint32_t> ranks;
  bool all_held = false;
  run_kernel(set, [&]<class L>(L) JOINERY_INLINE { all_held = rank_keys<L>(layout, batch, prefetches, ranks.data()); });

  Selection& keys = layout.has_runs() ? found.run_keys : found.single_keys;
  std::size_t count = batch.size;
  if (all_held) {
    select_all(count, keys);
  } else {
    Flags held;
    for_each_lane(count, [&](std::size_t i) { held[i] = ranks[i] != no_row; });
    count = select_flags(held, count, true, keys);
    JOINERY_UNROLL(4)
    for (std::size_t i = 0; i < count; ++i) ranks[i] = ranks[keys[i]];
  }

  if (layout.has_runs()) {
    for_each_prefetched(layout.run_starts, sizeof(std::uint32_t), ranks.data(), count, prefetches,
                        [&](std::size_t i, std::uint32_t rank) { found.runs[i] = table.run_at_rank(rank); });
    found.run_count = count;
    if (reads_payloads) found.split_off_singles(layout.tuples);
    return;
  }
  found.single_count = count;
  found.every_key_is_single = all_held;
  if (!reads_payloads) return;
  for_each_prefetched(layout.tuples, Format::payload_size, ranks.data(), count, prefetches && Found::holds_payloads,
                      [singles = found.singles.data(), payloads = layout.tuples](std::size_t i, std::uint32_t rank) {
                        singles[i] = Found::single_at(payloads, rank * Format::payload_size);
                      });
}

}  // namespace joinery::detail
