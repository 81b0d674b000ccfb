// Looks at a build's rows before they are partitioned: whether their words fill a range, and which keys are hot.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <limits>

#include <joinery/cpu/table/grouping.hpp>

namespace joinery::detail {

// Words are measured by their distance from one of them, modulo their width, so their sign does not matter.
struct KeyRange {
  std::size_t rows = 0;
  std::int64_t least = std::numeric_limits<std::int64_t>::max();
  std::int64_t greatest = std::numeric_limits<std::int64_t>::min();
  bool ascends = true;          // each word is greater than the one before
  bool values_count_up = true;  // by one from first_value
  std::uint32_t first_value = 0;

  std::uint64_t span() const { return static_cast<std::uint64_t>(greatest) - static_cast<std::uint64_t>(least); }

  void append(const KeyRange& next) {
    if (next.rows == 0) return;
    if (rows == 0) first_value = next.first_value;
    ascends = ascends && next.ascends && (rows == 0 || greatest < next.least);
    values_count_up = values_count_up && next.values_count_up && next.first_value == first_value + rows;
    least = std::min(least, next.least);
    greatest = std::max(greatest, next.greatest);
    rows += next.rows;
  }
};

inline KeyRange range_of(const Rows rows, std::uint64_t origin, std::size_t word_bytes) {
  const std::size_t unused_bits = 64 - 8 * word_bytes;
  const auto distance = [=](std::size_t i) {
    return static_cast<std::int64_t>((rows.word(i) - origin) << unused_bits) >> unused_bits;
  };
  KeyRange range{rows.size, distance(0), distance(rows.size - 1)};

  // Deltas below this cannot wrap a 4-byte key around within one batch.
  constexpr std::uint64_t delta_limit = (std::uint64_t{1} << 31) / batch_rows;
  const std::uint64_t delta_bits =
      or_of_rows(rows.size - 1, [=](std::size_t i) { return rows.word(i + 1) - rows.word(i) - 1; });
  range.ascends = (delta_bits & low_bits(8 * word_bytes)) < delta_limit && range.least <= range.greatest;
  range.first_value = rows.values[0];
  range.values_count_up =
      range.ascends && !any_row(rows.size - 1, [=](std::size_t i) { return rows.values[i + 1] - rows.values[i] != 1; });
  if (range.ascends) return range;
  for (std::size_t i = 0; i < rows.size; ++i) {
    range.least = std::min(range.least, distance(i));
    range.greatest = std::max(range.greatest, distance(i));
  }
  return range;
}

// The range of all rows around `origin`, or one without rows if they spread wider than `widest`.
inline KeyRange survey_range(const Input& input, std::size_t widest, std::uint64_t& origin) {
  // The first few rows that are not null give the origin, and rule out most keys that fill no range.
  bool has_origin = false;
  bool is_narrow = false;
  for (std::size_t first = 0; !has_origin && first < input.size; first += 64) {
    input.for_each_batch(first, std::min(first + 64, input.size), true, [&](const Rows& rows) {
      origin = rows.word(0);
      has_origin = true;
      is_narrow = range_of(rows, origin, input.word_bytes).span() < widest;
    });
  }
  if (!is_narrow) return {};

  Scratch scratch;
  auto* const ranges = scratch.room_for<KeyRange>(input.morsels.count(), input.options.memory);
  std::atomic<bool> is_too_wide = false;
  input.morsels.for_each([&](std::size_t morsel, std::size_t first, std::size_t end) {
    KeyRange range;
    for (; first < end && !is_too_wide.load(std::memory_order_relaxed); first += batch_rows) {
      input.for_each_batch(first, std::min(first + batch_rows, end), true,
                           [&](const Rows& rows) { range.append(range_of(rows, origin, input.word_bytes)); });
      if (range.rows != 0 && range.span() >= widest) is_too_wide = true;
    }
    ranges[morsel] = range;
  });
  KeyRange whole;
  for (std::size_t morsel = 0; morsel < input.morsels.count(); ++morsel) whole.append(ranges[morsel]);
  return is_too_wide ? KeyRange{} : whole;
}

// A key with a large share of the rows. It gets a partition of its own, which needs no grouping and which all workers
// can fill at once.
struct HotKey {
  std::uint64_t word;
  std::uint32_t value;      // of one of its rows
  std::uint32_t partition;  // where its tuple belongs
  std::uint32_t first_row;  // among the rows of runs
  std::uint32_t rows;
};

// A sample finds them. It decides only how the work is shared, so keys that fool it gain little.
class HotKeys {
 public:
  [[gnu::noinline]] void find(const Input& input) {
    multiplier_ = input.seed | 1;
    std::array<std::uint64_t, sampled_rows> words;
    std::array<std::uint32_t, sampled_rows> values;
    std::size_t count = 0;
    for (std::size_t stratum = 0, width = input.size / sampled_rows; stratum < sampled_rows; ++stratum) {
      const std::size_t position = stratum * width + rehash(input.seed, stratum) % width;
      input.for_each_batch(position, position + 1, true, [&](const Rows& rows) {
        words[count] = rows.word(0);
        values[count++] = rows.values[0];
      });
    }
    const TupleArray sample{{bytes_of(words.data()), 8}, {bytes_of(values.data()), 4}, count, ~std::uint64_t{0}};
    Scratch scratch;
    const Grouping grouping(input, sample, scratch);
    if (grouping.find_first_rows(false) && grouping.has_repeats()) keep_hottest(input, sample, grouping.count_rows());
  }

