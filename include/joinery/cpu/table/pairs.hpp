// Expands what a search has found for a batch into pairs, in the batch's order, a buffer at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include <joinery/cpu/table/layout.hpp>

namespace joinery::detail {

enum class Wanted : std::uint8_t { hits, misses, all };

// As select_rows(), for the rows that have a value, those that have none, or all.
[[gnu::noinline]] inline std::size_t select_wanted(InstructionSet set, std::uint32_t* values, std::size_t size,
                                                   Wanted wanted, std::uint32_t first, std::uint32_t* rows,
                                                   std::uint32_t* selected_values) {
  if (wanted != Wanted::all) {
    return select_rows(set, values, size, {no_row, wanted == Wanted::misses}, first, rows, selected_values);
  }
  count_up(first, size, rows);
  std::memmove(selected_values, values, size * sizeof *values);
  return size;
}

// Pairs, or room for them. A payload is given as it is, or if the table has a payload array, by its index.
struct PairBuffers {
  std::uint32_t* rows;
  std::uint32_t* payloads;  // null if only the rows are wanted, which are then given once each
  std::size_t size;
};

// Writes eight pairs of one row.
JOINERY_INLINE inline void pair_eight(Portable /*set*/, std::uint32_t row, const std::uint32_t* source,
                                      std::uint32_t* rows, std::uint32_t* payloads) {
  for (std::size_t i = 0; i < simd_width; ++i) rows[i] = row;
  std::memcpy(payloads, source, simd_width * sizeof(std::uint32_t));
}

#if defined(JOINERY_AVX2)
JOINERY_AVX2 inline void pair_eight(Avx2 /*set*/, std::uint32_t row, const std::uint32_t* source, std::uint32_t* rows,
                                    std::uint32_t* payloads) {
  avx2::store(rows, avx2::Lanes{} + row);
  avx2::store(payloads, avx2::load(source));
}
#endif

class PendingPairs {
 public:
  bool empty() const { return next_ == count_; }

  bool has_runs() const { return has_runs_; }

  // The next row to be written.
  std::uint32_t front() const { return rows_[next_]; }

  // Takes the rows, numbered from `first`, that are wanted. A value of no_row gives one pair with it.
  void select(InstructionSet set, std::uint32_t* values, std::size_t size, Wanted wanted, std::uint32_t first) {
    next_ = 0;
    count_ = select_wanted(set, values, size, wanted, first, rows_.data(), values_.data());
    has_runs_ = false;
  }

  // Replaces the numbers of runs with where they start.
  [[gnu::noinline]] void find_runs(const Layout& layout) {
    const std::uint32_t first_run = layout.first_run;
    const std::uint32_t runs = layout.runs();
    const std::uint32_t* const starts = layout.run_starts();
    std::uint32_t* const values = values_.data();
    std::uint32_t* const lengths = lengths_.data();
    has_runs_ = runs != 0 && any_row(count_, [=](std::size_t i) { return values[i] - first_run < runs; });
    if (!has_runs_) return;
    const auto run_of = [=](std::size_t i) { return starts + std::min(values[i] - first_run, runs - 1); };
    const bool prefetches = layout.bytes(Part::run_starts) > unprefetched_bytes;
    for_each_prefetched(
        count_, [=](std::size_t i) JOINERY_INLINE { prefetch(run_of(i)); },
        [=](std::size_t i) JOINERY_INLINE {
          const std::uint32_t value = values[i];
          const std::uint32_t is_run = mask_if(value - first_run < runs);
          const std::uint32_t start = run_of(i)[0];
          lengths[i] = (run_of(i)[1] - start) & is_run;
          values[i] = choose(is_run, start, value);
        },
        prefetches);
  }

  // Drops the pairs that are left, and counts them.
  std::uint64_t skip_all() {
    std::uint64_t pairs = count_ - next_;
    if (has_runs_) {
      for (std::size_t i = next_; i < count_; ++i) pairs += rows_left(i) - 1;
    }
    next_ = count_;
    return pairs;
  }

  // Returns the number of pairs written. It may scribble on the rest of the room.
  [[gnu::noinline]] std::size_t write(InstructionSet set, const Layout& layout, PairBuffers to) {
    if (!has_runs_) {
      const std::size_t count = std::min(to.size, count_ - next_);
      std::memcpy(to.rows, &rows_[next_], count * sizeof(std::uint32_t));
      if (to.payloads != nullptr) std::memcpy(to.payloads, &values_[next_], count * sizeof(std::uint32_t));
      next_ += count;
      return count;
    }
    if (layout.has_payload_array != 0) return write_each(layout, to, no_row);
    return run_kernel(set, [this, to, &layout](auto isa) JOINERY_INLINE { return write_runs(isa, layout, to); });
  }

