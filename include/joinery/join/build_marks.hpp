// Which build rows have matched, set by any number of probing threads.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include <joinery/host/memory.hpp>
#include <joinery/host/selection.hpp>

namespace joinery::detail {

class BuildMarks {
 public:
  BuildMarks(std::size_t rows, bool has_runs, std::pmr::memory_resource* memory)
      : matched_(ceil_div(rows, 64), memory), whole_runs_(has_runs ? matched_.size() : 0, memory) {
    std::fill_n(matched_.data(), matched_.size(), 0);
    std::fill_n(whole_runs_.data(), whole_runs_.size(), 0);
  }

  // Marks up to batch_rows rows. Only unmarked ones are written, so that threads do not fight over lines.
  void mark(const std::uint32_t* rows, std::size_t count) const {
    std::uint64_t* const words = matched_.data();
    std::uint64_t unmarked = 0;
    Flags is_new;
    JOINERY_UNROLL(4)
    for (std::size_t i = 0; i < count; ++i) {
      is_new[i] = !test(words, rows[i]);
      unmarked |= is_new[i];
    }
    if (unmarked == 0) return;
    Selection fresh;
    const std::size_t fresh_count = select_flags(is_new, count, true, fresh);
    set_rows(fresh_count, [&](std::size_t i) { return rows[fresh[i]]; });
  }

  void mark_unaligned(const std::byte* rows, std::size_t count) const {
    set_rows(count, [rows](std::size_t i) { return load<std::uint32_t>(rows + i * sizeof(std::uint32_t)); });
  }

  // Whether all rows are marked of the key whose run starts with this one.
  bool has_whole_run(std::uint32_t first_row) const { return test(whole_runs_.data(), first_row); }
  void set_whole_run(std::uint32_t first_row) const {
    std::atomic_ref(whole_runs_[first_row / 64]).fetch_or(bit(first_row), std::memory_order_relaxed);
  }

  std::size_t bytes() const { return matched_.bytes() + whole_runs_.bytes(); }

  // The marks of rows from a multiple of 64 on, once no thread sets any.
  void copy_bits(std::size_t first, std::size_t count, BatchBits& bits) const {
    std::copy_n(&matched_[first / 64], ceil_div(count, 64), bits.data());
  }

 private:
  // Neighbouring rows share one atomic operation, since sorted probes and long runs bring many.
  void set_rows(std::size_t count, const auto& row_at) const {
    for (std::size_t i = 0; i < count;) {
      const std::size_t word = row_at(i) / 64;
      std::uint64_t bits = 0;
      for (; i < count && row_at(i) / 64 == word; ++i) bits |= bit(row_at(i));
      std::atomic_ref(matched_[word]).fetch_or(bits, std::memory_order_relaxed);
    }
  }

  static std::uint64_t bit(std::uint32_t row) { return std::uint64_t{1} << row % 64; }
  static bool test(std::uint64_t* words, std::uint32_t row) {
    return ((std::atomic_ref(words[row / 64]).load(std::memory_order_relaxed) >> row % 64) & 1) != 0;
  }

  Buffer<std::uint64_t> matched_;
  Buffer<std::uint64_t> whole_runs_;
};

}  // namespace joinery::detail
