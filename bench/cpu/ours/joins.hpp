// joinery::join and JoinOperator as contenders, for any kind and any columns.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include <joinery/joinery.hpp>

#include "cpu/common/measure.hpp"

namespace joinery::bench {

// Reads only the columns that the kind writes.
inline Digest digest_rows(JoinKind kind, const Row* probe_rows, const Row* build_rows, const Mark* marks,
                          std::size_t count) {
  const JoinRules rules(kind);
  if (rules.writes_marks()) {
    std::uint32_t sum = 0;
    for (const Mark mark : std::span(marks, count)) sum += static_cast<std::uint32_t>(mark);
    return {count, sum};
  }
  return digest_pairs(rules.writes_probe_rows() ? probe_rows : build_rows,
                      rules.writes_build_rows() ? build_rows : probe_rows, count);
}

template <class Columns>
InputRows rows_of(const Columns& build, const Columns& probe) {
  return {as_column(build).size(), as_column(probe).size()};
}

template <class Columns>
Measurement measure_join(JoinKind kind, const Columns& build, const Columns& probe, const Options& options = {}) {
  return measure_one_call(rows_of(build, probe), [&] {
    const auto rows = join(kind, build, probe, options);
    return digest_rows(kind, rows.probe_rows.data(), rows.build_rows.data(), rows.marks.data(), rows.size());
  });
}

template <class Columns>
Measurement measure_operator(JoinKind kind, const Columns& build, const Columns& probe) {
  std::array<Mark, Output::capacity> marks{};
  const auto drain_rows = [&](auto cursor, Output& output) {
    while (!cursor.done()) {
      const std::size_t count = cursor.next(output.probe_rows, output.build_rows, marks);
      output.digest += digest_rows(kind, output.probe_rows.data(), output.build_rows.data(), marks.data(), count);
    }
  };
  return measure(
      rows_of(build, probe), [&] { return JoinOperator(kind, build); },
      [&](auto& join_operator, Output& output) {
        drain_rows(join_operator.probe(probe), output);
        drain_rows(join_operator.finish(), output);
      });
}

}  // namespace joinery::bench
