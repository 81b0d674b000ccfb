// Orders the rows of one stretch of a key range by rank. Rows outside the stretch are passed over.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>

#include <joinery/unchained/build/pieces.hpp>
#include <joinery/unchained/layout.hpp>

namespace joinery::detail {

// Numbers of keys and of rows.
struct Tally {
  std::size_t keys = 0;
  std::size_t rows = 0;
};

// Works on the stretch's own words, ranks and payloads, so it takes no lock.
template <class Format>
class RankOrder {
  using Lead = typename Format::Lead;

 public:
  RankOrder(InstructionSet set, const TableMemory& table, std::size_t first_word, std::size_t words,
            Pieces<Format> pieces)
      : set_(set),
        table_(&table),
        words_(table.directory.data() + first_word, words),
        low_(static_cast<Lead>(table.layout.range.low + first_word * keys_per_range_slot)),
        size_(low_half(
            std::min(words * keys_per_range_slot, table.layout.range.size - first_word * keys_per_range_slot))),
        pieces_(pieces) {}

  // Sets each key's tag.
  Tally count() const {
    std::fill(words_.begin(), words_.end(), 0);
    Tally tally;
    run_kernel(set_, [&]() JOINERY_INLINE {
      std::size_t rows_inside = 0;
      const std::uint32_t size = size_;
      std::uint32_t untouched_from = 0;
      for_each_batch(pieces_, [&](const Rows<Format> rows) JOINERY_INLINE {
        const Offsets offsets(*this, rows);
        if (offsets.ascend && offsets.values[0] >= untouched_from) {
          set_ascending_tags(offsets.values.data(), rows.size);
          rows_inside += rows.size;
          untouched_from = offsets.values[rows.size - 1];
          return;
        }
        for_each_inside(offsets, rows.size,
                        [&rows_inside, words = words_.data()](std::size_t, std::uint32_t offset) JOINERY_INLINE {
                          words[offset / keys_per_range_slot] |= tag(offset);
                          ++rows_inside;
                        });
        for_each_lane(rows.size, [&](std::size_t row) JOINERY_INLINE {
          const std::uint32_t inside = offsets.values[row] < size ? offsets.values[row] : 0;
          untouched_from = inside > untouched_from ? inside : untouched_from;
        });
      });
      std::size_t keys = 0;
      for (const std::uint64_t word : words_) keys += static_cast<std::size_t>(std::popcount(word));
      tally = {keys, rows_inside};
    });
    return tally;
  }

  // Completes the words and places the payloads, given what lies before the stretch and what is in it.
  void scatter(Tally before, Tally own) const {
    run_kernel(set_, [&]() JOINERY_INLINE {
      std::uint64_t rank = before.keys;
      for (std::uint64_t& word : words_) {
        const std::uint64_t tags = word;
        word = rank << tag_bits | tags;
        rank += static_cast<std::uint64_t>(std::popcount(tags));
      }
      table_->layout.has_runs() ? place_runs(before, own) : place_unique();
    });
  }

 private:
  // A batch's offsets into the stretch. Those outside it are its size.
  struct Offsets {
    BatchArray<std::uint32_t> values;
    bool ascend;  // strictly, and all inside

    JOINERY_INLINE Offsets(const RankOrder& order, const Rows<Format>& rows) {
      Leads<Lead> scratch;
      const std::byte* const leads = rows.packed_leads(scratch);
      for_each_lane(rows.size, [this, leads, range = KeyRange{order.low_, order.size_}](std::size_t row)
                                   JOINERY_INLINE { values[row] = range.offset(Leads<Lead>::at(leads, row)); });
      const std::uint32_t last = values[rows.size - 1];
      for (std::uint32_t step = 1; step <= lanes; ++step) values[rows.size - 1 + step] = last + step;
      std::uint32_t descents = 0;
      for_each_lane(rows.size,
                    [&](std::size_t row) JOINERY_INLINE { descents |= values[row + 1] <= values[row] ? 1U : 0U; });
      ascend = descents == 0 && last < order.size_;
    }
  };

  JOINERY_INLINE static std::uint64_t tag(std::uint32_t offset) {
    return std::uint64_t{1} << offset % keys_per_range_slot;
  }

