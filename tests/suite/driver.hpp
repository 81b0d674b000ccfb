// Asks a table for one join in each of the three ways, and compares the answers with the expected one.
#pragma once

#include <algorithm>
#include <cstddef>
#include <future>
#include <memory>
#include <vector>

#include "suite/oracle.hpp"
#include "suite/placement.hpp"
#include "support/catch.hpp"

namespace joinery::test::suite {

// A table with one shape of key.
struct Subject {
  const Joiner& joiner;
  bool selects;
  bool is_chunked;
};

template <class Shape>
Subject subject() {
  return {joiner<Shape>(), Shape::selects, Shape::is_chunked};
}

// How an engine drives the operator.
struct Feeding {
  std::size_t batches = 1;
  std::size_t buffer_rows = 1000;
  bool is_threaded = false;  // a thread for each batch
};

// Buffers that the kind does not use are empty, as they may be.
inline BufferSizes buffer_sizes(JoinKind kind, std::size_t rows) {
  using enum JoinKind;
  if (kind == mark) return {rows, 0, rows};
  if (kind == left_semi || kind == left_anti || kind == null_aware_anti) return {rows, 0, 0};
  return {kind == right_semi || kind == right_anti ? 0 : rows, rows, 0};
}

inline void append_rows(const OutputColumns& output, Row first_probe_row, Rows& rows) {
  const auto& [probe_rows, build_rows, marks] = output;
  const std::size_t size = std::max({probe_rows.size(), build_rows.size(), marks.size()});
  for (std::size_t i = 0; i < size; ++i) {
    OutputRow& row = rows.emplace_back();
    if (!probe_rows.empty() && probe_rows.at(i) != no_row) row.probe = first_probe_row + probe_rows[i];
    if (!build_rows.empty()) row.build = build_rows.at(i);
    if (!marks.empty()) row.mark = marks.at(i);
  }
}

inline Rows drain(Cursor& cursor, Row first_probe_row = 0) {
  Rows rows;
  while (!cursor.done()) append_rows(cursor.next(), first_probe_row, rows);
  return rows;
}

// An input in the table's memory, whole and in batches.
class PlacedJoin {
 public:
  PlacedJoin(const Subject& subject, const Input& input, const Feeding& feeding = {})
      : subject_(subject),
        input_(input),
        feeding_(feeding),
        probed_(input.probed_rows()),
        build_(place(input.build, 0, input.build.rows())),
        probe_(place_probe(0, probed_.size())) {
    for (std::size_t i = 0; i < feeding.batches; ++i) batches_.push_back(place_probe(start(i), start(i + 1)));
  }

  const PlacedSide& build() const { return build_; }
  const PlacedSide& probe() const { return probe_; }

  std::uint64_t size(const Request& request) const { return subject_.joiner.join_size(request, build_, probe_); }

  Rows in_one_call(const Request& request) const {
    OutputColumns output = subject_.joiner.join(request, build_, probe_);
    if (request.kind == JoinKind::mark) output.probe_rows = probed_;
    Rows rows;
    append_rows(output, 0, rows);
    return rows;
  }

  Rows in_batches(const Request& request) const {
    const std::unique_ptr<Operator> join = subject_.joiner.make_operator(request, build_);
    const BufferSizes sizes = buffer_sizes(request.kind, feeding_.buffer_rows);
    const auto feed = [&](std::size_t batch) {
      const auto first_row = static_cast<Row>(subject_.selects ? 0 : start(batch));
      std::optional<Residual> residual = request.residual;
      if (residual) residual->first_probe_row = first_row;
      return drain(*join->probe(batches_[batch], residual, sizes), first_row);
    };
    std::vector<std::future<Rows>> outputs;
    for (std::size_t batch = 0; batch < batches_.size(); ++batch) {
      outputs.push_back(std::async(feeding_.is_threaded ? std::launch::async : std::launch::deferred, feed, batch));
    }
    Rows rows;
    const auto take = [&rows](const Rows& part) { rows.insert(rows.end(), part.begin(), part.end()); };
    for (std::future<Rows>& output : outputs) take(output.get());
    take(drain(*join->finish(sizes)));
    return rows;
  }

  void check(const Request& request, const Answer& expected) const {
    const Tuning& tuning = request.tuning;
    CAPTURE(request.kind, request.residual.has_value(), input_.build.rows(), probed_.size(), tuning.seed,
            tuning.workers, tuning.instruction_set, tuning.buckets_per_row, feeding_.batches, feeding_.buffer_rows);
    if (!expected) {
      REQUIRE_THROWS_AS(in_one_call(request), CardinalityError);
      REQUIRE_THROWS_AS(size(request), CardinalityError);
      REQUIRE_THROWS_AS(in_batches(request), CardinalityError);
      return;
    }
    require_same("join", in_one_call(request), *expected);
    REQUIRE(size(request) == expected->size());
    require_same("the operator", in_batches(request), *expected);
  }

 private:
  // Shows the first difference, and not every row.
  static void require_same(const char* asked, Rows rows, const Rows& expected) {
    CAPTURE(asked);
    std::sort(rows.begin(), rows.end());
    const auto [given, wanted] = std::mismatch(rows.begin(), rows.end(), expected.begin(), expected.end());
    if (given != rows.end() && wanted != expected.end()) REQUIRE(*given == *wanted);
    REQUIRE(rows.size() == expected.size());
  }

  // Batches grow, so that small inputs have empty ones.
  std::size_t start(std::size_t batch) const {
    return probed_.size() * batch * batch / (feeding_.batches * feeding_.batches);
  }

  PlacedSide place(const Side& side, std::size_t begin, std::size_t end) const {
    PlacedSide placed(input_.types, side, begin, end);
    std::size_t chunk_begin = begin;
    for (std::size_t rows = 0; subject_.is_chunked && chunk_begin < end; rows = 3 * rows + 1) {
      const std::size_t chunk_end = std::min(end, chunk_begin + rows);
      placed.chunks.emplace_back(input_.types, side, std::exchange(chunk_begin, chunk_end), chunk_end);
    }
    return placed;
  }

  PlacedSide place_probe(std::size_t begin, std::size_t end) const {
    if (!subject_.selects) return place(input_.probe, begin, end);
    PlacedSide placed = place(input_.probe, 0, input_.probe.rows());
    placed.selection = placed.place(std::vector<Row>(probed_.data() + begin, probed_.data() + end));
    return placed;
  }

  Subject subject_;
  const Input& input_;
  Feeding feeding_;
  std::vector<Row> probed_;
  PlacedSide build_;
  PlacedSide probe_;
  std::vector<PlacedSide> batches_;
};

// Holds one kind against rows that the test spells out, in order.
template <class Shape>
void check_answer(const Request& request, const Side& build, const Side& probe, const Rows& expected) {
  const Input input{Shape::types(), build, probe};
  PlacedJoin(subject<Shape>(), input, {.batches = 2, .buffer_rows = 1}).check(request, expected);
}

}  // namespace joinery::test::suite
