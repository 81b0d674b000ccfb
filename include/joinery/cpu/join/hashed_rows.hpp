// Takes a column through a filter or a partitioner. Their hashes are KeyPolicy's, which the GPU has too.
#pragma once

#include <cstddef>
#include <cstdint>

#include <joinery/core/filter_bits.hpp>
#include <joinery/cpu/keys/chunks.hpp>
#include <joinery/cpu/runtime/batch.hpp>
#include <joinery/cpu/runtime/function_ref.hpp>

namespace joinery::detail {

// Consecutive positions of a column. A null row has the hash 0.
struct HashedRows {
  std::size_t first = 0;
  std::size_t size = 0;
  RowSet nulls;
  BatchArray<std::uint64_t> hashes;
};

// Calls visit(rows) for one batch after another, with hash(key) for each row that is not null.
template <Column Keys, class Hash>
void for_each_hashed_batch(const Keys keys, const Hash hash, FunctionRef<void(const HashedRows&)> visit,
                           std::size_t offset = 0) {
  if constexpr (is_instance<Keys, ChunkedColumn>) {
    for (const auto& chunk : keys.chunks()) {
      detail::for_each_hashed_batch(chunk.keys, hash, visit, offset + chunk.begin());
    }
  } else {
    for (std::size_t first = 0; first < keys.size(); first += batch_rows) {
      HashedRows rows;
      rows.first = offset + first;
      rows.size = std::min(batch_rows, keys.size() - first);
      for (std::size_t i = 0, size = rows.size; i < size; ++i) {
        const bool is_null = keys.may_have_nulls() && keys.is_null(first + i);
        if (is_null) rows.nulls.insert(i);
        rows.hashes[i] = is_null ? 0 : hash(keys[first + i]);
      }
      visit(rows);
    }
  }
}

// Where a batch's keys lie in a filter.
class BatchBits {
 public:
  BatchBits(InstructionSet set, const HashedRows& rows, std::uint32_t block_count) : size_(rows.size) {
    run_kernel(set, [=, size = size_, hashes = rows.hashes.data(), blocks = blocks_.data(), low = low_masks_.data(),
                     high = high_masks_.data()](auto /*isa*/) JOINERY_INLINE {
      for_each_row(size, [=](std::size_t i) JOINERY_INLINE {
        const FilterBits bits = FilterBits::of(hashes[i], block_count);
        blocks[i] = bits.block;
        low[i] = low_half(bits.mask);
        high[i] = high_half(bits.mask);
      });
    });
  }

  // Calls visit(i, bits), with the row's block prefetched.
  template <class Visit>
  void for_each(const FilterWord* blocks, const Visit visit) const {
    for_each_prefetched(
        size_, [&](std::size_t i) JOINERY_INLINE { prefetch(blocks + blocks_[i]); },
        [&](std::size_t i)
            JOINERY_INLINE { visit(i, FilterBits{blocks_[i], from_halves(low_masks_[i], high_masks_[i])}); });
  }

 private:
  std::size_t size_;
  BatchArray<std::uint32_t> blocks_;
  BatchArray<std::uint32_t> low_masks_;
  BatchArray<std::uint32_t> high_masks_;
};

}  // namespace joinery::detail
