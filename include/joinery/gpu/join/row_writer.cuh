// The join's rules for probe rows that give at most one output row each: the keys are unique, the kind gives no pairs,
// or the pairs have been given already. Rows are numbered within their piece of the probe column.
#pragma once

#include <cstdint>

#include <joinery/gpu/join/build_marks.cuh>
#include <joinery/gpu/table/matches.cuh>

namespace joinery::detail::gpu {

// The names by which the output knows a piece's rows.
struct ProbeRowIds {
  std::uint32_t first = 0;
  const std::uint32_t* selected = nullptr;

  [[nodiscard]] __device__ std::uint32_t operator[](std::uint32_t row) const {
    return selected != nullptr ? selected[row] : first + row;
  }
};

struct ProbeRowWriter {
  Output output;
  ProbeRowIds ids;
  bool keeps_matched;
  bool keeps_unmatched;
  bool keeps_unknown;
  Bitmap matched_build_rows;
  Bitmap unknown_rows;      // Rows that only nulls keep from a match, if they have none. Null if there are none.
  Mark* marks_by_position;  // If given, marks go here instead of to the output.

  // `matches` is a MatchesInRegisters or a MatchesInMemory. All threads of the block call it.
  template <unsigned threads, class Matches, class BlockOrder>
  __device__ void write(const Matches& matches, const BlockOrder& order) const {
    if (matched_build_rows.words != nullptr) {
      matches.for_each([&](std::uint32_t /*row*/, bool exists, std::uint32_t match) {
        if (exists && match != no_row) matched_build_rows.set(match);
      });
    }
    if (marks_by_position != nullptr) {
      matches.for_each([&](std::uint32_t row, bool exists, std::uint32_t match) {
        if (exists) marks_by_position[row] = mark_of(row, match);
      });
    } else if (unknown_rows.words == nullptr && ids.selected == nullptr && output.marks == nullptr) {
      append<threads, true>(matches, order);
    } else {
      append<threads, false>(matches, order);
    }
  }

 private:
  [[nodiscard]] __device__ Mark mark_of(std::uint32_t row, std::uint32_t match) const {
    if (match != no_row) return Mark::yes;
    return unknown_rows.words != nullptr && unknown_rows.test(row) ? Mark::unknown : Mark::no;
  }

  // A plain join has no unknown rows, no selection and no marks. Leaving out the tests for those halves its loops.
  template <unsigned threads, bool is_plain, class Matches, class BlockOrder>
  __device__ void append(const Matches& matches, const BlockOrder& order) const {
    const auto keeps = [&](std::uint32_t row, std::uint32_t match) {
      if (!is_plain && mark_of(row, match) == Mark::unknown) return keeps_unknown;
      return match != no_row ? keeps_matched : keeps_unmatched;
    };
    std::uint32_t kept_rows = 0;
    matches.for_each([&](std::uint32_t row, bool exists, std::uint32_t match) {
      kept_rows += exists && keeps(row, match) ? 1U : 0U;
    });

    Output columns = output;
    if constexpr (is_plain) columns.marks = nullptr;
    BlockAppender<threads> appender(columns, kept_rows, order);
    if (!appender.warp_keeps_rows()) return;
    matches.for_each([&](std::uint32_t row, bool exists, std::uint32_t match) {
      OutputRow written{ids.first + row, match};
      if (!is_plain && exists) written = {ids[row], match, mark_of(row, match)};
      appender.append(exists && keeps(row, match), written);
    });
  }
};

// Keeps the matches for a later stage if it has an array for them, and writes the rows otherwise.
struct KeepOrWrite {
  std::uint32_t* kept;
  ProbeRowWriter writer;

  template <unsigned threads, class Matches, class BlockOrder>
  __device__ void write(const Matches& matches, const BlockOrder& order) const {
    if (kept == nullptr) return writer.write<threads>(matches, order);
    matches.for_each([&](std::uint32_t row, bool exists, std::uint32_t match) {
      if (exists) kept[row] = match;
    });
  }
};

template <unsigned rows>
__global__ void __launch_bounds__(block_threads)
    write_matches_kernel(const std::uint32_t* kept, const Extent extent, const ProbeRowWriter writer) {
  const std::uint32_t first = narrow(extent.first) + blockIdx.x * block_threads * rows + first_row_in_block<rows>();
  Array<std::uint32_t, rows> matches;
#pragma unroll
  for (unsigned i = 0; i < rows; ++i) {
    matches[i] = first + i * warp_threads < extent.end ? kept[first + i * warp_threads] : no_row;
  }
  writer.write<block_threads>(MatchesInRegisters<rows>{first, narrow(extent.end), matches}, AnyBlockOrder{});
}

// Writes the rows whose matches an earlier stage has kept.
template <unsigned rows = 8>
void write_matches(const Queue& queue, const std::uint32_t* kept, Extent extent, const ProbeRowWriter& writer) {
  launch(queue, write_matches_kernel<rows>, {divide_up(extent.size(), block_threads * rows)}, kept, extent, writer);
}

}  // namespace joinery::detail::gpu
