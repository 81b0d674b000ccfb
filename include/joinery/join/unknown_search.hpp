// Decides between `no` and `unknown` for the probe rows that have no match, a pattern of nulls at a time.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include <joinery/join/null_groups.hpp>

namespace joinery::detail {

template <class Key, class Hasher>
class UnknownSearch {
  using Groups = NullGroups<Key, Hasher>;

 public:
  struct Verdict {
    std::uint32_t position;
    Mark mark;
  };

  UnknownSearch(const Groups* groups, std::pmr::memory_resource* memory) : groups_(groups), rows_(memory) {}

  bool done() const { return next_row_ == rows_.size(); }

  // All rows are deferred before any is decided.
  void defer(NullPattern pattern, std::uint32_t position) { rows_.emplace_back(pattern, position); }

  // Decides the next row, unless the work runs out first. `passes(position, build_row)` is the residual.
  template <Column Keys, class Residual>
  std::optional<Verdict> decide_next(const Keys& probe, const Residual& passes, std::size_t& work) {
    if (next_row_ == pattern_end_) start_pattern<Keys>();
    const auto [pattern, position] = rows_[next_row_];
    for (; next_group_ < groups_->groups().size(); ++next_group_, next_candidate_ = 0) {
      const Outcome outcome = search_group(probe, pattern, position, passes, work);
      if (outcome == Outcome::out_of_work) return std::nullopt;
      if (outcome == Outcome::found) break;
    }
    const bool is_unknown = next_group_ < groups_->groups().size();
    next_group_ = next_candidate_ = 0;
    ++next_row_;
    return Verdict{position, is_unknown ? Mark::unknown : Mark::no};
  }

 private:
  enum class Outcome : std::uint8_t { found, not_found, out_of_work };

  template <Column Keys>
  void start_pattern() {
    if (next_row_ == 0 && !std::is_sorted(rows_.begin(), rows_.end())) std::sort(rows_.begin(), rows_.end());
    const NullPattern pattern = rows_[next_row_].first;
    const auto has_pattern = [pattern](const auto& row) { return row.first <= pattern; };
    pattern_end_ =
        static_cast<std::size_t>(std::partition_point(rows_.begin(), rows_.end(), has_pattern) - rows_.begin());
    tables_.reset();
    if constexpr (MultiField<Keys>) tables_ = groups_->tables_for(pattern, pattern_end_ - next_row_);
  }

  template <Column Keys, class Residual>
  Outcome search_group(const Keys& probe, NullPattern pattern, std::uint32_t position, const Residual& passes,
                       std::size_t& work) {
    const NullGroup& group = groups_->groups()[next_group_];
    const NullPattern ignored = unknown_columns(pattern, group.pattern);
    if (ignored == 0) return Outcome::not_found;
    if constexpr (MultiField<Keys>) {
      if (!groups_->ignores_all(ignored)) {
        const Key key = probe.key_ignoring(position, ignored);
        if (tables_ && (*tables_)[next_group_]) {
          const auto& table = (*tables_)[next_group_]->searched();
          const Run run = table.find(key);
          return search_candidates(run.rows, work, [&](std::size_t i) {
            return passes(position, load<std::uint32_t>(table.layout.tuples + run.offset + i * sizeof(std::uint32_t)));
          });
        }
        const GroupColumn<Key> build = groups_->column(group, ignored);
        const auto policy = groups_->policy();
        return search_candidates(group.size, work, [&](std::size_t i) {
          return !build.is_null(i) && policy.equal(policy.normalize(build[i]), policy.normalize(key)) &&
                 passes(position, group.row(i));
        });
      }
    }
    return search_candidates(group.size, work, [&](std::size_t i) { return passes(position, group.row(i)); });
  }

  template <class Accepts>
  Outcome search_candidates(std::size_t count, std::size_t& work, const Accepts& accepts) {
    for (; work < work_per_call; ++next_candidate_) {
      ++work;
      if (next_candidate_ == count) return Outcome::not_found;
      if (accepts(next_candidate_)) return Outcome::found;
    }
    return Outcome::out_of_work;
  }

  const Groups* groups_;
  Vector<std::pair<NullPattern, std::uint32_t>> rows_;
  std::shared_ptr<const typename Groups::Tables> tables_;
  std::size_t pattern_end_ = 0;
  std::size_t next_row_ = 0;
  std::size_t next_group_ = 0;
  std::size_t next_candidate_ = 0;
};

}  // namespace joinery::detail
