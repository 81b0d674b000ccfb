// Runs a join over a whole probe column, on the options' executor, and gives its rows in the probe's order.
#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include <joinery/cpu/join/join_state.hpp>

namespace joinery {

// A Vector that also compares with a plain std::vector, and copies into one.
template <class T>
struct ResultVector : Vector<T> {
  using Vector<T>::Vector;
  ResultVector(Vector<T> values) : Vector<T>(std::move(values)) {}

  operator std::vector<T>() const { return {this->begin(), this->end()}; }

  template <class Allocator>
    requires std::same_as<Allocator, std::allocator<T>>
  friend bool operator==(const ResultVector& a, const std::vector<T, Allocator>& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }
};

// A vector that the kind does not fill is empty.
struct JoinRows {
  ResultVector<std::uint32_t> probe_rows;
  ResultVector<std::uint32_t> build_rows;
  ResultVector<Mark> marks;  // one for each position in the probe column

  std::size_t size() const { return std::max(std::max(probe_rows.size(), build_rows.size()), marks.size()); }
};

namespace detail {

// Calls its argument with the calling worker's own copy of the residual, or with null if there is none.
using WithResidual = FunctionRef<void(FunctionRef<void(const ResidualRef*)>)>;

// The probe is cut into spans. A first pass learns how many rows each gives, so that the result is allocated once, or
// refused before any memory is filled, and a second pass writes each span's rows to their place.
class WholeJoin {
 public:
  [[gnu::noinline]] WholeJoin(const JoinState& state, const KeySource& keys, WithResidual with_residual)
      : state_(state),
        side_(state.side()),
        rules_(side_.rules),
        options_(*side_.options),
        keys_(keys),
        with_residual_(with_residual),
        spans_(span_count(), options_.memory) {}

  [[gnu::noinline]] std::uint64_t count() {
    for_each_span(&WholeJoin::count_span);
    return add_up_rows();
  }

  [[gnu::noinline]] JoinRows write() {
    bool is_costly_to_repeat = rules_.is_three_valued();
    with_residual_([&](const ResidualRef* residual) { is_costly_to_repeat |= residual != nullptr; });
    const bool saves_values = !is_costly_to_repeat && rules_.writes_probe_rows();
    Vector<std::uint32_t> saved = allocate<std::uint32_t>(saves_values ? keys_.size() : 0);
    saved_values_ = saved.data();
    if (rules_.writes_marks()) {
      for (std::size_t i = 0; i < spans_.size(); ++i) spans_[i].rows = start_of(i + 1) - start_of(i);
    } else {
      for_each_span(is_costly_to_repeat ? &WholeJoin::collect_span : &WholeJoin::count_span);
    }
    has_saved_values_ = saves_values;
    side_.marks = nullptr;

    const std::uint64_t size = add_up_rows();
    check_limit(size);
    // A system that overcommits might grant each column alone, and then kill the process that fills both.
    if (rules_.emits_pairs() && size >= std::size_t{1} << 28) Buffer<std::uint32_t>(2 * size, options_.memory).data();
    // If every probe row has one match, as a foreign key does, the saved values are the build rows. That spares a third
    // of the memory.
    const bool are_saved =
        size == saved.size() && size == from_probe_ && rules_.emits_pairs() && side_.layout->runs() == 0;
    JoinRows rows{allocate<std::uint32_t>(rules_.writes_probe_rows() && !rules_.writes_marks() ? size : 0),
                  are_saved ? std::move(saved) : allocate<std::uint32_t>(rules_.writes_build_rows() ? size : 0),
                  allocate<Mark>(rules_.writes_marks() ? size : 0)};
    rows_ = &rows;
    for_each_span(is_costly_to_repeat && !rules_.writes_marks() ? &WholeJoin::copy_span : &WholeJoin::write_span);
    MarkedRows rest = state_.marked_rows();
    for (Output output = output_at(from_probe_, size); output.room() != 0;) rest.fill(output);
    return rows;
  }

 private:
  struct Span {
    std::size_t rows = 0;
    std::size_t first_row = 0;

    // Its rows, if they have been collected. A piece has probe rows and then as many build rows. All but the top one
    // are full.
    BlockStack pieces;
    std::size_t rows_on_top = 0;
  };

  using Pass = void (WholeJoin::*)(Span& span, Probe& probe, const ProbeContext& context);

  // Workers get several spans each, to even out their loads. A span's work grows with the rows of a key.
  std::size_t span_count() const {
    const std::size_t shortest =
        std::max<std::size_t>(1, 8 * batch_rows * side_.layout->keys / std::max(1U, side_.layout->rows));
    const std::size_t workers = worker_count(options_.executor);
    return std::min(ceil_div(keys_.size(), shortest), workers == 1 ? 1 : 16 * workers);
  }

