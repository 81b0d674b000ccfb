// The build's second phase. Prefix sums turn the partitions' counts into their places, and the table is allocated.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include <joinery/cpu/table/count.hpp>

namespace joinery::detail {

// Where one partition's share of each array starts. The hot keys' runs come before all others.
struct PartitionStart {
  std::size_t line = 0;
  std::uint32_t key = 0;
  std::uint32_t run = 0;
  std::uint32_t run_row = 0;
  std::uint32_t single = 0;  // among the keys that have one row
};

struct PrefixSums {
  bool is_crowded = false;
  Buffer<PartitionStart> starts;  // one for each partition, and one for their end

  // The table takes over the input's copies of records and payloads. It gathers its own instead if many of those
  // would be unused, or if the payloads of runs must lie side by side.
  bool gathers_records = false;
  bool gathers_payloads = false;

  const PartitionStart& end() const { return starts[starts.size() - 1]; }
};

class Scanner {
 public:
  Scanner(const Input& input, Strategy strategy, const Counts& counts, PrefixSums& sums, TableMemory& table)
      : input_(input),
        strategy_(strategy),
        counts_(counts),
        sums_(sums),
        table_(table),
        layout_(table.layout),
        budget_(budget_for(input, counts.rows, input.options.compact || counts.layout_kind == LayoutKind::compact)) {}

  void run() {
    add_up_counts();
    if (sums_.is_crowded) return;
    allocate_rows();
    if (counts_.layout_kind == LayoutKind::by_range) return allocate_range();
    allocate_slots();
  }

 private:
  std::size_t partition_count() const { return counts_.partitions.size(); }

  [[gnu::noinline]] void allocate(Part part, std::size_t bytes) {
    table_.adopt(part, Block(bytes, input_.options.memory));
    fault_in(input_.options.executor, table_.writable(part), bytes);
  }

  void add_up_counts() {
    sums_.starts = Buffer<PartitionStart>(partition_count() + 1, input_.options.memory);
    PartitionStart next{.run = low_half(counts_.hot.size()), .run_row = low_half(counts_.hot_values.size())};
    for (std::size_t index = 0; index < partition_count(); ++index) {
      const Partition& partition = counts_.partitions[index];
      sums_.starts[index] = next;
      next.key += low_half(partition.all_keys());
      next.run += partition.runs;
      next.run_row += partition.run_rows;
      next.single += partition.keys - partition.runs;
      most_keys_ = std::max(most_keys_, partition.all_keys());
    }
    sums_.starts[partition_count()] = next;
    layout_.kind = counts_.layout_kind;
    layout_.rows = low_half(counts_.rows);
    layout_.keys = next.key;

    // Hashing deals distinct keys evenly. By chance, no partition gets a quarter more than its share and 64 more.
    const std::size_t share = next.key / partition_count();
    sums_.is_crowded = counts_.layout_kind != LayoutKind::by_range && !strategy_.accepts_crowding &&
                       most_keys_ > share + share / 4 + 64;
  }

  void allocate_rows() {
    const PartitionStart& end = sums_.end();
    const bool is_mostly_keys = end.key >= input_.size - input_.size / 8;
    sums_.gathers_records = input_.form.has_records() && !is_mostly_keys;
    sums_.gathers_payloads = input_.has_payload_array && (end.run != 0 || !is_mostly_keys);
    layout_.has_payload_array = input_.has_payload_array ? 1 : 0;
    if (sums_.gathers_records) allocate(Part::records, end.key * input_.form.stride());
    if (end.run != 0) {
      if (input_.payload_limit + end.run > layout_.first_sentinel()) {
        throw_error<std::length_error>(
            "joinery: too many build rows: with one for each key that repeats, the limit is %u", overflowed);
      }
      layout_.first_run = low_half(input_.payload_limit);
      allocate(Part::run_starts, (std::size_t{end.run} + 1) * sizeof(std::uint32_t));
      table_.writable<std::uint32_t>(Part::run_starts)[end.run] = end.run_row;
    }
    if (end.run != 0 || sums_.gathers_payloads) {
      const std::size_t bytes = (sums_.gathers_payloads ? counts_.rows : end.run_row) * input_.payload_bytes;
      allocate(Part::payloads, bytes + payload_padding);
      std::memset(table_.writable(Part::payloads) + bytes, 0, payload_padding);
    }
  }

