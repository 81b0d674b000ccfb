// Sorts a build's rows by destination, in two passes. A destination is a partition, or after those a hot key.
//
// Each morsel writes to places of its own, so workers share nothing, and a destination's rows keep the input's order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include <joinery/cpu/table/survey.hpp>

namespace joinery::detail {

class Partitioning {
 public:
  // For a range, `range_shift` turns an offset into its partition.
  Partitioning(const Input& input, std::size_t partitions, unsigned range_shift, const HotKeys& hot)
      : input_(input),
        partitions_(partitions),
        destinations_(partitions + hot.keys().size()),
        range_shift_(range_shift),
        hot_(hot) {}

  std::uint32_t partition_of(std::uint64_t word) const {
    const std::array<std::uint64_t, simd_width> words{word};
    std::array<std::uint32_t, simd_width> partitions{};
    choose_partitions({1, bytes_of(words.data()), nullptr}, partitions.data());
    return partitions[0];
  }

  // The first pass.
  void count_rows() {
    cursors_ = Buffer<std::size_t>::zeroed(input_.morsels.count() * destinations_, input_.options.memory);
    if (destinations_ > 1) chosen_ = Buffer<std::uint16_t>(input_.size, input_.options.memory);
    input_.morsels.for_each([this](std::size_t morsel, std::size_t first, std::size_t end) {
      input_.for_each_batch(first, end, input_.form.has_records(), [&](const Rows& rows) {
        count_batch(rows, std::exchange(first, first + rows.size), &cursors_[morsel * destinations_]);
      });
    });
  }

  std::uint32_t rows_of(std::size_t destination) const {
    std::size_t rows = 0;
    for (std::size_t at = destination; at < cursors_.size(); at += destinations_) rows += cursors_[at];
    return low_half(rows);
  }

  // Between the passes, for each destination. A partition gets words and values, and a hot key only values.
  void set_start(std::size_t destination, void* start) const {
    std::size_t next = address_of(start);
    for (std::size_t at = destination; at < cursors_.size(); at += destinations_) {
      next += std::exchange(cursors_[at], next) * (destination < partitions_ ? input_.word_bytes + 4 : 4);
    }
  }

  // The second pass.
  void write_rows() const {
    input_.morsels.for_each([this](std::size_t morsel, std::size_t first, std::size_t end) {
      std::size_t* const cursors = &cursors_[morsel * destinations_];
      input_.for_each_batch(first, end, true, [&](const Rows& rows) {
        if (input_.word_bytes == 4) {
          write_batch<std::uint32_t>(rows, first, cursors);
        } else {
          write_batch<std::uint64_t>(rows, first, cursors);
        }
        first += rows.size;
      });
    });
  }

 private:
  [[gnu::noinline]] void choose_partitions(const Rows rows, std::uint32_t* chosen) const {
    if (input_.is_range) {
      for_each_row(rows.size,
                   [=, shift = range_shift_](std::size_t i) { chosen[i] = low_half(rows.word(i)) >> shift; });
      return;
    }
    BatchArray<std::uint32_t> tag_indices;
    input_.hash(rows.words, rows.size, chosen, tag_indices.data());
    to_buckets(input_.options.instruction_set, chosen, rows.size, low_half(partitions_), chosen);
  }

  void count_batch(const Rows rows, std::size_t first, std::size_t* counts) const {
    if (destinations_ == 1) {
      *counts += rows.size;
      return;
    }
    BatchArray<std::uint32_t> chosen;
    choose_partitions(rows, chosen.data());
    hot_.divert(input_, rows, low_half(partitions_), chosen.data());
    for_each_row(rows.size,
                 [&chosen, kept = &chosen_[first]](std::size_t i) { kept[i] = static_cast<std::uint16_t>(chosen[i]); });
    for_each_index(chosen.data(), rows.size, [counts](std::size_t /*row*/, std::size_t index) { ++counts[index]; });
  }

  template <class Word>
  void write_batch(const Rows rows, std::size_t first, std::size_t* cursors) const {
    constexpr std::size_t tuple_bytes = sizeof(Word) + 4;
    if (!hot_.keys().empty()) return write_batch_with_hot_keys<Word>(rows, first, cursors);
    BatchArray<std::size_t> tuples;
    if (destinations_ == 1) {
      const std::size_t start = std::exchange(*cursors, *cursors + rows.size * tuple_bytes);
      for_each_row(rows.size, [&tuples, start](std::size_t i) { tuples[i] = start + i * tuple_bytes; });
    } else {
      for_each_index(&chosen_[first], rows.size, [&tuples, cursors](std::size_t i, std::size_t index) {
        tuples[i] = std::exchange(cursors[index], cursors[index] + tuple_bytes);
      });
    }
    for_each_index(tuples.data(), rows.size,
                   [rows](std::size_t i, std::size_t tuple) { write_row<Word>(rows, i, tuple, tuple + sizeof(Word)); });
  }

  template <class Word>
  void write_batch_with_hot_keys(const Rows rows, std::size_t first, std::size_t* cursors) const {
    BatchArray<std::size_t> words;
    BatchArray<std::size_t> values;
    Word unused = 0;
    for_each_index(&chosen_[first], rows.size,
                   [&, cursors, partitions = partitions_](std::size_t i, std::size_t index) {
                     const auto has_word = mask_if<std::size_t>(index < partitions);
                     words[i] = choose(has_word, cursors[index], address_of(&unused));
                     values[i] = cursors[index] + (sizeof(Word) & has_word);
                     cursors[index] = values[i] + 4;
                   });
    for_each_target(
        rows.size, [&](std::size_t i) { return std::pair(words[i], values[i]); },
        [rows](std::size_t i, auto addresses) { write_row<Word>(rows, i, addresses.first, addresses.second); });
  }

  template <class Word>
  static void write_row(const Rows rows, std::size_t i, std::size_t word_address, std::size_t value_address) {
    prefetch(nullptr, value_address + 2 * cache_line);
    store(reinterpret_cast<void*>(word_address), static_cast<Word>(rows.word(i)));  // NOLINT(performance-no-int-to-ptr)
    store(reinterpret_cast<void*>(value_address), rows.values[i]);                  // NOLINT(performance-no-int-to-ptr)
  }

  const Input& input_;
  std::size_t partitions_;
  std::size_t destinations_;
  unsigned range_shift_;
  const HotKeys& hot_;
  Buffer<std::uint16_t> chosen_;  // each morsel's rows' destinations, from its first position on
  Buffer<std::size_t> cursors_;   // for each morsel and destination: a count, and then an address
};

}  // namespace joinery::detail
