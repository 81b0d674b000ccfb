// Giving a built table another K. Its rows are in the order of their sort keys, so they stay where they are.
#pragma once

#include <cstdint>

#include <joinery/gpu/table/search.cuh>

namespace joinery::detail::gpu {

// A new bucket starts at the first entry whose code is not below the bucket's own.
template <class Words>
struct FindNewOffset {
  GlobalTable<Words> old;
  std::uint64_t code_count;
  std::uint64_t codes_per_bucket;
  std::uint32_t* offsets;

  __device__ void operator()(std::uint32_t bucket) const {
    const std::uint64_t code = bucket * codes_per_bucket;
    const Layout& layout = old.csr.layout;
    if (code >= code_count) {
      offsets[bucket] = old.csr.offsets[layout.buckets()];
      return;
    }
    const Home home = layout.home_of(narrow(code));
    offsets[bucket] = gpu::partition_point_near_begin(old.bucket(home.bucket), [&](std::uint32_t at) {
      const std::uint32_t entry = old.entry_at(at);
      if (layout.keeps_whole_remainder() || !layout.has_remainder_of(home, entry)) return entry < home.first_entry;
      return code_of(old.sort_key_of_row(entry - home.first_entry)) < code;
    });
  }
};

// A remainder is relative to its bucket. Where the old one lacks bits, the code comes from the key.
template <class Words>
struct RewriteEntries {
  static constexpr std::uint32_t per_thread = 16;

  GlobalTable<Words> old;
  Layout layout;

  __device__ void operator()(std::uint32_t thread) const {
    const Csr& table = old.csr;
    const std::uint64_t first = std::uint64_t{thread - lane_index()} * per_thread + lane_index();
    const std::uint64_t end =
        lesser<std::uint64_t>(first + per_thread * warp_threads, table.offsets[table.layout.buckets()]);
    std::uint32_t bucket = 0;
    for (std::uint64_t at = first; at < end; at += warp_threads) {
      const std::uint32_t entry = table.entries[at];
      const std::uint32_t row = table.layout.row_of(entry);
      const bool has_code = table.layout.keeps_whole_remainder();
      if (has_code) bucket = bucket_holding(at, bucket);
      const std::uint32_t code =
          has_code ? table.layout.code_of_entry(bucket, entry) : code_of(old.sort_key_of_row(row));
      table.entries[at] = layout.home_of(code).first_entry + row;
    }
  }

  // After a thread's first search, its next bucket is nearly always close.
  [[nodiscard]] __device__ std::uint32_t bucket_holding(std::uint64_t position, std::uint32_t from) const {
    const std::uint32_t buckets = old.csr.layout.buckets();
    const std::uint32_t near = from + lesser(4 * warp_threads, buckets - from);
    return gpu::range_holding(position, old.csr.offsets, from, old.csr.offsets[near] > position ? near : buckets);
  }
};

// Returns the offsets for the new layout, and rewrites the entries. If their allocation is refused, nothing changes.
template <class Words>
DeviceBuffer<std::uint32_t> rebucket(const Queue& queue, const GlobalTable<Words>& old, const Layout& layout) {
  auto offsets = queue.allocate<std::uint32_t>(std::size_t{layout.buckets()} + 1);
  for_each(queue, offsets.size(),
           FindNewOffset<Words>{old, old.csr.ordering.code_count(), layout.codes_per_bucket(), offsets.data()});
  const std::uint64_t warps = divide_up(old.csr.stored_rows, RewriteEntries<Words>::per_thread * warp_threads);
  for_each(queue, warps * warp_threads, RewriteEntries<Words>{old, layout});
  return offsets;
}

}  // namespace joinery::detail::gpu
