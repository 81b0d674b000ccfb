// One probe column's way through a join of any kind, as resumable stages.
//
//   column   | segment: one route, from one sample     | segment                |    piece_schedule.cuh
//   segment  | piece: what fits the scratch | piece    |                             piece.cuh
//   piece    | extent | extent | ...  |                     one for each step: row_source.cuh
//
// Each piece starts at the stage `search`, and goes one of these ways back to it. Brackets mark three-valued IN.
//
//   a row gives at most one row    search_and_write, or through tiles all in `search` if the output has room
//   the same, with more to check   [find_unknown_rows], write_rows
//   keys repeat                    count_candidates, write_pairs
//   and pairs can fail             count_candidates and test_candidates, in rounds, [find_unknown_rows], write_rows
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include <joinery/gpu/join/join_state.cuh>
#include <joinery/gpu/join/piece_schedule.cuh>

namespace joinery::detail::gpu {

// What join() does differently from a cursor.
struct WholeJoin {
  Mark* marks_by_position = nullptr;

  // In one piece, beyond the budget, so that their pairs can be counted before any is written.
  bool keeps_all_runs = false;
};

class ProbePass final : public RowSource {
 public:
  ProbePass(const Queue& queue, std::shared_ptr<JoinState> state, std::unique_ptr<TableSearch> search,
            std::unique_ptr<ProbeColumn> column, UnknownRowFinder unknown, WholeJoin whole)
      : queue_(queue),
        state_(std::move(state)),
        rules_(state_->rules),
        table_(state_->storage.csr),
        search_(std::move(search)),
        column_(std::move(column)),
        unknown_(std::move(unknown)),
        marks_by_position_(whole.marks_by_position),
        needs_(ProbeNeeds::of(rules_, table_, *column_, unknown_)),
        schedule_(queue, state_->storage, needs_, scratch_bytes(whole.keeps_all_runs)),
        status_(queue, column_->size() <= small_batch_rows && !needs_.candidate_checks.any()) {}

  ~ProbePass() override {
    if (has_unfinished_cursor) state_.leave_open();
  }

  [[nodiscard]] bool done() const override { return stage_ == Stage::search && is_last_piece(); }

  std::uint64_t step(const Output& callers_output) override {
    state_.require_same_table();
    status_.throw_if_failed();
    const WaitIfThrown guard(queue_);
    const bool gives_rows = rules_.writes_probe_rows() && marks_by_position_ == nullptr;
    const Output output = gives_rows ? callers_output : Output{};

    if (stage_ == Stage::search) {
      const bool has_written = search(status_.attached_to(output));
      if (has_written) return status_.read().count;
    }
    if (stage_ == Stage::count_candidates) count_and_wait();
    const std::uint64_t rows = window_.is_empty() ? 0 : step_in_window(output);
    if (window_.is_empty()) begin(next_stage());
    return rows;
  }

  void enqueue_all(const Output& output) override {
    while (!done()) {
      if (stage_ == Stage::search) {
        search(output);
        continue;
      }
      if (stage_ == Stage::count_candidates) count_without_waiting(output);
      enqueue_stage(window_.left(), output);
      begin(next_stage());
    }
  }

  std::optional<std::uint64_t> size_if_known() override {
    if (!needs_.all_candidates_match() || done()) return std::nullopt;
    const WaitIfThrown guard(queue_);
    search(status_.attached_to({}));
    count_and_wait();
    return is_last_piece() ? std::optional(window_.left().size()) : std::nullopt;
  }

 private:
  enum class Stage : std::uint8_t {
    search,
    search_and_write,
    count_candidates,
    write_pairs,
    test_candidates,
    find_unknown_rows,
    write_rows
  };

  // A kind that stops at the first match tests this many candidates of each row, and then this many times as many in
  // each further round. So a row costs a few times the candidates up to its first match.
  static constexpr std::uint32_t round_growth = 4;

  // A step tests this many candidates for each resident thread, so that the engine can cancel between steps.
  static constexpr std::uint64_t tests_per_thread = 64;

  [[nodiscard]] std::uint64_t scratch_bytes(bool keeps_all_runs) const {
    // A slot, a place, a row id, and the starts of runs in tiles.
    constexpr std::uint64_t most_bytes_per_row = 16;
    const bool takes_more = keeps_all_runs && needs_.all_candidates_match();
    return state_->storage.plan.footprint().probe_scratch_bytes +
           (takes_more ? most_bytes_per_row * column_->size() : 0);
  }

  // The order of the stages.

  [[nodiscard]] bool is_last_piece() const { return schedule_.next_row() == column_->size(); }
  [[nodiscard]] Stage stage_after_matching() const {
    return needs_.searches_nulls ? Stage::find_unknown_rows : Stage::write_rows;
  }

