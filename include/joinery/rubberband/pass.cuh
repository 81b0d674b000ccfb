// One pass of a probe column over a table, for any kind of join, as a sequence of resumable stages:
//
//   for each piece:   look up its rows
//               or:   find their runs, and expand them
//               or:   find their runs, judge the candidates in one or more rounds, and settle the rows
#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <type_traits>

#include <joinery/device/algorithms.cuh>
#include <joinery/rubberband/feed.cuh>
#include <joinery/rubberband/matching.cuh>
#include <joinery/rubberband/row_source.cuh>

namespace joinery::detail::gpu {

template <class Table, class Keys, class Residual>
class ProbePass final : public RowSource {
  using Policy = typename Table::Policy;
  using Rows = Piece<Keys, Policy>;

 public:
  ProbePass(const ProbeMeans& means, const Finder<Table>& finder, const KeyReader<Keys, Policy>& keys,
            const Verdicts& verdicts, const Residual& residual)
      : means_(means),
        verdicts_(verdicts),
        residual_(residual),
        method_(method_for(finder.table, verdicts.rules)),
        feed_(means, finder, keys, method_ == Stage::look_up ? 0 : Runs::row_bytes),
        window_(means.queue),
        piece_{keys} {}

  [[nodiscard]] bool done() const override { return window_.is_empty() && is_last_stage() && feed_.is_exhausted(); }

  std::uint64_t step(const Output& output) override {
    const WaitIfThrown guard(means_.queue);
    if (window_.is_empty() && !done()) begin_stage(window_.status(), true);
    return window_.step(verdicts_.gives_rows() ? output : Output{}, most_per_step(),
                        [this](const Extent& extent, const Output& to) { enqueue_stage(extent, to); });
  }

  void enqueue_all(const Output& output) override {
    while (!is_last_stage() || !feed_.is_exhausted()) {
      begin_stage(output.status, false);
      const bool is_by_row = stage_ == Stage::look_up || stage_ == Stage::settle;
      enqueue_stage({0, window_.size(), is_by_row ? nullptr : runs_.starts + runs_.size}, output);
    }
    window_.open(0);
  }

  std::optional<std::uint64_t> size_if_known() override {
    if (method_ != Stage::expand) return std::nullopt;
    const WaitIfThrown guard(means_.queue);
    if (stage_ == Stage::none && !done()) begin_stage(window_.status(), true);
    return feed_.is_exhausted() ? std::optional(window_.size()) : std::nullopt;
  }

 private:
  enum class Stage : std::uint8_t { none, look_up, expand, judge, settle };

  /// Each round of a kind that stops at the first match takes this many times the candidates of the last, so a row
  /// costs a few times the candidates up to its first match.
  static constexpr std::uint32_t round_growth = 4;

  static Stage method_for(const Table& table, JoinRules rules) {
    if (!std::same_as<Residual, NoResidual>) return Stage::judge;
    if (table.keys_are_unique || !rules.emits_pairs()) return Stage::look_up;
    return table.ranks_are_exact ? Stage::expand : Stage::judge;
  }

  /// Pieces bound the work of the other stages, or the output does.
  [[nodiscard]] std::uint64_t most_per_step() const {
    return stage_ == Stage::judge ? 64 * means_.device.resident_threads : Output::unlimited;
  }

  [[nodiscard]] bool is_last_stage() const { return stage_ != Stage::judge || !verdicts_.rules.tracks_probe_rows(); }

  void begin_stage(DeviceJoinStatus* status, bool may_wait) {
    if (is_last_stage()) {
      begin_piece(status, may_wait);
    } else if (needs_another_round_) {
      begin_round();
    } else {
      stage_ = Stage::settle;
      window_.open(piece_.size);
    }
  }

  void begin_piece(DeviceJoinStatus* status, bool may_wait) {
    memory_ = {};
    piece_ = feed_.prepare(may_wait);
    if (method_ == Stage::look_up) {
      window_.open(piece_.size);
    } else {
      const bool has_rounds =
          may_wait && verdicts_.rules.stops_at_first_match() && !feed_.finder().table.keys_are_unique;
      const Runs runs = allocate_runs(has_rounds ? round_growth : no_row);
      for_each(means_.queue, runs.size + 1, FindRun<Table, Rows>{feed_.finder(), piece_, verdicts_, runs, status});
      number_candidates(runs, may_wait);
    }
    feed_.consume(piece_);
    stage_ = method_;
  }

