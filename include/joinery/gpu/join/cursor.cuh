// The two ways for a caller to take a join's rows: a cursor that waits, and a fixed output that does not.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <utility>

#include <joinery/core/errors.hpp>
#include <joinery/core/join_kind.hpp>
#include <joinery/gpu/join/row_source.cuh>
#include <joinery/gpu/keys/host_memory.cuh>

namespace joinery {

// Device memory for a call that does not wait. The columns that the kind does not write may be empty.
struct DeviceJoinOutput {
  cuda::std::span<std::uint32_t> probe_rows{};
  cuda::std::span<std::uint32_t> build_rows{};
  cuda::std::span<Mark> marks{};
  DeviceJoinStatus* status = nullptr;
};

namespace detail::gpu {

// The columns that the kind writes, as far as the shortest of them goes.
inline Output output_for(JoinRules rules, const DeviceJoinOutput& columns, cudaStream_t stream) {
  const Output output{
      .probe_rows = rules.writes_probe_rows() ? columns.probe_rows.data() : nullptr,
      .build_rows = rules.writes_build_rows() ? columns.build_rows.data() : nullptr,
      .marks = rules.writes_marks() ? columns.marks.data() : nullptr,
      .capacity = output_capacity(rules, columns.probe_rows.size(), columns.build_rows.size(), columns.marks.size()),
      .status = columns.status,
      .may_overflow = true};
  ReachCheck(stream).arrays(output.probe_rows, output.build_rows, output.marks, output.status);
  if (output.probe_rows != nullptr && output.build_rows != nullptr) {
    const auto [lower, higher] = std::minmax(output.probe_rows, output.build_rows, std::less<>());
    require(std::less_equal<>()(lower + output.capacity, higher), "joinery: the two output columns overlap");
  }
  return output;
}

inline void clear_status(cuda::stream_ref stream, DeviceJoinStatus* status) {
  if (status == nullptr) throw std::invalid_argument("joinery: a call that does not wait needs a status to write to");
  Queue{stream.get()}.fill(status, 1, 0);
}

inline void enqueue_into(const DeviceJoinOutput& columns, JoinRules rules, cuda::stream_ref stream, RowSource& source) {
  const Output output = output_for(rules, columns, stream.get());
  clear_status(stream, output.status);
  source.enqueue_all(output);
}

inline std::uint64_t count_rows(RowSource& source) {
  std::uint64_t rows = 0;
  while (!source.done()) rows += source.step({});
  return rows;
}

}  // namespace detail::gpu

// Gives a join's rows in steps. It keeps its table alive, and borrows the probe column and the stream. One thread at a
// time may use it.
class DeviceCursor {
 public:
  DeviceCursor(JoinRules rules, cuda::stream_ref stream, std::unique_ptr<detail::gpu::RowSource> source)
      : rules_(rules),
        stream_(stream.get()),
        is_done_(source->done()),
        source_(is_done_ ? nullptr : std::move(source)) {
    if (source_) source_->has_unfinished_cursor = true;
  }

  [[nodiscard]] bool done() const { return is_done_; }

  // Does a bounded amount of work, waits for the stream, and returns the number of rows written, which may be 0
  // before the end. The columns that the kind writes need room for a row or more; all of them may be overwritten.
  // After a refused allocation it may be called again.
  std::size_t next(cuda::std::span<std::uint32_t> probe_rows, cuda::std::span<std::uint32_t> build_rows,
                   cuda::std::span<Mark> marks = {}) {
    const detail::gpu::Output output = detail::gpu::output_for(rules_, {probe_rows, build_rows, marks}, stream_);
    return done() ? 0 : step(output);
  }

  // Counts the rows that are left, without writing them, and is then done. Waits for the stream.
  std::uint64_t count() {
    while (!done()) counted_ += step({});
    return std::exchange(counted_, 0);
  }

 private:
  std::uint64_t step(const detail::gpu::Output& output) {
    if (!source_) throw std::logic_error("joinery: this cursor has been moved from");
    source_->has_unfinished_cursor = false;  // after an exception, the batch may be probed again
    const std::uint64_t rows = source_->step(output);
    is_done_ = source_->done();
    source_->has_unfinished_cursor = !is_done_;
    if (is_done_) source_.reset();
    return rows;
  }

  JoinRules rules_;
  cudaStream_t stream_;
  bool is_done_;
  std::unique_ptr<detail::gpu::RowSource> source_;
  std::uint64_t counted_ = 0;  // Kept if count() throws, so that it can be called again.
};

}  // namespace joinery
