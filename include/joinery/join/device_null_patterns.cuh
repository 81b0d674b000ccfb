// What three-valued IN needs beyond the main table: the patterns of nulls in a column, and a table for each.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

#include <joinery/core/columns.hpp>
#include <joinery/device/fold.cuh>
#include <joinery/rubberband/finder.cuh>
#include <joinery/rubberband/storage.cuh>

namespace joinery::detail::gpu {

/// A call that does not wait must allow for every pair of patterns: 63 passes for this many columns.
inline constexpr std::size_t most_nullable_columns_without_waiting = 3;

struct PatternBounds {
  Smallest lowest;
  Largest highest;

  template <class Step>
  __device__ void merge(const PatternBounds& other, Step step) {
    step(lowest, other.lowest);
    step(highest, other.highest);
  }
};

template <class Keys>
struct BoundPatterns {
  using Summary = PatternBounds;

  Keys column;
  NullPattern lowest;
  NullPattern highest;

  __device__ void operator()(std::uint32_t row, PatternBounds& bounds) const {
    const NullPattern pattern = detail::null_pattern(column, row);
    if (pattern < lowest || pattern > highest) return;
    bounds.lowest.include(pattern);
    bounds.highest.include(pattern);
  }
};

/// The patterns that occur in the column, two to a pass over it; without waiting, all that could.
template <Column Keys>
std::vector<NullPattern> null_patterns(const Queue& queue, const Keys& column, Waiting waiting) {
  if (column.size() == 0) return {};
  if (!column.may_have_nulls()) return {0};

  std::vector<NullPattern> patterns;
  BoundPatterns<Keys> unseen{column, 0, detail::all_fields(column)};
  if (waiting == Waiting::forbidden) {
    if (unseen.highest > low_bits(most_nullable_columns_without_waiting)) {
      throw std::invalid_argument("joinery: without waiting, a three-valued join of nullable keys takes at most " +
                                  std::to_string(most_nullable_columns_without_waiting) + " key columns");
    }
    for (NullPattern pattern = 0; pattern <= unseen.highest; ++pattern) patterns.push_back(pattern);
    return patterns;
  }
  while (true) {
    const PatternBounds bounds = fold(queue, narrow(column.size()), unseen);
    const NullPattern lowest = bounds.lowest.value();
    const NullPattern highest = bounds.highest.value;
    if (lowest > highest) return patterns;  // None is left.
    patterns.push_back(lowest);
    if (highest != lowest) patterns.push_back(highest);
    if (highest - lowest < 2) return patterns;
    unseen = {column, lowest + 1, highest - 1};
  }
}

struct CloseList {
  const DeviceJoinStatus* listed;
  std::uint32_t capacity;
  std::uint32_t* offsets;

  __device__ void operator()(std::uint32_t i) const {
    offsets[i] = i == 0 ? 0 : narrow(lesser<std::uint64_t>(listed->count, capacity));
  }
};

/// The build rows that have one pattern of nulls, to be found by the fields that are not ignored.
template <class Keys, class Policy>
class PatternTable {
 public:
  using Table = Csr<Keys, Policy>;

  /// If every field is ignored, it is a list of up to `list_rows` rows.
  PatternTable(const Queue& queue, const KeyReader<Keys, Policy>& keys, std::uint32_t list_rows,
               std::size_t scratch_bytes, Waiting waiting)
      : storage_(queue, keys, scratch_bytes, waiting), finder_{storage_.table()} {
    if (keys.ignored == detail::all_fields(keys.column)) {
      list(queue, list_rows);
      if (waiting == Waiting::allowed) queue.wait();
    } else {
      storage_.build(Buckets());
      finder_.table = storage_.table();
    }
  }

  [[nodiscard]] const Finder<Table>& finder() const { return finder_; }
  [[nodiscard]] std::size_t memory_bytes() const { return storage_.memory_bytes() + list_.memory_bytes(); }

 private:
  /// Two offsets, and then the entries.
  void list(const Queue& queue, std::uint32_t capacity) {
    Table& table = finder_.table;
    list_ = queue.allocate<std::uint32_t>(std::size_t{2} + capacity);
    const auto listed = list_kept_rows(queue, table.keys, list_.data() + 2, capacity);
    for_each(queue, 2, CloseList{listed.data(), capacity, list_.data()});
    table.layout = Layout::over(1, table.keys.size(), 1);
    table.offsets = list_.data();
    table.entries = list_.data() + 2;
    table.stored_rows = capacity;
    table.ranks_are_exact = true;
    finder_.compares_keys = false;
  }

  TableStorage<Keys, Policy> storage_;
  DeviceBuffer<std::uint32_t> list_;
  Finder<Table> finder_;
};

/// Keeps pattern tables for later batches, as far as a budget goes. Thread-safe.
template <class Keys, class Policy>
class PatternTables {
 public:
  using Shared = std::shared_ptr<const PatternTable<Keys, Policy>>;

  PatternTables(const Queue& queue, std::size_t scratch_bytes, std::size_t kept_bytes)
      : queue_(queue), scratch_bytes_(scratch_bytes), room_(kept_bytes) {}

  /// Tables are made on the operator's stream, which is the one that is sure to outlive them.
  Shared get(const KeyReader<Keys, Policy>& keys, std::uint32_t list_rows) {
    const std::scoped_lock lock(mutex_);
    const std::tuple name(keys.pattern, keys.ignored, list_rows);
    if (const auto kept = tables_.find(name); kept != tables_.end()) return kept->second;
    Shared table = make(queue_, keys, list_rows, Waiting::allowed);
    if (table->memory_bytes() <= room_) {
      tables_.emplace(name, table);
      room_ -= table->memory_bytes();
    }
    return table;
  }

  [[nodiscard]] Shared make(const Queue& queue, const KeyReader<Keys, Policy>& keys, std::uint32_t list_rows,
                            Waiting waiting) const {
    return std::make_shared<PatternTable<Keys, Policy>>(queue, keys, list_rows, scratch_bytes_, waiting);
  }

  [[nodiscard]] std::size_t memory_bytes() const {
    const std::scoped_lock lock(mutex_);
    std::size_t bytes = 0;
    for (const auto& kept : tables_) bytes += kept.second->memory_bytes();
    return bytes;
  }

 private:
  Queue queue_;
  std::size_t scratch_bytes_;
  mutable std::mutex mutex_;
  std::size_t room_;
  std::map<std::tuple<NullPattern, NullPattern, std::uint32_t>, Shared> tables_;
};

}  // namespace joinery::detail::gpu
