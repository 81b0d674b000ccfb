// Applies a join's rules to some probe rows, a batch at a time and in their order.
//
// The search gives each row a value. Without a residual, that settles every kind. With one, the kinds that give pairs
// filter them a buffer at a time, and those that stop at a first match test 1, 2, 4 ... of each row's candidates.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include <joinery/cpu/join/build_marks.hpp>
#include <joinery/cpu/join/null_rows.hpp>
#include <joinery/cpu/join/output.hpp>
#include <joinery/cpu/runtime/options.hpp>
#include <joinery/cpu/table/pairs.hpp>
#include <joinery/cpu/table/search.hpp>

namespace joinery::detail {

// What a probe needs of the build side.
struct BuildSide {
  const Layout* layout;
  KeyForm form;
  Search search;
  const Options* options;
  JoinRules rules{JoinKind::inner};
  std::size_t rows = 0;  // null rows included
  const BuildMarks* marks = nullptr;
  const NullRows* nulls = nullptr;
};

// Pairs for a residual, which sets passes[i] for each. If a probe row's first match is all that counts, it may leave
// the rest of that row's pairs untested, and false.
struct Candidates {
  const std::uint32_t* positions;
  const std::uint32_t* build_rows;
  std::size_t count;
  bool wants_first_only;
  bool* passes;
  const std::uint32_t* probe_rows = nullptr;  // the positions' ids
};

using ResidualRef = FunctionRef<void(const Candidates&)>;

// What a probe borrows for the length of one call.
struct ProbeContext {
  const BuildSide& build;
  const KeySource& keys;
  const ResidualRef* residual = nullptr;

  // A whole join probes twice, to count and to write. It keeps the values in between, one for each position.
  std::uint32_t* saved_values = nullptr;
  bool has_saved_values = false;
  bool may_be_cancelled = false;
};

class Probe {
 public:
  Probe(std::size_t first, std::size_t end) : first_(first), end_(end) {}

  // Engines move a new cursor for each batch, and its arrays hold nothing yet.
  Probe(const Probe& other) : first_(other.first_), end_(other.end_) {
    if (other.size_ != 0) *this = other;
  }
  Probe& operator=(const Probe&) = default;

  bool done() const { return !has_failed_ && stage_ == Stage::writing && pairs_.empty() && first_ + size_ == end_; }

  // Does a bounded amount of work. Probe rows are written as positions.
  [[gnu::noinline]] void fill(const ProbeContext& context, Output& output) {
    for (work_ = 0; output.room() != 0 && work_ < work_per_call && !done();) step(context, output);
  }

  // Counts the rows that are left. Without a residual it expands no runs.
  [[gnu::noinline]] std::uint64_t count(const ProbeContext& context) {
    std::uint64_t rows = 0;
    for (OutputBuffers buffers; !done();) {
      if (context.may_be_cancelled) check_not_cancelled(*context.build.options);
      Output output = buffers.output(context.build.rules);
      if (stage_ == Stage::writing && !has_failed_) rows += pairs_.skip_all();
      if (!done()) step(context, output);
      rows += output.size;
    }
    return rows;
  }

 private:
  enum class Stage : std::uint8_t { writing, filtering_pairs, finding_first_matches, finding_unknowns };

  // An exception loses the rows of its call, so the probe must not seem to complete afterwards.
  void step(const ProbeContext& context, Output& output) {
    if (std::exchange(has_failed_, true)) {
      throw_error<std::logic_error>("joinery: this cursor has failed; probe its batch again");
    }
    if (stage_ == Stage::filtering_pairs) {
      filter_pairs(context, output);
    } else if (stage_ == Stage::finding_first_matches) {
      find_first_matches(context);
    } else if (stage_ == Stage::finding_unknowns) {
      find_unknowns(context);
    } else if (pairs_.empty()) {
      open_batch(context, output);
    } else {
      write(context.build, output);
    }
    has_failed_ = false;
  }

  [[gnu::noinline]] void search(const ProbeContext& context) {
    first_ += size_;
    size_ = std::min(batch_rows, end_ - first_);
    if (context.has_saved_values) {
      std::memcpy(values_.data(), context.saved_values + first_, size_ * sizeof no_row);
      return;
    }
    if (!search_packed_columns(context)) search_keys(context);
    if (context.saved_values != nullptr) {
      std::memcpy(context.saved_values + first_, values_.data(), size_ * sizeof no_row);
    }
  }

