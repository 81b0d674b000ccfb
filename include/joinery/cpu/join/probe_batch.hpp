// What the stages of a probe share: what they borrow, and the batch that they work on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include <joinery/cpu/join/build_marks.hpp>
#include <joinery/cpu/join/null_rows.hpp>
#include <joinery/cpu/join/output.hpp>
#include <joinery/cpu/table/pairs.hpp>
#include <joinery/cpu/table/search_column.hpp>

namespace joinery::detail {

// What a probe needs of the build side.
struct BuildSide : SearchedTable {
  SearchColumn search;
  JoinRules rules{JoinKind::inner};
  std::size_t rows = 0;  // null rows included
  const BuildMarks* marks = nullptr;
  const NullRows* nulls = nullptr;
};

// Pairs for a residual, which sets passes[i] for each. If a probe row's first match is all that counts, it may leave
// the rest of that row's pairs untested, and false.
struct PairsToTest {
  const std::uint32_t* positions;
  const std::uint32_t* build_rows;
  std::size_t count;
  bool wants_first_only;
  bool* passes;
  const std::uint32_t* probe_rows = nullptr;  // the positions' ids
};

// Consecutive positions of the probe column.
struct ProbeBatch {
  explicit ProbeBatch(std::size_t first_position) : first(first_position) {}

  // Where a row's first match settles it, its candidates are tested 1, 2, 4 ... at a time.
  void widen() { width = std::min(2 * width, low_half(batch_rows)); }

  std::size_t first;
  std::size_t size = 0;
  std::size_t work = 0;  // in the present call
  std::uint32_t width = 1;
  bool has_row_matched = false;  // for the row whose pairs the residual is filtering
  BatchArray<Mark> marks;        // for kinds that a row's first match settles
  PendingPairs pairs;
};

struct ProbeContext;

// The caller's residual, and the stage that applies it, which a probe without one then does not compile.
struct ResidualRef {
  FunctionRef<void(const PairsToTest&)> evaluate;
  void (*test_some_pairs)(const ProbeContext& context, ProbeBatch& batch, Output& output);
};

// What a probe borrows for the length of one call.
struct ProbeContext {
  const BuildSide& build;
  const KeySource& keys;
  const ResidualRef* residual = nullptr;

  // A whole join probes twice, to count and to write. It keeps the values in between, one for each position.
  std::uint32_t* saved_values = nullptr;
  bool has_saved_values = false;
  bool may_be_cancelled = false;

  InstructionSet instruction_set() const { return build.options->instruction_set; }

  // The residual gets the rows' ids.
  [[gnu::noinline]] void evaluate_residual(ProbeBatch& batch, PairsToTest candidates) const {
    BatchArray<std::uint32_t> ids;
    std::memcpy(ids.data(), candidates.positions, candidates.count * sizeof ids[0]);
    keys.to_row_ids(ids.data(), candidates.count);
    candidates.probe_rows = ids.data();
    if (candidates.count != 0) residual->evaluate(candidates);
    batch.work += candidates.count;
  }

  [[noreturn, gnu::cold]] void fail_cardinality(std::uint32_t position) const {
    keys.to_row_ids(&position, 1);
    throw CardinalityError(position);
  }
};

}  // namespace joinery::detail
