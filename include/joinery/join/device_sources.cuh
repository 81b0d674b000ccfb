// The row sources that a join adds to the table's probe pass: the build rows that it ends with, and passes in sequence.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include <joinery/rubberband/matching.cuh>
#include <joinery/rubberband/row_source.cuh>

namespace joinery::detail::gpu {

template <class Table>
struct SettleBuildRow : ByIndex {
  static constexpr unsigned items = lookups_per_thread<typename Table::Policy>;

  Table table;
  JoinRules rules;
  BuildMarks marks;

  __device__ OutputRow decide(std::uint32_t row) const {
    return {no_row, row, Mark::no, rules.keeps_build_row(has_matched(row))};
  }

  [[nodiscard]] __device__ bool has_matched(std::uint32_t row) const {
    if (marks.test(row, BuildMarks::this_row)) return true;
    if (table.keys_are_unique || table.keys.skips(row)) return false;
    // A key that its own equality rejects does not find itself.
    const std::uint32_t first = table.find(table.seek(table.keys.read(row)), Which::first);
    return first != no_row && marks.test(first, BuildMarks::whole_key);
  }
};

template <class Table>
class BuildRowSource final : public RowSource {
 public:
  BuildRowSource(const Queue& queue, const Table& table, JoinRules rules, BuildMarks marks)
      : queue_(queue), settle_{{}, table, rules, marks}, window_(queue) {
    window_.open(rules.tracks_build_rows() ? table.keys.size() : 0);
  }

  [[nodiscard]] bool done() const override { return window_.is_empty(); }

  std::uint64_t step(const Output& output) override {
    return window_.step(output, most_piece_rows,
                        [this](const Extent& extent, const Output& to) { compact(queue_, extent, settle_, to); });
  }

  void enqueue_all(const Output& output) override {
    compact(queue_, {0, window_.size()}, settle_, output);
    window_.open(0);
  }

 private:
  Queue queue_;
  SettleBuildRow<Table> settle_;
  Window window_;
};

/// The sources `make(0)` to `make(count - 1)`, of which only one holds memory at a time.
template <class Make>
class SourceSequence final : public RowSource {
 public:
  SourceSequence(std::size_t count, Make make) : count_(count), make_(std::move(make)) {}

  [[nodiscard]] bool done() const override { return next_ == count_; }

  std::uint64_t step(const Output& output) override {
    const std::uint64_t rows = current().step(output);
    if (current_->done()) advance();
    return rows;
  }

  void enqueue_all(const Output& output) override {
    for (; !done(); advance()) current().enqueue_all(output);
  }

 private:
  RowSource& current() {
    if (!current_) current_ = make_(next_);
    return *current_;
  }

  void advance() {
    current_.reset();
    ++next_;
  }

  std::size_t count_;
  Make make_;
  std::size_t next_ = 0;
  std::unique_ptr<RowSource> current_;
};

}  // namespace joinery::detail::gpu
