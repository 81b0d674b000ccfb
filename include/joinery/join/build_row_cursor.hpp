// The rows that a right, full, right semi or right anti join ends with.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include <joinery/join/build_marks.hpp>
#include <joinery/join/output.hpp>
#include <joinery/unchained/matches.hpp>

namespace joinery {

// Borrows its operator's contents. For the other kinds it is done from the start.
class BuildRowCursor {
 public:
  BuildRowCursor(const JoinRules& rules, const detail::BuildMarks& marks, std::size_t rows)
      : rules_(rules), marks_(&marks), rows_(rules.tracks_build_rows() ? rows : 0) {}

  bool done() const { return next_ == selected_ && window_end_ == rows_; }

  // As JoinCursor::next().
  std::size_t next(std::span<std::uint32_t> probe_rows, std::span<std::uint32_t> build_rows,
                   std::span<Mark> marks = {}) {
    detail::Output output(rules_, probe_rows, build_rows, marks);
    fill(output);
    return output.size;
  }

  // Counts the rows that are left, and is then done.
  std::uint64_t count() {
    std::uint64_t rows = selected_ - next_;
    for (; window_end_ != rows_; rows += selected_) select_next_window();
    next_ = selected_;
    return rows;
  }

  void fill(detail::Output& output) {
    for (std::size_t work = 0; output.room() != 0 && work < detail::work_per_call && !done();
         work += detail::batch_rows) {
      if (next_ == selected_) select_next_window();
      const std::size_t count = std::min(output.room(), selected_ - next_);
      detail::Labels{nullptr, detail::low_half(window_begin_)}.write(&offsets_[next_], count,
                                                                     output.build_rows + output.size);
      if (output.probe_rows != nullptr) detail::fill_no_row(output.probe_rows + output.size, count);
      output.size += count;
      next_ += count;
    }
  }

 private:
  void select_next_window() {
    window_begin_ = window_end_;
    window_end_ = std::min(window_begin_ + detail::batch_rows, rows_);
    detail::BatchBits matched;
    marks_->copy_bits(window_begin_, window_end_ - window_begin_, matched);
    selected_ = detail::select_bits(matched, window_end_ - window_begin_, rules_.keeps_build_row(true), offsets_);
    next_ = 0;
  }

  JoinRules rules_;
  const detail::BuildMarks* marks_;
  std::size_t rows_;
  std::size_t window_begin_ = 0;
  std::size_t window_end_ = 0;
  detail::Selection offsets_;
  std::size_t selected_ = 0;
  std::size_t next_ = 0;
};

}  // namespace joinery
