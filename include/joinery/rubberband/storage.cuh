// The owner of a table's arrays: building them, phase by phase, and shrinking them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include <joinery/device/algorithms.cuh>
#include <joinery/device/buffer.cuh>
#include <joinery/rubberband/atomic_build.cuh>
#include <joinery/rubberband/buckets.cuh>
#include <joinery/rubberband/options.cuh>
#include <joinery/rubberband/sorted_build.cuh>
#include <joinery/rubberband/survey.cuh>
#include <joinery/rubberband/view.cuh>

namespace joinery::detail::gpu {

/// Whether a call may wait for its stream in order to choose a path.
enum class Waiting : bool { forbidden, allowed };

struct KeepEveryNthOffset {
  const std::uint32_t* offsets;
  std::uint32_t buckets;
  std::uint32_t merged_buckets;
  std::uint32_t* kept;

  __device__ void operator()(std::uint32_t i) const {
    kept[i] = offsets[lesser<std::uint64_t>(std::uint64_t{i} * merged_buckets, buckets)];
  }
};

/// Digits are relative to their bucket, and the old ones may lack bits that the new ones need, so they come from the
/// key.
template <class Table>
struct RewriteDigits {
  Table table;
  Layout layout;
  std::uint32_t* entries;

  __device__ void operator()(std::uint32_t at) const {
    if (at >= table.offsets[table.layout.buckets]) return;
    const std::uint32_t row = layout.row_of(entries[at]);
    entries[at] = layout.place_of(code_of(table.rank_of_row(row))).first_entry + row;
  }
};

/// A phase whose allocation is refused can be run again.
template <class Keys, class Policy>
class TableStorage {
 public:
  using Table = Csr<Keys, Policy>;

  TableStorage(const Queue& queue, const KeyReader<Keys, Policy>& keys, std::optional<std::size_t> scratch_bytes,
               Waiting waiting)
      : meter_(queue.resource),
        queue_{queue.stream, &meter_},
        table_{keys, {keys.policy}, {}},
        scratch_bytes_(scratch_bytes),
        may_wait_(waiting == Waiting::allowed) {}

  TableStorage(const TableStorage&) = delete;
  TableStorage& operator=(const TableStorage&) = delete;

  [[nodiscard]] const Table& table() const { return table_; }
  [[nodiscard]] std::size_t memory_bytes() const { return offsets_.memory_bytes() + entries_.memory_bytes(); }
  [[nodiscard]] std::size_t peak_bytes() const { return meter_.peak_bytes(); }
  [[nodiscard]] MemoryPlan plan() const { return {table_.keys.size(), table_.layout.buckets, scratch_bytes_}; }

  void build(Buckets buckets) {
    const WaitIfThrown guard(queue_, may_wait_);
    count(buckets);
    scan();
    scatter();
    finish();
  }

  /// Leaves each bucket's size among the offsets.
  void count(Buckets buckets) {
    sorter_.reset();
    offsets_ = {};
    const bool is_in_order = choose_layout(buckets);
    if (is_in_order || plan().can_sort) sorter_.emplace(queue_, table_);
    if (sorter_ && !is_in_order) order_rows();

    offsets_ = queue_.filled<std::uint32_t>(std::size_t{table_.layout.buckets} + 1, 0);
    table_.offsets = offsets_.data();
    counted_ = queue_.filled<Findings>(1, 0);
    if (sorter_) {
      fold_into(queue_, table_.stored_rows, CountOrderedRow<Table>{sorter_->ordered(), counts()}, counted_.data());
    } else {
      for_each(queue_, table_.keys.size(), ClaimPlace<Table>{table_, counts(), nullptr});
    }
  }

  /// Turns the sizes into the buckets' starts.
  void scan() { exclusive_scan(queue_, counts(), table_.layout.buckets + (sorter_ ? 1 : 0)); }

  /// Puts each row's entry in its bucket.
  void scatter() {
    if (sorter_) {
      entries_ = sorter_->write_entries();
    } else {
      entries_ = queue_.allocate<std::uint32_t>(table_.stored_rows);
      for_each(queue_, table_.keys.size(), ClaimPlace<Table>{table_, counts(), entries_.data()});
    }
    table_.entries = entries_.data();
  }

  /// Orders the buckets that atomics filled, and frees the scratch. If it may, it waits, and learns whether the keys
  /// are unique.
  void finish() {
    if (!sorter_) ordered_ = order_buckets(queue_, table_, entries_.data(), may_wait_);
    table_.ranks_are_exact = table_.ranking.codes_are_exact();
    if (may_wait_) {
      const bool repeats = queue_.read(counted_.data()).repeats.is_raised() || ordered_.repeats.is_raised();
      table_.keys_are_unique = !repeats;
      table_.ranks_are_exact = !ordered_.ties.is_raised();
    }
    sorter_.reset();
    counted_ = {};
  }

  /// Merges each few neighbouring buckets into one, so that at most `most_buckets` are left. The rows stay in place.
  void shrink(std::uint32_t most_buckets) {
    const Layout old = table_.layout;
    if (most_buckets >= old.buckets) return;
    const std::uint32_t merged = narrow(divide_up(old.buckets, most_buckets));
    const std::uint64_t span = lesser(old.span.value() * merged, table_.ranking.code_count());
    const Layout layout = Layout::with_span(old.row_count(), narrow(divide_up(old.buckets, merged)), span);

    auto offsets = queue_.allocate<std::uint32_t>(std::size_t{layout.buckets} + 1);
    for_each(queue_, offsets.size(), KeepEveryNthOffset{offsets_.data(), old.buckets, merged, offsets.data()});
    for_each(queue_, table_.stored_rows, RewriteDigits<Table>{table_, layout, entries_.data()});
    offsets_ = std::move(offsets);
    table_.offsets = offsets_.data();
    table_.layout = layout;
  }

 private:
  /// Returns whether the column is already in the table's order.
  bool choose_layout(Buckets buckets) {
    const std::uint32_t rows = table_.keys.size();
    const BuildFacts<Policy> facts =
        may_wait_ ? gpu::survey_keys(queue_, table_.keys) : BuildFacts<Policy>{table_.ranking, rows};
    table_.ranking = facts.ranking;
    table_.stored_rows = facts.stored_rows;
    // A table of the rows that have some nulls is one of many over the same column.
    const std::uint32_t bucket_count = buckets.count_for(table_.keys.pattern != 0 ? facts.stored_rows : rows);
    table_.layout = Layout::over(facts.ranking.code_count(), rows, bucket_count);
    return facts.is_in_order;
  }

  void order_rows() {
    if (may_wait_) {
      ordered_ = sorter_->sort();
    } else {
      sorter_->sort_without_waiting();
    }
  }

  /// The atomic build counts one place to the right, so that scattering moves each cursor to the next bucket's start.
  [[nodiscard]] std::uint32_t* counts() { return offsets_.data() + (sorter_ ? 0 : 1); }

  MeteredResource meter_;
  Queue queue_;
  Table table_;
  std::optional<std::size_t> scratch_bytes_;
  bool may_wait_;
  DeviceBuffer<std::uint32_t> offsets_;
  DeviceBuffer<std::uint32_t> entries_;

  std::optional<RowSorter<Table>> sorter_;
  DeviceBuffer<Findings> counted_;
  Findings ordered_{};
};

}  // namespace joinery::detail::gpu
