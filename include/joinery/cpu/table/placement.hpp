// Places one partition's distinct keys in its own slots and lines, so it takes no lock.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include <joinery/cpu/table/scan.hpp>

namespace joinery::detail {

// A partition's keys. The arrays are padded to a multiple of 8 rows.
struct DistinctKeys {
  std::size_t size;
  std::uint64_t* words;
  std::uint32_t* values;
  std::uint32_t* slots;    // these two are for the placement to fill
  std::uint32_t* indices;  // within each key's slot, or in a range, its rank
};

// A partition's offsets, and the number of keys before them.
struct RangeShare {
  std::size_t first;
  std::size_t end;
  std::uint32_t first_rank;
};

[[gnu::noinline]] inline void place_in_range(InstructionSet set, const TableMemory& table, RangeShare share,
                                             const DistinctKeys keys) {
  auto* const values = table.writable<std::uint32_t>(Part::values);
  auto* const directory = table.writable<std::uint64_t>(Part::directory);
  if (directory == nullptr) {
    std::memset(values + share.first, 0xff, (share.end - share.first) * sizeof no_row);
    for_each_index(keys.words, keys.size, [=](std::size_t i, std::size_t offset) { values[offset] = keys.values[i]; });
    return;
  }
  const std::size_t first_slot = share.first / keys_per_range_slot;
  const std::size_t end_slot = ceil_div(share.end, keys_per_range_slot);
  std::memset(directory + first_slot, 0, (end_slot - first_slot) * sizeof *directory);
  for_each_index(keys.words, keys.size, [=](std::size_t /*key*/, std::size_t offset) {
    directory[offset / keys_per_range_slot] |= 1U << offset % keys_per_range_slot;
  });
  // A kernel, so that it has the processor's instruction for counting bits.
  std::uint32_t* const ranks = keys.indices;
  run_kernel(set, [=](auto /*isa*/) JOINERY_INLINE {
    std::uint64_t rank = share.first_rank;
    for (std::size_t slot = first_slot; slot < end_slot; ++slot) {
      std::uint64_t& entry = directory[slot];
      const auto keys_in_slot = static_cast<std::uint64_t>(std::popcount(entry));
      entry |= directory_entry(rank);
      rank += keys_in_slot;
    }
    if (values == nullptr) return;
    for (std::size_t i = 0; i < keys.size; ++i) {
      ranks[i] = rank_of(directory[keys.words[i] / keys_per_range_slot], low_half(keys.words[i]), 0);
    }
  });
  if (values == nullptr) return;
  for_each_index(ranks, keys.size, [=](std::size_t i, std::size_t rank) { values[rank] = keys.values[i]; });
}

// The paper's three steps: count in the directory's entries, scan them, and scatter through them.
class SlotPlacement {
 public:
  SlotPlacement(const Input& input, const TableMemory& table, Line* lines, const PrefixSums& sums,
                std::size_t partition)
      : input_(input),
        layout_(table.layout),
        lines_(lines),
        directory_(table.writable<std::uint64_t>(Part::directory)),
        tags_(table.writable<std::uint16_t>(Part::tags)),
        partition_(partition),
        own_slots_(layout_.slots / (sums.starts.size() - 1)),
        own_tag_slots_(layout_.tag_slots / (sums.starts.size() - 1)),
        first_line_(sums.starts[partition].line),
        end_line_(sums.starts[partition + 1].line) {}

  void run(const DistinctKeys keys, SlotStatistics& statistics) const {
    count(keys);
    scan(keys.size, statistics);
    if (input_.word_bytes == 4) return scatter<std::uint32_t>(keys);
    scatter<std::uint64_t>(keys);
  }