  void begin_round() {
    Runs runs = runs_;
    runs.seen += runs.quota;
    runs.quota = narrow(std::min<std::uint64_t>(std::uint64_t{runs.quota} * round_growth, no_row - runs.seen));
    for_each(means_.queue, runs.size + 1, DealRound{runs});
    number_candidates(runs, true);
  }

  Runs allocate_runs(std::uint32_t quota) {
    const Queue& queue = means_.queue;
    const std::uint32_t size = piece_.size;
    memory_ = {queue.allocate<Run>(size), queue.allocate<std::uint64_t>(size + 1), queue.allocate<std::uint32_t>(size),
               queue.allocate<std::uint32_t>(method_ == Stage::judge ? size : 0)};
    return {
        memory_.runs.data(), memory_.starts.data(), memory_.probe_rows.data(), memory_.partners.data(), size, 0, quota};
  }

  /// Without waiting, the window is an upper bound, and kernels read the true total from the last start.
  void number_candidates(const Runs& runs, bool may_wait) {
    exclusive_scan(means_.queue, runs.starts, runs.size + 1);
    const std::uint64_t longest_run = std::max(feed_.finder().table.stored_rows, 1U);
    window_.open(may_wait ? means_.queue.read(runs.starts + runs.size) : runs.size * longest_run);
    needs_another_round_ = window_.size() >= runs.quota && std::uint64_t{runs.seen} + runs.quota < longest_run;
    runs_ = runs;
  }

  void enqueue_stage(const Extent& extent, const Output& output) const {
    const Queue& queue = means_.queue;
    if (stage_ == Stage::judge) {
      using Judge = JudgeCandidate<Table, Rows, Residual>;
      compact(queue, extent, Judge{feed_.finder().table, piece_, verdicts_, runs_, residual_, output.status}, output);
    } else if (stage_ == Stage::settle) {
      compact(queue, extent, SettleJudgedRow<Rows>{{}, piece_, verdicts_, runs_}, output);
    } else if (stage_ == Stage::expand) {
      expand(extent, output);
    } else if constexpr (std::same_as<Residual, NoResidual>) {
      compact(queue, extent, LookUpRow<Table, Rows>{feed_.finder(), piece_, verdicts_}, output);
    }
  }

  void expand(const Extent& extent, const Output& output) const {
    // A thread's first search is a long one, so it goes on for up to 64 pairs, once the device is full.
    const std::uint64_t pairs = output.only_counts() ? 0 : std::min(extent.end - extent.first, output.capacity);
    const std::uint32_t per_thread = narrow(std::clamp<std::uint64_t>(pairs / means_.device.resident_threads, 1, 64));
    const Table& table = feed_.finder().table;
    for_each(means_.queue, divide_up(pairs, per_thread * warp_threads) * warp_threads,
             ExpandRuns{runs_, table.entries, table.layout, extent, output, per_thread});
    for_each(means_.queue, 1, CountExpanded{extent, output});
  }

  struct RunMemory {
    DeviceBuffer<Run> runs;
    DeviceBuffer<std::uint64_t> starts;
    DeviceBuffer<std::uint32_t> probe_rows;
    DeviceBuffer<std::uint32_t> partners;
  };

  ProbeMeans means_;
  Verdicts verdicts_;
  Residual residual_;
  Stage method_;  ///< The stage that each piece starts with.
  ProbeFeed<Table, Keys> feed_;
  Window window_;

  Stage stage_ = Stage::none;
  Rows piece_;
  RunMemory memory_;
  Runs runs_;
  bool needs_another_round_ = false;
};

/// A pass over the probe rows that have this pattern of nulls, ignoring the fields that the table ignores.
template <class Table, class Keys, class Residual>
std::unique_ptr<RowSource> make_pass(const ProbeMeans& means, const Finder<Table>& finder, const Keys& probe,
                                     const Verdicts& verdicts, const Residual& residual, NullPattern pattern = 0) {
  static_assert(std::is_trivially_copy_constructible_v<Residual>, "joinery: a device residual is copied as bytes");
  const auto& build = finder.table.keys;
  const KeyReader<Keys, typename Table::Policy> keys{probe, build.policy, pattern, build.ignored};
  return std::make_unique<ProbePass<Table, Keys, Residual>>(means, finder, keys, verdicts, residual);
}

}  // namespace joinery::detail::gpu
