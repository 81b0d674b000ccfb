// Reorders a long probe by the part of the table that each key visits, so that the part is in cache.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include <joinery/host/options.hpp>
#include <joinery/unchained/lead_vectors.hpp>
#include <joinery/unchained/matches.hpp>
#include <joinery/unchained/view.hpp>

namespace joinery::detail {

// Fills partitions of one fixed size until one is full, then gives them back a batch at a time.
template <class Format>
class ProbePartitions {
  using Lead = typename Format::Lead;
  static constexpr std::size_t row_size = sizeof(Lead) + sizeof(std::uint32_t);

 public:
  static constexpr bool is_possible = Format::key_leads && sizeof(Lead) <= 16;

  // The rows to reorder at a time, or 0 if it would not pay. Each round reads the whole table once.
  static std::size_t round_rows(const Layout& layout, std::size_t probe_rows, const Options& options) {
    const std::size_t table_bytes = layout.searched_bytes();
    if (!is_possible || table_bytes < smallest_table) return 0;
    const std::size_t room = std::min(options.probe_scratch_bytes, table_bytes / 2) / row_size;
    const std::size_t slack = part_count(layout) * (spare_rows + 4 * lanes);
    const std::size_t most = (room - std::min(room, slack)) * 31 / 32;
    const std::size_t least = table_bytes / cache_line;
    if (std::min(most, probe_rows) < least) return 0;
    return std::max(least, ceil_div(probe_rows, ceil_div(probe_rows, most)));
  }

  ProbePartitions() = default;
  ProbePartitions(const Layout& layout, std::size_t rows, std::pmr::memory_resource* memory) : sizes_(memory) {
    const std::size_t count = part_count(layout);
    sizes_.assign(count, 0);
    // An odd number of lines apart, so that the partitions' ends do not compete for one cache set.
    capacity_ = round_up((rows + rows / 32) / count + spare_rows, 2 * lanes) + lanes;
    rows_ = Buffer<std::byte>(count * capacity_ * row_size, memory);
  }

  bool is_allocated() const { return !sizes_.empty(); }
  bool is_full() const { return is_full_; }

  // Keys that crowd into a few partitions are cached well enough as they come.
  bool is_skewed() const { return is_full_ && added_ < sizes_.size() * capacity_ / 4; }

  void add(InstructionSet set, const SearchedTable<Format>& table, const KeyBatch<Format>& batch, Labels labels) {
    BatchArray<std::uint32_t> partitions;
    choose_partitions(set, table, batch, partitions.data());
    const auto scatter = [&](const auto position) {
      const auto put = [position, sizes = sizes_.data(), capacity = capacity_ * row_size, rows = rows_.data(),
                        leads = batch.leads.data(),
                        &lookahead = batch.lookahead](std::size_t i, std::uint32_t partition) JOINERY_INLINE {
        if (i % lanes == 0) lookahead.prefetch_group(i);
        std::byte* const row = rows + partition * capacity + sizes[partition]++ * row_size;
        prefetch(row, 2 * cache_line);
        store(row, Leads<Lead>::at(leads, i));
        store(row + sizeof(Lead), position(i));
      };
      for_each_index(partitions.data(), batch.size, put);
    };
    labels.positions != nullptr ? scatter([labels](std::size_t i) { return labels.positions[i]; })
                                : scatter([labels](std::size_t i) { return labels.first + low_half(i); });
    added_ += batch.size;
    // No partition can fill before the room at the last look is used up.
    if (added_ + batch_rows <= next_look_) return;
    const std::size_t room = capacity_ - *std::max_element(sizes_.begin(), sizes_.end());
    next_look_ = added_ + room;
    is_full_ = room < batch_rows;
  }

