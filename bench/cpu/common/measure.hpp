// The one stopwatch of the CPU benchmarks.
#pragma once

#include <chrono>
#include <cstddef>

#include "cpu/common/heap.hpp"
#include "cpu/common/keys.hpp"
#include "cpu/common/output.hpp"
#include "support/measurement.hpp"

namespace joinery::bench {

using Clock = std::chrono::steady_clock;

inline double seconds_between(Clock::time_point start, Clock::time_point end) {
  return std::chrono::duration<double>(end - start).count();
}

struct InputRows {
  std::size_t build;
  std::size_t probe;
  const OtherColumns* gathered = nullptr;
};

template <class Key>
InputRows rows_of(const Keys<Key>& keys) {
  return {keys.build.size(), keys.probe.size(), keys.gathered.get()};
}

// Times `table = build()` and then `probe(table, output)`. Freeing the table is not timed.
template <class Build, class Probe>
Measurement measure(InputRows rows, Build build, Probe probe) {
  Output output{};
  output.gathered = rows.gathered;
  const HeapMeter heap;
  const auto start = Clock::now();
  auto table = build();
  const auto built = Clock::now();
  const std::size_t retained_bytes = heap.live_bytes();
  probe(table, output);
  const auto probed = Clock::now();
  return {.build_seconds = seconds_between(start, built),
          .probe_seconds = seconds_between(built, probed),
          .build_rows = rows.build,
          .probe_rows = rows.probe,
          .retained_bytes = retained_bytes,
          .peak_bytes = heap.peak_bytes(),
          .digest = output.digest};
}

// For a call that builds, probes and returns all its rows. All the time counts as the probe's, and the peak includes
// the rows. `digest` reads them, inside the time, as every other contender's consumer does.
template <class Call>
Measurement measure_one_call(InputRows rows, Call digest) {
  Measurement measurement =
      measure(rows, [] { return nullptr; }, [&](std::nullptr_t, Output& output) { output.digest = digest(); });
  measurement.build_seconds = 0;
  return measurement;
}

}  // namespace joinery::bench
