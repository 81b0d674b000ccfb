// Finds which of a partition's rows have the same key.
//
// Every row writes its number to a cell that its word chooses, the last row first, and then reads the cell back. If it
// finds a row with its own key, that is the key's first row. The others try again with another choice of cells. No
// step branches on the data, and no cell is ever cleared.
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

// One worker's scratch memory.
class Grouping {
 public:
  // Returns false if it gives up, because many different records have the same hash.
  [[gnu::noinline]] bool find_first_rows(const Input& input, const TupleArray& rows, bool accepts_crowding) {
    constexpr std::size_t most_stalls = 3;
    make_room(rows.size, input.options.memory);
    const InstructionSet set = input.options.instruction_set;
    const auto every_row = [](std::size_t i) { return i; };
    look_for_first_rows(input, rows, rows.size, every_row, golden_ratio, first_rows_);
    std::size_t open = select_rows(set, first_rows_, rows.size, {no_row, true}, 0, open_, found_);
    for (std::size_t round = 1, stalls = 0; open != 0; ++round) {
      // The result does not depend on the multipliers, so all but the first few can be a secret.
      const std::uint64_t multiplier = round < 3 ? rehash(0, round) : unpredictable_seed();
      look_for_first_rows(
          input, rows, open, [open_rows = open_](std::size_t i) { return open_rows[i]; }, multiplier | 1, found_);
      const std::size_t before = std::exchange(open, keep_open(set, open));
      stalls += open > 64 && open > before - before / 8 ? 1 : 0;
      if (stalls > most_stalls && !accepts_crowding) return false;
    }
    return true;
  }

  bool has_repeats(std::size_t rows) const {
    return any_row(rows, [first_rows = first_rows_](std::size_t row) { return first_rows[row] != low_half(row); });
  }

  // For a key's first row, its number of rows, and for every other row 0. It also numbers the rows of each key.
  [[gnu::noinline]] std::uint32_t* count_rows(std::size_t rows) {
    std::uint32_t* const counts = found_;
    std::memset(counts, 0, rows * sizeof *counts);
    for_each_index(first_rows_, rows,
                   [counts, indices_in_runs = indices_in_runs_](std::size_t row, std::size_t first_row) {
                     indices_in_runs[row] = counts[first_row]++;
                   });
    return counts;
  }

  // Rewrites staged rows, in the form that KeyCounts describes.
  [[gnu::noinline]] KeyCounts group(InstructionSet set, std::byte* staged, std::size_t size, std::size_t word_bytes) {
    std::uint32_t* const starts = count_rows(size);
    std::uint32_t* const lengths = spare_;
    KeyCounts counts{low_half(size), low_half(select_rows(set, starts, size, {0, false}, 0, open_, lengths))};
    for (std::size_t key = 0; key < counts.keys; ++key) counts.runs += lengths[key] > 1 ? 1U : 0U;
    counts.run_rows = counts.rows - (counts.keys - counts.runs);

    const TupleArray rows = TupleArray::staged_at(staged, size, word_bytes);
    std::byte* const grouped = bytes_of(cells_);
    std::uint32_t run = 0;
    for (std::uint32_t key = 0, run_row = 0; key < counts.keys; ++key) {
      const std::uint32_t is_run = mask_if(lengths[key] > 1);
      const std::uint32_t single = key - run;
      const std::size_t place = choose(is_run, run, counts.runs + single);
      const std::uint64_t word = rows.word(open_[key]);
      store(grouped + counts.words_offset() + place * word_bytes, low_half(word));
      store(grouped + counts.words_offset() + (place + 1) * word_bytes - 4, low_half(word >> 8 * (word_bytes - 4)));
      starts[open_[key]] = choose(is_run, run_row, counts.run_rows + single);
      run_row += lengths[key] & is_run;
      lengths[run] = lengths[key];
      run += is_run & 1;
    }
    std::memcpy(grouped + counts.lengths_offset(), lengths, counts.runs * sizeof *lengths);
    for_each_target(
        size,
        [starts, first_rows = first_rows_, indices_in_runs = indices_in_runs_](std::size_t row) {
          return starts[first_rows[row]] + indices_in_runs[row];
        },
        [rows, values = cells_](std::size_t row, std::size_t place) { values[place] = rows.value(row); });
    std::memcpy(staged, grouped, counts.words_offset() + counts.keys * word_bytes);
    return counts;
  }

