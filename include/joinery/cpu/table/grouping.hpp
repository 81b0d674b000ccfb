// Finds which of a partition's rows have the same key.
//
// A scratch hash table has cells that each hold one row's number. Every row writes its number to the cell that its word
// chooses, the last row first, and then reads the cell back. If it finds a row with its own key, that is the key's
// first row. The others try again with another choice of cells. No step branches on the data, and no cell is cleared.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include <joinery/cpu/table/input.hpp>

namespace joinery::detail {

// Rows whose words can be read as 8 bytes, of which the mask says which count.
struct TupleArray {
  StridedInput words;
  StridedInput values;
  std::size_t size;
  std::uint64_t word_mask;

  // Rows as a partition stages them: a word, and then a value.
  static TupleArray staged_at(const std::byte* first, std::size_t size, std::size_t word_bytes) {
    return {{first, word_bytes + 4}, {first + word_bytes, word_bytes + 4}, size, low_bits(8 * word_bytes)};
  }

  std::uint64_t word(std::size_t row) const { return load<std::uint64_t>(words[row]) & word_mask; }
  std::uint32_t value(std::size_t row) const { return load<std::uint32_t>(values[row]); }
};

// A partition whose keys repeat is rewritten in place. Runs come first, each with its rows in their order:
//
//   | values of the runs' rows | values of single rows | the runs' lengths | the runs' words | single rows' words |
struct KeyCounts {
  std::uint32_t rows = 0;
  std::uint32_t keys = 0;
  std::uint32_t runs = 0;
  std::uint32_t run_rows = 0;

  std::size_t lengths_offset() const { return std::size_t{rows} * 4; }
  std::size_t words_offset() const { return (std::size_t{rows} + runs) * 4; }
};

// For one partition of a range, which has 2^bits offsets. A bit for each offset tells that the rows all differ, in a
// third of the time that grouping them takes.
[[gnu::noinline]] inline bool offsets_differ(const TupleArray rows, unsigned bits, Scratch& scratch,
                                             std::pmr::memory_resource* memory) {
  const std::uint64_t mask = low_bits(bits);
  auto* const seen = scratch.room_for<std::uint64_t>(mask / 64 + 1, memory);
  std::memset(seen, 0, (mask / 64 + 1) * sizeof *seen);
  for (std::size_t row = 0; row < rows.size; ++row) {
    const std::uint64_t offset = load<std::uint32_t>(rows.words[row]) & mask;
    const std::uint64_t bit = std::uint64_t{1} << offset % 64;
    if ((seen[offset / 64] & bit) != 0) return false;
    seen[offset / 64] |= bit;
  }
  return true;
}

class Grouping {
 public:
  [[gnu::noinline]] Grouping(const Input& input, const TupleArray& rows, Scratch& scratch)
      : input_(input), rows_(rows) {
    const std::size_t length = rows.size + simd_width;
    first_rows_ = scratch.room_for<std::uint32_t>(5 * length + cells_for(rows.size), input.options.memory);
    std::uint32_t* const rest = first_rows_ + length;
    search_ = {rest, rest + length, rest + 2 * length, rest + 4 * length};
    runs_ = {rest, rest + length, rest + 2 * length, rest + 3 * length, rest + 4 * length};
  }

  // Returns false if it gives up, because many different records have the same hash.
  [[gnu::noinline]] bool find_first_rows(bool accepts_crowding) const {
    constexpr std::size_t most_stalls = 3;
    look_for_first_rows([](std::size_t i) { return i; }, rows_.size, golden_ratio, first_rows_);
    if (input_.form.has_records()) input_.record_work->confirm_repeats(input_, rows_, {0, rows_.size}, first_rows_);
    std::size_t open = select_rows(input_.options.instruction_set, first_rows_, rows_.size, {no_row, true}, 0,
                                   search_.open, search_.found);
    for (std::size_t round = 1, stalls = 0; open != 0; ++round) {
      // The result does not depend on the multipliers, so all but the first few can be a secret.
      const std::uint64_t multiplier = round < 3 ? rehash(0, round) : unpredictable_seed();
      look_for_first_rows([rows = search_.open](std::size_t i) { return rows[i]; }, open, multiplier | 1,
                          search_.found);
      const RowList open_rows{0, open, search_.open};
      if (input_.form.has_records()) input_.record_work->confirm_repeats(input_, rows_, open_rows, search_.found);
      const std::size_t before = std::exchange(open, keep_open(open));
      stalls += open > 64 && open > before - before / 8 ? 1 : 0;
      if (stalls > most_stalls && !accepts_crowding) return false;
    }
    return true;
  }

  // The same for one partition of a range, which has 2^bits offsets. It returns false unless each can have its own
  // cell. Then no keys need comparing, and a join on repeated keys is up to 1.4 times as fast.
  [[gnu::noinline]] bool find_first_rows_by_offset(unsigned bits) const {
    if (low_bits(bits) >= cells_for(rows_.size)) return false;
    const std::size_t size = rows_.size;
    const auto cell_of = [words = rows_.words, cells = search_.cells, mask = low_bits(bits)](std::size_t row)
                             JOINERY_INLINE { return cells + (load<std::uint32_t>(words[row]) & mask); };
    for_each_target(
        size, [=](std::size_t i) JOINERY_INLINE { return cell_of(size - 1 - i); },
        [=](std::size_t i, std::uint32_t* cell) JOINERY_INLINE { *cell = low_half(size - 1 - i); });
    for (std::size_t row = 0; row < size; ++row) first_rows_[row] = *cell_of(row);
    return true;
  }