  [[gnu::noinline]] bool search_packed_columns(const ProbeContext& context) {
    const BuildSide& build = context.build;
    if (build.nulls != nullptr || build.layout->kind == LayoutKind::empty || !build.layout->has(Part::packing)) {
      return false;
    }
    const InstructionSet set = build.options->instruction_set;
    KeyBatch words(packed_form, size_, build.options->memory);
    if (!context.keys.read_packed(first_, {set, build.form.types, build.layout->packing()}, words)) return false;
    build.search(set, *build.layout, words, values_.data());
    return true;
  }

  [[gnu::noinline]] void search_keys(const ProbeContext& context) {
    const BuildSide& build = context.build;
    KeyBatch batch(build.form, size_, build.options->memory);
    BatchArray<std::uint32_t> entries;
    const bool has_dictionary =
        build.nulls == nullptr && context.keys.read_dictionary({first_, size_}, batch, values_.data());
    if (!has_dictionary) {
      context.keys.read(first_, batch);
      size_ = batch.size;
      if (build.nulls != nullptr) unmatchable_ = batch.unmatchable;
    }
    if (build.layout->kind == LayoutKind::empty) {
      fill_no_row(values_.data(), size_);
    } else {
      build.search(build.options->instruction_set, *build.layout, batch,
                   has_dictionary ? entries.data() : values_.data());
      entries[batch.size] = no_row;
      if (has_dictionary) {
        copy_values({bytes_of(entries.data()), 4}, {0, size_, values_.data()}, 4, {bytes_of(values_.data()), 4});
      }
    }
  }

  [[gnu::noinline]] void open_batch(const ProbeContext& context, Output& output) {
    const BuildSide& build = context.build;
    const JoinRules rules = build.rules;
    const InstructionSet set = build.options->instruction_set;
    search(context);
    work_ += size_;
    if (context.residual != nullptr) {
      const bool stops_early = rules.stops_at_first_match();
      pairs_.select(set, values_.data(), size_, stops_early ? Wanted::hits : wanted_by(rules), low_half(first_));
      pairs_.find_runs(*build.layout);
      fill_no_row(values_.data(), size_);
      width_ = 1;
      stage_ = stops_early ? Stage::finding_first_matches : Stage::filtering_pairs;
      return;
    }
    if (rules.forbids_second_match()) refuse_runs(context);
    if (build.marks != nullptr) build.marks->mark(set, values_.data(), size_);
    if (build.nulls != nullptr || rules.writes_marks()) return close_matches(context);
    if (!rules.writes_probe_rows()) return;

    // Most batches go straight to the caller's buffers.
    if ((rules.emits_pairs() && build.layout->runs() != 0) || output.room() < round_up(size_, simd_width)) {
      return list_rows(build);
    }
    std::uint32_t* const payloads = output.build_rows != nullptr ? output.build_rows + output.size : values_.data();
    output.size += select_wanted(set, values_.data(), size_, wanted_by(rules), low_half(first_),
                                 output.probe_rows + output.size, payloads);
  }

  static Wanted wanted_by(JoinRules rules) {
    if (!rules.keeps_probe_row(Mark::no)) return Wanted::hits;
    return rules.emits_pairs() || rules.keeps_probe_row(Mark::yes) ? Wanted::all : Wanted::misses;
  }

  void list_rows(const BuildSide& build) {
    pairs_.select(build.options->instruction_set, values_.data(), size_, wanted_by(build.rules), low_half(first_));
    if (build.rules.emits_pairs()) pairs_.find_runs(*build.layout);
    stage_ = Stage::writing;
  }

  void write(const BuildSide& build, Output& output) {
    const std::size_t first = pairs_.front() - first_;
    std::uint32_t* const build_rows = output.build_rows != nullptr ? output.build_rows + output.size : nullptr;
    const std::size_t count = pairs_.write(build.options->instruction_set, *build.layout,
                                           {output.probe_rows + output.size, build_rows, output.room()});
    if (output.marks != nullptr) std::memcpy(output.marks + output.size, &marks_[first], count);
    output.size += count;
  }

  void refuse_runs(const ProbeContext& context) const {
    if (context.build.layout->runs() == 0) return;
    for (std::size_t i = 0; i < size_; ++i) {
      if (context.build.layout->is_run(values_[i])) fail_cardinality(context, low_half(first_ + i));
    }
  }

