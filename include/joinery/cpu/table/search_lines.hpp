// Finds a batch of words in a hashed table, in stages that do not branch on the data.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include <joinery/cpu/table/lookup.hpp>
#include <joinery/cpu/table/vector_hash.hpp>

namespace joinery::detail {

// From here on lines come from memory, and not from L3.
inline constexpr std::size_t uncached_bytes = std::size_t{24} << 20;

// The hit rate, in sixteenths, below which a batch is faster with the tags tested first.
inline std::size_t tags_first_below_sixteenths(const Layout& layout) {
  const std::size_t bytes = layout.bytes(Part::lines);
  return bytes <= cached_bytes ? 0 : bytes <= uncached_bytes ? 3 : 5;
}

template <class Word>
class LineSearch {
 public:
  // `hashed` is what the table's hash is taken of: the words themselves, or the hashes that the user's hasher gave.
  LineSearch(InstructionSet set, const Layout& layout, const std::byte* words, const std::byte* hashed,
             std::uint32_t* values)
      : set_(set), layout_(layout), words_(words), hashed_(hashed), values_(values) {}

  // Gives each word's value, or no_row.
  void run(std::size_t count) {
    if (layout_.kind == LayoutKind::compact) {
      test_tags(count);
    } else if (expects_hits(count)) {
      search_home_lines(count);
      select(values_, count, overflowed);
    } else {
      test_tags(count);
      search_selected_lines();
      keep_values_between(overflowed, overflowed);  // only these may lie in another line
    }
    if (selected_ != 0) search_through_directory();
  }

 private:
  static constexpr std::size_t tuples = Line::tuples(sizeof(Word));
  static constexpr std::size_t sampled_rows = 32;

  // Each batch is sampled afresh, so a cursor has nothing to learn and a table no state to share.
  bool expects_hits(std::size_t count) {
    const std::size_t sixteenths = tags_first_below_sixteenths(layout_);
    if (sixteenths == 0 || count < 4 * sampled_rows) return true;
    test_tags(sampled_rows);
    return 16 * selected_ >= sixteenths * sampled_rows;
  }

  // Hashing, prefetching and comparing trail each other in one loop, so that the memory system is never idle.
  void search_home_lines(std::size_t count) {
    run_kernel(set_, [count, hash = WordHash(layout_.hash_seed), slots = layout_.slots, lines = layout_.lines(),
                      prefetches = layout_.bytes(Part::lines) > unprefetched_bytes, words = words_, hashed = hashed_,
                      homes = line_of_.data(), values = values_](auto isa) JOINERY_INLINE {
      const std::size_t lag = lag_for(prefetches);
      for (std::size_t first = 0; first < count + lag; first += simd_width) {
        if (first < count) {
          prefetch(hashed, first * sizeof(Word) + stream_distance);
          hash_eight<Word>(isa, hash, hashed + first * sizeof(Word), homes + first, nullptr);
          bucket_eight(isa, homes + first, slots, homes + first);
        }
        if (prefetches) {
          for_eight(first - simd_width, count, [&](std::size_t i) JOINERY_INLINE { prefetch(lines + homes[i]); });
        }
        for_eight(first - lag, count, [&](std::size_t i) JOINERY_INLINE {
          values[i] = search_line<Word>(isa, lines[homes[i]], words + i * sizeof(Word));
        });
      }
    });
  }

  // Selects the rows whose tags pass, with their slots in line_of_, and gives all rows no_row.
  //
  // Tags beyond L2 are prefetched, since L3 may be small or busy. With 8 MiB of it, that was 2.7 times as fast.
  void test_tags(std::size_t count) {
    BatchArray<std::uint32_t> missing_tags;  // those of each row that its slot lacks
    run_kernel(
        set_, [count, hash = WordHash(layout_.hash_seed), slots = layout_.slots, filter = TagFilter(layout_),
               hashed = hashed_, homes = line_of_.data(), missing = missing_tags.data()](auto isa) JOINERY_INLINE {
          const bool prefetches = filter.tags.stride * filter.slots > cached_bytes;
          const std::size_t lag = lag_for(prefetches);
          BatchArray<std::uint32_t> tag_slots;
          BatchArray<std::uint32_t> tag_indices;
          for (std::size_t first = 0; first < count + lag; first += simd_width) {
            if (first < count) {
              prefetch(hashed, first * sizeof(Word) + stream_distance);
              hash_eight<Word>(isa, hash, hashed + first * sizeof(Word), homes + first, &tag_indices[first]);
              bucket_eight(isa, homes + first, filter.slots, &tag_slots[first]);
              bucket_eight(isa, homes + first, slots, homes + first);
            }
            if (prefetches) {
              for_eight(first - simd_width, count,
                        [&](std::size_t i) JOINERY_INLINE { prefetch(filter.tags[tag_slots[i]]); });
            }
            for_eight(first - lag, count, [&](std::size_t i) JOINERY_INLINE {
              missing[i] = tag_pattern(tag_indices[i]) & ~std::uint32_t{load<std::uint16_t>(filter.tags[tag_slots[i]])};
            });
          }
        });
    select(missing_tags.data(), count, 0);
    std::memset(values_, 0xff, count * sizeof no_row);
  }

