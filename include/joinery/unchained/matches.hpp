// What a search finds for a batch of keys, and its expansion into pairs.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include <joinery/host/selection.hpp>
#include <joinery/unchained/layout.hpp>

namespace joinery::detail {

// How many rows a prefetch runs ahead of its use. From 16 to 64, the times were level.
inline constexpr std::size_t prefetch_distance = 32;

// Table sizes at which, by measurement, another loop gets faster: up to the first, one without stages;
// from the second, prefetching for one load a key; and from the third, for two.
inline constexpr std::size_t l1_table_bytes = std::size_t{128} << 10;
inline constexpr std::size_t cached_table_bytes = std::size_t{512} << 10;
inline constexpr std::size_t uncached_table_bytes = std::size_t{4} << 20;

// Keys with one row are kept apart from runs, because their pairs need no expansion.
template <std::size_t payload_size>
struct Matches {
  // A small payload is copied while its line is at hand. A large one is named by its offset.
  static constexpr bool holds_payloads = payload_size == 4 || payload_size == 8;
  using Single = std::conditional_t<payload_size == 4, std::uint32_t, std::uint64_t>;

  JOINERY_INLINE static Single single_at(const std::byte* tuples, std::uint64_t offset) {
    if constexpr (holds_payloads) {
      return load<Single>(tuples + offset);
    } else {
      return offset;
    }
  }

  std::size_t single_count = 0;
  std::size_t run_count = 0;
  bool every_key_is_single = false;  // and single_keys counts up from 0
  Selection single_keys;             // indices into the batch
  Selection run_keys;
  BatchArray<Single> singles;
  BatchArray<Run> runs;

  std::size_t key_count() const { return single_count + run_count; }

  void clear() {
    single_count = run_count = 0;
    every_key_is_single = false;
  }

  // Moves the runs of one row to the singles.
  JOINERY_INLINE void split_off_singles(const std::byte* tuples) {
    Flags is_single;
    for (std::size_t i = 0; i < run_count; ++i) is_single[i] = runs[i].rows == 1;
    Selection chosen;
    single_count = select_flags(is_single, run_count, true, chosen);
    if (single_count == 0) return;
    for (std::size_t i = 0; i < single_count; ++i) {
      single_keys[i] = run_keys[chosen[i]];
      singles[i] = single_at(tuples, runs[chosen[i]].offset);
    }
    run_count = select_flags(is_single, run_count, false, chosen);
    for (std::size_t i = 0; i < run_count; ++i) {
      run_keys[i] = run_keys[chosen[i]];
      runs[i] = runs[chosen[i]];
    }
  }
};

// What to write for a key of a batch: positions[key] if there are positions, and else first + key.
struct Labels {
  const std::uint32_t* positions;
  std::uint32_t first;

  JOINERY_INLINE std::uint32_t operator()(std::size_t key) const {
    return positions != nullptr ? positions[key] : first + low_half(key);
  }

  JOINERY_INLINE void write(const std::uint16_t* keys, std::size_t count, std::uint32_t* labels) const {
    if (positions == nullptr) {
      for_each_row(count, [=, first = first](std::size_t i) JOINERY_INLINE { labels[i] = first + keys[i]; });
    } else {
      JOINERY_UNROLL(4)
      for (std::size_t i = 0; i < count; ++i) labels[i] = positions[keys[i]];
    }
  }
};

// Writes the pairs of some Matches, a buffer at a time. It uses up the runs as it goes.
template <std::size_t payload_size>
class PairWriter {
  using Found = Matches<payload_size>;

 public:
  void restart() { next_single_ = next_run_ = 0; }
  bool done(const Found& found) const { return next_single_ == found.single_count && next_run_ == found.run_count; }

  // Drops the pairs that are left, and counts them.
  std::uint64_t skip_all(const Found& found) {
    std::uint64_t pairs = found.single_count - next_single_;
    for (; next_run_ < found.run_count; ++next_run_) pairs += found.runs[next_run_].rows;
    next_single_ = found.single_count;
    return pairs;
  }

  // Offers each key's payloads to accepts(key, payload) until it takes one, and drops the others.
  // Stops after `most` offers, and returns their number.
  template <class Accepts>
  std::size_t offer_until_taken(Found& found, const std::byte* tuples, std::size_t most, const Accepts& accepts) {
    static_assert(Found::holds_payloads);
    std::size_t offers = found.single_count - next_single_;
    for (; next_single_ < found.single_count; ++next_single_)
      accepts(found.single_keys[next_single_], found.singles[next_single_]);
    for (; next_run_ < found.run_count; ++next_run_) {
      prefetch(tuples, found.runs[std::min(next_run_ + runs_ahead, found.run_count - 1)].offset);
      for (Run& run = found.runs[next_run_]; run.rows != 0; run = {run.offset + payload_size, run.rows - 1}) {
        if (offers++ >= most) return offers;
        if (accepts(found.run_keys[next_run_], Found::single_at(tuples, run.offset))) break;
      }
    }
    return offers;
  }