  // Returns false, and is ready to be filled again, when no rows are left.
  bool take(const Layout& layout, KeyBatch<Format>& batch, std::uint32_t* positions) {
    for (; partition_ < sizes_.size() && taken_ == sizes_[partition_]; ++partition_) taken_ = sizes_[partition_] = 0;
    if (partition_ == sizes_.size()) {
      partition_ = added_ = next_look_ = 0;
      is_full_ = false;
      return false;
    }
    const std::size_t count = std::min<std::size_t>(batch_rows, sizes_[partition_] - taken_);
    const std::byte* const rows = rows_.data() + (partition_ * capacity_ + taken_) * row_size;
    Lead* const leads = batch.leads.copies();
    JOINERY_UNROLL(4)
    for (std::size_t i = 0; i < count; ++i) {
      leads[i] = load<Lead>(rows + i * row_size);
      positions[i] = load<std::uint32_t>(rows + i * row_size + sizeof(Lead));
    }
    batch.leads.seal(count);
    batch.size = batch.window = count;
    batch.lookahead.clear();
    batch.lookahead.follow(rows, count * row_size, row_size);
    follow_next_part(layout.directory, layout.words() * sizeof(std::uint64_t), batch.lookahead);
    follow_next_part(layout.tuples, layout.tuple_bytes, batch.lookahead);
    taken_ += count;
    return true;
  }

 private:
  // At 28 MiB, partitioning took a probe from 12 ns a row to 9, and at 260 MiB from 23 to 11. Parts of
  // 256 KiB were no faster.
  static constexpr std::size_t smallest_table = std::size_t{24} << 20;
  static constexpr std::size_t part_bytes = std::size_t{512} << 10;
  static constexpr std::size_t most_parts = 256;
  static constexpr std::size_t spare_rows = batch_rows + batch_rows / 2;  // a whole batch may go to one partition

  static std::size_t part_count(const Layout& layout) {
    return std::min(std::bit_ceil(layout.searched_bytes() / part_bytes), most_parts);
  }

  // While one partition is searched, the next one's part of an array is read in sequence, a share with each key.
  void follow_next_part(const void* array, std::size_t bytes, Lookahead& lookahead) const {
    const std::size_t part = bytes / sizes_.size();
    const std::size_t per_key = std::min(ceil_div(part, sizes_[partition_]), cache_line);
    lookahead.follow(array, (partition_ + 1) * part + taken_ * per_key, per_key);
  }

  void choose_partitions(InstructionSet set, const SearchedTable<Format>& table, const KeyBatch<Format>& batch,
                         std::uint32_t* partitions) const {
    const auto bits = static_cast<unsigned>(std::countr_zero(sizes_.size()));
    if constexpr (Format::Policy::is_integer) {
      if (table.layout.mapping == Mapping::by_range)
        return choose_by_range(set, table.layout.range, batch, bits, partitions);
    }
    const Hashes hashes(set, table.policy, std::type_identity<Format>{}, batch.leads.data(), batch.size, {bits, 0},
                        false);
    std::copy_n(hashes.words.data(), batch.size, partitions);
  }

  static void choose_by_range(InstructionSet set, KeyRange range, const KeyBatch<Format>& batch, unsigned bits,
                              std::uint32_t* partitions) {
    // Stretches offsets over 32 bits, as codes are. Dropping their low bits first keeps the factor precise.
    const auto dropped = static_cast<unsigned>(std::max(16 - std::countl_zero(range.size), 0));
    const std::uint32_t stretch = no_row / ((range.size >> dropped) + 1);
    run_kernel(set, [=, leads = batch.leads.data(), count = batch.size]<class L>(L) JOINERY_INLINE {
      for (std::size_t first = 0; first < count; first += L::width) {
        typename L::Vector offsets;
        offset_leads<L, Lead>(range, leads, first, offsets);
        L::store(partitions + first, (offsets >> dropped) * stretch >> (32 - bits));
      }
    });
  }

  Buffer<std::byte> rows_;
  Vector<std::uint32_t> sizes_;
  std::size_t capacity_ = 0;
  std::size_t added_ = 0;
  std::size_t next_look_ = 0;
  std::size_t partition_ = 0;
  std::size_t taken_ = 0;
  bool is_full_ = false;
};

}  // namespace joinery::detail
