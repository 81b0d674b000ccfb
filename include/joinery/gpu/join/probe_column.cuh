// Everything in a probe that depends on the probe column's type or on the residual, behind an untyped interface.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <type_traits>

#include <joinery/gpu/join/candidate_rules.cuh>
#include <joinery/gpu/join/null_index.cuh>
#include <joinery/gpu/table/collisions.cuh>

namespace joinery::detail::gpu {

// What a pair of rows with equal sort keys must still pass.
struct PairChecks {
  bool keys = false;
  bool residual = false;

  [[nodiscard]] bool any() const { return keys || residual; }
};

// What a search has found for each row of a piece: a build row, or a run.
struct ResultCheck {
  Csr table;
  Slots results;
  bool are_runs;
  bool needs_one_candidate;  // The candidates will be tested, and the kind gives no pairs.
  BuildMarks marks;
};

// Each function enqueues its work for the piece of rows that it is given.
class ProbeColumn {
 public:
  virtual ~ProbeColumn() = default;

  [[nodiscard]] virtual std::uint32_t size() const = 0;
  [[nodiscard]] virtual bool selects_rows() const = 0;
  [[nodiscard]] virtual bool has_residual() const = 0;
  [[nodiscard]] virtual std::optional<ArrayWords> as_array() const = 0;

  virtual SortKeySource write_sort_keys(const Ordering& ordering, RowChoice piece, const Slots& slots,
                                        std::uint32_t* has_sort_key, ColumnFault* fault) const = 0;

  virtual void write_row_ids(RowChoice piece, std::uint32_t* ids) const = 0;

  // For one field and no residual, where a null on either side compares as unknown with any row at all.
  virtual void mark_unknown_rows(RowChoice piece, const AtomicWord* build_has_null, Bitmap unknown_rows) const = 0;

  virtual void search_unknown_rows(const NullSearchStep& step) const = 0;

  // Drops each result whose row fails the checks. For a run, its first row stands for all.
  virtual void check_results(RowChoice piece, PairChecks checks, const ResultCheck& check) const = 0;

  virtual void test_candidates(const CandidateStage& stage, RowChoice piece, PairChecks checks,
                               const MatchRecorder& recorder) const = 0;
};

template <class BuildWords, Column Probe, class Residual>
struct PairTest {
  BuildWords build;
  Probe probe;
  Residual residual;
  std::uint32_t first_position;
  PairChecks checks;

  __device__ bool operator()(std::uint32_t row, std::uint32_t build_row) const {
    const std::uint32_t position = first_position + row;
    if (checks.keys && !build.has_key(build_row, probe[position])) return false;
    return !checks.residual || residual(detail::row_id(probe, position), build_row);
  }
};

template <class Test>
struct CheckResult {
  Test test;
  ResultCheck check;

  __device__ void operator()(std::uint32_t row) const {
    if (check.are_runs) return check_run(row, load_run(check.results, row));
    std::uint32_t& build_row = check.results.front[row];
    if (build_row != no_row && !test(row, build_row)) build_row = no_row;
  }

  // A run of several keys is left for its candidates to be tested one by one.
  __device__ void check_run(std::uint32_t row, Run run) const {
    if (run.size() == 0 || gpu::has_several_keys(check.table, test.build, run)) return;
    if (!test(row, check.table.row_at(run.begin))) {
      store_run(check.results, row, {});
    } else if (check.needs_one_candidate) {
      check.marks.set_run(run);
      store_run(check.results, row, {run.begin, run.begin + 1});
    }
  }
};

template <Column Probe>
struct WriteRowId {
  Probe column;
  RowChoice piece;
  std::uint32_t* ids;

  __device__ void operator()(std::uint32_t row) const {
    ids[row] = gpu::is_well_formed(column, piece[row], nullptr) ? detail::row_id(column, piece[row]) : no_row;
  }
};

template <Column Probe>
struct MarkUnknownRow {
  Probe column;
  RowChoice piece;
  const AtomicWord* build_has_null;
  Bitmap unknown_rows;

