// Applies a join's rules to some probe rows, a batch at a time and in their order.
//
//   search ──> test_pairs.hpp, with a residual ──> unknown_marks.hpp, for IN with nulls ──> write
//
// The search gives each row a value. Without a residual or nulls, that settles every kind.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include <joinery/cpu/join/probe_batch.hpp>
#include <joinery/cpu/join/unknown_marks.hpp>

namespace joinery::detail {

class Probe {
 public:
  Probe(std::size_t first, std::size_t end) : end_(end), batch_(first) {}

  // Engines move a new cursor for each batch, and its arrays hold nothing yet.
  Probe(const Probe& other) noexcept : Probe(other.batch_.first, other.end_) {
    if (other.batch_.size != 0 || other.has_failed_) *this = other;
  }
  Probe& operator=(const Probe&) = default;

  bool done() const {
    return !has_failed_ && stage_ == Stage::writing && batch_.pairs.empty() && batch_.first + batch_.size == end_;
  }

  // Does a bounded amount of work. Probe rows are written as positions.
  [[gnu::noinline]] void fill(const ProbeContext& context, Output& output) {
    for (batch_.work = 0; output.room() != 0 && batch_.work < work_per_call && !done();) advance(context, output);
  }

  // Counts the rows that are left. Without a residual it expands no runs.
  [[gnu::noinline]] std::uint64_t count(const ProbeContext& context) {
    std::uint64_t rows = 0;
    for (OutputBuffers buffers; !done();) {
      if (context.may_be_cancelled) check_not_cancelled(*context.build.options);
      Output output = buffers.output(context.build.rules);
      if (stage_ == Stage::writing && !has_failed_) rows += batch_.pairs.skip_all();
      if (!done()) advance(context, output);
      rows += output.size;
    }
    return rows;
  }

 private:
  enum class Stage : std::uint8_t { writing, testing_pairs, finding_unknowns };

  // An exception loses the rows of its call, so the probe must not seem to complete afterwards.
  [[gnu::noinline]] void advance(const ProbeContext& context, Output& output) {
    if (std::exchange(has_failed_, true)) {
      throw_error<std::logic_error>("joinery: this cursor has failed; probe its batch again");
    }
    if (stage_ == Stage::testing_pairs) {
      test_pairs(context, output);
    } else if (stage_ == Stage::finding_unknowns) {
      find_unknowns(context);
    } else if (batch_.pairs.empty()) {
      open_batch(context, output);
    } else {
      write(context, output);
    }
    has_failed_ = false;
  }

  void search(const ProbeContext& context, std::uint32_t* values) {
    const BuildSide& build = context.build;
    batch_.first += batch_.size;
    batch_.size = std::min(batch_rows, end_ - batch_.first);
    if (context.has_saved_values) {
      std::memcpy(values, context.saved_values + batch_.first, batch_.size * sizeof *values);
      return;
    }
    batch_.size = build.search(build, context.keys, {batch_.first, batch_.size}, values,
                               build.nulls != nullptr ? &unknowns_.unmatchable() : nullptr);
    if (context.saved_values != nullptr) {
      std::memcpy(context.saved_values + batch_.first, values, batch_.size * sizeof *values);
    }
  }

  [[gnu::noinline]] void open_batch(const ProbeContext& context, Output& output) {
    const BuildSide& build = context.build;
    const JoinRules rules = build.rules;
    BatchArray<std::uint32_t> values;
    search(context, values.data());
    batch_.work += batch_.size;
    if (context.residual != nullptr) return start_testing_pairs(context, values.data());
    if (rules.forbids_second_match()) refuse_runs(context, values.data());
    if (build.marks != nullptr) build.marks->mark(context.instruction_set(), values.data(), batch_.size);
    if (rules.writes_marks() || unknowns_.are_possible(build)) {
      for_each_row(batch_.size, [&values, marks = batch_.marks.data()](std::size_t i) {
        marks[i] = values[i] != no_row ? Mark::yes : Mark::no;
      });
    }
    if (unknowns_.are_possible(build)) return start_finding_unknowns(context);
    if (!rules.writes_probe_rows()) return;

    const bool has_runs = rules.emits_pairs() && build.layout->runs() != 0;
    if (has_runs || rules.writes_marks() || output.room() < round_up(batch_.size, simd_width)) {
      list_rows(context, values.data(), wanted_by(rules));
      if (has_runs) batch_.pairs.find_runs(*build.layout);
      return;
    }
    // Most batches go straight to the caller's buffers, which makes a probe of dense keys 1.3 times as fast.
    std::uint32_t* const payloads = output.build_rows != nullptr ? output.build_rows + output.size : values.data();
    output.size += select_wanted(context.instruction_set(), values.data(), batch_.size, wanted_by(rules),
                                 low_half(batch_.first), output.probe_rows + output.size, payloads);
  }

