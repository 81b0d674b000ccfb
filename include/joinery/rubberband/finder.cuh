// A table with the shortcuts that a long probe can afford to build in front of it. Both fit L2, and both are the
// probe's scratch, so a table that is never probed that way does not pay for them.
#pragma once

#include <cstdint>

#include <joinery/hash_policy.hpp>
#include <joinery/rubberband/view.cuh>

namespace joinery::detail::gpu {

/// For a selective probe: 16-bit cells, in which each key sets its tag.
struct TagFilter {
  std::uint32_t* words = nullptr;
  std::uint32_t cells = 0;

  __device__ void insert(std::uint64_t hash) const {
    const std::uint32_t cell = bucket_of(hash, cells);
    atomicOr(words + cell / 2, std::uint32_t{tag_of(hash)} << (cell % 2 * 16));
  }

  [[nodiscard]] __device__ bool passes(std::uint64_t hash) const {
    const std::uint32_t cell = bucket_of(hash, cells);
    return tag_passes(__ldg(words + cell / 2) >> (cell % 2 * 16), tag_of(hash));
  }
};

/// For a small table of unique keys: a line for each row or so, holding the first four entries that fall in it. One
/// read settles all but a few lookups in a thousand, where the offsets and the entries take two.
struct LineIndex {
  static constexpr unsigned line_entries = 4;

  struct alignas(16) Line {
    std::uint32_t entries[line_entries];  // NOLINT(modernize-avoid-c-arrays): kernels cannot index std::array
  };

  Line* lines = nullptr;
  Layout layout;

  __device__ void insert(std::uint32_t code, std::uint32_t row) const {
    const Place place = layout.place_of(code);
    for (std::uint32_t& entry : lines[place.bucket].entries) {
      if (atomicCAS(&entry, no_row, place.first_entry + row) == no_row) return;
    }
  }

  struct Hint {
    std::uint32_t row;  ///< A row with the code's digits, or no_row.
    bool line_is_full;
  };

  [[nodiscard]] __device__ Hint look_up(std::uint32_t code) const {
    const Place place = layout.place_of(code);
    const Line line = lines[place.bucket];
    Hint hint{no_row, line.entries[line_entries - 1] != no_row};
    for (const std::uint32_t entry : line.entries) {
      if (layout.has_digits_of(place, entry)) hint.row = entry - place.first_entry;
    }
    return hint;
  }
};

template <class Table>
struct Finder {
  using Policy = typename Table::Policy;

  Table table;
  TagFilter filter{};
  LineIndex index{};
  bool compares_keys = true;  ///< If not, the table is a list in one bucket, and every row of it matches.

  [[nodiscard]] __device__ std::uint32_t find(const ReadKey<Policy>& key, Which which) const {
    if (!compares_keys) return table.offsets[1] != 0 ? table.row_at(0) : no_row;
    const Sought<Policy> sought = table.seek(key);
    if (!may_hold(key, sought.rank)) return no_row;
    if (index.lines != nullptr) {
      const LineIndex::Hint hint = index.look_up(code_of(sought.rank));
      if (hint.row == no_row && !hint.line_is_full) return no_row;
      if (hint.row != no_row && (table.entry_decides(index.layout) || table.row_has(hint.row, sought.key))) {
        return hint.row;
      }
    }
    return table.find(sought, which);
  }

  [[nodiscard]] __device__ Run candidates(const ReadKey<Policy>& key) const {
    if (!compares_keys) return {0, table.offsets[1]};
    const Sought<Policy> sought = table.seek(key);
    return may_hold(key, sought.rank) ? table.candidates(sought) : Run{};
  }

  /// A rank in a range is not mixed, and a filter needs a hash.
  [[nodiscard]] __device__ std::uint64_t filter_hash(std::uint64_t rank) const {
    return table.ranking.by_range ? DefaultHasher::hash_word(code_of(rank), 0) : rank;
  }

 private:
  [[nodiscard]] __device__ bool may_hold(const ReadKey<Policy>& key, std::uint64_t rank) const {
    return table.ranking.covers(key) && (filter.words == nullptr || filter.passes(filter_hash(rank)));
  }
};

/// Enters a build row into whichever shortcut the finder has.
template <class Table>
struct FillShortcut {
  Finder<Table> finder;

  __device__ void operator()(std::uint32_t row) const {
    if (finder.table.keys.skips(row)) return;
    const std::uint64_t rank = finder.table.rank_of_row(row);
    if (finder.index.lines != nullptr) {
      finder.index.insert(code_of(rank), row);
    } else {
      finder.filter.insert(finder.filter_hash(rank));
    }
  }
};

}  // namespace joinery::detail::gpu
