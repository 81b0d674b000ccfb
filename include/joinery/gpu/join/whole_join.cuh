// Collecting all the rows of a join into new buffers.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <new>
#include <optional>
#include <utility>

#include <joinery/gpu/join/cursor.cuh>
#include <joinery/gpu/join/probe_pass.cuh>

namespace joinery {

// A join's rows. The buffers are freed on the join's stream.
struct DeviceJoinRows {
  DeviceBuffer<std::uint32_t> probe_rows;
  DeviceBuffer<std::uint32_t> build_rows;
  DeviceBuffer<Mark> marks;  // A mark join fills only these, one for each position in the probe column.
};

namespace detail::gpu {

class RowCollector {
 public:
  using StartProbe = std::function<std::unique_ptr<RowSource>(WholeJoin)>;

  RowCollector(const Queue& queue, std::shared_ptr<JoinState> state, std::uint32_t probe_rows, StartProbe start_probe)
      : queue_(queue), state_(std::move(state)), probe_rows_(probe_rows), start_probe_(std::move(start_probe)) {}

  // Keeping all runs takes memory beyond the budget, so it is only tried where the caller has set none.
  DeviceJoinRows collect(bool may_keep_all_runs) && {
    if (state_->rules.writes_marks()) {
      rows_.marks = queue_.allocate<Mark>(probe_rows_);
      count_rows(*start_probe_({.marks_by_position = rows_.marks.data()}));
      return std::move(rows_);
    }
    if (!may_keep_all_runs || !try_keeping_all_runs()) collect_probe_rows({});
    BuildRowSource build_rows(queue_, state_);
    drain(build_rows);
    give_back_room();
    return std::move(rows_);
  }

 private:
  [[nodiscard]] bool may_expand() const {
    return state_->rules.emits_pairs() && !state_->rules.forbids_second_match() && state_->storage.csr.may_repeat;
  }

  // False if the runs and the pairs do not fit together.
  bool try_keeping_all_runs() {
    if (!may_expand()) return false;
    try {
      collect_probe_rows({.keeps_all_runs = true});
      return true;
    } catch (const std::bad_alloc&) {
      rows_ = {};
      size_ = 0;
      return false;
    }
  }

  // Most joins have a cheap bound on their size. The others are run twice, first only to count.
  void collect_probe_rows(WholeJoin whole) {
    std::unique_ptr<RowSource> source = start_probe_(whole);
    std::optional<std::uint64_t> size = state_->rules.writes_probe_rows() ? probe_rows_ : 0;
    if (may_expand()) size = source->size_if_known();
    if (!size) {
      size = count_rows(*source);
      source = start_probe_(whole);
    }
    allocate(*size + (state_->rules.tracks_build_rows() ? state_->build_rows() : 0));
    drain(*source);
  }

  void allocate(std::uint64_t rows) {
    capacity_ = rows;
    if (state_->rules.writes_probe_rows()) rows_.probe_rows = queue_.allocate<std::uint32_t>(capacity_);
    if (state_->rules.writes_build_rows()) rows_.build_rows = queue_.allocate<std::uint32_t>(capacity_);
  }

  void drain(RowSource& source) {
    const auto rest = [this](DeviceBuffer<std::uint32_t>& column) {
      return column.empty() ? nullptr : column.data() + size_;
    };
    while (!source.done()) {
      size_ += source.step({rest(rows_.probe_rows), rest(rows_.build_rows), nullptr, capacity_ - size_});
    }
  }

  // Each step has waited, so only a copy needs another wait.
  void give_back_room() {
    rows_.probe_rows.truncate(size_);
    rows_.build_rows.truncate(size_);
    if (2 * size_ >= capacity_) return;
    for (DeviceBuffer<std::uint32_t>* column : {&rows_.probe_rows, &rows_.build_rows}) {
      auto fitted = queue_.allocate<std::uint32_t>(column->size());
      queue_.copy(column->data(), column->size(), fitted.data());
      *column = std::move(fitted);
    }
    queue_.wait();
  }

  Queue queue_;
  std::shared_ptr<JoinState> state_;
  std::uint32_t probe_rows_;
  StartProbe start_probe_;
  DeviceJoinRows rows_;
  std::uint64_t capacity_ = 0;
  std::uint64_t size_ = 0;
};

}  // namespace detail::gpu
}  // namespace joinery
