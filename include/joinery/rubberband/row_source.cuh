// Work that gives output rows: in bounded steps that wait, or all at once without waiting.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <utility>

#include <joinery/core/errors.hpp>
#include <joinery/device/buffer.cuh>
#include <joinery/device/compact.cuh>

namespace joinery::detail::gpu {

class RowSource {
 public:
  virtual ~RowSource() = default;

  [[nodiscard]] virtual bool done() const = 0;

  /// Writes some rows from the start of the output, whose status it supplies itself, and returns how many.
  virtual std::uint64_t step(const Output& output) = 0;

  /// Enqueues all the work, appending at the output's status.
  virtual void enqueue_all(const Output& output) = 0;

  /// The number of rows to come, if the first step's preparation shows it.
  virtual std::optional<std::uint64_t> size_if_known() { return std::nullopt; }
};

/// A source together with something that it borrows.
template <class Held>
class HoldingSource final : public RowSource {
 public:
  HoldingSource(Held held, std::unique_ptr<RowSource> source) : held_(std::move(held)), source_(std::move(source)) {}

  [[nodiscard]] bool done() const override { return source_->done(); }
  std::uint64_t step(const Output& output) override { return source_->step(output); }
  void enqueue_all(const Output& output) override { source_->enqueue_all(output); }
  std::optional<std::uint64_t> size_if_known() override { return source_->size_if_known(); }

 private:
  Held held_;
  std::unique_ptr<RowSource> source_;
};

template <class Held>
std::unique_ptr<RowSource> holding(Held held, std::unique_ptr<RowSource> source) {
  return std::make_unique<HoldingSource<Held>>(std::move(held), std::move(source));
}

/// Steps through a range of indices, each of which gives at most one row. Where few do, a step takes more indices than
/// the output has room for, and is repeated with fewer if they overflow.
class Window {
 public:
  explicit Window(const Queue& queue) : queue_(queue) {}

  [[nodiscard]] bool is_empty() const { return next_ == end_; }
  [[nodiscard]] std::uint64_t size() const { return end_ - next_; }

  void open(std::uint64_t size) {
    next_ = 0;
    end_ = size;
    rows_per_index_ = 1;
  }

  DeviceJoinStatus* status() {
    if (status_.empty()) status_ = queue_.filled<DeviceJoinStatus>(1, 0);
    return status_.data();
  }

  /// Calls `enqueue(extent, output)` for at most `most` indices, and waits.
  template <class Enqueue>
  std::uint64_t step(Output output, std::uint64_t most, Enqueue enqueue) {
    if (is_empty()) return 0;
    const std::uint64_t taken = std::min({size(), most, output.is_ample ? most : reach(output.capacity)});
    output.status = status();
    queue_.fill(reinterpret_cast<std::byte*>(output.status), offsetof(DeviceJoinStatus, second_match), 0);
    enqueue(Extent{next_, next_ + taken}, output);
    const DeviceJoinStatus result = queue_.read(output.status);
    if (result.second_match != 0) throw CardinalityError(result.second_match_row);
    if (result.overflow != 0 && output.is_ample) {
      throw std::invalid_argument("joinery: the residual gave two answers for one pair of rows");
    }

    // Steps grow at most fourfold, so that repeated ones waste no more than a share of the work.
    const double seen = (static_cast<double>(result.count) + 0.25) / static_cast<double>(taken);
    rows_per_index_ = std::max({seen, rows_per_index_ / 4, 1e-12});
    if (result.overflow != 0) return 0;
    next_ += taken;
    return result.count;
  }

 private:
  /// The indices that should fill three quarters of the output, and at least those that cannot overflow it.
  [[nodiscard]] std::uint64_t reach(std::uint64_t capacity) const {
    const double expected = 0.75 * static_cast<double>(capacity) / rows_per_index_;
    return std::max(capacity, static_cast<std::uint64_t>(std::min(expected, static_cast<double>(size()))));
  }

  Queue queue_;
  DeviceBuffer<DeviceJoinStatus> status_;
  std::uint64_t next_ = 0;
  std::uint64_t end_ = 0;
  double rows_per_index_ = 1;
};

}  // namespace joinery::detail::gpu
