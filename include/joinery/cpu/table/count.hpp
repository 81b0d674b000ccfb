// The build's first phase. It sorts the rows into partitions that fit the cache, and counts each partition's keys and
// runs exactly. Nothing is sized from an estimate.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include <joinery/core/bisection.hpp>
#include <joinery/cpu/table/partitioning.hpp>
#include <joinery/cpu/table/sizing.hpp>

namespace joinery::detail {

struct Partition : KeyCounts {
  std::size_t start = 0;  // in bytes among the staged rows, or for keys that ascend, a position in the input
  std::uint32_t hot_keys = 0;
  SlotStatistics statistics{};  // from the scatter

  std::size_t all_keys() const { return std::size_t{keys} + hot_keys; }
};

struct Counts {
  LayoutKind layout_kind = LayoutKind::home_lines;
  bool is_crowded = false;  // then the rest is not to be used

  KeyRange range;
  std::uint64_t range_low = 0;
  unsigned range_shift = 0;  // turns an offset into its partition

  Buffer<Partition> partitions;
  std::size_t rows = 0;
  Buffer<std::byte> staged;
  bool is_staged_in_lines = false;  // each partition's rows lie where its lines could

  HotKeys hot;
  Buffer<std::uint32_t> hot_values;  // their rows, key after key

  bool ascends() const { return layout_kind == LayoutKind::by_range && range.ascends; }
};

// What an attempt at a build may do. Each retry after crowding changes something.
struct Strategy {
  bool tries_range = true;
  bool has_secret_seed = false;
  bool accepts_crowding = false;  // no hash has spread these keys, so they are placed however crowded they are
};

inline Budget budget_for(const Input& input, std::size_t rows, bool is_compact) {
  const KeyForm& form = input.form;
  return {rows,
          form.has_records() ? 4 : form.word_bytes,
          form.has_records() ? form.stride() : 0,
          input.payload_bytes,
          input.has_payload_array,
          is_compact};
}

class Counter {
 public:
  Counter(Input& input, Strategy strategy, Counts& counts)
      : input_(input), options_(input.options), strategy_(strategy), counts_(counts) {}

  void run() {
    choose_partitions();
    if (counts_.ascends()) return find_partitions_in_order();
    if (input_.size >= least_rows_to_sample) counts_.hot.find(input_);
    Partitioning partitioning(input_, partition_count(), counts_.range_shift, counts_.hot);
    count_rows(partitioning);
    if (counts_.is_crowded || counts_.rows == 0) return;
    stage_rows(partitioning);
    count_keys();
  }

 private:
  static constexpr std::size_t least_rows_to_sample = std::size_t{1} << 16;

  std::size_t partition_count() const { return counts_.partitions.size(); }

  void choose_partitions() {
    const bool is_compact = options_.compact || strategy_.accepts_crowding || input_.payload_limit > overflowed;
    counts_.layout_kind = is_compact ? LayoutKind::compact : LayoutKind::home_lines;
    std::size_t partitions = std::min(std::max<std::size_t>(input_.size / partition_rows, 1), most_partitions);
    if (strategy_.tries_range && !input_.form.has_records()) {
      std::uint64_t origin = 0;
      counts_.range = survey_range(input_, budget_for(input_, input_.size, is_compact).widest_range(), origin);
      const KeyRange& range = counts_.range;
      counts_.range.ascends &= range.rows == input_.size;  // nulls would hide where partitions start
      if (range.rows != 0 && range.span() < budget_for(input_, range.rows, is_compact).widest_range()) {
        counts_.layout_kind = LayoutKind::by_range;
        counts_.range_low = (origin + static_cast<std::uint64_t>(range.least)) & input_.word_mask();
        input_.map_by_range(counts_.range_low);
        is_small_range_ = input_.size <= unpartitioned_range_rows && !range.ascends && !is_compact;
        if (is_small_range_) partitions = 1;
        // Partitions hold whole slots, and the last one has the offset of the absent keys.
        const std::size_t offsets = std::max<std::size_t>(keys_per_range_slot, ceil_div(range.span() + 2, partitions));
        counts_.range_shift = static_cast<unsigned>(std::countr_zero(std::bit_ceil(offsets)));
        partitions = ((range.span() + 1) >> counts_.range_shift) + 1;
      }
    }
    counts_.partitions = Buffer<Partition>::zeroed(partitions, options_.memory);
  }

  // Keys that ascend are unique, and lie in their partitions already.
  void find_partitions_in_order() const {
    counts_.rows = counts_.range.rows;
    for_each_item(options_.executor, partition_count(), [&](std::size_t index, Scratch& /*scratch*/) {
      const auto is_before = [&](std::size_t position) {
        std::uint64_t offset = 0;
        input_.for_each_batch(position, position + 1, false, [&](const Rows& rows) { offset = rows.word(0); });
        return offset >> counts_.range_shift < index;
      };
      counts_.partitions[index].start = index == 0 ? 0 : detail::partition_point(0, input_.size, is_before);
    });
    for (std::size_t index = partition_count(), end = input_.size; index-- > 0;) {
      Partition& partition = counts_.partitions[index];
      partition.rows = partition.keys = low_half(std::exchange(end, partition.start) - partition.start);
    }
  }

