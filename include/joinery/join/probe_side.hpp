// Applies a join's rules to some probe rows: a batch's pairs first, then its rows on their own.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <stdexcept>
#include <utility>

#include <joinery/join/build_side.hpp>
#include <joinery/join/output.hpp>
#include <joinery/join/unknown_search.hpp>

namespace joinery::detail {

// Names probe rows by their positions in the column. The residual gets their ids.
template <class Side, Column Keys, class Residual>
class ProbeSide {
  static constexpr bool has_residual = !std::same_as<Residual, NoResidual>;

 public:
  ProbeSide(const Side& side, const Keys& keys, RowSpan rows, const Residual& residual)
      : side_(&side),
        rules_(side.rules),
        keys_(keys),
        residual_(residual),
        stream_(side.table.searched(), side.table.options(), rows, has_residual || !rules_.stops_at_first_match()),
        unknowns_(side.nulls ? &*side.nulls : nullptr, side.table.options().memory) {
    if (side.nulls) plan_unknowns(*side.nulls);
  }

  const Keys& keys() const { return keys_; }
  const JoinRules& rules() const { return rules_; }
  bool done() const {
    return !is_batch_open_ && lone_.empty() && marked_runs_ == runs_to_mark_ && !stream_.has_pairs() &&
           !stream_.has_batches() && unknowns_.done();
  }

  void fill(Output& output) {
    for (std::size_t work = 0; output.room() != 0 && work < work_per_call && !done();) step(output, work);
  }

  // Counts the rows that are left. Without a residual it expands no runs.
  std::uint64_t count() {
    OutputBuffers<batch_rows> buffers;
    std::uint64_t rows = 0;
    while (!done()) {
      if (!has_residual && stream_.has_pairs()) rows += stream_.skip_pairs();
      Output output = buffers.output(rules_);
      std::size_t work = 0;
      if (!done()) step(output, work);
      rows += output.size;
    }
    return rows;
  }

 private:
  void step(Output& output, std::size_t& work) {
    if (!lone_.empty()) {
      lone_.write(output);
    } else if (marked_runs_ != runs_to_mark_) {
      mark_runs(work);
    } else if (stream_.has_pairs()) {
      if constexpr (has_residual) {
        work += rules_.stops_at_first_match() ? judge_first_matches() : judge_pairs(output);
      } else {
        output.size +=
            stream_.write_pairs(output.probe_rows + output.size, output.build_rows + output.size, output.room());
      }
    } else if (is_batch_open_) {
      close_batch();
    } else if (stream_.has_batches()) {
      open_batch();
      work += batch_rows;
    } else {
      decide_unknowns(work);
    }
  }

  void open_batch() {
    stream_.advance(keys_);
    is_batch_open_ = rules_.tracks_probe_rows();
    if constexpr (has_residual) {
      std::memset(matched_.data(), 0, stream_.key_count());
    } else {
      accept_all_matches();
    }
  }

  // Without a residual a key's run matches as a whole, so only the kinds that give pairs expand it.
  void accept_all_matches() {
    const auto& found = stream_.found();
    if (rules_.forbids_second_match() && found.run_count != 0) fail_cardinality(found.run_keys[0]);
    if (rules_.tracks_build_rows()) {
      side_->marks.mark(found.singles.data(), found.single_count);
      runs_to_mark_ = found.run_count;
      marked_runs_ = 0;
    }
    if (!rules_.emits_pairs()) stream_.skip_pairs();
  }

  // Each run is marked once, whichever probe rows hit it.
  void mark_runs(std::size_t& work) {
    const std::byte* const tuples = side_->table.searched().layout.tuples;
    const auto& runs = stream_.found().runs;
    for (; marked_runs_ != runs_to_mark_; ++marked_runs_, marked_rows_ = 0) {
      prefetch(tuples, runs[std::min(marked_runs_ + 16, runs_to_mark_ - 1)].offset);
      const Run run = runs[marked_runs_];
      const auto first_row = load<std::uint32_t>(tuples + run.offset);
      if (side_->marks.has_whole_run(first_row)) continue;
      const std::size_t count = std::min(run.rows - marked_rows_, work_per_call);
      side_->marks.mark_unaligned(tuples + run.offset + marked_rows_ * sizeof first_row, count);
      marked_rows_ += count;
      work += count;
      if (marked_rows_ == run.rows) side_->marks.set_whole_run(first_row);
      if (work >= work_per_call) return;
    }
  }

  // These two return the number of candidates that they took.
  std::size_t judge_first_matches() {
    return stream_.offer_until_taken(work_per_call / 4, [this](std::size_t key, std::uint32_t build_row) {
      const bool passes = judge(stream_.position(key), build_row);
      matched_[key] = passes;
      return passes;
    });
  }

