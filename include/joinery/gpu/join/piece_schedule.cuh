// Cuts a probe column into segments, each with the route that suits its keys, and those into pieces.
#pragma once

#include <algorithm>
#include <cstdint>

#include <joinery/gpu/join/piece.cuh>
#include <joinery/gpu/join/probe_column.cuh>
#include <joinery/gpu/join/table_search.cuh>

namespace joinery::detail::gpu {

class PieceSchedule {
 public:
  PieceSchedule(const Queue& queue, const TableStorage& storage, const ProbeNeeds& needs, std::uint64_t scratch_bytes)
      : queue_(queue), storage_(storage), needs_(needs), scratch_bytes_(scratch_bytes - bookkeeping_bytes) {}

  [[nodiscard]] std::uint32_t next_row() const { return next_row_; }
  [[nodiscard]] const Shortcuts& shortcuts() const { return route_.shortcuts(); }

  // The piece that starts at next_row(). `output` is where its rows would go.
  [[nodiscard]] PiecePlan plan(const ProbeColumn& column, const TableSearch& search, const Output& output) {
    if (next_row_ == segment_end_) begin_segment(column, search, output);
    const std::uint32_t rows_left = segment_end_ - next_row_;
    if (route_.route() == Route::tiled) {
      const PiecePlan tiled = plan_tiles(rows_left, output);
      if (chooser().tiles_pay(tiled.rows)) return tiled;
    }
    return PiecePlanner(needs_, scratch_bytes_ - route_.memory_bytes()).direct(rows_left);
  }

  void advance_past(const PiecePlan& piece) {
    const Route taken = route_.route() == Route::tiled && !piece.tiles ? Route::direct : route_.route();
    storage_.probe_rows_by_route[static_cast<std::size_t>(taken)] += piece.rows;
    next_row_ += piece.rows;
  }

 private:
  [[nodiscard]] RouteChooser chooser() const { return {storage_.csr, storage_.device, scratch_bytes_}; }

  [[nodiscard]] PiecePlan plan_tiles(std::uint32_t rows, const Output& output) const {
    const Parts parts = plan_parts(storage_.csr, SharedSortKeys::of(storage_.csr).part_bytes(), storage_.device);
    return PiecePlanner(needs_, scratch_bytes_).tiled(rows, TilePlan(parts, storage_.device), output);
  }

  // A segment bounds the work of one step, and lets a very long column change its route.
  void begin_segment(const ProbeColumn& column, const TableSearch& search, const Output& output) {
    const std::uint64_t most_rows = std::min<std::uint64_t>(4096 * storage_.device.resident_threads, most_piece_rows);
    const std::uint32_t rows = even_share(column.size() - next_row_, most_rows);
    route_ = {};
    if (chooser().has_choice(rows)) {
      const std::uint32_t tiled_rows = plan_tiles(rows, output).rows;
      const Route route = queue_.may_wait ? chooser().choose(sample(column, search, rows), rows, tiled_rows)
                                          : chooser().guess(tiled_rows);
      route_ = search.prepare(route, chooser());
    }
    segment_end_ = next_row_ + rows;
  }

  [[nodiscard]] ProbeSample sample(const ProbeColumn& column, const TableSearch& search, std::uint32_t rows) const {
    const RowChoice pairs{next_row_, 2 * ProbeSample::pairs, rows};
    auto sort_keys = queue_.allocate<std::uint32_t>(2 * pairs.size);
    auto has_sort_key = queue_.allocate<std::uint32_t>(bitmap_words(pairs.size));
    return search.sample(column.write_sort_keys(
        storage_.csr.ordering, pairs, {sort_keys.data(), sort_keys.data() + pairs.size}, has_sort_key.data(), nullptr));
  }

  Queue queue_;
  const TableStorage& storage_;
  ProbeNeeds needs_;
  std::uint64_t scratch_bytes_;
  std::uint32_t next_row_ = 0;
  std::uint32_t segment_end_ = 0;
  PreparedRoute route_;
};

}  // namespace joinery::detail::gpu
