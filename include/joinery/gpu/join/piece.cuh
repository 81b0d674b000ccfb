// A probe column is taken in pieces that fit the scratch budget. This plans a piece, and owns its memory.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include <joinery/gpu/join/probe_needs.cuh>
#include <joinery/gpu/table/tiled_probe.cuh>

namespace joinery::detail::gpu {

// Leaves the top bits of an index free, and keeps a piece's pairs below 2^62.
inline constexpr std::uint32_t most_piece_rows = 1U << 30;

// The size of the first of the fewest equal pieces, so that no short one is left over.
constexpr std::uint32_t even_share(std::uint64_t rows, std::uint64_t most) {
  return narrow(divide_up(rows, divide_up(rows, most)));
}

// Tiles take 6 or 10 bytes for every probe row, which a long probe's budget does not have, and each further piece reads
// the whole table again. But the caller's output has room for a row or a pair for each probe row, and it may be
// overwritten. So tiles lie there if they can.
struct OutputAsScratch {
  Slots slots;
  std::uint16_t* places = nullptr;
  std::uint64_t most_rows = 0;

  OutputAsScratch() = default;

  OutputAsScratch(const Output& output, bool uses_whole_slots) {
    if (output.probe_rows == nullptr || (uses_whole_slots && output.build_rows == nullptr)) return;
    slots = {output.probe_rows, uses_whole_slots ? output.build_rows : nullptr};
    places = uses_whole_slots ? nullptr : reinterpret_cast<std::uint16_t*>(output.build_rows);
    most_rows = output.capacity;
  }
};

struct PiecePlan {
  std::uint32_t rows = 0;
  std::optional<TilePlan> tiles;
  OutputAsScratch in_output;  // Has no slots unless the tiles lie there.
};

class PiecePlanner {
 public:
  PiecePlanner(const ProbeNeeds& needs, std::uint64_t scratch_bytes) : needs_(needs), scratch_bytes_(scratch_bytes) {}

  [[nodiscard]] PiecePlan direct(std::uint32_t rows_left) const {
    const double slot_bytes = needs_.writes_sort_keys || needs_.keeps_results() ? needs_.slot_bytes() : 0;
    return {even_share(rows_left, rows_within(scratch_bytes_, slot_bytes)), std::nullopt, {}};
  }

  // Has no rows if the budget is too small for tiles.
  [[nodiscard]] PiecePlan tiled(std::uint32_t rows_left, const TilePlan& tiles, const Output& output) const {
    // A tile's state for the look-back is no larger than four more runs.
    const double bytes_per_tile = 2.0 * (tiles.parts.count + 5);
    const auto fixed_bytes =
        static_cast<std::uint64_t>(bytes_per_tile) + tiles.cursor_bytes() + scan_scratch_bytes(tiles.parts.count + 1);
    if (fixed_bytes >= scratch_bytes_) return {};
    const auto rows_with = [&](double bytes_per_row) {
      return rows_within(scratch_bytes_ - fixed_bytes, bytes_per_row + bytes_per_tile / tiles.tile_rows);
    };

    const std::uint64_t in_scratch = rows_with(needs_.slot_bytes() + sizeof(std::uint16_t));
    const OutputAsScratch staged =
        needs_.keeps_results() ? OutputAsScratch() : OutputAsScratch(output, needs_.uses_whole_slots);
    const std::uint64_t beside_output = rows_with(staged.places != nullptr ? 0 : sizeof(std::uint16_t));
    const std::uint64_t in_output = std::min<std::uint64_t>(even_share(rows_left, beside_output), staged.most_rows);
    if (in_output >= std::min<std::uint64_t>(in_scratch, rows_left)) return {narrow(in_output), tiles, staged};
    return {even_share(rows_left, in_scratch), tiles, {}};
  }

 private:
  [[nodiscard]] std::uint64_t rows_within(std::uint64_t bytes, double route_bytes_per_row) const {
    const double bytes_per_row = route_bytes_per_row + needs_.other_bytes_per_row();
    const double rows = bytes_per_row > 0 ? static_cast<double>(bytes) / bytes_per_row : most_piece_rows;
    return static_cast<std::uint64_t>(std::clamp<double>(rows, 1, most_piece_rows));
  }

  ProbeNeeds needs_;
  std::uint64_t scratch_bytes_;
};

// A slot holds a row's sort key, and later its result.
class Piece {
 public:
  Piece() = default;

  Piece(const Queue& queue, const ProbeNeeds& needs, std::uint32_t first, const PiecePlan& plan)
      : rows{first, plan.rows}, slots(plan.in_output.slots) {
    const auto size_if = [](bool is_needed, std::size_t size) { return is_needed ? size : 0; };
    if (slots.front == nullptr && (needs.writes_sort_keys || needs.keeps_results() || plan.tiles)) {
      slot_fronts_ = queue.allocate<std::uint32_t>(plan.rows);
      slot_backs_ = queue.allocate<std::uint32_t>(size_if(needs.uses_whole_slots, plan.rows));
      slots = {slot_fronts_.data(), slot_backs_.data()};
    }
    if (plan.tiles) make_tiles(queue, *plan.tiles, plan.in_output.places);
    const std::size_t warps = bitmap_words(plan.rows);
    has_sort_key = queue.allocate<std::uint32_t>(size_if(needs.writes_sort_keys, warps));
    row_ids = queue.allocate<std::uint32_t>(size_if(needs.has_row_ids, plan.rows));
    chunk_starts =
        queue.allocate<std::uint64_t>(size_if(needs.has_runs, divide_up(plan.rows, Candidates::chunk_rows) + 1));
    matches = queue.filled<std::uint32_t>(size_if(needs.has_matches, plan.rows), 0xff);
    unknown_rows = queue.filled<std::uint32_t>(size_if(needs.has_unknown_rows, warps), 0);
    null_search = queue.filled<NullSearchProgress>(size_if(needs.searches_nulls, warps), 0);
  }

  [[nodiscard]] ProbeRowIds ids() const { return {rows.first, row_ids.data()}; }

  // Where each row's match is, once all its candidates have been seen.
  [[nodiscard]] const std::uint32_t* final_matches() const { return matches.empty() ? slots.front : matches.data(); }

  RowChoice rows;
  Slots slots;
  std::optional<TiledColumn> tiles;
  DeviceBuffer<std::uint32_t> has_sort_key;
  DeviceBuffer<std::uint32_t> row_ids;
  DeviceBuffer<std::uint64_t> chunk_starts;
  DeviceBuffer<std::uint32_t> matches;
  DeviceBuffer<std::uint32_t> unknown_rows;
  DeviceBuffer<NullSearchProgress> null_search;

 private:
  // In the output, each tile's places lie within that tile's own rows.
  void make_tiles(const Queue& queue, const TilePlan& plan, std::uint16_t* places_in_output) {
    if (places_in_output != nullptr) {
      tiles.emplace(queue, plan, rows.size, slots, places_in_output, 2 * plan.tile_rows);
    } else {
      places_ = queue.allocate<std::uint16_t>(rows.size);
      tiles.emplace(queue, plan, rows.size, slots, places_.data(), plan.tile_rows);
    }
  }

  DeviceBuffer<std::uint32_t> slot_fronts_;
  DeviceBuffer<std::uint32_t> slot_backs_;
  DeviceBuffer<std::uint16_t> places_;
};

}  // namespace joinery::detail::gpu