  bool has_repeats() const {
    return any_row(rows_.size,
                   [first_rows = first_rows_](std::size_t row) { return first_rows[row] != low_half(row); });
  }

  // For a key's first row, its number of rows, and for every other row 0. It also numbers the rows of each key.
  [[gnu::noinline]] std::uint32_t* count_rows() const {
    const std::size_t rows = rows_.size;
    std::uint32_t* const counts = runs_.counts;
    std::memset(counts, 0, rows * sizeof *counts);
    for_each_index(first_rows_, rows,
                   [counts, indices_in_runs = runs_.indices_in_runs](std::size_t row, std::size_t first_row) {
                     indices_in_runs[row] = counts[first_row]++;
                   });
    return counts;
  }

  // Rewrites the rows where they are staged, in the form that KeyCounts describes.
  [[gnu::noinline]] KeyCounts group(std::byte* staged) const {
    const TupleArray rows = rows_;
    const std::size_t size = rows.size;
    const std::size_t word_bytes = input_.word_bytes;
    std::uint32_t* const starts = count_rows();  // each count is replaced with its run's start below
    std::uint32_t* const lengths = runs_.lengths;
    const std::size_t keys =
        select_rows(input_.options.instruction_set, starts, size, {0, false}, 0, runs_.first_rows_of_keys, lengths);
    KeyCounts counts{low_half(size), low_half(keys)};
    for (std::size_t key = 0; key < counts.keys; ++key) counts.runs += lengths[key] > 1 ? 1U : 0U;
    counts.run_rows = counts.rows - (counts.keys - counts.runs);

    std::byte* const grouped = bytes_of(runs_.grouped);
    std::uint32_t run = 0;
    for (std::uint32_t key = 0, run_row = 0; key < counts.keys; ++key) {
      const std::uint32_t is_run = mask_if(lengths[key] > 1);
      const std::uint32_t single = key - run;
      const std::size_t place = choose(is_run, run, counts.runs + single);
      const std::uint64_t word = rows.word(runs_.first_rows_of_keys[key]);
      store(grouped + counts.words_offset() + place * word_bytes, low_half(word));
      store(grouped + counts.words_offset() + (place + 1) * word_bytes - 4, low_half(word >> 8 * (word_bytes - 4)));
      starts[runs_.first_rows_of_keys[key]] = choose(is_run, run_row, counts.run_rows + single);
      run_row += lengths[key] & is_run;
      lengths[run] = lengths[key];
      run += is_run & 1;
    }
    std::memcpy(grouped + counts.lengths_offset(), lengths, counts.runs * sizeof *lengths);
    for_each_target(
        size,
        [starts, first_rows = first_rows_, indices_in_runs = runs_.indices_in_runs](std::size_t row) {
          return starts[first_rows[row]] + indices_in_runs[row];
        },
        [rows, values = runs_.grouped](std::size_t row, std::size_t place) { values[place] = rows.value(row); });
    std::memcpy(staged, grouped, counts.words_offset() + counts.keys * word_bytes);
    return counts;
  }

 private:
  // A fifth of the rows need a second round with 2 cells each, and a tenth with 4.
  static std::size_t cells_for(std::size_t rows) { return std::bit_ceil(3 * rows + 2); }

  // Gives found[i] the first row with the word of row_at(i), or no_row.
  template <class RowAt>
  [[gnu::noinline]] void look_for_first_rows(const RowAt row_at, std::size_t count, std::uint64_t multiplier,
                                             std::uint32_t* found) const {
    check_not_cancelled(input_.options);
    const TupleArray rows = rows_;
    const int shift = 64 - std::min(32, std::countr_zero(cells_for(count)));
    std::uint32_t* const cells = search_.cells;
    // The cell of each row waits in `found`.
    for_each_target(
        count, [=](std::size_t i) JOINERY_INLINE { return rows.word(row_at(count - 1 - i)) * multiplier >> shift; },
        [=](std::size_t i, std::size_t cell) JOINERY_INLINE {
          cells[cell] = low_half(row_at(count - 1 - i));
          found[count - 1 - i] = low_half(cell);
        });
    for (std::size_t i = 0; i < count; ++i) {
      const std::uint32_t first = cells[found[i]];
      found[i] = first | mask_if(rows.word(first) != rows.word(row_at(i)));
    }
  }

  // Keeps what this round has found, and returns how many rows are still open.
  std::size_t keep_open(std::size_t count) const {
    for (std::size_t i = 0; i < count; ++i) first_rows_[search_.open[i]] = search_.found[i];
    const std::size_t kept = select_rows(input_.options.instruction_set, search_.found, count, {no_row, true}, 0,
                                         search_.still_open, search_.found);
    for (std::size_t i = 0; i < kept; ++i) search_.open[i] = search_.open[search_.still_open[i]];
    return kept;
  }

  // The two steps take turns in the same memory, so that a partition's scratch stays in L2. Each array has one element
  // for each row. `cells` and `grouped` have at least three.
  struct SearchArrays {
    std::uint32_t* open;        // the rows whose first row is not known yet
    std::uint32_t* found;       // what this round has found for them
    std::uint32_t* still_open;  // the indices of those for which that is nothing
    std::uint32_t* cells;
  };

  struct RunArrays {
    std::uint32_t* first_rows_of_keys;
    std::uint32_t* counts;  // at each key's first row
    std::uint32_t* lengths;
    std::uint32_t* indices_in_runs;
    std::uint32_t* grouped;
  };

  const Input& input_;
  TupleArray rows_;
  std::uint32_t* first_rows_;  // of each row's key
  SearchArrays search_;
  RunArrays runs_;
};

}  // namespace joinery::detail
