// The build rows by their pattern of nulls, for telling `no` from `unknown` in NOT IN and IN.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <utility>

#include <joinery/unchained_table.hpp>

namespace joinery::detail {

// The pattern of a key that is null in all its columns, however many they are.
inline constexpr NullPattern wholly_null = ~NullPattern{0};

template <Column Keys>
NullPattern full_null_pattern(const Keys& keys, std::size_t row) {
  const NullPattern pattern = null_pattern(keys, row);
  return pattern == all_fields(keys) ? wholly_null : pattern;
}

// The build column with its type erased, so that an operator's type depends on the key alone.
template <class Key>
class BuildFields {
 public:
  virtual NullPattern null_pattern(std::size_t row) const = 0;
  virtual Key key_ignoring(std::size_t row, NullPattern ignored) const = 0;

 protected:
  BuildFields() = default;
  BuildFields(const BuildFields&) = default;
  BuildFields& operator=(const BuildFields&) = default;
  ~BuildFields() = default;
};

template <class Key, MultiField Keys>
class BuildFieldsOf final : public BuildFields<Key> {
 public:
  explicit BuildFieldsOf(const Keys& keys) : keys_(keys) {}
  NullPattern null_pattern(std::size_t row) const override { return keys_.null_pattern(row); }
  Key key_ignoring(std::size_t row, NullPattern ignored) const override { return keys_.key_ignoring(row, ignored); }

 private:
  Keys keys_;
};

// Build rows with one pattern. The group of pattern 0 lists nothing, and stands for all rows.
struct NullGroup {
  NullPattern pattern;
  const std::uint32_t* rows;
  std::size_t size;

  std::uint32_t row(std::size_t index) const { return rows != nullptr ? rows[index] : low_half(index); }
};

// A group's keys without the ignored fields.
template <class Key>
struct GroupColumn {
  using key_type = Key;

  const BuildFields<Key>* fields;
  NullGroup group;
  NullPattern ignored;

  std::size_t size() const { return group.size; }
  bool may_have_nulls() const { return group.pattern == 0; }
  bool is_null(std::size_t index) const { return (fields->null_pattern(group.row(index)) & ~ignored) != 0; }
  Key operator[](std::size_t index) const { return fields->key_ignoring(group.row(index), ignored); }
};

// Key is a key without a hash beside it.
template <class Key, class Hasher>
class NullGroups {
 public:
  using Table = UnchainedTable<Key, std::uint32_t, Hasher>;
  // For one probe pattern, a table for each group that is worth one.
  using Tables = Vector<std::optional<Table>>;

  template <Column Keys>
  NullGroups(const Keys& keys, const Options& options, const Hasher& hasher)
      : options_(options), hasher_(hasher), rows_(options.memory), groups_(options.memory), demands_(options.memory) {
    options_.executor = nullptr;  // tables are built from within probes, which may be the executor's tasks
    if constexpr (MultiField<Keys>) {
      using Fields = BuildFieldsOf<Key, Keys>;
      fields_ = std::allocate_shared<Fields>(Allocator<Fields>(options.memory), keys);
      all_fields_ = all_fields(keys);
    }
    group_null_rows(keys);
    if (rows_.size() < keys.size()) groups_.push_back({0, nullptr, keys.size()});
  }

  // The groups with more nulls come first, since they are the likelier to leave a row unknown.
  std::span<const NullGroup> groups() const { return groups_; }
  bool has_nulls() const { return !rows_.empty(); }
  bool has_wholly_null_row() const { return has_nulls() && groups_.front().pattern == wholly_null; }
  bool has_fields() const { return fields_ != nullptr; }

  bool ignores_all(NullPattern ignored) const { return (all_fields_ & ~ignored) == 0; }
  GroupColumn<Key> column(const NullGroup& group, NullPattern ignored) const { return {fields_.get(), group, ignored}; }
  KeyPolicy<Key, Hasher> policy() const { return {hasher_, options_.seed}; }

  // The tables for some probe rows of one pattern, or none while so few have had it that scans are cheaper.
  std::shared_ptr<const Tables> tables_for(NullPattern pattern, std::size_t probe_rows) const {
    const std::lock_guard lock(mutex_);
    Demand& demand = demands_[pattern];
    demand.probe_rows += probe_rows;
    if (demand.tables || demand.probe_rows < rows_worth_a_table) return demand.tables;
    std::shared_ptr<const Tables> tables = build_tables(pattern);
    demand.probe_rows = 0;
    if (kept_patterns_ < most_kept_patterns) {
      demand.tables = tables;
      ++kept_patterns_;
    }
    return tables;
  }

 private:
  static constexpr std::size_t rows_worth_a_table = 8;
  static constexpr std::size_t most_kept_patterns = 32;  // each may take as much as the join's own table

  struct Demand {
    std::size_t probe_rows = 0;
    std::shared_ptr<const Tables> tables;
  };

  template <Column Keys>
  void group_null_rows(const Keys& keys) {
    Vector<std::pair<NullPattern, std::uint32_t>> nulls(options_.memory);
    for (std::size_t first = 0; keys.may_have_nulls() && first < keys.size(); first += 64) {
      const std::size_t count = std::min<std::size_t>(64, keys.size() - first);
      for (std::uint64_t bits = ~valid_bits(keys, first, count) & low_bits(count); bits != 0; bits &= bits - 1) {
        const std::uint32_t row = low_half(first + static_cast<std::size_t>(std::countr_zero(bits)));
        if constexpr (MultiField<Keys>) {
          nulls.emplace_back(full_null_pattern(keys, row), row);
        } else {
          rows_.push_back(row);
        }
      }
    }
    if (!rows_.empty()) groups_.push_back({wholly_null, rows_.data(), rows_.size()});

    std::sort(nulls.begin(), nulls.end(), [](const auto& a, const auto& b) {
      return std::pair(std::popcount(a.first), a.first) > std::pair(std::popcount(b.first), b.first);
    });
    rows_.reserve(nulls.size());
    for (const auto& [pattern, row] : nulls) {
      rows_.push_back(row);
      if (groups_.empty() || groups_.back().pattern != pattern) groups_.push_back({pattern, &rows_.back(), 0});
      ++groups_.back().size;
    }
  }

  std::shared_ptr<const Tables> build_tables(NullPattern pattern) const {
    Tables tables(groups_.size(), options_.memory);
    for (std::size_t i = 0; i < groups_.size(); ++i) {
      const NullGroup& group = groups_[i];
      const NullPattern ignored = unknown_columns(pattern, group.pattern);
      if (ignored == 0 || ignores_all(ignored) || group.size < rows_worth_a_table) continue;
      if (group.rows == nullptr) {
        tables[i].emplace(column(group, ignored), options_, hasher_);
      } else {
        tables[i].emplace(column(group, ignored), std::span(group.rows, group.size), options_, hasher_);
      }
    }
    return std::allocate_shared<Tables>(Allocator<Tables>(options_.memory), std::move(tables));
  }

  Options options_;
  Hasher hasher_;
  std::shared_ptr<const BuildFields<Key>> fields_;
  NullPattern all_fields_ = 1;
  Vector<std::uint32_t> rows_;
  Vector<NullGroup> groups_;

  mutable std::mutex mutex_;
  mutable std::map<NullPattern, Demand, std::less<>, Allocator<std::pair<const NullPattern, Demand>>> demands_;
  mutable std::size_t kept_patterns_ = 0;
};

}  // namespace joinery::detail
