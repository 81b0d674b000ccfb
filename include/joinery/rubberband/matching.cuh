// The three ways from a piece of probe rows to output rows.
//
//   look up   one lookup settles each row: the keys are unique, or the kind gives no pairs
//   expand    each row has a run of matches, and threads share the output evenly, whichever rows it comes from
//   judge     each row has a run of candidates, shared in the same way, and the key or the residual decides each
#pragma once

#include <cstdint>

#include <joinery/device/compact.cuh>
#include <joinery/rubberband/finder.cuh>
#include <joinery/rubberband/piece.cuh>
#include <joinery/rubberband/verdicts.cuh>

namespace joinery::detail::gpu {

/// More lookups in flight hide latency, but wide keys take registers.
template <class Policy>
inline constexpr unsigned lookups_per_thread = WordPolicy<Policy> ? 4 : 1;

template <class Table, class Piece>
struct LookUpRow {
  using Input = typename Piece::Row;
  static constexpr unsigned items = lookups_per_thread<typename Table::Policy>;

  Finder<Table> finder;
  Piece piece;
  Verdicts verdicts;

  __device__ Input load(std::uint64_t index, const Input& /*previous*/) const { return piece.load(narrow(index)); }

  __device__ OutputRow decide(const Input& row) const {
    const bool marks_key = verdicts.rules.tracks_build_rows() && !finder.table.keys_are_unique;
    const std::uint32_t match = row.is_skipped ? no_row : finder.find(row.key, marks_key ? Which::first : Which::any);
    const std::uint32_t probe_row = piece.row_id(row.position);
    if (match != no_row) {
      verdicts.build_marks.set(match, marks_key ? BuildMarks::whole_key : BuildMarks::this_row);
      if (verdicts.rules.emits_pairs()) return verdicts.pair(probe_row, match);
    }
    return verdicts.settle(row.position, probe_row, match != no_row, row.is_skipped);
  }
};

/// The runs of a piece, laid end to end and numbered: row i owns the candidates from starts[i] up to starts[i + 1].
struct Runs {
  /// With the scan's own scratch.
  static constexpr std::uint64_t row_bytes = 25;

  Run* runs = nullptr;
  std::uint64_t* starts = nullptr;
  std::uint32_t* probe_rows = nullptr;  ///< Row ids to expand, and positions to judge.
  std::uint32_t* partners = nullptr;    ///< To judge: a build row that has matched, or no_row.
  std::uint32_t size = 0;
  std::uint32_t seen = 0;        ///< The candidates of each run that earlier rounds have judged,
  std::uint32_t quota = no_row;  ///< and the most that this round takes.

  /// The row that owns a candidate, given a row at or before it. Nearby rows are found in a step or two.
  [[nodiscard]] __device__ std::uint32_t owner_of(std::uint64_t candidate, std::uint32_t from) const {
    std::uint32_t step = from != 0 ? 1 : size;
    for (; from + step < size && starts[from + step] <= candidate; step *= 2) from += step;
    return last_at_or_below(starts, from, lesser(from + step, size) - 1, candidate);
  }

  [[nodiscard]] __device__ std::uint32_t position_of(std::uint64_t candidate, std::uint32_t owner) const {
    return runs[owner].begin + seen + narrow(candidate - starts[owner]);
  }
};

/// Writes each row's run, and its size in place of its start.
template <class Table, class Piece>
struct FindRun {
  Finder<Table> finder;
  Piece piece;
  Verdicts verdicts;
  Runs runs;
  DeviceJoinStatus* status;

  __device__ void operator()(std::uint32_t i) const {
    if (i == runs.size) {
      runs.starts[i] = 0;
      return;
    }
    const auto row = piece.load(i);
    Run run = row.is_skipped ? Run{} : finder.candidates(row.key);
    if (runs.partners != nullptr) {
      runs.partners[i] = no_row;
      runs.probe_rows[i] = row.position;
    } else {
      runs.probe_rows[i] = piece.row_id(row.position);
      run = accept(run, runs.probe_rows[i]);
    }
    runs.runs[i] = run;
    runs.starts[i] = lesser(run.size(), runs.quota);
  }

