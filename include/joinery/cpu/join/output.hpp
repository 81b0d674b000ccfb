// The caller's buffers during one call of next(), and the build rows that a join ends with.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include <joinery/core/errors.hpp>
#include <joinery/cpu/join/build_marks.hpp>
#include <joinery/cpu/table/search_column.hpp>

namespace joinery::detail {

// A column that the kind does not write is null.
struct Output {
  std::uint32_t* probe_rows;
  std::uint32_t* build_rows;
  Mark* marks;
  std::size_t capacity;
  std::size_t size = 0;

  Output(const JoinRules& rules, std::uint32_t* probe_buffer, std::uint32_t* build_buffer, Mark* mark_buffer,
         std::size_t rows)
      : probe_rows(rules.writes_probe_rows() ? probe_buffer : nullptr),
        build_rows(rules.writes_build_rows() ? build_buffer : nullptr),
        marks(rules.writes_marks() ? mark_buffer : nullptr),
        capacity(rows) {}

  Output(const JoinRules& rules, std::span<std::uint32_t> probe_buffer, std::span<std::uint32_t> build_buffer,
         std::span<Mark> mark_buffer)
      : Output(rules, probe_buffer.data(), build_buffer.data(), mark_buffer.data(),
               output_capacity(rules, probe_buffer.size(), build_buffer.size(), mark_buffer.size())) {}

  std::size_t room() const { return capacity - size; }
};

// Buffers for a caller that has none of its own.
struct OutputBuffers {
  BatchArray<std::uint32_t> probe_rows;
  BatchArray<std::uint32_t> build_rows;
  BatchArray<Mark> marks;

  Output output(const JoinRules& rules) {
    return {rules, probe_rows.data(), build_rows.data(), marks.data(), marks.size()};
  }
};

// Lists the build rows that are marked, or those that are not, once no probe marks any.
class MarkedRows {
 public:
  MarkedRows(const Layout& layout, const BuildMarks* marks, std::size_t rows, JoinRules rules, InstructionSet set)
      : layout_(&layout),
        marks_(marks),
        rows_(marks != nullptr ? rows : 0),
        keeps_marked_(rules.keeps_build_row(true)),
        set_(set) {}

  bool done() const { return next_row_ == rows_; }

  [[gnu::noinline]] void fill(Output& output) {
    for (std::size_t work = 0; output.room() != 0 && work < work_per_call && !done();) {
      work += run_ < layout_->runs() ? mark_rows_of_run() : list_rows(output);
    }
  }

  std::uint64_t count(const JoinRules& rules) {
    std::uint64_t rows = 0;
    for (OutputBuffers buffers; !done();) {
      Output output = buffers.output(rules);
      fill(output);
      rows += output.size;
    }
    return rows;
  }

 private:
  // These two return their work.
  std::size_t mark_rows_of_run() {
    const std::uint32_t end = layout_->run_starts()[run_ + 1];
    const bool is_marked = marks_->is_marked(std::size_t{layout_->first_run} + run_);
    const std::uint32_t count = is_marked ? std::min(end - run_row_, low_half(batch_rows)) : end - run_row_;
    if (is_marked) marks_->mark_all(layout_->get<std::uint32_t>(Part::payloads) + run_row_, count);
    run_row_ += count;
    run_ += run_row_ == end ? 1 : 0;
    return is_marked ? count : 1;
  }

  std::size_t list_rows(Output& output) {
    BatchArray<std::uint32_t> marked;
    BatchArray<std::uint32_t> rows;
    const std::size_t size = std::min(std::min(batch_rows, output.room()), rows_ - next_row_);
    for (std::size_t i = 0; i < size; ++i) marked[i] = marks_->is_marked(next_row_ + i) ? 1 : 0;
    const std::size_t count =
        select_rows(set_, marked.data(), size, {1, keeps_marked_}, low_half(next_row_), rows.data(), marked.data());
    std::memcpy(output.build_rows + output.size, rows.data(), count * sizeof rows[0]);
    if (output.probe_rows != nullptr) fill_no_row(output.probe_rows + output.size, count);
    output.size += count;
    next_row_ += size;
    return size;
  }

  const Layout* layout_;
  const BuildMarks* marks_;
  std::size_t rows_;
  bool keeps_marked_;
  InstructionSet set_;
  std::uint32_t run_ = 0;
  std::uint32_t run_row_ = 0;
  std::size_t next_row_ = 0;
};

}  // namespace joinery::detail
