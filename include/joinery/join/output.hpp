// The caller's buffers during one call of next().
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <span>

#include <joinery/core/errors.hpp>
#include <joinery/core/join_kind.hpp>
#include <joinery/host/selection.hpp>

namespace joinery::detail {

// A column that the kind does not write is null.
struct Output {
  std::uint32_t* probe_rows = nullptr;
  std::uint32_t* build_rows = nullptr;
  Mark* marks = nullptr;
  std::size_t capacity = std::numeric_limits<std::size_t>::max();
  std::size_t size = 0;

  Output(const JoinRules& rules, std::span<std::uint32_t> probe_buffer, std::span<std::uint32_t> build_buffer,
         std::span<Mark> mark_buffer) {
    if (rules.writes_probe_rows()) probe_rows = take(probe_buffer);
    if (rules.writes_build_rows()) build_rows = take(build_buffer);
    if (rules.writes_marks()) marks = take(mark_buffer);
  }

  std::size_t room() const { return capacity - size; }

 private:
  template <class T>
  T* take(std::span<T> buffer) {
    check_output_size(buffer.size());
    capacity = std::min(capacity, buffer.size());
    return buffer.data();
  }
};

inline void fill_no_row(std::uint32_t* rows, std::size_t count) { std::memset(rows, 0xff, count * sizeof no_row); }

// Buffers for a caller that has none of its own.
template <std::size_t rows>
struct OutputBuffers {
  Uninitialized<std::uint32_t, rows> probe_rows;
  Uninitialized<std::uint32_t, rows> build_rows;
  Uninitialized<Mark, rows> marks;

  Output output(const JoinRules& rules) { return {rules, probe_rows.values, build_rows.values, marks.values}; }
};

// Probe rows that wait to be given on their own: at most those of one batch.
class LoneRows {
 public:
  bool empty() const { return next_ == size_; }
  bool full() const { return size_ == batch_rows; }

  // The caller writes the positions at end(), and then commits them.
  std::uint32_t* end() { return &positions_[size_]; }
  void commit(std::size_t count, Mark mark) {
    std::fill_n(&marks_[size_], count, mark);
    size_ += count;
  }

  void commit(std::size_t count, const Flags& matched, Mark unmatched) {
    for_each_row(count, [&matched, unmatched, marks = &marks_[size_]](std::size_t i) {
      marks[i] = matched[i] != 0 ? Mark::yes : unmatched;
    });
    size_ += count;
  }

  void write(Output& output) {
    const std::size_t count = std::min(output.room(), size_ - next_);
    std::copy_n(&positions_[next_], count, output.probe_rows + output.size);
    if (output.build_rows != nullptr) fill_no_row(output.build_rows + output.size, count);
    if (output.marks != nullptr) std::copy_n(&marks_[next_], count, output.marks + output.size);
    output.size += count;
    next_ += count;
    if (empty()) next_ = size_ = 0;
  }

 private:
  BatchArray<std::uint32_t> positions_;
  BatchArray<Mark> marks_;
  std::size_t size_ = 0;
  std::size_t next_ = 0;
};

}  // namespace joinery::detail
