// The build's last phase. Each task moves one partition's runs, records and keys to the places that the scan gave it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include <joinery/cpu/table/placement.hpp>

namespace joinery::detail {

class Scatterer {
 public:
  Scatterer(Input& input, Counts& counts, const PrefixSums& sums, TableMemory& table)
      : input_(input), options_(input.options), counts_(counts), sums_(sums), table_(table), layout_(table.layout) {}

  void run() {
    const bool keeps_staging = layout_.kind != LayoutKind::by_range && !layout_.has(Part::lines);
    lines_ = keeps_staging ? counts_.staged.as<Line>() : table_.writable<Line>(Part::lines);
    if (counts_.hot_values.size() != 0) {
      Morsels(counts_.hot_values.size(), options_)
          .for_each([this](std::size_t /*morsel*/, std::size_t first, std::size_t end) {
            write_payloads(&counts_.hot_values[first], end - first, first);
          });
    }
    if (layout_.has(Part::directory) || layout_.has(Part::values)) scatter_partitions();
    if (layout_.kind == LayoutKind::by_range && layout_.has(Part::values)) {
      table_.writable<std::uint32_t>(Part::values)[layout_.value_count()] = no_row;
    }
    if (keeps_staging) table_.adopt(Part::lines, std::move(counts_.staged));
    counts_.staged = {};
  }

  bool is_crowded() const { return is_crowded_; }

  // Gives the table the records and payloads that the input has copied, and a heap for their strings.
  void hand_over_copies() {
    if (!sums_.gathers_records && input_.form.has_records()) table_.adopt(Part::records, std::move(input_.records));
    if (!sums_.gathers_payloads && input_.has_payload_array) table_.adopt(Part::payloads, std::move(input_.payloads));
    if (input_.form.record.strings != 0) input_.record_work->copy_long_strings(input_, table_);
  }

 private:
  void scatter_partitions() {
    for_each_item(options_.executor, counts_.partitions.size(), [this](std::size_t index, Scratch& scratch) {
      check_not_cancelled(options_);
      scatter_partition(index, scratch);
    });
    for (const Partition& partition : counts_.partitions) {
      const SlotStatistics& own = partition.statistics;
      layout_.statistics.include(own);
      // By chance, under a tenth of the keys overflow.
      is_crowded_ |= own.longest_slot > most_keys_in_slot(input_.word_bytes) ||
                     own.overflowed_keys > partition.all_keys() / 5 + 64;
    }
  }

  // The keys with runs come first, then those with one row, and then the hot keys.
  void scatter_partition(std::size_t index, Scratch& scratch) const {
    Partition& partition = counts_.partitions[index];
    const std::size_t room = partition.all_keys() + simd_width;
    constexpr std::size_t bytes_per_key = sizeof(std::uint64_t) + 3 * sizeof(std::uint32_t);
    void* const arrays = scratch.room_for<std::byte>(bytes_per_key * room, options_.memory);
    auto* const values = static_cast<std::uint32_t*>(arrays) + 2 * room;
    DistinctKeys keys{partition.keys, static_cast<std::uint64_t*>(arrays), values, values + room, values + 2 * room};
    load_partition(partition, keys.words, values);

    SlotStatistics& statistics = partition.statistics;
    if (partition.runs != 0) statistics.longest_run = write_runs(index, values);
    if (sums_.gathers_records || sums_.gathers_payloads) write_singles(index, values + partition.runs);
    if (partition.hot_keys != 0) append_hot_keys(index, keys, statistics);
    std::memset(keys.words + keys.size, 0, simd_width * sizeof *keys.words);

    if (layout_.kind == LayoutKind::by_range) {
      const std::size_t end = std::min((index + 1) << counts_.range_shift, std::size_t{layout_.range_size} + 1);
      place_in_range(options_.instruction_set, table_, {index << counts_.range_shift, end, sums_.starts[index].key},
                     keys);
    } else {
      SlotPlacement(input_, table_, lines_, sums_, index).run(keys, statistics);
    }
  }

  void append_hot_keys(std::size_t index, DistinctKeys& keys, SlotStatistics& statistics) const {
    for (std::size_t run = 0; run < counts_.hot.size(); ++run) {
      const HotKey& hot = counts_.hot[run];
      if (hot.partition != index) continue;
      table_.writable<std::uint32_t>(Part::run_starts)[run] = hot.first_row;
      statistics.longest_run = std::max(statistics.longest_run, hot.rows);
      keys.words[keys.size] = hot.word;
      keys.values[keys.size] =
          assign_value(hot.value, layout_.first_run + low_half(run), sums_.starts[index].key + keys.size);
      ++keys.size;
    }
  }

