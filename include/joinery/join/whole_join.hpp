// Runs a prepared join over a whole probe column, on the options' executor.
#pragma once

#include <algorithm>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>

#include <joinery/join/build_row_cursor.hpp>
#include <joinery/join/probe_side.hpp>
#include <joinery/join/shared_rows.hpp>

namespace joinery::detail {

// Calls work(span) for spans that cover the probe rows. Workers get several each, to even out their
// loads, unless long spans are what lets them partition their probes.
template <class Side, class Work>
void for_each_span(const Side& side, std::size_t rows, const Work& work) {
  const Options& options = side.table.options();
  const Layout& layout = side.table.searched().layout;
  const std::size_t workers = worker_count(options.executor);
  const std::size_t rows_per_key = layout.rows / std::max<std::size_t>(1, layout.keys);
  const std::size_t shortest = std::max<std::size_t>(1, piece_rows / std::max<std::size_t>(1, rows_per_key));
  const bool partitions =
      ProbePartitions<typename Side::Table::Format>::round_rows(layout, rows / workers, options) != 0;
  const std::size_t spans = std::min(ceil_div(rows, shortest), workers == 1 || partitions ? workers : 16 * workers);
  for_each_item(options.executor, spans, [&](std::size_t span, std::size_t /*worker*/) {
    work(RowSpan{rows * span / spans, rows * (span + 1) / spans});
  });
}

// The rows that some probe rows give, if no residual rejects any and no null leaves one unknown.
template <class Side, Column Keys>
std::uint64_t rows_without_residual(const Side& side, const Keys& keys, RowSpan span) {
  std::uint64_t pairs = 0;
  std::uint64_t matched = 0;
  for (MatchStream stream(side.table.searched(), side.table.options(), span, false); stream.has_batches();) {
    stream.advance(keys);
    matched += stream.found().key_count();
    pairs += stream.skip_pairs();
  }
  return (side.rules.emits_pairs() ? pairs : 0) + (side.rules.keeps_probe_row(Mark::yes) ? matched : 0) +
         (side.rules.keeps_probe_row(Mark::no) ? span.end - span.begin - matched : 0);
}

// How many rows to allocate for. Growing the output costs a copy of it, and counting costs a second
// probe, so a sample decides. It is trusted only up to two rows for each probe row: one hot key misleads it.
template <class Side, Column Keys>
std::uint64_t expected_rows(const Side& side, const Keys& keys, bool has_residual) {
  constexpr std::size_t windows = 16;
  constexpr std::size_t window_rows = 64;
  const std::size_t rows = keys.size();
  const bool may_expand = side.rules.emits_pairs() && side.table.searched().layout.has_runs();
  if (side.rules.writes_marks()) return rows;
  if (!side.rules.writes_probe_rows()) return 0;

  std::uint64_t estimate = may_expand ? 3 * rows : rows;
  if (rows >= 16 * windows * window_rows) {
    std::uint64_t sampled = 0;
    for (std::size_t window = 0; window < windows; ++window) {
      sampled += rows_without_residual(side, keys, {rows / windows * window, rows / windows * window + window_rows});
    }
    estimate = std::min(sampled, 3 * windows * window_rows) * rows / (windows * window_rows) * 9 / 8 + rows / 32;
  }
  if (!may_expand || has_residual || side.rules.forbids_second_match()) return std::min<std::uint64_t>(estimate, rows);
  if (estimate <= 2 * rows) return estimate;

  std::atomic<std::uint64_t> exact = 0;
  for_each_span(side, rows, [&](RowSpan span) { exact += rows_without_residual(side, keys, span); });
  return exact;
}

template <class Side, Column Keys, class Residual>
JoinRows write_whole_join(const Side& side, const Keys& keys, const Residual& residual) {
  const JoinRules& rules = side.rules;
  const std::uint64_t from_probe = expected_rows(side, keys, !std::same_as<Residual, NoResidual>);
  SharedRows rows(rules, from_probe + (rules.tracks_build_rows() ? side.rows : 0), side.table.options().memory);
  if (std::same_as<Residual, NoResidual>) rows.fault_in_rows(side.table.options().executor, from_probe);
  const auto drain = [&](auto& cursor, bool names_probe_rows) {
    OutputBuffers<4 * batch_rows> buffers;
    while (!cursor.done()) {
      Output output = buffers.output(rules);
      cursor.fill(output);
      if (names_probe_rows) positions_to_row_ids(keys, output.probe_rows, output.size);
      rows.append(output);
    }
  };
  for_each_span(side, keys.size(), [&](RowSpan span) {
    ProbeSide<Side, Keys, Residual> probe(side, keys, span, residual);
    drain(probe, !rules.writes_marks());
  });
  BuildRowCursor rest(rules, side.marks, side.rows);
  drain(rest, false);
  return std::move(rows).finish();
}

template <class Side, Column Keys, class Residual>
std::uint64_t count_whole_join(const Side& side, const Keys& keys, const Residual& residual) {
  std::atomic<std::uint64_t> rows = 0;
  for_each_span(side, keys.size(),
                [&](RowSpan span) { rows += ProbeSide<Side, Keys, Residual>(side, keys, span, residual).count(); });
  return rows + BuildRowCursor(side.rules, side.marks, side.rows).count();
}

}  // namespace joinery::detail
