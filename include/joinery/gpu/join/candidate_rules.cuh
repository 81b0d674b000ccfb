// What a join does with runs and their candidates: accept them whole, write them as pairs, or test them one by one.
#pragma once

#include <cstdint>

#include <joinery/gpu/join/candidates.cuh>
#include <joinery/gpu/join/row_writer.cuh>

namespace joinery::detail::gpu {

__device__ inline void report_second_match(DeviceJoinStatus* status, std::uint32_t probe_row) {
  status->second_match = 1;
  status->second_match_row = probe_row;
}

// For runs whose candidates are all matches.
struct AcceptRun {
  JoinRules rules;
  ProbeRowIds ids;
  BuildMarks marks;
  DeviceJoinStatus* status;

  __device__ void operator()(const Slots& runs, std::uint32_t row) const {
    const Run run = load_run(runs, row);
    if (run.size() > 1 && rules.forbids_second_match()) report_second_match(status, ids[row]);
    marks.set_run(run);
  }
};

// Writes every candidate as a pair. Their order is exactly that of the probe rows.
struct WritePairs {
  static constexpr unsigned candidates_per_thread = 8;

  Output output;
  ProbeRowIds ids;
  std::uint64_t first_candidate;
  const std::uint64_t* reserved;  // If given, this many pairs have been counted in the output's status already.

  __device__ void operator()(const ThreadCandidates<candidates_per_thread>& own) const {
    if (!own.exists(0)) return;
    const std::uint64_t first_row = reserved != nullptr ? output.status->count - *reserved : 0;
    Output pairs = output;
    pairs.marks = nullptr;
    const OutputWriter writer(pairs, first_row + own.first - first_candidate);
    const auto write = [&](const ProbeRowIds& names) {
#pragma unroll
      for (unsigned i = 0; i < candidates_per_thread; ++i) {
        if (own.exists(i)) writer.write(i * warp_threads, {names[own.probe_rows[i]], own.build_rows[i]});
      }
    };
    // The loop is compiled twice, so that it has no test for a selection.
    if (ids.selected == nullptr) {
      write({ids.first});
    } else {
      write(ids);
    }
  }
};

// Between the rounds of a kind that stops at the first match.
struct DropMatchedRun {
  const std::uint32_t* matches;

  __device__ void operator()(const Slots& runs, std::uint32_t row) const {
    if (matches != nullptr && matches[row] != no_row) store_run(runs, row, {});
  }
};

// What becomes of a candidate that passes its test. Recording one again changes nothing, so a step whose output
// overflowed can be repeated.
struct MatchRecorder {
  JoinRules rules;
  Output output;
  ProbeRowIds ids;
  Bitmap matched_build_rows;
  std::uint32_t* matches;  // For each probe row, a build row that it has matched. Null unless the kind needs it.

  __device__ void record(std::uint32_t row, std::uint32_t build_row) const {
    if (matched_build_rows.words != nullptr) matched_build_rows.set(build_row);
    if (rules.forbids_second_match()) {
      const std::uint32_t earlier = atomicCAS(matches + row, no_row, build_row);
      if (earlier != no_row && earlier != build_row) report_second_match(output.status, ids[row]);
    } else if (matches != nullptr) {
      matches[row] = build_row;  // Whichever store wins, the row has matched.
    }
  }
};

template <class Test>
struct TestCandidates {
  static constexpr unsigned candidates_per_thread = 4;

  Test test;
  MatchRecorder recorder;

  __device__ void operator()(const ThreadCandidates<candidates_per_thread>& own) const {
    const bool stops_at_first_match = recorder.rules.stops_at_first_match();
    RowFlags<candidates_per_thread> is_match;
#pragma unroll
    for (unsigned i = 0; i < candidates_per_thread; ++i) {
      if (!own.exists(i) || (stops_at_first_match && recorder.matches[own.probe_rows[i]] != no_row)) continue;
      is_match.set_if(i, test(own.probe_rows[i], own.build_rows[i]));
      if (is_match[i]) recorder.record(own.probe_rows[i], own.build_rows[i]);
    }
    if (!recorder.rules.emits_pairs()) return;
    gpu::append_rows(recorder.output, is_match,
                     [&](unsigned i) { return OutputRow{recorder.ids[own.probe_rows[i]], own.build_rows[i]}; });
  }
};

}  // namespace joinery::detail::gpu