 private:
  void count(const DistinctKeys keys) const {
    std::memset(directory_ + own_slots_ * partition_, 0, own_slots_ * sizeof *directory_);
    if (tags_ != nullptr) std::memset(tags_ + own_tag_slots_ * partition_, 0, own_tag_slots_ * sizeof *tags_);
    std::uint64_t* const directory = directory_;
    std::uint16_t* const tags = tags_;
    BatchArray<std::uint32_t> codes;
    BatchArray<std::uint32_t> tag_indices;
    for (std::size_t first = 0; first < keys.size; first += batch_rows) {
      const std::size_t size = std::min(batch_rows, keys.size - first);
      std::uint32_t* const slots = keys.slots + first;
      input_.hash(bytes_of(keys.words + first), size, codes.data(), tag_indices.data());
      to_buckets(input_.options.instruction_set, codes.data(), size, layout_.slots, slots);
      to_buckets(input_.options.instruction_set, codes.data(), size, layout_.tag_slots, codes.data());
      for_each_index(slots, size,
                     [directory, &tag_indices, indices = keys.indices + first](std::size_t i, std::size_t slot) {
                       indices[i] = low_half(pointer_of(directory[slot]));
                       directory[slot] = (directory[slot] + directory_entry(1)) | tag_pattern(tag_indices[i]);
                     });
      if (tags == nullptr) continue;
      for_each_index(codes.data(), size, [tags, &tag_indices](std::size_t i, std::size_t slot) {
        tags[slot] |= tag_pattern(tag_indices[i]);
      });
    }
  }

  // Turns each count into its slot's start, and clears the lines.
  [[gnu::noinline]] void scan(std::size_t keys, SlotStatistics& statistics) const {
    const std::size_t tuples = Line::tuples(input_.word_bytes);
    const bool has_homes = layout_.kind == LayoutKind::home_lines;
    const std::array<Line, 2> empty_lines{empty_line(no_row), empty_line(overflowed)};
    std::size_t next = first_line_ * tuples;
    std::size_t latest_start = end_line_ * tuples - keys;  // that leaves room for the keys still to come
    std::size_t home = has_homes ? next : 0;
    std::size_t longest = 0;
    std::size_t overflowed_keys = 0;
    Line* line = lines_ + first_line_;
    std::uint64_t* const entries = directory_ + own_slots_ * partition_;
    for (std::size_t slot = 0, slots = own_slots_; slot < slots; ++slot) {
      std::uint64_t& entry = entries[slot];
      const std::size_t size = pointer_of(entry);
      const std::size_t start = std::max(next, home <= latest_start ? home : 0);
      next = start + size;
      latest_start += size;
      entry = directory_entry(start, tags_of(entry));
      longest = std::max(longest, size);
      if (!has_homes) continue;
      const std::size_t last_at_home = std::min(next, home + tuples);
      const std::size_t away = size - (last_at_home - std::min(last_at_home, std::max(start, home)));
      *line++ = empty_lines[away != 0 ? 1 : 0];
      overflowed_keys += away;
      home += tuples;
    }
    while (line != lines_ + end_line_) *line++ = empty_lines[0];
    statistics.longest_slot = low_half(longest);
    statistics.overflowed_keys = low_half(overflowed_keys);
  }

  Line empty_line(std::uint32_t miss_value) const {
    Line line{};
    for (std::size_t cell = 15 - Line::tuples(input_.word_bytes); cell < 16; ++cell) line.cells[cell] = miss_value;
    return line;
  }

  template <class Word>
  [[gnu::noinline]] void scatter(const DistinctKeys keys) const {
    const auto cell_of = [keys, directory = directory_, lines = lines_ + first_line_,
                          first_line = first_line_](std::size_t i) JOINERY_INLINE {
      constexpr std::uint32_t tuples = Line::tuples(sizeof(Word));
      const std::uint32_t place =
          low_half(pointer_of(directory[keys.slots[i]]) - first_line * tuples) + keys.indices[i];
      return lines[place / tuples].cells + place % tuples;
    };
    for_each_target(keys.size, cell_of, [keys](std::size_t i, std::uint32_t* cell) {
      Line::put(cell, static_cast<Word>(keys.words[i]), keys.values[i]);
    });
  }

  const Input& input_;
  const Layout& layout_;
  Line* lines_;
  std::uint64_t* directory_;
  std::uint16_t* tags_;
  std::size_t partition_;
  std::size_t own_slots_;
  std::size_t own_tag_slots_;
  std::size_t first_line_;
  std::size_t end_line_;
};

}  // namespace joinery::detail
