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
    const auto run_of = [=](std::size_t i) { return std::min(values[i] - first_run, runs - 1); };
    for_each_prefetched(
        count_, [=](std::size_t i) JOINERY_INLINE { prefetch(starts + run_of(i)); },
        [=](std::size_t i) JOINERY_INLINE {
          const std::uint32_t is_run = mask_if(values[i] - first_run < runs);
          const std::uint32_t* const run = starts + run_of(i);
          lengths[i] = (run[1] - run[0]) & is_run;
          values[i] = choose(is_run, run[0], values[i]);
        });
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
    return run_kernel(set, [this, to, payloads = layout.get<std::uint32_t>(Part::payloads)](auto isa)
                               JOINERY_INLINE { return write_runs(isa, payloads, to); });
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

  JOINERY_INLINE std::size_t write_runs(auto isa, const std::uint32_t* payloads, const PairBuffers to) {
    const std::size_t count = count_;
    std::size_t written = 0;
    std::size_t i = next_;
    for (; i < count && written < to.size; ++i) {
      const std::size_t later = std::min(i + runs_ahead, count - 1);
      const std::uint32_t* const later_run = payloads + (values_[later] & mask_if(lengths_[later] != 0));
      prefetch(later_run);
      prefetch(later_run + std::min(std::max<std::size_t>(lengths_[later], simd_width), 2 * simd_width) - 1);

      const std::size_t length = std::max<std::size_t>(lengths_[i], 1);
      const std::uint32_t* const source = lengths_[i] != 0 ? payloads + values_[i] : &values_[i];
      const std::size_t taken = std::min(length, to.size - written);
      copy_run(isa, rows_[i], source, taken, {to.rows + written, to.payloads + written, to.size - written});
      written += taken;
      if (taken == length) continue;
      take_from_run(i, low_half(taken));
      break;
    }
    next_ = i;
    return written;
  }

  JOINERY_INLINE static void copy_run(auto isa, std::uint32_t row, const std::uint32_t* source, std::size_t count,
                                      PairBuffers to) {
    const auto copy_eight = [=](std::size_t at)
                                JOINERY_INLINE { pair_eight(isa, row, source + at, to.rows + at, to.payloads + at); };
    if (count <= 2 * simd_width && to.size >= 2 * simd_width) {
      copy_eight(0);
      copy_eight(std::max(count, simd_width) - simd_width);
    } else if (count >= simd_width) {
      // Aligned stores between an unaligned first and last.
      copy_eight(0);
      for (std::size_t at = simd_width - address_of(to.rows) / 4 % simd_width; at + simd_width < count;
           at += simd_width) {
        copy_eight(at);
      }
      copy_eight(count - simd_width);
    } else {
      for (std::size_t at = 0; at < count; ++at) {
        to.rows[at] = row;
        to.payloads[at] = source[at];
      }
    }
  }

  std::size_t count_ = 0;
  std::size_t next_ = 0;
  bool has_runs_ = false;
  BatchArray<std::uint32_t> rows_;
  BatchArray<std::uint32_t> values_;   // a payload, or where a run goes on
  BatchArray<std::uint32_t> lengths_;  // what is left of a run, and 0 for a payload
};

}  // namespace joinery::detail