  void select(const std::uint32_t* values, std::size_t count, std::uint32_t wanted) {
    selected_ = select_rows(set_, values, count, {wanted, true}, 0, selection_.data(), unused_.data());
  }

  void search_selected_lines() {
    run_kernel(set_, [count = selected_, rows = selection_.data(), lines = layout_.lines(), line_of = line_of_.data(),
                      words = words_, values = values_](auto isa) JOINERY_INLINE {
      for_each_prefetched(
          count, [=](std::size_t i) JOINERY_INLINE { prefetch(lines + line_of[rows[i]]); },
          [=](std::size_t i) JOINERY_INLINE {
            values[rows[i]] = search_line<Word>(isa, lines[line_of[rows[i]]], words + rows[i] * sizeof(Word));
          });
    });
  }

  // Keeps the selected rows whose values are from `least` to `greatest`.
  [[gnu::noinline]] void keep_values_between(std::uint32_t least, std::uint32_t greatest) {
    for (std::size_t i = 0; i < selected_; ++i) {
      selection_[i] |= mask_if(values_[selection_[i]] - least > greatest - least);
    }
    selected_ = select_rows(set_, selection_.data(), selected_, {no_row, false}, 0, unused_.data(), selection_.data());
  }

  // The selected rows have their slots in line_of_. Each round searches one more line of those slots.
  void search_through_directory() {
    const bool has_searched_home = layout_.kind == LayoutKind::home_lines;
    const std::uint64_t* const directory = layout_.directory();
    for_each_prefetched(
        selected_,
        [&, lines = layout_.lines()](std::size_t i) JOINERY_INLINE {
          if (!has_searched_home) return;
          prefetch(directory + line_of_[selection_[i]]);
          prefetch(lines + line_of_[selection_[i]] + 1);
        },
        [&](std::size_t i) JOINERY_INLINE {
          const std::uint32_t row = selection_[i];
          const std::uint32_t slot = line_of_[row];
          const std::uint32_t first = low_half(pointer_of(directory[slot]) / tuples);
          const std::uint32_t last =
              low_half((std::max<std::uint64_t>(pointer_of(directory[slot + 1]), 1) - 1) / tuples);
          last_line_of_[row] = last;
          line_of_[row] = std::min(first + (has_searched_home && first == slot ? 1 : 0), last);
        });
    while (selected_ != 0) {
      search_selected_lines();
      keep_values_between(layout_.first_sentinel(), no_row);
      move_to_next_lines();
    }
  }

  // The selected rows have missed. Those whose slot has no further line are absent.
  void move_to_next_lines() {
    std::size_t kept = 0;
    for (std::size_t i = 0; i < selected_; ++i) {
      const std::uint32_t row = selection_[i];
      selection_[kept] = row;
      values_[row] = no_row;
      kept += line_of_[row] != last_line_of_[row] ? 1U : 0U;
      ++line_of_[row];
    }
    selected_ = kept;
  }

  InstructionSet set_;
  const Layout& layout_;
  const std::byte* words_;
  const std::byte* hashed_;
  std::uint32_t* values_;

  // The rows that are still open, and for each row, the next and the last line to search.
  std::size_t selected_ = 0;
  BatchArray<std::uint32_t> selection_;
  BatchArray<std::uint32_t> line_of_;
  BatchArray<std::uint32_t> last_line_of_;
  BatchArray<std::uint32_t> unused_;  // for the one of select_rows()'s two results that is not wanted
};

}  // namespace joinery::detail
