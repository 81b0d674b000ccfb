// Which build rows have matched, set by any number of probing threads.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include <joinery/cpu/table/layout.hpp>

namespace joinery::detail {

// A byte for each value of a table: for each row, and then for each run, which matches as a whole in constant time.
// Unlike bits, bytes need no atomic read-modify-write.
class BuildMarks {
 public:
  BuildMarks() = default;
  BuildMarks(std::size_t values, std::pmr::memory_resource* memory)
      : marks_(Buffer<std::uint8_t>::zeroed(values + 1, memory)) {
    marks_[values] = 1;  // stands for no_row
  }

  std::size_t bytes() const { return marks_.bytes(); }
  bool is_marked(std::size_t value) const {
    return std::atomic_ref(marks_[value]).load(std::memory_order_relaxed) != 0;
  }

  void mark_all(const std::uint32_t* rows, std::size_t count) const {
    for (std::size_t i = 0; i < count; ++i) std::atomic_ref(marks_[rows[i]]).store(1, std::memory_order_relaxed);
  }

  // For up to a batch of values. Only the unmarked are written, so that threads do not fight over lines.
  [[gnu::noinline]] void mark(InstructionSet set, const std::uint32_t* values, std::size_t count) const {
    std::uint8_t* const marks = marks_.data();
    const auto last = low_half(marks_.size() - 1);
    BatchArray<std::uint32_t> marked;
    // Beside a large table, the marks do not stay in the cache.
    if (marks_.size() > unprefetched_bytes) {
      for (std::size_t i = 0; i < count; ++i) prefetch(marks + std::min(values[i], last));
    }
    JOINERY_UNROLL
    for (std::size_t i = 0; i < count; ++i) {
      marked[i] = std::atomic_ref(marks[std::min(values[i], last)]).load(std::memory_order_relaxed);
    }
    BatchArray<std::uint32_t> fresh;
    const std::size_t fresh_count = select_rows(set, marked.data(), count, {0, true}, 0, fresh.data(), marked.data());
    for (std::size_t i = 0; i < fresh_count; ++i) {
      std::atomic_ref(marks[values[fresh[i]]]).store(1, std::memory_order_relaxed);
    }
  }

 private:
  Buffer<std::uint8_t> marks_;
};

}  // namespace joinery::detail
