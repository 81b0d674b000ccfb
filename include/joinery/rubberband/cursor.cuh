// The two ways for a caller to take a join's rows: a cursor that waits, and a fixed output that does not.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <utility>

#include <cuda/std/span>
#include <cuda/stream_ref>

#include <joinery/core/errors.hpp>
#include <joinery/core/join_kind.hpp>
#include <joinery/rubberband/row_source.cuh>

namespace joinery {

/// Device memory for a call that does not wait. The columns that the kind does not write may be empty.
struct DeviceJoinOutput {
  cuda::std::span<std::uint32_t> probe_rows{};
  cuda::std::span<std::uint32_t> build_rows{};
  cuda::std::span<Mark> marks{};
  DeviceJoinStatus* status = nullptr;
};

namespace detail::gpu {

/// The columns that the kind writes, as far as the shortest of them goes.
inline Output output_for(JoinRules rules, const DeviceJoinOutput& columns) {
  Output output{.status = columns.status, .is_ample = false};
  const auto take = [&output](bool is_written, auto column) -> decltype(column.data()) {
    if (!is_written) return nullptr;
    check_output_size(column.size());
    output.capacity = std::min<std::uint64_t>(output.capacity, column.size());
    return column.data();
  };
  output.probe_rows = take(rules.writes_probe_rows(), columns.probe_rows);
  output.build_rows = take(rules.writes_build_rows(), columns.build_rows);
  output.marks = take(rules.writes_marks(), columns.marks);
  return output;
}

inline void clear_status(cuda::stream_ref stream, DeviceJoinStatus* status) {
  if (status == nullptr) throw std::invalid_argument("joinery: a call that does not wait needs a status to write to");
  Queue{stream.get()}.fill(status, 1, 0);
}

inline void enqueue_into(const DeviceJoinOutput& columns, JoinRules rules, cuda::stream_ref stream, RowSource& source) {
  const Output output = output_for(rules, columns);
  clear_status(stream, output.status);
  source.enqueue_all(output);
}

inline std::uint64_t count_rows(RowSource& source) {
  std::uint64_t rows = 0;
  while (!source.done()) rows += source.step({});
  return rows;
}

}  // namespace detail::gpu

/// Gives a join's rows in steps, in no fixed order. It borrows the table or operator, the probe column and the stream.
/// One thread at a time may use it.
class DeviceCursor {
 public:
  DeviceCursor(JoinRules rules, std::unique_ptr<detail::gpu::RowSource> source)
      : rules_(rules), source_(std::move(source)) {}

  [[nodiscard]] bool done() const { return source_ == nullptr || source_->done(); }

  /// Does a bounded amount of work, waits for the stream, and returns the number of rows written, which may be 0
  /// before the end. The columns that the kind writes need room for a row or more; all of them may be overwritten.
  /// After a refused allocation it may be called again.
  std::size_t next(cuda::std::span<std::uint32_t> probe_rows, cuda::std::span<std::uint32_t> build_rows,
                   cuda::std::span<Mark> marks = {}) {
    const detail::gpu::Output output = detail::gpu::output_for(rules_, {probe_rows, build_rows, marks});
    const std::size_t rows = done() ? 0 : source_->step(output);
    if (done()) source_.reset();
    return rows;
  }

  /// Counts the rows that are left, without writing them, and is then done. Waits for the stream.
  std::uint64_t count() {
    while (!done()) counted_ += source_->step({});
    source_.reset();
    return std::exchange(counted_, 0);
  }

 private:
  JoinRules rules_;
  std::unique_ptr<detail::gpu::RowSource> source_;
  std::uint64_t counted_ = 0;  ///< Kept if count() throws, so that it can be called again.
};

}  // namespace joinery
