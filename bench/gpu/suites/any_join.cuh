// Rounds of any kind of join on any column, and the sizes at which they run.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>

#include <joinery/rubberband_table.cuh>

#include "gpu/common/measure.cuh"

namespace joinery::bench {

struct Size {
  const char* name;
  std::size_t build_rows;
};

inline constexpr std::array<Size, 4> sizes = {
    {{"1K", 1'000}, {"100K", 100'000}, {"5M", 5'000'000}, {"50M", 50'000'000}}};
inline constexpr std::size_t probe_rows_per_build_row = 4;

// The call cannot be split into phases, and it allocates its output: all counts as probing, and towards the peak.
template <class Keys>
Measurement measure_join(JoinKind kind, const Keys& build, const Keys& probe) {
  Meter meter(default_device_resource());
  Measurement result{.build_rows = build.size(), .probe_rows = probe.size()};
  Stopwatch stopwatch;
  const DeviceJoinRows rows = joinery::join(kind, build, probe, stream(), DeviceJoinOptions<>{.resource = &meter});
  result.probe_seconds = stopwatch.lap();
  result.peak_bytes = meter.peak_bytes();
  result.digest = digest_of({rows.probe_rows.data(), rows.build_rows.data(), rows.marks.data()},
                            std::max({rows.probe_rows.size(), rows.build_rows.size(), rows.marks.size()}));
  return result;
}

template <class Keys>
Measurement measure_operator(JoinKind kind, const Keys& build, const Keys& probe) {
  OutputBuffers output(joinery::join_size(kind, build, probe, stream()) + probe.size() + 1, JoinRules(kind));
  return measure(
      build.size(), probe.size(), output,
      [&](Meter& meter) { return DeviceJoinOperator<Keys>(kind, build, stream(), {.resource = &meter}); },
      [&](DeviceJoinOperator<Keys>& join, Meter&) {
        const std::size_t rows = output.drain(join.probe(probe, stream()));
        return output.drain(join.finish(stream()), rows);
      });
}

enum class Interface { one_call, join_operator };

inline constexpr std::array<Interface, 2> interfaces = {Interface::one_call, Interface::join_operator};

inline std::string contender_name(Interface through, const std::string& what) {
  return (through == Interface::one_call ? "join_" : "operator_") + what;
}

template <class Keys>
Measurement measure_through(Interface through, JoinKind kind, const Keys& build, const Keys& probe) {
  return through == Interface::one_call ? measure_join(kind, build, probe) : measure_operator(kind, build, probe);
}

}  // namespace joinery::bench
