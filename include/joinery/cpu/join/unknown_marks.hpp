// The stage of three-valued IN that turns a batch's marks from no to unknown, where only nulls prevent a match.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include <joinery/cpu/join/probe_batch.hpp>

namespace joinery::detail {

class UnknownMarks {
 public:
  // For the search of the batch to fill.
  RowSet& unmatchable() { return unmatchable_; }

  bool are_possible(const BuildSide& build) const {
    return build.nulls != nullptr && (build.nulls->has_nulls() || !unmatchable_.empty());
  }

  bool done(const ProbeBatch& batch) const { return search_.position == batch.first + batch.size; }

  // Once the batch's marks say which rows have a match.
  void start(const ProbeContext& context, ProbeBatch& batch) {
    if (context.residual != nullptr || !context.build.nulls->has_wholly_null_row()) {
      return go_on_from(0, context, batch);
    }
    for_each_row(batch.size, [marks = batch.marks.data()](std::size_t i) {
      marks[i] = marks[i] == Mark::no ? Mark::unknown : marks[i];
    });
    go_on_from(batch.size, context, batch);
  }

  // Goes on with one row.
  void find_some(const ProbeContext& context, ProbeBatch& batch) {
    const std::size_t row = search_.position - batch.first;
    BatchArray<std::uint32_t> build_rows;
    UnknownRows found{build_rows.data(), batch.width};
    context.build.nulls->find(context.keys, search_, found);
    batch.work += found.work + 1;
    batch.widen();
    const bool is_unknown = found.size != 0 && (context.residual == nullptr || any_passes(context, batch, found));
    if (is_unknown) batch.marks[row] = Mark::unknown;
    if (is_unknown || search_.is_done) go_on_from(row + 1, context, batch);
  }

 private:
  [[gnu::noinline]] void go_on_from(std::size_t row, const ProbeContext& context, ProbeBatch& batch) {
    const bool has_nulls = context.build.nulls->has_nulls();
    while (row < batch.size && (batch.marks[row] != Mark::no || !(has_nulls || unmatchable_.contains(row)))) ++row;
    search_ = {batch.first + row, row < batch.size && unmatchable_.contains(row)};
    batch.width = 1;
  }

  bool any_passes(const ProbeContext& context, ProbeBatch& batch, const UnknownRows& found) const {
    BatchArray<std::uint32_t> positions;
    BatchArray<bool> passes;
    for (std::size_t i = 0; i < found.size; ++i) positions[i] = low_half(search_.position);
    context.evaluate_residual(batch, {positions.data(), found.rows, found.size, true, passes.data()});
    return std::memchr(passes.data(), 1, found.size) != nullptr;
  }

  UnknownSearch search_{};
  RowSet unmatchable_;
};

}  // namespace joinery::detail