  void refuse_runs(const ProbeContext& context, const std::uint32_t* values) const {
    if (context.build.layout->runs() == 0) return;
    for (std::size_t i = 0; i < batch_.size; ++i) {
      if (context.build.layout->is_run(values[i])) context.fail_cardinality(low_half(batch_.first + i));
    }
  }

  static Wanted wanted_by(JoinRules rules) {
    if (!rules.keeps_probe_row(Mark::no)) return Wanted::hits;
    return rules.emits_pairs() || rules.keeps_probe_row(Mark::yes) ? Wanted::all : Wanted::misses;
  }

  void list_rows(const ProbeContext& context, std::uint32_t* values, Wanted wanted) {
    batch_.pairs.select(context.instruction_set(), values, batch_.size, wanted, low_half(batch_.first));
  }

  void start_testing_pairs(const ProbeContext& context, std::uint32_t* values) {
    const JoinRules rules = context.build.rules;
    list_rows(context, values, rules.stops_at_first_match() ? Wanted::hits : wanted_by(rules));
    batch_.pairs.find_runs(*context.build.layout);
    std::memset(batch_.marks.data(), static_cast<int>(Mark::no), batch_.size);
    batch_.width = 1;
    stage_ = Stage::testing_pairs;
  }

  void test_pairs(const ProbeContext& context, Output& output) {
    context.residual->test_some_pairs(context, batch_, output);
    if (!batch_.pairs.empty()) return;
    stage_ = Stage::writing;
    if (unknowns_.are_possible(context.build)) return start_finding_unknowns(context);
    if (context.build.rules.stops_at_first_match()) list_rows_by_marks(context);
  }

  [[gnu::noinline]] void start_finding_unknowns(const ProbeContext& context) {
    unknowns_.start(context, batch_);
    stage_ = Stage::finding_unknowns;
  }

  [[gnu::noinline]] void find_unknowns(const ProbeContext& context) {
    if (!unknowns_.done(batch_)) return unknowns_.find_some(context, batch_);
    list_rows_by_marks(context);
    stage_ = Stage::writing;
  }

  // A row whose mark is unknown counts as a hit, so that NOT IN leaves it out.
  [[gnu::noinline]] void list_rows_by_marks(const ProbeContext& context) {
    BatchArray<std::uint32_t> misses;
    for_each_row(batch_.size, [&misses, marks = batch_.marks.data()](std::size_t i) {
      misses[i] = marks[i] == Mark::no ? no_row : 0;
    });
    list_rows(context, misses.data(), wanted_by(context.build.rules));
  }

  void write(const ProbeContext& context, Output& output) {
    const std::size_t first = batch_.pairs.front() - batch_.first;
    std::uint32_t* const build_rows = output.build_rows != nullptr ? output.build_rows + output.size : nullptr;
    const std::size_t count = batch_.pairs.write(context.instruction_set(), *context.build.layout,
                                                 {output.probe_rows + output.size, build_rows, output.room()});
    if (output.marks != nullptr) std::memcpy(output.marks + output.size, &batch_.marks[first], count);
    output.size += count;
  }

  std::size_t end_;
  Stage stage_ = Stage::writing;
  bool has_failed_ = false;
  UnknownMarks unknowns_;
  ProbeBatch batch_;
};

}  // namespace joinery::detail
