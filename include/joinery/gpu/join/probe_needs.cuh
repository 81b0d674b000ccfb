// What the rows of a probe need on any route. It follows from the join's kind, its table and its residual.
#pragma once

#include <cstdint>
#include <memory>

#include <joinery/gpu/join/probe_column.cuh>

namespace joinery::detail::gpu {

// How a three-valued join finds its unknown rows. Neither is set if it can have none.
struct UnknownRowFinder {
  const AtomicWord* build_has_null = nullptr;  // For one field and no residual.
  std::shared_ptr<const DeviceNullIndex> index;
};

struct ProbeNeeds {
  bool has_runs = false;          // A search gives a run of candidates, and not one row.
  PairChecks result_checks{};     // Made once for each probe row, on its row or on the first of its run.
  PairChecks candidate_checks{};  // Made for each row of a run.

  bool uses_whole_slots = false;  // Their backs as well as their fronts.
  bool writes_sort_keys = false;  // The column is not an array of integers.
  bool has_matches = false;       // An array for each row's match, since the slots hold runs.
  bool has_row_ids = false;
  bool has_unknown_rows = false;
  bool searches_nulls = false;

  static ProbeNeeds of(JoinRules rules, const Csr& table, const ProbeColumn& column, const UnknownRowFinder& unknown) {
    const bool needs_every_match = rules.emits_pairs() || rules.tracks_build_rows();
    const bool has_runs = table.may_repeat && (needs_every_match || column.has_residual() || table.may_collide);
    const PairChecks candidate_checks{.keys = table.may_collide, .residual = column.has_residual() && has_runs};
    return {.has_runs = has_runs,
            .result_checks = {.keys = table.words_are_hashes, .residual = column.has_residual() && !has_runs},
            .candidate_checks = candidate_checks,
            .uses_whole_slots = has_runs || !table.ordering.has_32_bits(),
            .writes_sort_keys = !column.as_array(),
            .has_matches = candidate_checks.any() && rules.tracks_probe_rows(),
            .has_row_ids = column.selects_rows(),
            .has_unknown_rows = unknown.index != nullptr || unknown.build_has_null != nullptr,
            .searches_nulls = unknown.index != nullptr};
  }

  // Whether the search's results wait in the slots for a later stage.
  [[nodiscard]] bool keeps_results() const { return has_runs || result_checks.any() || searches_nulls; }

  // If so, counting the candidates gives the number of pairs.
  [[nodiscard]] bool all_candidates_match() const { return has_runs && !candidate_checks.any(); }

  [[nodiscard]] unsigned slot_bytes() const { return uses_whole_slots ? 8 : 4; }

  // Without the slots, and what tiles need.
  [[nodiscard]] double other_bytes_per_row() const {
    const auto bytes_if = [](bool is_needed, double bytes) { return is_needed ? bytes : 0; };
    return bytes_if(writes_sort_keys, 1.0 / 8) + bytes_if(has_runs, 9.0 / Candidates::chunk_rows) +
           bytes_if(has_matches, 4) + bytes_if(has_row_ids, 4) + bytes_if(has_unknown_rows, 1.0 / 8) +
           bytes_if(searches_nulls, 1.0 * sizeof(NullSearchProgress) / warp_threads);
  }
};

}  // namespace joinery::detail::gpu
