// What each kind of join must give, from SQL's definitions. It takes only names from the library.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <ostream>
#include <unordered_map>
#include <vector>

#include <joinery/core/errors.hpp>
#include <joinery/core/join_kind.hpp>

#include "suite/input.hpp"

namespace joinery::test::suite {

inline const std::vector<JoinKind> all_kinds = {JoinKind::inner,      JoinKind::left,       JoinKind::right,
                                                JoinKind::full,       JoinKind::left_semi,  JoinKind::left_anti,
                                                JoinKind::right_semi, JoinKind::right_anti, JoinKind::null_aware_anti,
                                                JoinKind::mark,       JoinKind::single};

// A column that the kind does not write keeps its default.
struct OutputRow {
  Row probe = no_row;
  Row build = no_row;
  Mark mark = Mark::no;

  bool operator==(const OutputRow&) const = default;
  bool operator<(const OutputRow& other) const {
    return probe != other.probe ? probe < other.probe : build != other.build ? build < other.build : mark < other.mark;
  }
  friend std::ostream& operator<<(std::ostream& out, const OutputRow& row) {
    return out << '(' << static_cast<int>(row.probe) << ", " << static_cast<int>(row.build) << ", mark "
               << static_cast<int>(row.mark) << ')';
  }
};

using Rows = std::vector<OutputRow>;

// Sorted rows, or none if a single join finds a second match.
using Answer = std::optional<Rows>;

// The build rows whose keys equal one probe row's, and those where nulls leave that open.
struct Candidates {
  using List = std::shared_ptr<std::vector<Row>>;

  List equal = std::make_shared<std::vector<Row>>();
  List unknown = std::make_shared<std::vector<Row>>();
};

inline Mark compare_values(const Type& type, const Value& a, const Value& b) {
  if (a.is_null || b.is_null) {
    if (!type.nulls_equal) return Mark::unknown;
    return a.is_null == b.is_null ? Mark::yes : Mark::no;
  }
  const bool same =
      a.integer == b.integer && (a.real == b.real || (std::isnan(a.real) && std::isnan(b.real))) && a.text == b.text;
  return same ? Mark::yes : Mark::no;
}

inline Mark compare_rows(const Input& input, Row probe, Row build) {
  Mark all = Mark::yes;
  for (std::size_t i = 0; i < input.types.size() && all != Mark::no; ++i) {
    const Mark one = compare_values(input.types[i], input.probe.columns[i][probe], input.build.columns[i][build]);
    if (one != Mark::yes) all = one;
  }
  return all;
}

inline std::vector<Candidates> by_nested_loops(const Input& input) {
  std::vector<Candidates> found(input.probe.rows());
  const std::size_t build_rows = input.build.rows();
  for (Row probe = 0; probe < found.size(); ++probe) {
    for (Row build = 0; build < build_rows; ++build) {
      const Mark verdict = compare_rows(input, probe, build);
      if (verdict != Mark::no) (verdict == Mark::yes ? found[probe].equal : found[probe].unknown)->push_back(build);
    }
  }
  return found;
}

// The same for one column of integers that is too long for nested loops.
inline std::vector<Candidates> by_hash_map(const Input& input) {
  const Candidates for_null;
  const Candidates for_absent;
  std::unordered_map<std::uint64_t, Candidates::List> rows_of;
  for (const Value& key : input.probe.columns[0]) {
    rows_of.emplace(static_cast<std::uint64_t>(key.integer), std::make_shared<std::vector<Row>>());
  }
  for (Row build = 0; build < input.build.rows(); ++build) {
    const Value& key = input.build.columns[0][build];
    const auto probed = rows_of.find(static_cast<std::uint64_t>(key.integer));
    for_null.unknown->push_back(build);
    if (key.is_null) {
      for_absent.unknown->push_back(build);
    } else if (probed != rows_of.end()) {
      probed->second->push_back(build);
    }
  }
  std::vector<Candidates> found;
  for (const Value& key : input.probe.columns[0]) {
    found.push_back(key.is_null ? for_null
                                : Candidates{rows_of[static_cast<std::uint64_t>(key.integer)], for_absent.unknown});
  }
  return found;
}

inline void append_for_probe_row(JoinKind kind, Row probe, const std::vector<Row>& matches, Mark is_in, Rows& rows) {
  switch (kind) {
    case JoinKind::left:
    case JoinKind::full:
    case JoinKind::single:
      if (matches.empty()) rows.push_back({probe});
      [[fallthrough]];
    case JoinKind::inner:
    case JoinKind::right:
      for (const Row build : matches) rows.push_back({probe, build});
      break;
    case JoinKind::left_semi:
      if (!matches.empty()) rows.push_back({probe});
      break;
    case JoinKind::left_anti:
      if (matches.empty()) rows.push_back({probe});
      break;
    case JoinKind::null_aware_anti:
      if (is_in == Mark::no) rows.push_back({probe});
      break;
    case JoinKind::mark:
      rows.push_back({probe, no_row, is_in});
      break;
    case JoinKind::right_semi:
    case JoinKind::right_anti:
      break;
  }
}

inline Answer expected_answer(JoinKind kind, const Input& input, const std::vector<Candidates>& candidates,
                              const Residual& residual) {
  Rows rows;
  std::vector<bool> is_matched(input.build.rows());
  std::vector<Row> matches;
  for (const Row probe : input.probed_rows()) {
    const auto passes = [&](Row build) { return residual(probe, build); };
    const auto& [equal, unknown] = candidates[probe];
    matches.clear();
    std::copy_if(equal->begin(), equal->end(), std::back_inserter(matches), passes);
    if (kind == JoinKind::single && matches.size() > 1) return std::nullopt;
    for (const Row build : matches) is_matched[build] = true;
    const Mark unless_matched = std::any_of(unknown->begin(), unknown->end(), passes) ? Mark::unknown : Mark::no;
    append_for_probe_row(kind, probe, matches, matches.empty() ? unless_matched : Mark::yes, rows);
  }
  const bool gives_unmatched = kind == JoinKind::right || kind == JoinKind::full || kind == JoinKind::right_anti;
  for (Row build = 0; build < is_matched.size(); ++build) {
    if (is_matched[build] ? kind == JoinKind::right_semi : gives_unmatched) rows.push_back({no_row, build});
  }
  if (input.selection) std::sort(rows.begin(), rows.end());
  return rows;
}

}  // namespace joinery::test::suite
