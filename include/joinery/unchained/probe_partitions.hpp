// Reorders a long probe by the part of the table that each key visits, so that the part is in cache.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include <joinery/host/options.hpp>
#include <joinery/unchained/key_batch.hpp>
#include <joinery/unchained/view.hpp>

namespace joinery::detail {

// Fills partitions of one fixed size until one is full, then gives them back a batch at a time.
template <class Format>
class ProbePartitions {
  using Lead = typename Format::Lead;
  static constexpr std::size_t row_size = sizeof(Lead) + sizeof(std::uint32_t);

 public:
  // The rows to reorder at a time, or 0 if it would not pay. Each round reads the whole table once.
  static std::size_t round_rows(const Layout& layout, std::size_t probe_rows, const Options& options) {
    const std::size_t table_bytes = layout.searched_bytes();
    if (!Format::key_leads || sizeof(Lead) > 8 || table_bytes < smallest_table) return 0;
    const std::size_t most = std::min(options.probe_scratch_bytes, table_bytes / 2) / row_size * 7 / 8;
    const std::size_t rows = most == 0 ? 0 : ceil_div(probe_rows, std::max<std::size_t>(1, ceil_div(probe_rows, most)));
    return rows >= table_bytes / cache_line / 2 ? rows : 0;
  }

  ProbePartitions() = default;
  ProbePartitions(const Layout& layout, std::size_t rows, std::pmr::memory_resource* memory) : sizes_(memory) {
    const std::size_t wanted = std::min(std::bit_ceil(layout.searched_bytes() / part_bytes), most_partitions);
    sizes_.assign(wanted, 0);
    // An odd number of lines apart, so that the partitions' ends do not compete for one cache set.
    capacity_ =
        (ceil_div(rows + rows / 16, wanted * cache_line) + batch_rows / cache_line + 1) / 2 * 2 * cache_line + lanes;
    rows_ = Buffer<std::byte>(wanted * capacity_ * row_size, memory);
  }

  bool is_allocated() const { return !sizes_.empty(); }
  bool is_full() const { return is_full_; }

  // Keys that crowd into a few partitions are cached well enough as they come.
  bool is_skewed() const { return is_full_ && added_ < sizes_.size() * capacity_ / 4; }

  void add(InstructionSet set, const SearchedTable<Format>& table, const KeyBatch<Format>& batch,
           const std::uint32_t* positions) {
    run_kernel(set, [&]() JOINERY_INLINE {
      BatchArray<std::uint32_t> places;
      choose_partitions(table, batch, places.data());
      const std::size_t count = batch.size;
      const std::size_t capacity = capacity_;
      std::uint32_t* const sizes = sizes_.data();
      std::uint32_t largest = 0;
      for (std::size_t i = 0; i < count; ++i) {
        const std::uint32_t size = sizes[places[i]]++;
        largest = std::max(largest, size);
        places[i] = low_half(places[i] * capacity) + size;
      }
      const std::byte* const leads = batch.leads.data();
      std::byte* const rows = rows_.data();
      const void* const upcoming = batch.upcoming;
      for (std::size_t i = 0; i < count; ++i) {
        std::byte* const row = rows + places[i] * row_size;
        prefetch(row, 2 * cache_line);
        prefetch(upcoming, i * sizeof(Lead));
        store(row, Leads<Lead>::at(leads, i));
        store(row + sizeof(Lead), positions[i]);
      }
      added_ += count;
      is_full_ = largest + batch_rows >= capacity;
    });
  }

  // Returns false, and is ready to be filled again, when no rows are left.
  bool take(KeyBatch<Format>& batch, std::uint32_t* positions) {
    for (; partition_ < sizes_.size() && taken_ == sizes_[partition_]; ++partition_) taken_ = sizes_[partition_] = 0;
    if (partition_ == sizes_.size()) {
      partition_ = added_ = 0;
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
    batch.upcoming = rows + count * row_size;
    taken_ += count;
    return true;
  }

 private:
  static constexpr std::size_t smallest_table = std::size_t{24} << 20;
  static constexpr std::size_t part_bytes = std::size_t{512} << 10;
  static constexpr std::size_t most_partitions = 256;

  JOINERY_INLINE void choose_partitions(const SearchedTable<Format>& table, const KeyBatch<Format>& batch,
                                        std::uint32_t* partitions) const {
    const std::byte* const leads = batch.leads.data();
    const auto bits = static_cast<unsigned>(std::countr_zero(sizes_.size()));
    if constexpr (Format::Policy::is_integer) {
      if (table.layout.mapping == Mapping::by_range) {
        const KeyRange range = table.layout.range;
        const std::uint32_t scale = low_half((std::uint64_t{1} << (32 + bits)) / (std::uint64_t{range.size} + 1));
        return for_each_lane(batch.size, [&](std::size_t i) JOINERY_INLINE {
          partitions[i] = high_half(std::uint64_t{range.offset(Leads<Lead>::at(leads, i))} * scale);
        });
      }
    }
    const auto policy = table.policy;
    for_each_lane(batch.size, [&](std::size_t i) JOINERY_INLINE {
      partitions[i] = code_of(Format::hash_of(policy, Leads<Lead>::at(leads, i))) >> (32 - bits);
    });
  }

  Buffer<std::byte> rows_;
  Vector<std::uint32_t> sizes_;
  std::size_t capacity_ = 0;
  std::size_t added_ = 0;
  std::size_t partition_ = 0;
  std::size_t taken_ = 0;
  bool is_full_ = false;
};

}  // namespace joinery::detail
