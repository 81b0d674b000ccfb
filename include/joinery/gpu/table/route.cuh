// Choosing how probe rows reach the table, from a sample of them. A wrong guess costs time, and never rows.
//
// The thresholds follow from the rates of an H100: a random read takes 7 ps within L2 and 31 ps beyond it, and a row's
// way through tiles takes 20 ps.
#pragma once

#include <algorithm>
#include <cstdint>

#include <joinery/gpu/runtime/reduce.cuh>
#include <joinery/gpu/table/shortcuts.cuh>
#include <joinery/gpu/table/storage.cuh>

namespace joinery::detail::gpu {

struct ProbeSample {
  // Pairs of neighbouring rows. Enough to know a share within 2%.
  static constexpr std::uint32_t pairs = 2048;

  Sum hits;
  Sum jumps;  // Rows that are looked up far from the row before them.

  template <class MergeField>
  __device__ void merge(const ProbeSample& other, MergeField merge_field) {
    merge_field(hits, other.hits);
    merge_field(jumps, other.jumps);
  }
};

template <class Words>
struct SamplePair {
  using Summary = ProbeSample;

  GlobalTable<Words> table;
  SortKeySource rows;

  __device__ void operator()(std::uint32_t pair, ProbeSample& sample) const {
    const auto previous = rows.load<std::uint64_t, 1, warp_threads>(2 * pair, rows.size);
    const auto own = rows.load<std::uint64_t, 1, warp_threads>(2 * pair + 1, rows.size);
    if (!own.has_sort_key[0]) return;
    if (gpu::find_row(table, own.sort_keys[0]) != no_row) ++sample.hits.value;

    // Neighbours within a few hundred rows of the table share its cache lines across a block.
    const std::uint64_t near_codes = table.csr.ordering.code_count() / greater(table.csr.stored_rows / 256, 16U);
    const std::uint32_t code = code_of(own.sort_keys[0]);
    const std::uint32_t other = code_of(previous.sort_keys[0]);
    if (!previous.has_sort_key[0] || greater(code, other) - lesser(code, other) > near_codes) ++sample.jumps.value;
  }
};

class RouteChooser {
 public:
  RouteChooser(const Csr& table, const DeviceLimits& device, std::uint64_t scratch_bytes)
      : table_(table), device_(device), scratch_bytes_(scratch_bytes) {}

  // False where the direct route is sure to be best, so that a sample would be wasted.
  [[nodiscard]] bool has_choice(std::uint64_t probe_rows) const {
    const bool outlasts_sample = probe_rows >= 4 * device_.resident_threads && probe_rows >= 2;
    return outlasts_sample && table_.stored_rows != 0 && (!is_cached() || index_pays(probe_rows));
  }

  // `tiled_rows` is the most rows that tiles could take at once.
  [[nodiscard]] Route choose(const ProbeSample& sample, std::uint64_t probe_rows, std::uint64_t tiled_rows) const {
    if (sample.jumps.value <= ProbeSample::pairs / 4) return Route::direct;
    if (is_cached()) return index_pays(probe_rows) ? Route::indexed : Route::direct;

    const bool may_tile = tiles_pay(std::min(probe_rows, tiled_rows));
    const bool is_selective = sample.hits.value <= sample.jumps.value / (may_tile ? 8 : 2);
    const bool filter_fits = 64 * std::uint64_t{filter_words()} >= CodeFilter::fewest_bits_per_row * table_.stored_rows;
    if (is_selective && filter_fits && probe_rows >= 2 * std::uint64_t{table_.layout.row_count()}) {
      return Route::filtered;
    }
    return may_tile ? Route::tiled : Route::direct;
  }

  // Without a sample: hashing scatters any keys, and keys that are mapped by range often come in order.
  [[nodiscard]] Route guess(std::uint64_t tiled_rows) const {
    const bool is_scattered = table_.ordering.mapping != Ordering::Mapping::range;
    return is_scattered && !is_cached() && tiles_pay(tiled_rows) ? Route::tiled : Route::direct;
  }