  // May scribble on the buffers beyond the pairs that it returns, but not beyond `room`.
  std::size_t write(InstructionSet set, Found& found, const std::byte* tuples, Labels labels, std::uint32_t* rows,
                    std::byte* payloads, std::size_t room) {
    std::size_t written = 0;
    run_kernel(set, [&]<class L>(L) JOINERY_INLINE {
      written = write_singles(found, tuples, labels, rows, payloads, room);
      written +=
          write_runs<L>(found, tuples, labels, rows + written, payloads + written * payload_size, room - written);
    });
    return written;
  }

 private:
  // Copying a fixed line's worth spares a short run the branch on its length.
  static constexpr std::size_t stride = std::clamp<std::size_t>(cache_line / payload_size, 1, lanes);
  static constexpr std::size_t runs_ahead = 12;

  JOINERY_INLINE std::size_t write_singles(const Found& found, const std::byte* tuples, Labels labels,
                                           std::uint32_t* rows, std::byte* payloads, std::size_t room) {
    const std::size_t from = next_single_;
    const std::size_t count = std::min(room, found.single_count - from);
    if (count == 0) return 0;
    if (!found.every_key_is_single) {
      labels.write(&found.single_keys[from], count, rows);
    } else if (labels.positions != nullptr) {
      std::memcpy(rows, labels.positions + from, count * sizeof(std::uint32_t));
    } else {
      for_each_row(count,
                   [rows, first = labels(from)](std::size_t i) JOINERY_INLINE { rows[i] = first + low_half(i); });
    }
    if constexpr (Found::holds_payloads) {
      std::memcpy(payloads, &found.singles[from], count * payload_size);
    } else {
      for (std::size_t i = 0; i < count; ++i) {
        const std::uint64_t ahead = found.singles[std::min(from + i + runs_ahead, found.single_count - 1)];
        prefetch(tuples, ahead);
        prefetch(tuples, ahead + payload_size - 1);
        std::memcpy(payloads + i * payload_size, tuples + found.singles[from + i], payload_size);
      }
    }
    next_single_ += count;
    return count;
  }

  template <class L>
  JOINERY_INLINE std::size_t write_runs(Found& found, const std::byte* tuples, Labels labels, std::uint32_t* rows,
                                        std::byte* payloads, std::size_t room) {
    const std::size_t run_count = found.run_count;
    std::size_t written = 0;
    std::size_t index = next_run_;
    for (; index < run_count && written < room; ++index) {
      const Run ahead = found.runs[std::min(index + runs_ahead, run_count - 1)];
      prefetch(tuples, ahead.offset);
      prefetch(tuples, ahead.offset + stride * payload_size - 1);

      const Run run = found.runs[index];
      const std::uint32_t row = labels(found.run_keys[index]);
      const std::size_t count = std::min<std::size_t>(run.rows, room - written);
      copy_run<L>(tuples + run.offset, count, row, rows + written, payloads + written * payload_size, room - written);
      written += count;
      if (count < run.rows) {
        found.runs[index] = {run.offset + count * payload_size, run.rows - low_half(count)};
        break;
      }
    }
    next_run_ = index;
    return written;
  }

  template <class L>
  JOINERY_INLINE static void fill_stride(std::uint32_t* rows, std::uint32_t row) {
    if constexpr (stride % L::width == 0) {
      JOINERY_UNROLL(4)
      for (std::size_t i = 0; i < stride; i += L::width) L::store(rows + i, typename L::Vector{} + row);
    } else {
      std::fill_n(rows, stride, row);
    }
  }

  template <class L>
  JOINERY_INLINE static void copy_stride(std::byte* payloads, const std::byte* source) {
    constexpr std::size_t vector_bytes = sizeof(typename L::Vector);
    if constexpr (stride * payload_size == cache_line) {
      JOINERY_UNROLL(4)
      for (std::size_t at = 0; at < cache_line; at += vector_bytes) {
        typename L::Vector part;
        L::load(part, source + at);
        L::store(payloads + at, part);
      }
    } else {
      std::memcpy(payloads, source, stride * payload_size);
    }
  }

  template <class L>
  JOINERY_INLINE static void copy_run(const std::byte* source, std::size_t count, std::uint32_t row,
                                      std::uint32_t* rows, std::byte* payloads, std::size_t room) {
    if (count <= stride && room >= stride) {
      fill_stride<L>(rows, row);
      copy_stride<L>(payloads, source);
    } else if (count >= stride) {
      // One buffer at a time, in whole lines between an unaligned first and last stride.
      const auto in_strides = [count](const void* buffer, std::size_t element_size, const auto& write) JOINERY_INLINE {
        write(0);
        const std::size_t past_line = reinterpret_cast<std::uintptr_t>(buffer) % cache_line / element_size % stride;
        for (std::size_t done = stride - past_line; done + stride < count; done += stride) write(done);
        write(count - stride);
      };
      in_strides(rows, sizeof row, [=](std::size_t done) JOINERY_INLINE { fill_stride<L>(rows + done, row); });
      in_strides(payloads, payload_size, [=](std::size_t done) JOINERY_INLINE {
        copy_stride<L>(payloads + done * payload_size, source + done * payload_size);
      });
    } else {
      std::fill_n(rows, count, row);
      std::memcpy(payloads, source, count * payload_size);
    }
  }

  std::size_t next_single_ = 0;
  std::size_t next_run_ = 0;
};

}  // namespace joinery::detail