  std::size_t bytes_of_runs() const {
    return layout_.bytes(Part::run_starts) + (input_.has_payload_array ? 0 : layout_.bytes(Part::payloads));
  }

  // Takes the fewest arrays that fit. One load from an array of values beat a rank and a value at every size, and a
  // rank alone beat that load beyond the cache.
  void allocate_range() {
    const std::size_t size = counts_.range.span() + 1;
    layout_.range_low = counts_.range_low;
    layout_.range_size = low_half(size);
    const std::size_t value_bytes = (size + 1) * sizeof(std::uint32_t);
    const bool counts_up = counts_.ascends() && counts_.range.values_count_up && !sums_.gathers_payloads;
    const bool is_cached = value_bytes <= small_table_bytes / 8 && size <= 16 * std::size_t{layout_.keys};
    const bool is_dense = size <= 5 * std::size_t{layout_.keys} && value_bytes + bytes_of_runs() <= budget_.bytes();
    if (counts_up && size == layout_.keys) {
      layout_.first_value = counts_.range.first_value;
    } else if (is_cached || (is_dense && !counts_up)) {
      allocate(Part::values, value_bytes);
    } else {
      layout_.slots = low_half(size / keys_per_range_slot + 1);
      layout_.first_value = counts_up ? counts_.range.first_value : 0;
      allocate(Part::directory, layout_.slots * sizeof(std::uint64_t));
      if (!counts_up) allocate(Part::values, (std::size_t{layout_.keys} + 1) * sizeof(std::uint32_t));
    }
  }

  void allocate_slots() {
    std::size_t staged_rows = 0;
    for (const Partition& partition : counts_.partitions) staged_rows += partition.rows;
    const bool keeps_staging = counts_.is_staged_in_lines && 2 * std::size_t{layout_.keys} > staged_rows;
    const bool is_compact = counts_.layout_kind == LayoutKind::compact;
    const std::size_t tuples = budget_.tuples_per_line();
    const std::size_t home_lines =
        std::max(ceil_div(budget_.home_lines(layout_.keys), partition_count()), ceil_div(most_keys_, tuples));
    std::size_t lines = 0;
    for (std::size_t index = 0; index < partition_count(); ++index) {
      const Partition& partition = counts_.partitions[index];
      sums_.starts[index].line = keeps_staging ? partition.start / sizeof(Line) : lines;
      lines += is_compact ? ceil_div(partition.all_keys(), tuples) : home_lines;
    }
    if (keeps_staging) lines = counts_.staged.bytes() / sizeof(Line);
    if (!keeps_staging) allocate(Part::lines, lines * sizeof(Line));
    sums_.starts[partition_count()].line = lines;

    const auto share_out = [this](std::size_t slots) {
      return low_half(std::max<std::size_t>(slots / partition_count(), 1) * partition_count());
    };
    // Staged rows that lie beside the table count in part, which keeps the build's peak within a third above it.
    const std::size_t taken =
        lines * sizeof(Line) + bytes_of_runs() + 8 + (keeps_staging ? 0 : counts_.staged.bytes() * 3 / 4);
    layout_.slots = is_compact ? share_out(budget_.compact_slots(layout_.keys, taken)) : low_half(lines);
    allocate(Part::directory, (std::size_t{layout_.slots} + 1) * sizeof(std::uint64_t));
    table_.writable<std::uint64_t>(Part::directory)[layout_.slots] = directory_entry(lines * tuples);
    if (is_compact) return;
    layout_.tag_slots = share_out(Budget::tag_slots(layout_.keys) + partition_count());
    allocate(Part::tags, layout_.tag_slots * sizeof(std::uint16_t));
  }

  const Input& input_;
  Strategy strategy_;
  const Counts& counts_;
  PrefixSums& sums_;
  TableMemory& table_;
  Layout& layout_;
  Budget budget_;
  std::size_t most_keys_ = 0;  // in one partition
};

}  // namespace joinery::detail
