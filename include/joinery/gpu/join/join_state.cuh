// What the probes of one join share, whatever its key type, and the build rows that the join ends with.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <utility>

#include <joinery/core/open_probes.hpp>
#include <joinery/gpu/join/build_marks.cuh>
#include <joinery/gpu/join/row_source.cuh>
#include <joinery/gpu/table/storage.cuh>

namespace joinery::detail::gpu {

// Cursors share its ownership, so none can outlive it.
class JoinState {
 public:
  JoinRules rules;
  TableStorage storage;

  JoinState(JoinRules join_rules, const Queue& queue, const DeviceLimits& device, const MemoryPlan& plan,
            std::uint32_t rows)
      : rules(join_rules),
        storage(queue, device, plan),
        rows_(rows),
        marks_(queue.filled<std::uint32_t>(rules.tracks_build_rows() ? BuildMarks::words_for(rows) : 0, 0)) {}

  [[nodiscard]] std::uint32_t build_rows() const { return rows_; }
  [[nodiscard]] std::size_t memory_bytes() const { return storage.memory_bytes() + marks_.memory_bytes(); }

  [[nodiscard]] BuildMarks marks() { return marks_.empty() ? BuildMarks{} : BuildMarks::in(marks_.data(), rows_); }

  // Null for a kind that does not end with build rows.
  [[nodiscard]] OpenProbes* open_probes() { return rules.tracks_build_rows() ? &open_probes_ : nullptr; }

 private:
  std::uint32_t rows_;
  DeviceBuffer<std::uint32_t> marks_;
  OpenProbes open_probes_;
};

// Keeps the state alive, and counts as a probe that is not done.
class OpenProbe {
 public:
  explicit OpenProbe(std::shared_ptr<JoinState> state)
      : state_(std::move(state)), generation_(state_->storage.generation), counted_in_(state_->open_probes()) {
    if (counted_in_ != nullptr) counted_in_->open();
  }
  OpenProbe(const OpenProbe&) = delete;
  OpenProbe& operator=(const OpenProbe&) = delete;
  ~OpenProbe() {
    if (counted_in_ != nullptr) counted_in_->close();
  }

  // For a probe that is dropped before its end. The join can then never finish.
  void leave_open() { counted_in_ = nullptr; }

  JoinState* operator->() const { return state_.get(); }

  void require_same_table() const {
    if (state_->storage.generation == generation_) return;
    throw std::logic_error("joinery: the table has been shrunk since this cursor was made. Probe it again");
  }

 private:
  std::shared_ptr<JoinState> state_;
  std::uint64_t generation_;
  OpenProbes* counted_in_;
};

class BuildRowSource final : public RowSource {
 public:
  BuildRowSource(const Queue& queue, std::shared_ptr<JoinState> state)
      : queue_(queue),
        state_(std::move(state)),
        status_(queue, state_->build_rows() <= small_batch_rows),
        window_(state_->rules.tracks_build_rows() ? state_->build_rows() : 0) {
    if (state_->open_probes() != nullptr) state_->open_probes()->finish();
  }

  [[nodiscard]] bool done() const override { return window_.is_empty(); }

  std::uint64_t step(const Output& output) override {
    const WaitIfThrown guard(queue_);
    return window_.step(output, status_, Output::unlimited,
                        [this](Extent rows, const Output& to) { enqueue(rows, to); });
  }

  void enqueue_all(const Output& output) override {
    if (!done()) enqueue(window_.left(), output);
    window_ = {};
  }

 private:
  void enqueue(Extent rows, const Output& output) {
    const Csr& table = state_->storage.csr;
    if (table.may_repeat && !has_marked_rows_) {
      for_each(queue_, table.stored_rows, MarkRowAtPosition{table, state_->marks()});
    }
    has_marked_rows_ = true;
    select_rows(queue_, rows, KeptBuildRows{state_->rules, state_->marks().by_row}, output);
  }

  Queue queue_;
  std::shared_ptr<JoinState> state_;
  StepStatus status_;
  Window window_;
  bool has_marked_rows_ = false;
};

}  // namespace joinery::detail::gpu