  [[nodiscard]] Stage next_stage() const {
    if (stage_ == Stage::find_unknown_rows) return Stage::write_rows;
    if (stage_ != Stage::test_candidates || !needs_.has_matches) return Stage::search;
    return needs_another_round_ ? Stage::count_candidates : stage_after_matching();
  }

  void begin(Stage stage) {
    if (stage == Stage::count_candidates) begin_round();
    if (stage == Stage::search) piece_ = {};
    window_ = Window(piece_.rows.size);
    unfinished_warps_ = bitmap_words(piece_.rows.size);
    stage_ = stage;
  }

  void begin_round() {
    if (stage_ == Stage::test_candidates) {
      candidates_.seen += candidates_.quota;
      candidates_.quota =
          narrow(std::min<std::uint64_t>(std::uint64_t{candidates_.quota} * round_growth, no_row - candidates_.seen));
      return;
    }
    const bool has_rounds = queue_.may_wait && needs_.candidate_checks.any() && rules_.stops_at_first_match();
    candidates_ = {.runs = piece_.slots,
                   .rows = piece_.rows.size,
                   .chunk_starts = piece_.chunk_starts.data(),
                   .keeps_unmatched = !needs_.candidate_checks.any() && rules_.keeps_probe_row(Mark::no),
                   .quota = has_rounds ? round_growth : no_row};
  }

  // Searching. Returns whether that has written the piece's rows as well.

  bool search(const Output& output) {
    piece_ = {};
    const PiecePlan plan = schedule_.plan(*column_, *search_, queue_.may_wait ? output : Output{});
    piece_ = Piece(queue_, needs_, schedule_.next_row(), plan);
    read_piece(output.status);

    const bool fits_output = !output.may_overflow || output.capacity >= plan.rows || !queue_.may_wait;
    Stage next = needs_.has_runs ? Stage::count_candidates : stage_after_matching();
    if (!needs_.keeps_results() && !plan.tiles) {
      next = Stage::search_and_write;
    } else if (!needs_.keeps_results() && fits_output) {
      search_tiles_and_write(output);
      next = Stage::search;
    } else {
      search_into_slots();
    }
    schedule_.advance_past(plan);
    begin(next);
    return next == Stage::search;
  }

  void read_piece(DeviceJoinStatus* status) {
    const RowChoice rows = piece_.rows;
    if (!state_->storage.fault.empty()) for_each(queue_, 1, PassOnFault{state_->storage.fault.data(), &status->fault});
    if (needs_.has_row_ids) column_->write_row_ids(rows, piece_.row_ids.data());
    if (unknown_.build_has_null != nullptr) {
      column_->mark_unknown_rows(rows, unknown_.build_has_null, {piece_.unknown_rows.data()});
    }
    source_ =
        needs_.writes_sort_keys
            ? column_->write_sort_keys(table_.ordering, rows, piece_.slots, piece_.has_sort_key.data(), &status->fault)
            : SortKeySource::of_array(*column_->as_array(), rows.first, rows.size, table_.ordering);
  }

  void search_tiles_and_write(const Output& output) {
    const Tiles& tiles = piece_.tiles->get();
    auto states = LookBack::allocate(queue_, tiles.count);
    search_->search_tiles(state_->storage.device, *piece_.tiles, source_, Result::row);
    restore_and_write(queue_, tiles, {states.data()}, row_writer(output));
  }

  void search_into_slots() {
    if (piece_.tiles) {
      const Result result = needs_.has_runs ? Result::run : Result::row;
      search_->search_tiles(state_->storage.device, *piece_.tiles, source_, result);
      restore_slots(queue_, piece_.tiles->get(), result);
    } else if (needs_.has_runs) {
      search_->find_runs(schedule_.shortcuts(), source_, piece_.slots);
    } else {
      search_->find_rows(schedule_.shortcuts(), source_, {0, piece_.rows.size}, {piece_.slots.front, {}});
    }
    if (!needs_.result_checks.any()) return;
    const bool needs_one_candidate = table_.may_collide && !column_->has_residual() && !rules_.emits_pairs();
    column_->check_results(piece_.rows, needs_.result_checks,
                           {table_, piece_.slots, needs_.has_runs, needs_one_candidate, state_->marks()});
  }

  // Counting candidates.

  void count_candidates(DeviceJoinStatus* status) {
    if (needs_.candidate_checks.any()) {
      number_candidates(queue_, candidates_, DropMatchedRun{candidates_.seen != 0 ? piece_.matches.data() : nullptr});
      stage_ = Stage::test_candidates;
    } else {
      number_candidates(queue_, candidates_, AcceptRun{rules_, piece_.ids(), state_->marks(), status});
      stage_ = Stage::write_pairs;
    }
  }