 private:
  // A fifth of the rows need a second round with 2 cells each, and a tenth with 4.
  static std::size_t cells_for(std::size_t rows) { return std::bit_ceil(3 * rows + 2); }

  void make_room(std::size_t rows, std::pmr::memory_resource* memory) {
    if (rows <= capacity_ && cells_ != nullptr) return;
    memory_ = {};
    capacity_ = rows + rows / 8;
    const std::size_t length = capacity_ + simd_width;
    memory_ = Buffer<std::uint32_t>(5 * length + cells_for(capacity_), memory);
    first_rows_ = memory_.data();
    open_ = first_rows_ + length;
    found_ = open_ + length;
    spare_ = found_ + length;
    indices_in_runs_ = spare_ + length;
    cells_ = indices_in_runs_ + length;
  }

  // Gives found[i] the first row with the key of row_at(i), or no_row.
  template <class RowAt>
  [[gnu::noinline]] void look_for_first_rows(const Input& input, const TupleArray rows, std::size_t count,
                                             const RowAt row_at, std::uint64_t multiplier, std::uint32_t* found) const {
    check_not_cancelled(input.options);
    const int shift = 64 - std::min(32, std::countr_zero(cells_for(count)));
    std::uint32_t* const cells = cells_;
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
    if (!input.form.has_records()) return;

    // Rows with the same hash are the same key only if their records are equal.
    std::uint32_t* const indices = spare_;
    std::uint32_t* const later_rows = indices_in_runs_;
    std::size_t repeats = 0;
    for (std::size_t i = 0; i < count; ++i) {
      indices[repeats] = low_half(i);
      later_rows[repeats] = low_half(row_at(i));
      repeats += std::size_t{found[i] != row_at(i)} & std::size_t{found[i] != no_row};
    }
    compare_records(input, rows, {later_rows, repeats}, indices, found);
  }

  // Each of the later rows has the hash of the row found[indices[i]].
  [[gnu::noinline]] static void compare_records(const Input& input, const TupleArray rows,
                                                std::span<const std::uint32_t> later_rows, const std::uint32_t* indices,
                                                std::uint32_t* found) {
    const auto record_of = [&](std::uint32_t row) { return input.record(rows.value(row)); };
    for_each_prefetched(
        later_rows.size(),
        [&](std::size_t i) {
          prefetch(record_of(later_rows[i]));
          prefetch(record_of(found[indices[i]]));
        },
        [&](std::size_t i) {
          if (!input.form.equal({record_of(later_rows[i])}, {record_of(found[indices[i]])})) found[indices[i]] = no_row;
        });
  }

  std::size_t keep_open(InstructionSet set, std::size_t count) const {
    for_each_index(open_, count, [first_rows = first_rows_, found = found_](std::size_t i, std::size_t row) {
      first_rows[row] = found[i];
    });
    const std::size_t kept = select_rows(set, found_, count, {no_row, true}, 0, spare_, found_);
    for (std::size_t i = 0; i < kept; ++i) open_[i] = open_[spare_[i]];
    return kept;
  }

  Buffer<std::uint32_t> memory_;
  std::size_t capacity_ = 0;

  // A number for each row.
  std::uint32_t* first_rows_ = nullptr;  // of each row's key
  std::uint32_t* open_ = nullptr;        // the rows whose first row is not known yet
  std::uint32_t* found_ = nullptr;       // what this round has found for them
  std::uint32_t* spare_ = nullptr;
  std::uint32_t* indices_in_runs_ = nullptr;
  std::uint32_t* cells_ = nullptr;  // at least three for each row
};

}  // namespace joinery::detail