  // For kinds that stop at a row's first match. Writes at most `width` pairs of each row, and goes on to the next.
  [[gnu::noinline]] std::size_t write_each(const Layout& layout, PairBuffers to, std::uint32_t width) {
    const bool gives_indices = layout.has_payload_array != 0;
    std::size_t written = 0;
    while (next_ < count_ && written < to.size) {
      const std::uint32_t wanted = std::min(rows_left(next_), width);
      const std::uint32_t count = low_half(std::min<std::size_t>(wanted, to.size - written));
      const bool is_run = has_runs_ && lengths_[next_] != 0;
      for (std::uint32_t index = values_[next_], end = index + count; index != end; ++index, ++written) {
        to.rows[written] = rows_[next_];
        to.payloads[written] = is_run && !gives_indices ? layout.get<std::uint32_t>(Part::payloads)[index] : index;
      }
      const std::size_t row = count == wanted ? next_++ : next_;
      if (count == rows_left(row)) {
        rows_[row] = no_row;
      } else {
        take_from_run(row, count);
      }
    }
    return written;
  }

  // After write_each() has reached the end: starts again with the rows that have pairs left, if is_open(row).
  template <class IsOpen>
  void restart(const IsOpen& is_open) {
    const std::size_t count = std::exchange(count_, 0);
    next_ = 0;
    for (std::size_t i = 0; i < count; ++i) {
      if (rows_[i] == no_row || !is_open(rows_[i])) continue;
      rows_[count_] = rows_[i];
      values_[count_] = values_[i];
      lengths_[count_++] = lengths_[i];
    }
  }

 private:
  static constexpr std::size_t runs_ahead = prefetch_distance / 2;

  std::uint32_t rows_left(std::size_t i) const { return has_runs_ && lengths_[i] != 0 ? lengths_[i] : 1; }

  void take_from_run(std::size_t i, std::uint32_t rows) {
    values_[i] += rows;
    lengths_[i] -= rows;
  }

  // It is 1.5 times as fast as write_each() on runs of ten rows.
  JOINERY_INLINE std::size_t write_runs(auto isa, const Layout& layout, const PairBuffers to) {
    const auto* const payloads = layout.get<std::uint32_t>(Part::payloads);
    const bool prefetches = layout.bytes(Part::payloads) > cached_bytes;
    const std::size_t count = count_;
    std::size_t written = 0;
    std::size_t i = next_;
    for (; i < count; ++i) {
      if (prefetches && i + runs_ahead < count) prefetch_run(payloads, i + runs_ahead);
      const std::uint32_t row = rows_[i];
      // Runs and single rows may alternate at random.
      const auto is_run = mask_if<std::size_t>(lengths_[i] != 0);
      const std::size_t length = lengths_[i] + (is_run + 1);  // adds 1 for a single row, and wraps to 0 for a run
      const std::uintptr_t address =
          choose(is_run, address_of(payloads) + values_[i] * sizeof no_row, address_of(&values_[i]));
      const auto* const source = reinterpret_cast<const std::uint32_t*>(address);  // NOLINT(performance-no-int-to-ptr)
      const PairBuffers room{to.rows + written, to.payloads + written, to.size - written};
      if (length <= 2 * simd_width && room.size >= 2 * simd_width) [[likely]] {
        const std::size_t last_eight = std::max(length, simd_width) - simd_width;
        pair_eight(isa, row, source, room.rows, room.payloads);
        pair_eight(isa, row, source + last_eight, room.rows + last_eight, room.payloads + last_eight);
        written += length;
        continue;
      }
      const std::size_t taken = std::min(length, room.size);
      copy_run(isa, row, source, {room.rows, room.payloads, taken});
      written += taken;
      if (taken == length) continue;
      take_from_run(i, low_half(taken));
      break;
    }
    next_ = i;
    return written;
  }

  JOINERY_INLINE void prefetch_run(const std::uint32_t* payloads, std::size_t i) const {
    const std::uint32_t* const run = payloads + (values_[i] & mask_if(lengths_[i] != 0));
    prefetch(run);
    prefetch(run + std::min(std::max<std::size_t>(lengths_[i], simd_width), 2 * simd_width) - 1);
  }

  // Fills the room exactly.
  JOINERY_INLINE static void copy_run(auto isa, std::uint32_t row, const std::uint32_t* source, PairBuffers to) {
    if (to.size < simd_width) {
      for (std::size_t at = 0; at < to.size; ++at) {
        to.rows[at] = row;
        to.payloads[at] = source[at];
      }
      return;
    }
    // Aligned stores between an unaligned first and last.
    const auto copy_eight = [=](std::size_t at)
                                JOINERY_INLINE { pair_eight(isa, row, source + at, to.rows + at, to.payloads + at); };
    copy_eight(0);
    for (std::size_t at = simd_width - address_of(to.rows) / 4 % simd_width; at + simd_width < to.size;
         at += simd_width) {
      copy_eight(at);
    }
    copy_eight(to.size - simd_width);
  }

  std::size_t count_ = 0;
  std::size_t next_ = 0;
  bool has_runs_ = false;
  BatchArray<std::uint32_t> rows_;
  BatchArray<std::uint32_t> values_;   // a payload, or where a run goes on
  BatchArray<std::uint32_t> lengths_;  // what is left of a run, and 0 for a payload
};

}  // namespace joinery::detail