  void count_rows(Partitioning& partitioning) const {
    partitioning.count_rows();
    std::uint32_t hot_rows = 0;
    for (std::size_t index = 0; index < counts_.hot.size(); ++index) {
      HotKey& key = counts_.hot[index];
      key.partition = partitioning.partition_of(key.word);
      key.rows = partitioning.rows_of(partition_count() + index);
      key.first_row = std::exchange(hot_rows, hot_rows + key.rows);
      ++counts_.partitions[key.partition].hot_keys;
    }
    counts_.rows = hot_rows;
    std::uint32_t largest = 0;
    for (std::size_t index = 0; index < partition_count(); ++index) {
      counts_.partitions[index].rows = partitioning.rows_of(index);
      counts_.rows += counts_.partitions[index].rows;
      largest = std::max(largest, counts_.partitions[index].rows);
    }
    // An oversized partition makes the build take another seed. If a random seed gives one too, a single frequent key
    // is the cause, and no seed can help.
    counts_.is_crowded =
        largest > most_rows_in_partition(counts_.rows) && !strategy_.has_secret_seed && !is_small_range_;
    counts_.hot_values = Buffer<std::uint32_t>(hot_rows, options_.memory);
  }

  void stage_rows(const Partitioning& partitioning) const {
    allocate_staging();
    for (std::size_t index = 0; index < partition_count(); ++index) {
      partitioning.set_start(index, counts_.staged.data() + counts_.partitions[index].start);
    }
    for (std::size_t index = 0; index < counts_.hot.size(); ++index) {
      partitioning.set_start(partition_count() + index, &counts_.hot_values[counts_.hot[index].first_row]);
    }
    partitioning.write_rows();
  }

  // If the keys seem unique, the rows are staged in memory that can then become the lines. That saves a third of the
  // peak and of the page faults. With unique keys, the variance of the partitions' sizes is about their mean. Three
  // times that suggests repeats.
  std::size_t home_lines_to_stage_in() const {
    std::size_t rows = 0;
    std::size_t largest = 0;
    double squares = 0;
    for (const Partition& partition : counts_.partitions) {
      rows += partition.rows;
      largest = std::max(largest, std::size_t{partition.rows} + partition.hot_keys);
      squares += static_cast<double>(partition.rows) * partition.rows;
    }
    const auto total = static_cast<double>(rows);
    const bool seem_unique = squares - total * total / static_cast<double>(partition_count()) < 3 * total;
    const Budget budget = budget_for(input_, counts_.rows, false);
    const std::size_t lines = ceil_div(budget.home_lines(rows), partition_count());
    return counts_.layout_kind == LayoutKind::home_lines && seem_unique && largest <= lines * budget.tuples_per_line()
               ? lines
               : 0;
  }

  void allocate_staging() const {
    const std::size_t home_lines = home_lines_to_stage_in();
    counts_.is_staged_in_lines = home_lines != 0 || counts_.layout_kind == LayoutKind::compact;
    std::size_t bytes = 0;
    for (Partition& partition : counts_.partitions) {
      const std::size_t full_lines =
          ceil_div(std::size_t{partition.rows} + partition.hot_keys, Line::tuples(input_.word_bytes));
      partition.start = bytes;
      // Partitions fill at one pace. If their sizes were a power of two, they would all write to the same cache sets.
      const std::size_t odd_lines = ceil_div(partition.rows * (input_.word_bytes + 4), sizeof(Line)) | 1;
      bytes += (counts_.is_staged_in_lines ? std::max(home_lines, full_lines) : odd_lines) * sizeof(Line);
    }
    counts_.staged = Buffer<std::byte>(bytes, options_.memory);
    fault_in(options_.executor, counts_.staged.data(), bytes);
  }

  void count_keys() const {
    std::atomic<bool> is_crowded = false;
    for_each_item(options_.executor, partition_count(), [&](std::size_t index, Scratch& scratch) {
      Partition& partition = counts_.partitions[index];
      partition.keys = partition.rows;
      if (is_crowded || partition.rows == 0) return;
      std::byte* const staged = counts_.staged.data() + partition.start;
      const TupleArray rows = TupleArray::staged_at(staged, partition.rows, input_.word_bytes);
      check_not_cancelled(options_);
      if (input_.is_range && offsets_differ(rows, counts_.range_shift, scratch, options_.memory)) return;
      const Grouping grouping(input_, rows, scratch);
      const bool has_first_rows = (input_.is_range && grouping.find_first_rows_by_offset(counts_.range_shift)) ||
                                  grouping.find_first_rows(strategy_.accepts_crowding);
      if (!has_first_rows) {
        is_crowded = true;
      } else if (grouping.has_repeats()) {
        static_cast<KeyCounts&>(partition) = grouping.group(staged);
      }
    });
    counts_.is_crowded = is_crowded;
  }

  Input& input_;
  const Options& options_;
  Strategy strategy_;
  Counts& counts_;
  bool is_small_range_ = false;  // which is built as one partition
};

}  // namespace joinery::detail