  // Each piece of rows reads the whole table, at 3 ps a build row, or 35 if it reads the keys too. A few tiles, or a
  // few buckets, would leave the device idle.
  [[nodiscard]] bool tiles_pay(std::uint64_t piece_rows) const {
    return piece_rows >= table_.stored_rows / (table_.entries_prove_match() ? 8 : 2) &&
           piece_rows >= 4 * device_.resident_threads && table_.used_buckets() >= 2 * device_.multiprocessors;
  }

  [[nodiscard]] std::uint32_t filter_words() const {
    return narrow(std::min(CodeFilter::bits_per_row * table_.stored_rows / 64 + 1, shortcut_bytes() / 8));
  }

  [[nodiscard]] Layout index_layout() const {
    const std::uint32_t rows = table_.layout.row_count();
    return Layout::spreading(table_.ordering.code_count(), rows, Buckets().count_for(rows) + 1);
  }

 private:
  // A key that must be read counts as 8 bytes.
  [[nodiscard]] std::uint64_t key_bytes(bool are_read) const {
    return are_read ? 8 * std::uint64_t{table_.stored_rows} : 0;
  }

  [[nodiscard]] bool is_cached() const {
    const std::uint64_t table_bytes = Buckets::table_bytes(table_.stored_rows, table_.used_buckets());
    return table_bytes + key_bytes(!table_.entries_prove_match()) <= cached_bytes(device_);
  }

  // Leaves a quarter of the budget for the probe's pieces.
  [[nodiscard]] std::uint64_t shortcut_bytes() const {
    return std::min<std::uint64_t>(cached_bytes(device_), scratch_bytes_ / 4 * 3);
  }

  [[nodiscard]] bool index_pays(std::uint64_t probe_rows) const {
    if (table_.may_repeat || probe_rows < 16 * std::uint64_t{table_.layout.row_count()}) return false;
    const Layout layout = index_layout();
    const std::uint64_t bytes = layout.buckets() * sizeof(LineIndex::Line) + key_bytes(!table_.ordering.has_32_bits());
    return layout.keeps_whole_remainder() && bytes <= shortcut_bytes();
  }

  Csr table_;
  DeviceLimits device_;
  std::uint64_t scratch_bytes_;
};

// A route, with the filter or the index that it needs.
class PreparedRoute {
 public:
  PreparedRoute() = default;

  template <class Words>
  PreparedRoute(const Queue& queue, Route route, const GlobalTable<Words>& table, const RouteChooser& chooser)
      : route_(route) {
    if (route == Route::filtered) {
      filter_words_ = queue.filled<AtomicWord>(chooser.filter_words(), 0);
      shortcuts_.filter = {filter_words_.data(), chooser.filter_words()};
      for_each(queue, table.words.size(), InsertBuildRow<Words, CodeFilter>{table, shortcuts_.filter});
    } else if (route == Route::indexed) {
      index_lines_ = queue.filled<LineIndex::Line>(chooser.index_layout().buckets(), 0xff);
      shortcuts_.index = {index_lines_.data(), chooser.index_layout()};
      for_each(queue, table.words.size(), InsertBuildRow<Words, LineIndex>{table, shortcuts_.index});
    }
  }

  [[nodiscard]] Route route() const { return route_; }
  [[nodiscard]] const Shortcuts& shortcuts() const { return shortcuts_; }
  [[nodiscard]] std::size_t memory_bytes() const { return filter_words_.memory_bytes() + index_lines_.memory_bytes(); }

 private:
  Route route_ = Route::direct;
  DeviceBuffer<AtomicWord> filter_words_;
  DeviceBuffer<LineIndex::Line> index_lines_;
  Shortcuts shortcuts_;
};

}  // namespace joinery::detail::gpu
