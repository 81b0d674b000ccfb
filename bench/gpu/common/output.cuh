// Where contenders write their rows, and the digest on which they must agree.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <joinery/core/errors.hpp>
#include <joinery/core/join_kind.hpp>

#include "gpu/common/device.cuh"
#include "support/measurement.hpp"

namespace joinery::bench {

// A column that the kind of join does not write is null. Marks without probe rows are in the order of those rows.
struct OutputColumns {
  const Row* probe_rows = nullptr;
  const Row* build_rows = nullptr;
  const Mark* marks = nullptr;
};

inline Digest digest_of(OutputColumns columns, std::uint64_t rows) {
  const std::uint64_t threads = std::min<std::uint64_t>(rows, 1 << 18);
  auto checksum = unmetered().filled<gpu::AtomicWord>(1, 0);
  gpu::for_each(unmetered(), threads, [=, total = checksum.data()] __device__(Row first) {
    gpu::AtomicWord sum = 0;
    for (std::uint64_t i = first; i < rows; i += threads) {
      const std::uint64_t implied_row = columns.marks != nullptr ? i : no_row;
      const std::uint64_t probe_row = columns.probe_rows != nullptr ? columns.probe_rows[i] : implied_row;
      const std::uint64_t build_row = columns.build_rows != nullptr ? columns.build_rows[i] : no_row;
      const Mark mark = columns.marks != nullptr ? columns.marks[i] : Mark::no;
      sum += mix(mix(probe_row << 32 | build_row) + static_cast<std::uint64_t>(mark));
    }
    atomicAdd(total, sum);
  });
  return {rows, unmetered().read(checksum.data())};
}

// Room for a whole join's rows, allocated outside the contender's time. It starts out overwritten, because the pool may
// hand back memory that holds the last contender's answer.
struct OutputBuffers {
  DeviceBuffer<Row> probe_rows;
  DeviceBuffer<Row> build_rows;
  DeviceBuffer<Mark> marks;

  explicit OutputBuffers(std::size_t capacity, JoinRules rules = JoinRules(JoinKind::inner))
      : probe_rows(column<Row>(rules.writes_probe_rows(), capacity)),
        build_rows(column<Row>(rules.writes_build_rows(), capacity)),
        marks(column<Mark>(rules.writes_marks(), capacity)) {}

  // Appends all that `cursor` gives to the first `rows` rows, and returns the new count.
  template <class Cursor>
  std::size_t drain(Cursor cursor, std::size_t rows = 0) {
    const auto rest = [&rows](auto& values) { return values.span().subspan(values.empty() ? 0 : rows); };
    while (!cursor.done()) rows += cursor.next(rest(probe_rows), rest(build_rows), rest(marks));
    return rows;
  }

  Digest digest(std::uint64_t rows) const {
    return digest_of({probe_rows.data(), build_rows.data(), marks.data()}, rows);
  }

 private:
  template <class T>
  static DeviceBuffer<T> column(bool is_written, std::size_t capacity) {
    return unmetered().filled<T>(is_written ? capacity : 0, 0xee);
  }
};

}  // namespace joinery::bench
