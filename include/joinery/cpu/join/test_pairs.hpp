// The stage of a probe that puts a batch's pairs to the residual, a buffer at a time.
//
// The kinds that give pairs or build rows filter all pairs. Those that stop at a first match test 1, 2, 4 ... of each
// row's candidates, and mark the rows that have one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include <joinery/cpu/join/probe_batch.hpp>

namespace joinery::detail {

inline std::uint32_t failure_mask(const bool& passes) { return load<std::uint8_t>(&passes) - 1U; }

// These two drop a pair by giving it the row no_row.
inline void filter_inner_pairs(const ProbeContext& context, ProbeBatch& batch, const PairBuffers pairs) {
  BatchArray<bool> passes;
  context.evaluate_residual(batch, {pairs.rows, pairs.payloads, pairs.size, false, passes.data()});
  for_each_row(pairs.size, [pairs, &passes](std::size_t i) { pairs.rows[i] |= failure_mask(passes[i]); });
}

// A probe row whose key has no match comes as one pair, with no_row as its build row. A probe row none of whose pairs
// passes keeps its last pair, in the same form.
inline void filter_outer_pairs(const ProbeContext& context, ProbeBatch& batch, const PairBuffers pairs) {
  BatchArray<std::uint32_t> tested;
  BatchArray<std::uint32_t> positions;
  BatchArray<std::uint32_t> build_rows;
  BatchArray<bool> passes;
  const std::size_t count = select_rows(context.instruction_set(), pairs.payloads, pairs.size, {no_row, false}, 0,
                                        tested.data(), build_rows.data());
  gather(pairs.rows, tested.data(), count, positions.data());
  context.evaluate_residual(batch, {positions.data(), build_rows.data(), count, false, passes.data()});
  for_each_index(tested.data(), count, [pairs, &passes](std::size_t i, std::size_t pair) {
    pairs.payloads[pair] |= failure_mask(passes[i]);
  });
  if (!batch.pairs.has_runs()) return;

  pairs.rows[pairs.size] = batch.pairs.empty() ? no_row : batch.pairs.front();
  const bool forbids_second_match = context.build.rules.forbids_second_match();
  bool has_matched = batch.has_row_matched;
  for (std::size_t i = 0; i < pairs.size; ++i) {
    const bool is_match = pairs.payloads[i] != no_row;
    const bool is_last = pairs.rows[i] != pairs.rows[i + 1];
    if (forbids_second_match && is_match && has_matched) context.fail_cardinality(pairs.rows[i]);
    pairs.rows[i] |= mask_if((is_match | (is_last & !has_matched)) == 0);
    has_matched = (has_matched | is_match) & !is_last;
  }
  batch.has_row_matched = has_matched;
}

inline void filter_pairs(const ProbeContext& context, ProbeBatch& batch, Output& output) {
  const BuildSide& build = context.build;
  BatchArray<std::uint32_t> positions;
  BatchArray<std::uint32_t> build_rows;
  const std::size_t room = build.rules.emits_pairs() ? std::min(output.room(), batch_rows) : batch_rows;
  const PairBuffers pairs{
      positions.data(), build_rows.data(),
      batch.pairs.write(context.instruction_set(), *build.layout, {positions.data(), build_rows.data(), room})};
  if (build.rules.tracks_probe_rows()) {
    filter_outer_pairs(context, batch, pairs);
  } else {
    filter_inner_pairs(context, batch, pairs);
  }
  BatchArray<std::uint32_t> kept_rows;
  const std::size_t kept =
      select_rows(context.instruction_set(), pairs.rows, pairs.size, {no_row, false}, 0, kept_rows.data(), pairs.rows);
  gather(pairs.payloads, kept_rows.data(), kept, kept_rows.data());
  if (build.marks != nullptr) build.marks->mark(context.instruction_set(), kept_rows.data(), kept);
  if (build.rules.emits_pairs()) {
    std::memcpy(output.probe_rows + output.size, positions.data(), kept * sizeof no_row);
    std::memcpy(output.build_rows + output.size, kept_rows.data(), kept * sizeof no_row);
    output.size += kept;
  }
}

inline void find_first_matches(const ProbeContext& context, ProbeBatch& batch) {
  const Layout& layout = *context.build.layout;
  BatchArray<std::uint32_t> positions;
  BatchArray<std::uint32_t> build_rows;
  BatchArray<bool> passes;
  const PairBuffers room{positions.data(), build_rows.data(), batch_rows};
  const bool has_runs = batch.pairs.has_runs();
  const std::size_t count = has_runs ? batch.pairs.write_each(layout, room, batch.width)
                                     : batch.pairs.write(context.instruction_set(), layout, room);
  context.evaluate_residual(batch, {positions.data(), build_rows.data(), count, has_runs, passes.data()});
  static_assert(Mark{0} == Mark::no && Mark{1} == Mark::yes);
  for_each_index(positions.data(), count,
                 [&passes, marks = bytes_of(batch.marks.data()), first = batch.first](
                     std::size_t i, std::size_t position) { marks[position - first] |= load<std::byte>(&passes[i]); });
  if (!batch.pairs.empty() || !has_runs) return;
  batch.pairs.restart([&batch](std::uint32_t position) { return batch.marks[position - batch.first] == Mark::no; });
  batch.widen();
}

// The batch is settled once it has no pairs left.
inline void test_some_pairs(const ProbeContext& context, ProbeBatch& batch, Output& output) {
  if (context.build.rules.stops_at_first_match()) return find_first_matches(context, batch);
  filter_pairs(context, batch, output);
}

}  // namespace joinery::detail