  __device__ void operator()(std::uint32_t row) const {
    const bool is_null =
        row < piece.size && gpu::is_well_formed(column, piece[row], nullptr) && column.is_null(piece[row]);
    const unsigned null_lanes = __ballot_sync(all_lanes, is_null);
    if (lane_index() == 0) unknown_rows.words[row / warp_threads] = *build_has_null != 0 ? all_lanes : null_lanes;
  }
};

// A kernel is compiled only if these types can need it.
template <Column Build, Column Probe, class Hasher, class Residual>
class TypedProbeColumn final : public ProbeColumn {
  static_assert(std::is_trivially_copy_constructible_v<Residual>, "joinery: a device residual is copied as bytes");
  using BuildWords = ColumnWords<Build, Hasher>;
  using Test = PairTest<BuildWords, Probe, Residual>;
  static constexpr bool has_real_residual = !std::same_as<Residual, NoResidual>;
  static constexpr bool may_check_pairs = has_real_residual || BuildWords::ToWord::may_hash;

 public:
  TypedProbeColumn(const Queue& queue, const BuildWords& build, const Probe& probe, const Residual& residual)
      : queue_(queue), build_(build), column_(queue, probe), words_(column_, build.to_word), residual_(residual) {}

  [[nodiscard]] Probe column() const { return column_.get(); }

  [[nodiscard]] std::uint32_t size() const override { return words_.size(); }
  [[nodiscard]] bool selects_rows() const override { return Selects<Probe>; }
  [[nodiscard]] bool has_residual() const override { return has_real_residual; }
  [[nodiscard]] std::optional<ArrayWords> as_array() const override { return words_.as_array(); }

  SortKeySource write_sort_keys(const Ordering& ordering, RowChoice piece, const Slots& slots,
                                std::uint32_t* has_sort_key, ColumnFault* fault) const override {
    return gpu::write_sort_keys(queue_, gpu::kernel_words(words_), ordering, piece, slots, has_sort_key, fault);
  }

  void write_row_ids(RowChoice piece, std::uint32_t* ids) const override {
    if constexpr (Selects<Probe>) for_each(queue_, piece.size, WriteRowId<Probe>{column(), piece, ids});
  }

  void mark_unknown_rows(RowChoice piece, const AtomicWord* build_has_null, Bitmap unknown_rows) const override {
    for_each(queue_, round_up(piece.size, warp_threads),
             MarkUnknownRow<Probe>{column(), piece, build_has_null, unknown_rows});
  }

  void search_unknown_rows(const NullSearchStep& step) const override {
    if constexpr (has_real_residual || HasFields<Build>) {
      const auto& policy = build_.to_word.policy;
      for_each(
          queue_, round_up(step.rows, warp_threads),
          SearchUnknownRows<Build, Probe, Hasher, Residual>{
              step, {build_.column, policy.hasher, policy.seed}, {column(), policy.hasher, policy.seed}, residual_});
    }
  }

  void check_results(RowChoice piece, PairChecks checks, const ResultCheck& check) const override {
    if constexpr (may_check_pairs) {
      for_each(queue_, piece.size, CheckResult<Test>{test_for(piece, checks), check});
    }
  }

  void test_candidates(const CandidateStage& stage, RowChoice piece, PairChecks checks,
                       const MatchRecorder& recorder) const override {
    if constexpr (may_check_pairs) stage.for_each(TestCandidates<Test>{test_for(piece, checks), recorder});
  }

 private:
  [[nodiscard]] Test test_for(RowChoice piece, PairChecks checks) const {
    return {build_, column(), residual_, piece.first, checks};
  }

  Queue queue_;
  BuildWords build_;
  DeviceColumn<Probe> column_;
  ColumnWords<Probe, Hasher> words_;
  Residual residual_;
};

}  // namespace joinery::detail::gpu
