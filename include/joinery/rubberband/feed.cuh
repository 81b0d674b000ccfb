// Cuts a probe column into pieces that fit the scratch budget, and sets up the route for each.
#pragma once

#include <algorithm>
#include <cstdint>

#include <joinery/device/buffer.cuh>
#include <joinery/rubberband/options.cuh>
#include <joinery/rubberband/partition.cuh>
#include <joinery/rubberband/route.cuh>

namespace joinery::detail::gpu {

/// What one probe may use.
struct ProbeMeans {
  Queue queue;
  DeviceShape device;
  std::uint64_t scratch_bytes = least_scratch_bytes;
};

template <class Table, class Keys>
class ProbeFeed {
  using Policy = typename Table::Policy;
  using Staged = StagedRowOf<Policy>;

 public:
  /// `row_bytes` is the scratch that the consumer needs for each row of a piece.
  ProbeFeed(const ProbeMeans& means, const Finder<Table>& finder, const KeyReader<Keys, Policy>& keys,
            std::uint64_t row_bytes)
      : queue_(means.queue), finder_(finder), keys_(keys), row_bytes_(row_bytes) {
    const Table& table = finder.table;
    chooser_.device = means.device;
    chooser_.scratch_bytes = means.scratch_bytes - bookkeeping_bytes;
    chooser_.build_rows = table.keys.size();
    chooser_.table_bytes = Buckets::table_bytes(table.stored_rows, table.layout.buckets);
    chooser_.key_bytes = table.ranking.codes_are_exact() ? 0 : chooser_.build_rows * sizeof(typename Policy::Normal);
    chooser_.keys_are_unique = table.keys_are_unique;
    chooser_.staged_row_bytes = WordPolicy<Policy> ? row_bytes + sizeof(Staged) : 0;
  }

  [[nodiscard]] bool is_exhausted() const { return next_row_ == keys_.size(); }
  [[nodiscard]] Route route() const { return route_; }
  [[nodiscard]] const Finder<Table>& finder() const { return finder_; }

  /// The rows that come next, valid until the next call. They come again unless they are consumed.
  Piece<Keys, Policy> prepare(bool may_wait) {
    if (next_row_ == stretch_end_) begin_stretch(may_wait);
    staged_ = {};  // After the wait for a sample, at which a pool may hand free memory back to the system.
    Piece<Keys, Policy> piece = next_rows(even_share(stretch_end_ - next_row_, longest_piece()));
    if constexpr (WordPolicy<Policy>) {
      if (route_ == Route::partitioned) {
        staged_ = queue_.allocate<Staged>(piece.size);
        gpu::partition(queue_, piece, finder_.table.ranking, staged_.data());
        piece.staged = staged_.data();
      }
    }
    return piece;
  }

  void consume(const Piece<Keys, Policy>& piece) { next_row_ += piece.size; }

 private:
  /// The size of the first of the fewest equal parts, so that no short one is left over.
  static std::uint32_t even_share(std::uint64_t rows, std::uint64_t most) {
    return narrow(divide_up(rows, divide_up(rows, most)));
  }

  [[nodiscard]] std::uint64_t longest_piece() const {
    const std::uint64_t row_bytes = route_ == Route::partitioned ? chooser_.staged_row_bytes : row_bytes_;
    const std::uint64_t room = chooser_.scratch_bytes - filter_.memory_bytes() - index_.memory_bytes();
    return row_bytes != 0 ? std::min(room / row_bytes, chooser_.most_rows()) : chooser_.most_rows();
  }

  [[nodiscard]] Piece<Keys, Policy> next_rows(std::uint32_t size) const {
    return {keys_, next_row_, size, nullptr, finder_.compares_keys};
  }

  void begin_stretch(bool may_wait) {
    const std::uint32_t rows_left = keys_.size() - next_row_;
    const Piece<Keys, Policy> stretch = next_rows(even_share(rows_left, chooser_.most_rows()));
    const Table& table = finder_.table;
    Route route = Route::direct;
    if (may_wait && finder_.compares_keys && table.stored_rows != 0 && stretch.size >= chooser_.fewest_rows()) {
      // Neighbours within a few hundred rows of the table share its cache lines across a block.
      const std::uint64_t near_codes = table.ranking.code_count() / std::max(table.stored_rows / 256, 16U);
      const SampleRow<Table, Piece<Keys, Policy>> sample_row{table, stretch, near_codes};
      route = chooser_.choose(fold(queue_, sample_rows, sample_row), rows_left);
    }
    if (route != route_) take(route);
    // Each partitioned piece reads the whole table, so a stretch ends where a piece of the whole rest would.
    const std::uint32_t piece_rows = even_share(rows_left, longest_piece());
    stretch_end_ = next_row_ + std::max(stretch.size / piece_rows, 1U) * piece_rows;
  }

  void take(Route route) {
    route_ = Route::direct;
    finder_.filter = {};
    finder_.index = {};
    filter_ = {};
    index_ = {};
    staged_ = {};

    Finder<Table> finder = finder_;
    const std::uint32_t build_rows = finder.table.keys.size();
    if (route == Route::filtered) {
      filter_ = queue_.filled<std::uint32_t>(chooser_.filter_cells() / 2, 0);
      finder.filter = {filter_.data(), chooser_.filter_cells()};
    } else if (route == Route::indexed) {
      index_ = queue_.filled<LineIndex::Line>(chooser_.index_lines(), 0xff);
      finder.index = {index_.data(),
                      Layout::over(finder.table.ranking.code_count(), build_rows, chooser_.index_lines())};
    }
    if (!filter_.empty() || !index_.empty()) for_each(queue_, build_rows, FillShortcut<Table>{finder});
    finder_ = finder;
    route_ = route;
  }

  Queue queue_;
  Finder<Table> finder_;
  KeyReader<Keys, Policy> keys_;
  std::uint64_t row_bytes_;
  RouteChooser chooser_;

  std::uint32_t next_row_ = 0;
  std::uint32_t stretch_end_ = 0;
  Route route_ = Route::direct;
  DeviceBuffer<std::uint32_t> filter_;
  DeviceBuffer<LineIndex::Line> index_;
  DeviceBuffer<Staged> staged_;
};

}  // namespace joinery::detail::gpu