  [[noreturn, gnu::cold]] static void fail_cardinality(const ProbeContext& context, std::uint32_t position) {
    context.keys.to_row_ids(&position, 1);
    throw CardinalityError(position);
  }

  // The residual gets the rows' ids.
  [[gnu::noinline]] void evaluate_residual(const ProbeContext& context, Candidates candidates) {
    BatchArray<std::uint32_t> ids;
    std::memcpy(ids.data(), candidates.positions, candidates.count * sizeof ids[0]);
    context.keys.to_row_ids(ids.data(), candidates.count);
    candidates.probe_rows = ids.data();
    if (candidates.count != 0) (*context.residual)(candidates);
    work_ += candidates.count;
  }

  [[gnu::noinline]] void filter_pairs(const ProbeContext& context, Output& output) {
    const BuildSide& build = context.build;
    BatchArray<std::uint32_t> positions;
    BatchArray<std::uint32_t> build_rows;
    const std::size_t room = build.rules.emits_pairs() ? std::min(output.room(), batch_rows) : batch_rows;
    const PairBuffers pairs{
        positions.data(), build_rows.data(),
        pairs_.write(build.options->instruction_set, *build.layout, {positions.data(), build_rows.data(), room})};
    if (build.rules.tracks_probe_rows()) {
      filter_outer_pairs(context, pairs);
    } else {
      filter_inner_pairs(context, pairs);
    }
    BatchArray<std::uint32_t> kept_rows;
    const std::size_t kept = select_rows(build.options->instruction_set, pairs.rows, pairs.size, {no_row, false}, 0,
                                         kept_rows.data(), pairs.rows);
    copy_values({bytes_of(pairs.payloads), 4}, {0, kept, kept_rows.data()}, 4, {bytes_of(kept_rows.data()), 4});
    if (build.marks != nullptr) build.marks->mark(build.options->instruction_set, kept_rows.data(), kept);
    if (build.rules.emits_pairs()) {
      std::memcpy(output.probe_rows + output.size, positions.data(), kept * sizeof no_row);
      std::memcpy(output.build_rows + output.size, kept_rows.data(), kept * sizeof no_row);
      output.size += kept;
    }
    if (pairs_.empty()) stage_ = Stage::writing;
  }

  // These two drop a pair by giving it the row no_row.
  void filter_inner_pairs(const ProbeContext& context, const PairBuffers pairs) {
    BatchArray<bool> passes;
    evaluate_residual(context, {pairs.rows, pairs.payloads, pairs.size, false, passes.data()});
    for_each_row(pairs.size, [pairs, &passes](std::size_t i) { pairs.rows[i] |= failure_mask(passes[i]); });
  }

  // A probe row whose key has no match comes as one pair, with no_row as its build row. A probe row none of whose pairs
  // passes keeps its last pair, in the same form.
  void filter_outer_pairs(const ProbeContext& context, const PairBuffers pairs) {
    BatchArray<std::uint32_t> tested;
    BatchArray<std::uint32_t> positions;
    BatchArray<std::uint32_t> build_rows;
    BatchArray<bool> passes;
    const std::size_t count = select_rows(context.build.options->instruction_set, pairs.payloads, pairs.size,
                                          {no_row, false}, 0, tested.data(), build_rows.data());
    copy_values({bytes_of(pairs.rows), 4}, {0, count, tested.data()}, 4, {bytes_of(positions.data()), 4});
    evaluate_residual(context, {positions.data(), build_rows.data(), count, false, passes.data()});
    for_each_index(tested.data(), count, [pairs, &passes](std::size_t i, std::size_t pair) {
      pairs.payloads[pair] |= failure_mask(passes[i]);
    });
    if (!pairs_.has_runs()) return;

    pairs.rows[pairs.size] = pairs_.empty() ? no_row : pairs_.front();
    const bool forbids_second_match = context.build.rules.forbids_second_match();
    bool has_matched = has_row_matched_;
    for (std::size_t i = 0; i < pairs.size; ++i) {
      const bool is_match = pairs.payloads[i] != no_row;
      const bool is_last = pairs.rows[i] != pairs.rows[i + 1];
      if (forbids_second_match && is_match && has_matched) fail_cardinality(context, pairs.rows[i]);
      pairs.rows[i] |= mask_if((is_match | (is_last & !has_matched)) == 0);
      has_matched = (has_matched | is_match) & !is_last;
    }
    has_row_matched_ = has_matched;
  }