  std::size_t size() const { return count_; }
  HotKey& operator[](std::size_t index) const { return keys_[index]; }

  // Sends the rows of hot key i to the partition first + i.
  void divert(const Input& input, const Rows rows, std::uint32_t first, std::uint32_t* partitions) const {
    if (count_ == 0) return;
    BatchArray<std::uint32_t> keys;
    const Cell* const cells = cells_.data();
    const std::uint64_t multiplier = multiplier_;
    for (std::size_t i = 0; i < rows.size; ++i) {
      const Cell& cell = cells[cell_of(rows.word(i), multiplier)];
      keys[i] = cell.key & mask_if(cell.word == rows.word(i));
    }
    if (input.form.has_records()) input.record_work->confirm_hot_keys(input, rows, keys_.data(), keys.data());
    for_each_row(rows.size,
                 [=, &keys](std::size_t i) { partitions[i] = keys[i] != 0 ? first + keys[i] - 1 : partitions[i]; });
  }

 private:
  struct Cell {
    std::uint64_t word;
    std::uint32_t key;  // counted from 1
  };

  static constexpr std::size_t sampled_rows = 1024;
  static constexpr std::size_t least_sightings = 3;
  static constexpr unsigned cell_bits = 11;

  static std::size_t cell_of(std::uint64_t word, std::uint64_t multiplier) {
    return word * multiplier >> (64 - cell_bits);
  }

  void keep_hottest(const Input& input, const TupleArray& sample, const std::uint32_t* sightings) {
    keys_ = Buffer<HotKey>(sampled_rows / least_sightings, input.options.memory);
    cells_ = Buffer<Cell>::zeroed(std::size_t{1} << cell_bits, input.options.memory);
    std::size_t hot_sightings = 0;
    bool is_needed = false;  // to keep a partition small
    // The hottest keys choose their cells first.
    for (const std::size_t least : {sampled_rows / 8, sampled_rows / 64, least_sightings}) {
      for (std::size_t row = 0; row < sample.size; ++row) {
        Cell& cell = cells_[cell_of(sample.word(row), multiplier_)];
        if (sightings[row] < least || cell.key != 0) continue;
        cell = {sample.word(row), low_half(count_ + 1)};
        keys_[count_++] = {sample.word(row), sample.value(row), 0, 0, 0};
        hot_sightings += sightings[row];
        is_needed = is_needed || sightings[row] >= sampled_rows / 32;
      }
    }
    // Testing a row costs a quarter of what a hot row saves.
    if (!is_needed && hot_sightings < sampled_rows / 4) count_ = 0;
  }

  std::uint64_t multiplier_ = 1;
  Buffer<HotKey> keys_;
  Buffer<Cell> cells_;
  std::size_t count_ = 0;
};

}  // namespace joinery::detail