  /// For a run of sure matches. A row that is kept without one gets a run of the one position no_row.
  [[nodiscard]] __device__ Run accept(Run matches, std::uint32_t probe_row) const {
    if (matches.size() == 0) return verdicts.rules.keeps_probe_row(Mark::no) ? Run{no_row, 0} : matches;
    if (matches.size() > 1 && verdicts.rules.forbids_second_match()) report_second_match(status, probe_row);
    if (verdicts.rules.tracks_build_rows()) {
      verdicts.build_marks.set(finder.table.row_at(matches.begin), BuildMarks::whole_key);
    }
    return matches;
  }
};

/// A warp writes `per_thread` × 32 consecutive pairs, each lane following the runs on its own.
struct ExpandRuns {
  Runs runs;
  const std::uint32_t* entries;
  Layout layout;
  Extent extent;
  Output output;
  std::uint32_t per_thread;

  __device__ void operator()(std::uint32_t thread) const {
    const std::uint32_t lane = thread % warp_threads;
    const std::uint64_t first = extent.first + std::uint64_t{thread - lane} * per_thread + lane;
    const std::uint64_t end = lesser(extent.actual_end(), first + per_thread * warp_threads);
    const std::uint64_t to_output = output.status->count - extent.first;
    std::uint32_t owner = 0;
    for (std::uint64_t pair = first; pair < end;) {
      owner = runs.owner_of(pair, owner);
      const std::uint64_t run_end = lesser(end, runs.starts[owner + 1]);
      const std::uint32_t probe_row = runs.probe_rows[owner];
      for (std::uint32_t at = runs.position_of(pair, owner); pair < run_end; pair += warp_threads, at += warp_threads) {
        output.write(pair + to_output, {probe_row, at != no_row ? layout.row_of(__ldg(entries + at)) : no_row});
      }
    }
  }
};

struct CountExpanded {
  Extent extent;
  Output output;

  __device__ void operator()(std::uint32_t /*thread*/) const { output.reserve(extent.actual_end() - extent.first); }
};

/// Judging a candidate again changes nothing, so a step whose output overflowed can be repeated.
template <class Table, class Piece, class Residual>
struct JudgeCandidate {
  struct Input {
    std::uint32_t owner;
    std::uint32_t at;
  };
  static constexpr unsigned items = lookups_per_thread<typename Table::Policy>;

  Table table;
  Piece piece;
  Verdicts verdicts;
  Runs runs;
  Residual residual;
  DeviceJoinStatus* status;

  __device__ Input load(std::uint64_t candidate, const Input& previous) const {
    const std::uint32_t owner = runs.owner_of(candidate, previous.owner);
    return {owner, runs.position_of(candidate, owner)};
  }

  __device__ OutputRow decide(const Input& candidate) const {
    std::uint32_t* const partner = runs.partners + candidate.owner;
    if (verdicts.rules.stops_at_first_match() && *partner != no_row) return {};
    const std::uint32_t position = runs.probe_rows[candidate.owner];
    const std::uint32_t probe_row = piece.row_id(position);
    const std::uint32_t build_row = table.row_at(candidate.at);
    if (!table.ranks_are_exact && !table.row_has(build_row, piece.keys.read(position).normal)) return {};
    if (!residual(probe_row, build_row)) return {};

    verdicts.build_marks.set(build_row, BuildMarks::this_row);
    if (verdicts.rules.forbids_second_match()) {
      const std::uint32_t earlier = atomicCAS(partner, no_row, build_row);
      if (earlier != no_row && earlier != build_row) report_second_match(status, probe_row);
    } else if (verdicts.rules.tracks_probe_rows()) {
      *partner = build_row;  // Whichever store wins, the row has matched.
    }
    return verdicts.pair(probe_row, build_row);
  }
};

/// Sizes a further round, for kinds that stop at the first match: only rows without one go on.
struct DealRound {
  Runs runs;

  __device__ void operator()(std::uint32_t i) const {
    const bool goes_on = i != runs.size && runs.partners[i] == no_row && runs.runs[i].size() > runs.seen;
    runs.starts[i] = goes_on ? lesser(runs.runs[i].size() - runs.seen, runs.quota) : 0;
  }
};

template <class Piece>
struct SettleJudgedRow : ByIndex {
  Piece piece;
  Verdicts verdicts;
  Runs runs;

  __device__ OutputRow decide(std::uint32_t i) const {
    return verdicts.settle(runs.probe_rows[i], piece.row_id(runs.probe_rows[i]), runs.partners[i] != no_row);
  }
};

}  // namespace joinery::detail::gpu