  std::size_t start_of(std::size_t span) const { return keys_.size() * span / spans_.size(); }

  [[gnu::noinline]] void for_each_span(Pass pass) {
    for_each_item(options_.executor, spans_.size(), [&](std::size_t span, Scratch& /*scratch*/) {
      with_residual_([&](const ResidualRef* residual) {
        Probe probe(start_of(span), start_of(span + 1));
        (this->*pass)(spans_[span], probe, {side_, keys_, residual, saved_values_, has_saved_values_, true});
      });
    });
  }

  std::uint64_t add_up_rows() {
    for (Span& span : spans_) span.first_row = std::exchange(from_probe_, from_probe_ + span.rows);
    return from_probe_ + state_.marked_rows().count(rules_);
  }

  [[gnu::noinline]] void check_limit(std::uint64_t rows) const {
    if (rows > std::min(options_.max_output_rows, Options{}.max_output_rows)) throw OutputLimitError(rows);
  }

  template <class T>
  [[gnu::noinline]] Vector<T> allocate(std::size_t size) const {
    Vector<T> column(size, options_.memory);
    fault_in(options_.executor, column.data(), size * sizeof(T));
    return column;
  }

  Output output_at(std::size_t first, std::size_t end) const {
    const auto part = [first](auto& column) { return column.empty() ? nullptr : column.data() + first; };
    return {rules_, part(rows_->probe_rows), part(rows_->build_rows), part(rows_->marks), end - first};
  }

  [[gnu::noinline]] void fill(Probe& probe, const ProbeContext& context, Output& output) const {
    while (output.room() != 0 && !probe.done()) {
      check_not_cancelled(options_);
      probe.fill(context, output);
    }
    if (output.probe_rows != nullptr) keys_.to_row_ids(output.probe_rows, output.size);
  }

  // The first pass is one of these two. Searching again instead of saving the values takes 1.4 times as long, and so
  // does calling a residual again instead of collecting the rows.
  // NOLINTNEXTLINE(readability-convert-member-functions-to-static): it is a Pass
  void count_span(Span& span, Probe& probe, const ProbeContext& context) { span.rows = probe.count(context); }

  void collect_span(Span& span, Probe& probe, const ProbeContext& context) {
    while (!probe.done()) {
      const std::size_t room = span.rows / 4 + batch_rows / 4;  // which bounds the share that lies unused
      span.pieces.push(2 * room * sizeof no_row, options_.memory);
      auto* const piece = reinterpret_cast<std::uint32_t*>(span.pieces.top());
      Output output(rules_, piece, piece + room, nullptr, room);
      fill(probe, context, output);
      span.rows += output.size;
      span.rows_on_top = output.size;
      check_limit(collected_rows_ += output.size);
    }
  }

  // And the second pass one of these.
  void write_span(Span& span, Probe& probe, const ProbeContext& context) {
    BatchArray<std::uint32_t> positions;  // of marks, which the result does not list
    for (std::size_t row = span.first_row, end = row + span.rows; row < end;) {
      Output output = output_at(row, rules_.writes_marks() ? std::min(end, row + batch_rows) : end);
      if (rules_.writes_marks()) output.probe_rows = positions.data();
      fill(probe, context, output);
      row += output.size;
    }
  }

  void copy_span(Span& span, Probe& /*probe*/, const ProbeContext& /*context*/) {
    std::size_t end = span.first_row + span.rows;
    for (bool is_top = true; end != span.first_row; is_top = false, span.pieces.pop()) {
      const std::size_t column_bytes = span.pieces.top_bytes() / 2;
      const std::size_t count = is_top ? span.rows_on_top : column_bytes / sizeof no_row;
      end -= count;
      std::memcpy(rows_->probe_rows.data() + end, span.pieces.top(), count * sizeof no_row);
      if (!rules_.emits_pairs()) continue;
      std::memcpy(rows_->build_rows.data() + end, span.pieces.top() + column_bytes, count * sizeof no_row);
    }
  }

  const JoinState& state_;
  BuildSide side_;
  JoinRules rules_;
  const Options& options_;
  const KeySource& keys_;
  WithResidual with_residual_;

  Vector<Span> spans_;
  std::uint32_t* saved_values_ = nullptr;
  bool has_saved_values_ = false;
  std::atomic<std::uint64_t> collected_rows_ = 0;
  std::size_t from_probe_ = 0;
  JoinRows* rows_ = nullptr;  // during the second pass
};

}  // namespace detail
}  // namespace joinery
