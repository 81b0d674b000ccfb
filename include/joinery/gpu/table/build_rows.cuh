// The two places that a block of a build takes its rows from: the column, or the tiles.
//
// Each has for_each(visit), which all threads call. It calls visit(code, row) for the block's rows that have a sort
// key, and ends with a barrier. for_each_code(visit) is the same without the row.
#pragma once

#include <cstdint>

#include <joinery/gpu/table/part_visitor.cuh>

namespace joinery::detail::gpu {

template <class Words>
struct RowsOfColumn {
  static constexpr unsigned threads = block_threads;

  Words words;
  Ordering ordering;
  std::uint32_t size;
  std::uint32_t rows_per_block;
  ColumnFault* fault;

  template <class Visit>
  __device__ void for_each(const Visit& visit) const {
    const std::uint32_t first = blockIdx.x * rows_per_block;
    const std::uint32_t rows = lesser(rows_per_block, size - first);
    gpu::for_each_read<threads, Words::reads_in_flight>(
        rows, [&](std::uint32_t i) { return words.read(first + i, fault); },
        [&](std::uint32_t i, OptionalWord own) {
          if (own.is_present) visit(code_of(ordering.sort_key_of(own.word)), first + i);
        });
    __syncthreads();
  }

  template <class Visit>
  __device__ void for_each_code(const Visit& visit) const {
    for_each([&](std::uint32_t code, std::uint32_t /*row*/) { visit(code); });
  }
};

struct RowsOfPart {
  static constexpr unsigned threads = part_threads;

  const Tiles& tiles;
  PartShare share;

  template <class Visit>
  __device__ void for_each(const Visit& visit) const {
    PartVisitor<std::uint64_t>(tiles, share).for_each([&](std::uint64_t slot, std::uint32_t /*position*/) {
      visit(high_half(slot), low_half(slot));
    });
  }

  template <class Visit>
  __device__ void for_each_code(const Visit& visit) const {
    PartVisitor<std::uint32_t>(tiles, share).for_each([&](std::uint32_t code, std::uint32_t /*position*/) {
      visit(code);
    });
  }
};

}  // namespace joinery::detail::gpu
