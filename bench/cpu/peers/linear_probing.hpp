// Linear probing with inline keys and prefetch, as engines write it for themselves. Duplicates are chained by row.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "cpu/peers/basics.hpp"

namespace joinery::bench::peers {

template <class Key>
class LinearProbing {
 public:
  LinearProbing(std::span<const Key> keys, bool unique)
      : cells_(slots_for(shift_for(2 * with_spare_slots(keys.size())))),
        next_(unique ? nullptr : uninitialised<Row>(keys.size())) {
    find_each(keys, cells_, [keys, next = next_.get()](std::size_t row, Cell& cell) {
      if (next != nullptr) next[row] = cell.row;
      cell = {keys[row], static_cast<Row>(row)};
    });
  }

  void probe(std::span<const Key> keys, Output& output) const {
    if (next_ == nullptr) {
      probe_chains(keys, output, [](Row /*match*/) { return no_row; });
    } else {
      probe_chains(keys, output, [next = next_.get()](Row match) { return next[match]; });
    }
  }

 private:
  struct Cell {
    Key key{};
    Row row = no_row;
  };

  // Calls `visit(row, cell)` with the cell that holds each row's key, or the empty one that would.
  template <class Cells, class Visit>
  static void find_each(std::span<const Key> keys, Cells& cells, Visit visit) {
    constexpr std::size_t cached_cells = 65'536;
    constexpr std::size_t distance = 24;
    auto* const table = cells.data();
    const std::size_t mask = cells.size() - 1;
    const int shift = shift_for(cells.size());
    const auto find = [=](Key key) -> auto& {
      std::size_t slot = IntegerHash{}(key) >> shift;
      while (table[slot].row != no_row && table[slot].key != key) slot = (slot + 1) & mask;
      return table[slot];
    };
    std::size_t row = 0;
    if (cells.size() > cached_cells) {
      for (; row + distance < keys.size(); ++row) {
        __builtin_prefetch(table + (IntegerHash{}(keys[row + distance]) >> shift));
        visit(row, find(keys[row]));
      }
    }
    for (; row < keys.size(); ++row) visit(row, find(keys[row]));
  }

  template <class Next>
  [[gnu::flatten]] void probe_chains(std::span<const Key> keys, Output& output, Next next) const {
    PairWriter writer(output);
    find_each(keys, cells_, [&](std::size_t row, const Cell& cell) {
      for (Row match = cell.row; match != no_row; match = next(match)) writer.add(row, match);
    });
  }

  std::vector<Cell> cells_;
  Array<Row> next_;
};

}  // namespace joinery::bench::peers
