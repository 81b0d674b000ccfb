// Work that gives output rows: in bounded steps that wait, or all at once without waiting.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <stdexcept>

#include <joinery/gpu/runtime/output.cuh>

namespace joinery::detail::gpu {

class RowSource {
 public:
  virtual ~RowSource() = default;

  // Set by a cursor between its steps. A probe that is destroyed then has left build rows unmarked.
  bool has_unfinished_cursor = false;

  [[nodiscard]] virtual bool done() const = 0;

  // Writes some rows from the start of the output, whose status it supplies itself, and returns how many.
  virtual std::uint64_t step(const Output& output) = 0;

  // Enqueues all the work, appending at the output's status.
  virtual void enqueue_all(const Output& output) = 0;

  // The number of rows to come, if the work before the first of them shows it.
  virtual std::optional<std::uint64_t> size_if_known() { return std::nullopt; }
};

// The few blocks of a batch up to this size report straight to host memory.
inline constexpr std::uint32_t small_batch_rows = 8192;

// The status that the kernels of a step report to. It outlives a refused allocation, so that no report is lost.
class StepStatus {
 public:
  StepStatus(const Queue& queue, bool has_few_writers) : queue_(queue), has_few_writers_(has_few_writers) {}

  [[nodiscard]] Output attached_to(Output output) {
    if (!status_) status_.emplace(queue_, has_few_writers_);
    output.status = status_->for_kernels();
    return output;
  }

  // Waits, and starts afresh. Throws what the kernels have reported, now and at every later step.
  DeviceJoinStatus read() {
    last_ = status_->read();
    status_.reset();
    last_.throw_if_failed();
    return last_;
  }

  void throw_if_failed() const { last_.throw_if_failed(); }

 private:
  Queue queue_;
  bool has_few_writers_;
  std::optional<DeviceResult<DeviceJoinStatus>> status_;
  DeviceJoinStatus last_{};
};

// Steps through a range of indices, each of which gives at most one row. Where few do, a step takes more indices than
// the output has room for, and is repeated with fewer if they overflow.
class Window {
 public:
  Window() = default;
  explicit Window(std::uint64_t size) : left_{0, size} {}

  [[nodiscard]] bool is_empty() const { return left_.size() == 0; }
  [[nodiscard]] Extent left() const { return left_; }

  // Up to `most` of the next indices, whatever they give.
  [[nodiscard]] Extent next(std::uint64_t most) const {
    return {left_.first, left_.first + std::min(left_.size(), most)};
  }
  void advance_past(Extent taken) { left_.first = taken.end; }

  // Calls enqueue(extent, output) for up to `most` indices, and waits. Returns the rows written.
  template <class Enqueue>
  std::uint64_t step(const Output& output, StepStatus& status, std::uint64_t most, Enqueue enqueue) {
    const Extent taken = next(output.may_overflow ? std::min(most, expected_to_fit(output.capacity)) : most);
    enqueue(taken, status.attached_to(output));
    const DeviceJoinStatus result = status.read();
    if (result.overflow != 0 && !output.may_overflow) {
      throw std::invalid_argument("joinery: the residual gave two answers for one pair of rows");
    }

    // Steps grow at most fourfold, so that repeated ones waste no more than a share of the work.
    const double seen = (static_cast<double>(result.count) + 0.25) / static_cast<double>(taken.size());
    rows_per_index_ = std::max({seen, rows_per_index_ / 4, 1e-12});
    if (result.overflow != 0) return 0;
    advance_past(taken);
    return result.count;
  }

 private:
  // The indices that should fill three quarters of the output, and at least those that cannot overflow it.
  [[nodiscard]] std::uint64_t expected_to_fit(std::uint64_t capacity) const {
    const double expected = 0.75 * static_cast<double>(capacity) / rows_per_index_;
    return std::max(capacity, static_cast<std::uint64_t>(std::min(expected, static_cast<double>(left_.size()))));
  }

  Extent left_;
  double rows_per_index_ = 1;
};

}  // namespace joinery::detail::gpu
