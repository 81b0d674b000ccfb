// Searches a table that is mapped by range for a batch of keys.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <joinery/unchained/key_batch.hpp>
#include <joinery/unchained/matches.hpp>
#include <joinery/unchained/view.hpp>

namespace joinery::detail {

// Whether a batch's keys seem to lie close together, as sorted keys do. Those need no prefetching.
template <class Lead>
JOINERY_INLINE inline bool is_clustered(const Leads<Lead>& keys, std::size_t count) {
  constexpr Lead near = 64 * batch_rows;
  const auto is_near_first = [&](std::size_t i) JOINERY_INLINE { return Lead(keys[i] - keys[0] + near) < 2 * near; };
  return is_near_first(count / 2) && is_near_first(count - 1);
}

// Gives each key's rank among the table's keys, and whether it is one of them.
template <class Lead>
JOINERY_INLINE inline void rank_keys(const Layout& layout, const Leads<Lead>& leads, std::size_t count,
                                     const void* upcoming, bool prefetches, std::uint32_t* ranks, std::uint8_t* held) {
  const KeyRange range = layout.range;
  const std::uint64_t* const directory = layout.directory;
  const std::byte* const keys = leads.data();
  for_each_lane(count, [&](std::size_t i) JOINERY_INLINE { ranks[i] = range.offset(Leads<Lead>::at(keys, i)); });
  const std::size_t padded = round_up(count, lanes);
  const auto prefetch_upcoming = [&](std::size_t first) JOINERY_INLINE {
    for (std::size_t at = 0; at < lanes * sizeof(Lead); at += cache_line) prefetch(upcoming, first * sizeof(Lead) + at);
  };

  // In a range without gaps, a key's offset is its rank.
  if (layout.keys == range.size) {
    for (std::size_t first = 0; first < padded; first += lanes) prefetch_upcoming(first);
    return for_each_lane(count, [&](std::size_t i) JOINERY_INLINE { held[i] = ranks[i] != range.size; });
  }

  const auto prefetch_group = [&](std::size_t first) JOINERY_INLINE {
    if (!prefetches || first >= padded) return;
    JOINERY_UNROLL(8)
    for (std::size_t lane = 0; lane < lanes; ++lane) prefetch(directory + ranks[first + lane] / keys_per_range_slot);
  };
  for (std::size_t first = 0; first < prefetch_distance; first += lanes) prefetch_group(first);
  for (std::size_t first = 0; first < padded; first += lanes) {
    prefetch_upcoming(first);
    prefetch_group(first + prefetch_distance);
    JOINERY_UNROLL(8)
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      const std::uint32_t offset = ranks[first + lane];
      const std::uint64_t word = directory[offset / keys_per_range_slot];
      held[first + lane] = KeyRange::holds(word, offset);
      ranks[first + lane] = KeyRange::rank(word, offset);
    }
  }
}

// Calls use(i) for each of `count` indices into an array, with that element prefetched.
template <class Use>
JOINERY_INLINE inline void for_each_prefetched(const void* array, std::size_t element_size,
                                               const std::uint32_t* indices, std::size_t count, bool prefetches,
                                               const Use& use) {
  const std::size_t lead = prefetches ? std::min(count, prefetch_distance) : count;
  for (std::size_t i = 0; prefetches && i < lead; ++i) prefetch(array, indices[i] * element_size);
  JOINERY_UNROLL(4)
  for (std::size_t i = 0; i < count - lead; ++i) {
    prefetch(array, indices[i + lead] * element_size);
    use(i);
  }
  JOINERY_UNROLL(4)
  for (std::size_t i = count - lead; i < count; ++i) use(i);
}

// Without `reads_payloads` the singles are left unset, which spares a line for each.
template <class Format>
void search_by_range(InstructionSet set, const SearchedTable<Format>& table, const KeyBatch<Format>& batch,
                     bool reads_payloads, Matches<Format::payload_size>& found) {
  using Found = Matches<Format::payload_size>;
  run_kernel(set, [&]() JOINERY_INLINE {
    const Layout& layout = table.layout;
    const bool prefetches = layout.searched_bytes() > cached_table_bytes && !is_clustered(batch.leads, batch.size);
    BatchArray<std::uint32_t> ranks;
    Flags held;
    rank_keys(layout, batch.leads, batch.size, batch.upcoming, prefetches, ranks.data(), held.data());

    Selection& keys = layout.has_runs() ? found.run_keys : found.single_keys;
    const std::size_t count = select_flags(held, batch.size, true, keys);
    for (std::size_t i = 0; count != batch.size && i < count; ++i) ranks[i] = ranks[keys[i]];

    if (layout.has_runs()) {
      for_each_prefetched(layout.run_starts, sizeof(std::uint32_t), ranks.data(), count, prefetches,
                          [&](std::size_t i) JOINERY_INLINE { found.runs[i] = table.run_at_rank(ranks[i]); });
      found.run_count = count;
      if (reads_payloads) found.split_off_singles(layout.tuples);
      return;
    }
    found.single_count = count;
    found.every_key_is_single = count == batch.size;
    if (!reads_payloads) return;
    const std::byte* const payloads = layout.tuples;
    for_each_prefetched(payloads, Format::payload_size, ranks.data(), count, prefetches && Found::holds_payloads,
                        [&](std::size_t i) JOINERY_INLINE {
                          found.singles[i] = Found::single_at(payloads, ranks[i] * Format::payload_size);
                        });
  });
}

}  // namespace joinery::detail