  void count_and_wait() {
    const Output counter = status_.attached_to({});
    count_candidates(counter.status);
    for_each(queue_, 1, ReserveCandidates{candidates_, counter});
    const std::uint64_t count = status_.read().count;
    window_ = Window(stage_ == Stage::test_candidates || rules_.emits_pairs() ? count : 0);
    needs_another_round_ =
        count >= candidates_.quota && std::uint64_t{candidates_.seen} + candidates_.quota < table_.stored_rows;
  }

  // The window is then only a bound, and the kernels read the true count.
  void count_without_waiting(const Output& output) {
    count_candidates(output.status);
    const std::uint64_t most = std::uint64_t{piece_.rows.size} * std::max(table_.stored_rows, 1U);
    if (stage_ == Stage::test_candidates) {
      window_ = Window(most);
    } else {
      if (rules_.emits_pairs()) for_each(queue_, 1, ReserveCandidates{candidates_, output});
      window_ = Window(rules_.emits_pairs() && !output.only_counts() ? std::min(most, output.capacity) : 0);
    }
  }

  // The stages that step through a window.

  std::uint64_t step_in_window(const Output& output) {
    if (stage_ == Stage::write_pairs) {
      const Extent pairs = window_.next(output.capacity);
      if (!output.only_counts()) enqueue_stage(pairs, output);
      queue_.wait();
      window_.advance_past(pairs);
      return pairs.size();
    }
    if (stage_ == Stage::find_unknown_rows) {
      find_unknown_rows(std::max<std::uint64_t>(most_tests() / (unfinished_warps_ * warp_threads), 1),
                        &status_.attached_to({}).status->count);
      unfinished_warps_ = status_.read().count;
      if (unfinished_warps_ == 0) window_ = {};
      return 0;
    }
    return window_.step(output, status_, stage_ == Stage::test_candidates ? most_tests() : Output::unlimited,
                        [this](Extent extent, const Output& to) { enqueue_stage(extent, to); });
  }

  [[nodiscard]] std::uint64_t most_tests() const { return tests_per_thread * state_->storage.device.resident_threads; }

  void enqueue_stage(Extent extent, const Output& output) {
    if (extent.size() == 0) return;
    const CandidateStage candidates{queue_, state_->storage.device.resident_threads, table_, candidates_, extent};
    if (stage_ == Stage::search_and_write) {
      search_->find_rows(schedule_.shortcuts(), source_, extent, {nullptr, row_writer(output)});
    } else if (stage_ == Stage::write_pairs) {
      const std::uint64_t* const reserved = queue_.may_wait ? nullptr : candidates_.chunk_starts + candidates_.chunks();
      candidates.for_each(WritePairs{output, piece_.ids(), extent.first, reserved});
    } else if (stage_ == Stage::test_candidates) {
      const MatchRecorder recorder{rules_, output, piece_.ids(), state_->marks().by_row, piece_.matches.data()};
      column_->test_candidates(candidates, piece_.rows, needs_.candidate_checks, recorder);
    } else if (stage_ == Stage::find_unknown_rows) {
      find_unknown_rows(Output::unlimited, nullptr);
    } else {
      write_matches(queue_, piece_.final_matches(), extent, row_writer(output));
    }
  }

  void find_unknown_rows(std::uint64_t most_tests_per_lane, AtomicWord* unfinished_warps) {
    column_->search_unknown_rows({unknown_.index->view(),
                                  piece_.rows.first,
                                  piece_.rows.size,
                                  piece_.final_matches(),
                                  {piece_.unknown_rows.data()},
                                  piece_.null_search.data(),
                                  most_tests_per_lane,
                                  unfinished_warps});
  }

  // Where there are runs, the pairs have been written and their build rows marked.
  [[nodiscard]] ProbeRowWriter row_writer(const Output& output) {
    return {.output = output,
            .ids = piece_.ids(),
            .keeps_matched = rules_.keeps_probe_row(Mark::yes) || (rules_.emits_pairs() && !needs_.has_runs),
            .keeps_unmatched = rules_.keeps_probe_row(Mark::no),
            .keeps_unknown = rules_.keeps_probe_row(Mark::unknown),
            .matched_build_rows = needs_.has_runs ? Bitmap{} : state_->marks().by_row,
            .unknown_rows = {piece_.unknown_rows.data()},
            .marks_by_position = marks_by_position_ != nullptr ? marks_by_position_ + piece_.rows.first : nullptr};
  }

  Queue queue_;
  OpenProbe state_;
  JoinRules rules_;
  Csr table_;
  std::unique_ptr<TableSearch> search_;
  std::unique_ptr<ProbeColumn> column_;
  UnknownRowFinder unknown_;
  Mark* marks_by_position_;
  ProbeNeeds needs_;
  PieceSchedule schedule_;
  StepStatus status_;

  Stage stage_ = Stage::search;
  Window window_;
  Piece piece_;
  SortKeySource source_;
  Candidates candidates_;
  bool needs_another_round_ = false;
  std::uint64_t unfinished_warps_ = 0;
};

}  // namespace joinery::detail::gpu