  std::size_t judge_pairs(Output& output) {
    BatchArray<std::uint32_t> keys;
    BatchArray<std::uint32_t> build_rows;
    const std::size_t room = rules_.emits_pairs() ? std::min(output.room(), batch_rows) : batch_rows;
    const std::size_t count = stream_.write_pairs_by_key(keys.data(), build_rows.data(), room);
    Flags passed;
    for (std::size_t i = 0; i < count; ++i) passed[i] = judge(stream_.position(keys[i]), build_rows[i]);
    Selection chosen;
    const std::size_t matches = select_flags(passed, count, true, chosen);
    for (std::size_t i = 0; i < matches; ++i) {
      const std::uint32_t key = keys[chosen[i]];
      if (rules_.forbids_second_match() && matched_[key] != 0) fail_cardinality(key);
      matched_[key] = 1;
      keys[i] = stream_.position(key);
      build_rows[i] = build_rows[chosen[i]];
    }
    if (rules_.tracks_build_rows()) side_->marks.mark(build_rows.data(), matches);
    if (rules_.emits_pairs()) {
      std::copy_n(keys.data(), matches, output.probe_rows + output.size);
      std::copy_n(build_rows.data(), matches, output.build_rows + output.size);
      output.size += matches;
    }
    return count;
  }

  bool judge(std::uint32_t position, std::uint32_t build_row) { return residual_(row_id(keys_, position), build_row); }

  [[noreturn]] void fail_cardinality(std::size_t key) const {
    throw CardinalityError(row_id(keys_, stream_.position(key)));
  }

  void close_batch() {
    is_batch_open_ = false;
    if (rules_.writes_marks() && unmatched_) {
      mark_every_key(*unmatched_);
    } else {
      keep_keys();
    }
    if (is_wanted(null_)) commit(stream_.list_null_rows(lone_.end()), null_);
  }

  // In the order of the keys, which spares the two selections.
  void mark_every_key(Mark unmatched) {
    if constexpr (!has_residual) flag_found_keys();
    Selection keys;
    select_all(stream_.key_count(), keys);
    stream_.labels().write(keys.data(), stream_.key_count(), lone_.end());
    lone_.commit(stream_.key_count(), matched_, unmatched);
  }

  void keep_keys() {
    const std::size_t key_count = stream_.key_count();
    const auto& found = stream_.found();
    Selection keys;
    if (rules_.keeps_probe_row(Mark::yes)) {
      if constexpr (has_residual) {
        keep(keys, select_flags(matched_, key_count, true, keys), Mark::yes);
      } else {
        keep(found.single_keys, found.single_count, Mark::yes);
        keep(found.run_keys, found.run_count, Mark::yes);
      }
    }
    if (is_wanted(unmatched_) && (has_residual || found.key_count() != key_count)) {
      if constexpr (!has_residual) flag_found_keys();
      keep(keys, select_flags(matched_, key_count, false, keys), unmatched_);
    }
  }

  void flag_found_keys() {
    const auto& found = stream_.found();
    std::uint8_t* const matched = matched_.data();
    std::memset(matched, 0, stream_.key_count());
    const auto flag = [matched](std::size_t, std::uint32_t key) { matched[key] = 1; };
    for_each_index(found.single_keys.data(), found.single_count, flag);
    for_each_index(found.run_keys.data(), found.run_count, flag);
  }

  // No mark means that each row must be looked into.
  bool is_wanted(std::optional<Mark> mark) const { return !mark || rules_.keeps_probe_row(*mark); }

  void keep(const Selection& keys, std::size_t count, std::optional<Mark> mark) {
    stream_.labels().write(keys.data(), count, lone_.end());
    commit(count, mark);
  }

  void commit(std::size_t count, std::optional<Mark> mark) {
    if (mark) return lone_.commit(count, *mark);
    for (const std::uint32_t position : std::span(lone_.end(), count))
      unknowns_.defer(full_null_pattern(keys_, position), position);
  }

  // Most of the time, all rows without a match get the same mark.
  template <class Groups>
  void plan_unknowns(const Groups& build) {
    if (side_->rows == 0) return;
    if (build.has_nulls()) unmatched_ = std::nullopt;
    null_ = std::nullopt;
    if (!has_residual && build.has_wholly_null_row()) unmatched_ = null_ = Mark::unknown;
    if (!has_residual && all_fields(keys_) == 1) null_ = Mark::unknown;
    if (build.has_fields() != MultiField<Keys> && keys_.size() != 0) {
      throw std::invalid_argument("joinery: NOT IN and IN need both sides as several columns, or both as one");
    }
  }

  void decide_unknowns(std::size_t& work) {
    const auto passes = [this](std::uint32_t position, std::uint32_t build_row) { return judge(position, build_row); };
    while (!unknowns_.done() && !lone_.full() && work < work_per_call) {
      const auto verdict = unknowns_.decide_next(keys_, passes, ++work);
      if (!verdict || !rules_.keeps_probe_row(verdict->mark)) continue;
      *lone_.end() = verdict->position;
      lone_.commit(1, verdict->mark);
    }
  }

  const Side* side_;
  JoinRules rules_;
  Keys keys_;
  Residual residual_;
  MatchStream<typename Side::Table::Format> stream_;

  bool is_batch_open_ = false;  // its lone rows are still to be listed
  std::size_t runs_to_mark_ = 0;
  std::size_t marked_runs_ = 0;
  std::size_t marked_rows_ = 0;  // of the next run
  Flags matched_;
  LoneRows lone_;

  std::optional<Mark> unmatched_ = Mark::no;  // for rows whose key is not null
  std::optional<Mark> null_ = Mark::no;
  UnknownSearch<typename Side::BareKey, typename Side::hasher_type> unknowns_;
};

}  // namespace joinery::detail
