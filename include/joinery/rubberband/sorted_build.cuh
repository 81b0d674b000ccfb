// The fast build: radix passes order the rows by code, so no atomic is ever contended.
#pragma once

#include <bit>
#include <cstdint>
#include <utility>

#include <joinery/device/algorithms.cuh>
#include <joinery/device/compact.cuh>
#include <joinery/device/fold.cuh>
#include <joinery/rubberband/ordering.cuh>

namespace joinery::detail::gpu {

enum class Half : std::uint8_t { low, code };

/// Writes half of each row's rank beside it. A build that does not wait cannot know how many rows are null, so its
/// list ends in no_row. Those places get the largest value, and a stable sort keeps them last.
template <class Table>
struct WriteRankHalf {
  Table table;
  std::uint32_t* rows;
  std::uint32_t* halves;
  Half half;
  bool numbers_rows;

  __device__ void operator()(std::uint32_t at) const {
    const std::uint32_t row = numbers_rows ? at : rows[at];
    if (numbers_rows) rows[at] = row;
    const std::uint64_t rank = row != no_row ? table.rank_of_row(row) : ~std::uint64_t{0};
    halves[at] = half == Half::code ? code_of(rank) : low_half(rank);
  }
};

template <class Reader>
struct KeptRows : ByIndex {
  Reader keys;

  __device__ OutputRow decide(std::uint32_t row) const { return {no_row, row, Mark::no, !keys.skips(row)}; }
};

/// Lists the rows that a reader does not skip, and returns their count on the device.
template <class Reader>
DeviceBuffer<DeviceJoinStatus> list_kept_rows(const Queue& queue, const Reader& keys, std::uint32_t* rows,
                                              std::uint32_t capacity) {
  auto listed = queue.filled<DeviceJoinStatus>(1, 0);
  compact(queue, {0, keys.size()}, KeptRows<Reader>{{}, keys}, {nullptr, rows, nullptr, capacity, listed.data()});
  return listed;
}

/// The first row of each short stretch of equal codes orders it by the rest of the rank.
template <class Table>
struct OrderEqualCodes {
  Table table;
  std::uint32_t* rows;
  const std::uint32_t* codes;
  std::uint32_t size;

  __device__ void operator()(std::uint32_t first) const {
    const std::uint32_t code = codes[first];
    if (first != 0 && codes[first - 1] == code) return;
    Run stretch{first, first + 1};
    while (stretch.end != size && stretch.size() <= short_stretch && codes[stretch.end] == code) ++stretch.end;
    if (stretch.size() <= short_stretch) gpu::order_stretch(table, rows, stretch);
  }
};

/// Rows in the order of their ranks. Without arrays, the column itself is in that order.
template <class Table>
struct OrderedRows {
  Table table;
  const std::uint32_t* rows;
  const std::uint32_t* codes;
  bool may_end_early;

  [[nodiscard]] __device__ bool holds(std::uint32_t at) const {
    return at < table.stored_rows && !(may_end_early && rows[at] == no_row);
  }
  [[nodiscard]] __device__ std::uint32_t row(std::uint32_t at) const { return rows != nullptr ? rows[at] : at; }
  [[nodiscard]] __device__ std::uint32_t code(std::uint32_t at) const {
    return codes != nullptr ? codes[at] : code_of(table.rank_of_row(at));
  }
};

/// A bucket's size is its end less its start, so only its first and last rows count and a hot key contends with nobody.
template <class Table>
struct CountOrderedRow {
  using Summary = Findings;

  OrderedRows<Table> ordered;
  std::uint32_t* counts;

  __device__ void operator()(std::uint32_t at, Findings& findings) const {
    if (!ordered.holds(at)) return;
    const Layout& layout = ordered.table.layout;
    const std::uint32_t code = ordered.code(at);
    const std::uint32_t bucket = layout.bucket_of(code);
    const std::uint32_t previous_code = at != 0 ? ordered.code(at - 1) : ~code;
    const bool is_first = at == 0 || layout.bucket_of(previous_code) != bucket;
    const bool is_last = !ordered.holds(at + 1) || layout.bucket_of(ordered.code(at + 1)) != bucket;
    findings.repeats.raise_if(previous_code == code && ordered.table.ranking.codes_are_exact());
    if (is_first && is_last) {
      counts[bucket] = 1;
    } else if (is_first || is_last) {
      atomicAdd(counts + bucket, is_last ? at + 1 : 0U - at);
    }
  }
};

template <class Table>
struct WriteOrderedEntry {
  OrderedRows<Table> ordered;
  std::uint32_t* entries;

  __device__ void operator()(std::uint32_t at) const {
    if (!ordered.holds(at)) return;
    entries[at] = ordered.table.layout.place_of(ordered.code(at)).first_entry + ordered.row(at);
  }
};

/// The scratch of a sorted build: each stored row beside its code.
template <class Table>
class RowSorter {
 public:
  RowSorter(const Queue& queue, const Table& table) : queue_(queue), table_(table) {}

  /// Sorts by code, and by the rest of the rank only where that proves necessary. Waits if codes are not exact.
  Findings sort() {
    list_rows();
    sort_by(Half::code);
    if (table_.ranking.codes_are_exact()) return {};
    for_each(queue_, size(), OrderEqualCodes<Table>{table_, rows_.data(), codes_.data(), size()});
    const Findings findings = inspect();
    if (!findings.disorder.is_raised()) return findings;
    // A frequent key shares its code with another.
    sort_by(Half::low);
    sort_by(Half::code);
    return inspect();
  }

  void sort_without_waiting() {
    list_rows();
    may_end_early_ = table_.keys.may_skip();
    if (!table_.ranking.codes_are_exact()) sort_by(Half::low);
    sort_by(Half::code);
  }

  [[nodiscard]] OrderedRows<Table> ordered() const { return {table_, rows_.data(), codes_.data(), may_end_early_}; }

  /// Sorted rows become the entries where they are.
  DeviceBuffer<std::uint32_t> write_entries() {
    DeviceBuffer<std::uint32_t> entries = queue_.allocate<std::uint32_t>(rows_.empty() ? size() : 0);
    for_each(queue_, size(), WriteOrderedEntry<Table>{ordered(), rows_.empty() ? entries.data() : rows_.data()});
    return std::move(rows_.empty() ? entries : rows_);
  }

 private:
  [[nodiscard]] std::uint32_t size() const { return table_.stored_rows; }

  void list_rows() {
    codes_ = queue_.allocate<std::uint32_t>(size());
    rows_ = queue_.allocate<std::uint32_t>(size());
    rows_are_listed_ = table_.keys.may_skip();
    if (!rows_are_listed_) return;
    queue_.fill(rows_.data(), size(), 0xff);
    gpu::list_kept_rows(queue_, table_.keys, rows_.data(), size());
  }

  void sort_by(Half half) {
    for_each(queue_, size(), WriteRankHalf<Table>{table_, rows_.data(), codes_.data(), half, !rows_are_listed_});
    rows_are_listed_ = true;
    sort_pairs(queue_, codes_, rows_, static_cast<int>(std::bit_width(table_.ranking.last_code)));
  }

  [[nodiscard]] Findings inspect() const {
    return fold(queue_, size(), InspectNeighbours<Table>{table_, rows_.data(), codes_.data()});
  }

  Queue queue_;
  Table table_;
  DeviceBuffer<std::uint32_t> rows_;
  DeviceBuffer<std::uint32_t> codes_;
  bool rows_are_listed_ = false;
  bool may_end_early_ = false;
};

}  // namespace joinery::detail::gpu