  template <class Step>
  JOINERY_INLINE void for_each_inside(const Offsets& offsets, std::size_t count, const Step& step) const {
    for_each_index(offsets.values.data(), count,
                   [&step, size = size_](std::size_t row, std::uint32_t offset) JOINERY_INLINE {
                     if (offset < size) step(row, offset);
                   });
  }

  // Sorted keys would each wait for the last one's store to their word, so the word stays in a register.
  JOINERY_INLINE void set_ascending_tags(const std::uint32_t* offsets, std::size_t count) const {
    std::uint64_t* const words = words_.data();
    std::size_t slot = offsets[0] / keys_per_range_slot;
    std::uint64_t tags = words[slot];
    for_each_index(offsets, count, [&](std::size_t, std::uint32_t offset) JOINERY_INLINE {
      const bool same_slot = std::exchange(slot, offset / keys_per_range_slot) == offset / keys_per_range_slot;
      tags = (tags & (0 - std::uint64_t{same_slot})) | tag(offset);
      words[slot] = tags;
    });
  }

  JOINERY_INLINE static std::size_t rank_in(const std::uint64_t* words, std::uint32_t offset) {
    return KeyRange::rank(words[offset / keys_per_range_slot], offset);
  }

  JOINERY_INLINE void place_unique() const {
    constexpr std::size_t payload_size = Format::payload_size;
    const std::uint64_t* const words = words_.data();
    std::byte* const payloads = table_->tuples.data();
    for_each_batch(pieces_, [&](const Rows<Format> rows) JOINERY_INLINE {
      const Offsets offsets(*this, rows);
      const std::size_t first = offsets.ascend ? rank_in(words, offsets.values[0]) : 0;
      if (offsets.ascend && rank_in(words, offsets.values[rows.size - 1]) == first + rows.size - 1) {
        if (rows.rest_stride == payload_size) {
          std::memcpy(payloads + first * payload_size, rows.rests, rows.size * payload_size);
          return;
        }
        for (std::size_t row = 0; row < rows.size; ++row) {
          std::memcpy(payloads + (first + row) * payload_size, rows.payload(row), payload_size);
        }
        return;
      }
      for_each_ranked(offsets, rows.size, [=](std::size_t row, std::uint32_t rank) JOINERY_INLINE {
        std::memcpy(payloads + rank * payload_size, rows.payload(row), payload_size);
      });
    });
  }

  // All ranks are found before any is stored through, so that no load waits for a store's address.
  template <class Step>
  JOINERY_INLINE void for_each_ranked(const Offsets& offsets, std::size_t count, const Step& step) const {
    const std::uint64_t* const words = words_.data();
    BatchArray<std::uint32_t> ranks;
    for (std::size_t row = 0; row < count; ++row) {
      ranks[row] = offsets.values[row] < size_ ? low_half(rank_in(words, offsets.values[row])) : no_row;
    }
    for_each_index(ranks.data(), count, [&step](std::size_t row, std::uint32_t rank) JOINERY_INLINE {
      if (rank != no_row) step(row, rank);
    });
  }

  // run_starts[rank + 1] counts a key's rows, then becomes its cursor, and so ends as the next key's start.
  JOINERY_INLINE void place_runs(Tally before, Tally own) const {
    std::uint32_t* const cursors = table_->run_starts.data() + 1;
    std::byte* const payloads = table_->tuples.data();
    std::fill_n(cursors + before.keys, own.keys, 0);
    for_each_batch(pieces_, [&](const Rows<Format> rows) JOINERY_INLINE {
      for_each_ranked(Offsets(*this, rows), rows.size,
                      [=](std::size_t, std::uint32_t rank) JOINERY_INLINE { ++cursors[rank]; });
    });
    std::uint32_t start = low_half(before.rows);
    for (std::uint32_t& cursor : std::span(cursors + before.keys, own.keys)) start += std::exchange(cursor, start);
    for_each_batch(pieces_, [&](const Rows<Format> rows) JOINERY_INLINE {
      for_each_ranked(Offsets(*this, rows), rows.size, [=](std::size_t row, std::uint32_t rank) JOINERY_INLINE {
        std::memcpy(payloads + cursors[rank]++ * Format::payload_size, rows.payload(row), Format::payload_size);
      });
    });
  }

  InstructionSet set_;
  const TableMemory* table_;
  std::span<std::uint64_t> words_;
  Lead low_;
  std::uint32_t size_;
  Pieces<Format> pieces_;
};

}  // namespace joinery::detail