  static std::uint32_t failure_mask(const bool& passes) { return load<std::uint8_t>(&passes) - 1U; }

  [[gnu::noinline]] void find_first_matches(const ProbeContext& context) {
    const BuildSide& build = context.build;
    BatchArray<std::uint32_t> positions;
    BatchArray<std::uint32_t> build_rows;
    BatchArray<bool> passes;
    const PairBuffers room{positions.data(), build_rows.data(), batch_rows};
    const bool has_runs = pairs_.has_runs();
    const std::size_t count = has_runs ? pairs_.write_each(*build.layout, room, width_)
                                       : pairs_.write(build.options->instruction_set, *build.layout, room);
    evaluate_residual(context, {positions.data(), build_rows.data(), count, has_runs, passes.data()});
    for_each_index(positions.data(), count,
                   [&passes, values = values_.data(), first = first_](std::size_t i, std::size_t position) {
                     values[position - first] &= failure_mask(passes[i]);
                   });
    if (!pairs_.empty()) return;
    if (has_runs) pairs_.restart([this](std::uint32_t position) { return values_[position - first_] == no_row; });
    widen();
    if (pairs_.empty()) close_matches(context);
  }

  void widen() { width_ = std::min(2 * width_, low_half(batch_rows)); }

  // The rows without a match are now known. From here on, a row's value is no_row only if its mark is no.
  [[gnu::noinline]] void close_matches(const ProbeContext& context) {
    const NullRows* const nulls = context.build.nulls;
    const bool are_all_unknown = nulls != nullptr && context.residual == nullptr && nulls->has_wholly_null_row();
    const Mark unmatched = are_all_unknown ? Mark::unknown : Mark::no;
    for_each_row(size_, [unmatched, values = values_.data(), marks = marks_.data()](std::size_t i) {
      marks[i] = values[i] != no_row ? Mark::yes : unmatched;
    });
    if (are_all_unknown) std::memset(values_.data(), 0, size_ * sizeof no_row);
    if (nulls == nullptr || are_all_unknown || (!nulls->has_nulls() && unmatchable_.empty())) {
      return list_rows(context.build);
    }
    stage_ = Stage::finding_unknowns;
    look_into_rows_from(0, *nulls);
  }

  void look_into_rows_from(std::size_t row, const NullRows& nulls) {
    while (row < size_ && (values_[row] != no_row || !(nulls.has_nulls() || unmatchable_.contains(row)))) ++row;
    unknown_ = {first_ + row, row < size_ && unmatchable_.contains(row)};
    width_ = 1;
  }

  [[gnu::noinline]] void find_unknowns(const ProbeContext& context) {
    const std::size_t row = unknown_.position - first_;
    if (row == size_) return list_rows(context.build);
    BatchArray<std::uint32_t> build_rows;
    UnknownRows found{build_rows.data(), width_};
    context.build.nulls->find(context.keys, unknown_, found);
    work_ += found.work + 1;
    widen();
    if (found.size != 0 && (context.residual == nullptr || any_passes(context, found))) {
      marks_[row] = Mark::unknown;
      values_[row] = 0;
    }
    if (values_[row] != no_row || unknown_.is_done) look_into_rows_from(row + 1, *context.build.nulls);
  }

  bool any_passes(const ProbeContext& context, const UnknownRows& found) {
    BatchArray<std::uint32_t> positions;
    BatchArray<bool> passes;
    for (std::size_t i = 0; i < found.size; ++i) positions[i] = low_half(unknown_.position);
    evaluate_residual(context, {positions.data(), found.rows, found.size, true, passes.data()});
    return std::memchr(passes.data(), 1, found.size) != nullptr;
  }

  // The batch.
  std::size_t first_;
  std::size_t size_ = 0;
  std::size_t end_;

  Stage stage_ = Stage::writing;
  bool has_failed_ = false;
  std::size_t work_ = 0;
  std::uint32_t width_ = 1;       // the candidates of one row that are tested at once
  bool has_row_matched_ = false;  // for the row whose pairs are being tested
  UnknownSearch unknown_{};
  RowSet unmatchable_;
  // Each row's value from the search. With a residual or marks it then serves as a flag: no_row for Mark::no.
  BatchArray<std::uint32_t> values_;
  BatchArray<Mark> marks_;
  PendingPairs pairs_;
};

}  // namespace joinery::detail
