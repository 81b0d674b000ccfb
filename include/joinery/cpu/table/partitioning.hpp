// Sorts a build's rows by destination, in two passes. A destination is a partition, or after those a hot key.
//
// Each morsel writes to places of its own, so workers share nothing, and a destination's rows keep the input's order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include <joinery/cpu/table/survey.hpp>

namespace joinery::detail {

class Partitioning {
 public:
  // For a range, `range_shift` turns an offset into its partition.
  Partitioning(const Input& input, std::size_t partitions, unsigned range_shift, const HotKeys& hot)
      : input_(input),
        partitions_(partitions),
        destinations_(partitions + hot.size()),
        cursor_count_(input.morsels.count() * destinations_),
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
    cursors_ = scratch_.room_for<std::size_t>(cursor_count_, input_.options.memory);
    std::memset(cursors_, 0, cursor_count_ * sizeof *cursors_);
    if (destinations_ > 1) chosen_ = Buffer<std::uint16_t>(input_.size, input_.options.memory);
    input_.morsels.for_each([this](std::size_t morsel, std::size_t first, std::size_t end) {
      input_.for_each_batch(first, end, input_.form.has_records(), [&](const Rows& rows) {
        count_batch(rows, std::exchange(first, first + rows.size), &cursors_[morsel * destinations_]);
      });
    });
  }

  std::uint32_t rows_of(std::size_t destination) const {
    std::size_t rows = 0;
    for (std::size_t at = destination; at < cursor_count_; at += destinations_) rows += cursors_[at];
    return low_half(rows);
  }

  // Between the passes, for each destination. A partition gets words and values, and a hot key only values.
  void set_start(std::size_t destination, void* start) const {
    std::size_t next = address_of(start);
    for (std::size_t at = destination; at < cursor_count_; at += destinations_) {
      next += std::exchange(cursors_[at], next) * (destination < partitions_ ? input_.word_bytes + 4 : 4);
    }
  }

  // The second pass.
  void write_rows() const {
    input_.morsels.for_each([this](std::size_t morsel, std::size_t first, std::size_t end) {
      std::size_t* const cursors = &cursors_[morsel * destinations_];
      input_.for_each_batch(first, end, true, [&](const Rows& rows) {
        write_batch(rows, std::exchange(first, first + rows.size), cursors);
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

  void write_batch(const Rows rows, std::size_t first, std::size_t* cursors) const {
    const std::size_t word_bytes = input_.word_bytes;
    if (destinations_ == 1) {
      const std::size_t start = std::exchange(*cursors, *cursors + rows.size * (word_bytes + 4));
      for (std::size_t i = 0; i < rows.size; ++i) {
        std::byte* const row = bytes_at(start) + i * (word_bytes + 4);
        store(row, rows.word(i));
        store(row + word_bytes, rows.values[i]);  // over the high half of a 4-byte word
      }
      return;
    }
    const std::uint16_t* const chosen = &chosen_[first];
    const auto word_bytes_of = [word_bytes, partitions = partitions_](std::size_t destination) JOINERY_INLINE {
      return word_bytes & mask_if<std::size_t>(destination < partitions);
    };
    BatchArray<std::size_t> addresses;
    for_each_index(chosen, rows.size, [=, &addresses](std::size_t i, std::size_t destination) JOINERY_INLINE {
      addresses[i] = std::exchange(cursors[destination], cursors[destination] + word_bytes_of(destination) + 4);
    });
    // A hot key's row keeps only its value. To avoid a branch, its word is written there first, and then overwritten.
    for_each_index(addresses.data(), rows.size, [=](std::size_t i, std::size_t address) JOINERY_INLINE {
      const std::size_t own_bytes = word_bytes_of(chosen[i]);
      prefetch(bytes_at(address), 2 * cache_line);
      store(bytes_at(address) + own_bytes / 8 * 4, high_half(rows.word(i)));
      store(bytes_at(address), low_half(rows.word(i)));
      store(bytes_at(address) + own_bytes, rows.values[i]);
    });
  }

  static std::byte* bytes_at(std::size_t address) {
    return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
  }

  const Input& input_;
  std::size_t partitions_;
  std::size_t destinations_;
  std::size_t cursor_count_;
  unsigned range_shift_;
  const HotKeys& hot_;
  Buffer<std::uint16_t> chosen_;    // each morsel's rows' destinations, from its first position on
  std::size_t* cursors_ = nullptr;  // for each morsel and destination: a count, and then an address
  Scratch scratch_;
};

}  // namespace joinery::detail