  // Gives the partition's distinct words, and the values of those that have one row.
  [[gnu::noinline]] void load_partition(const Partition& partition, std::uint64_t* words, std::uint32_t* values) const {
    if (counts_.ascends()) {
      return input_.for_each_batch(
          partition.start, partition.start + partition.rows, layout_.has(Part::values), [&](const Rows& rows) {
            std::memcpy(std::exchange(words, words + rows.size), rows.words, rows.size * sizeof *words);
            if (layout_.has(Part::values)) {
              std::memcpy(std::exchange(values, values + rows.size), rows.values, rows.size * sizeof *values);
            }
          });
    }
    if (partition.rows == 0) return;
    const std::byte* const staged = counts_.staged.data() + partition.start;
    const std::size_t word_bytes = input_.word_bytes;
    if (partition.runs == 0) {
      const TupleArray rows = TupleArray::staged_at(staged, partition.rows, word_bytes);
      for (std::size_t row = 0; row < rows.size; ++row) {
        words[row] = rows.word(row);
        values[row] = rows.value(row);
      }
      return;
    }
    std::memcpy(values + partition.runs, staged + partition.run_rows * sizeof *values,
                (partition.keys - partition.runs) * sizeof *values);
    std::memset(words, 0, partition.keys * sizeof *words);
    copy_values({staged + partition.words_offset(), word_bytes}, {0, partition.keys}, word_bytes, {bytes_of(words), 8});
  }

  // Gives each run's value, and returns the length of the longest.
  [[gnu::noinline]] std::uint32_t write_runs(std::size_t index, std::uint32_t* values) const {
    const Partition partition = counts_.partitions[index];
    const PartitionStart start = sums_.starts[index];
    const std::byte* const staged = counts_.staged.data() + partition.start;
    const auto* const row_values = reinterpret_cast<const std::uint32_t*>(staged);
    const auto* const lengths = reinterpret_cast<const std::uint32_t*>(staged + partition.lengths_offset());
    write_payloads(row_values, partition.run_rows, start.run_row);
    std::uint32_t longest = 0;
    for (std::uint32_t run = 0, row = 0; run < partition.runs; row += lengths[run++]) {
      table_.writable<std::uint32_t>(Part::run_starts)[start.run + run] = start.run_row + row;
      longest = std::max(longest, lengths[run]);
      values[run] = assign_value(row_values[row], layout_.first_run + start.run + run, std::size_t{start.key} + run);
    }
    return longest;
  }

  [[gnu::noinline]] void write_singles(std::size_t index, std::uint32_t* values) const {
    const Partition& partition = counts_.partitions[index];
    const PartitionStart start = sums_.starts[index];
    const std::uint32_t first_payload = sums_.end().run_row + start.single;
    if (sums_.gathers_payloads) write_payloads(values, partition.keys - partition.runs, first_payload);
    for_each_prefetched(
        partition.keys - partition.runs,
        [&](std::size_t i) { prefetch(input_.records.data(), values[i] * input_.form.record.stride()); },
        [&](std::size_t i) {
          const std::uint32_t value = sums_.gathers_payloads ? first_payload + low_half(i)
                                                             : value_in({input_.record(values[i])}, input_.form.record);
          values[i] = assign_value(values[i], value, std::size_t{start.key} + partition.runs + i);
        });
  }

  // Puts the payloads of some rows side by side, from the index `first`.
  [[gnu::noinline]] void write_payloads(const std::uint32_t* values, std::size_t count, std::size_t first) const {
    const std::size_t bytes = input_.payload_bytes;
    std::byte* const payloads = table_.writable(Part::payloads) + first * bytes;
    if (input_.has_payload_array) {
      copy_values({input_.payloads.data(), bytes}, {0, count, values}, bytes, {payloads, bytes});
    } else if (input_.form.has_records() && !input_.are_positions) {
      const RecordShape shape = input_.form.record;
      copy_values({input_.records.data() + shape.key_bytes(), shape.stride()}, {0, count, values}, bytes,
                  {payloads, bytes});
    } else {
      std::memcpy(payloads, values, count * bytes);
    }
  }

  // Gives a key its value, and returns what its tuple holds. For a record that is its index: the position of one of the
  // key's rows, or if records are gathered, the key's number.
  std::uint32_t assign_value(std::uint32_t position, std::uint32_t value, std::size_t key) const {
    if (!input_.form.has_records()) return value;
    const RecordShape shape = input_.form.record;
    std::byte* record = input_.record(position);
    if (sums_.gathers_records) {
      record = bytes_of(std::memcpy(table_.writable(Part::records) + key * shape.stride(), record, shape.key_bytes()));
    }
    store(record + shape.key_bytes(), value);
    return sums_.gathers_records ? low_half(key) : position;
  }

  Input& input_;
  const Options& options_;
  Counts& counts_;
  const PrefixSums& sums_;
  TableMemory& table_;
  Layout& layout_;
  Line* lines_ = nullptr;
  bool is_crowded_ = false;
};

}  // namespace joinery::detail
