// Says in plain text how a table was built and probed, and why.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

#include <joinery/gpu/runtime/reduce.cuh>
#include <joinery/gpu/table/storage.cuh>

namespace joinery::detail::gpu {

struct MeasureBucket {
  struct Summary {
    Sum filled;
    Sum rows;
    Largest longest;

    template <class MergeField>
    __device__ void merge(const Summary& other, MergeField merge_field) {
      merge_field(filled, other.filled);
      merge_field(rows, other.rows);
      merge_field(longest, other.longest);
    }
  };

  Csr table;

  __device__ void operator()(std::uint32_t bucket, Summary& summary) const {
    const std::uint32_t rows = table.bucket(bucket).size();
    summary.filled.value += rows != 0 ? 1 : 0;
    summary.rows.value += rows;
    summary.longest.include(rows);
  }
};

inline std::string explain_layout(const TableStorage& storage) {
  const Csr& table = storage.csr;
  if (table.ordering.mapping == Ordering::Mapping::range) return "by range, because the keys are dense or ascend";
  if (storage.was_crowded_in_order) return "hashed, because the keys cluster within their range";
  if (table.ordering.has_32_bits()) return "hashed, as 32-bit codes, because the keys span at most 2^32 values";
  return table.words_are_hashes ? "hashed, and matches are confirmed, because the keys do not fit a word" : "hashed";
}

inline std::string explain_build(const TableStorage& storage) {
  switch (storage.method) {
    case BuildMethod::one_block:
      return "in one block, because the table fits its shared memory";
    case BuildMethod::one_pass:
      return "in one pass, because the keys ascend";
    case BuildMethod::tiles:
      return "through tiles, because the table exceeds L2";
    case BuildMethod::atomics:
      break;
  }
  return storage.plan.buckets_with_tiles() ? "with atomics, because the buckets in use fit L2"
                                           : "with atomics, because the scratch budget has no room for tiles";
}

inline std::string explain_routes(const TableStorage& storage) {
  // In the order of Route.
  constexpr std::array routes = {
      "directly, because the table fits L2, or the rows were few or in order",
      "through a line index, because they were many and the table is small",
      "through a filter, because few of them match",
      "through tiles, because the table exceeds L2",
  };
  std::string text;
  for (std::size_t route = 0; route < routes.size(); ++route) {
    const std::uint64_t rows = storage.probe_rows_by_route[route];
    if (rows != 0) text += "probed: " + std::to_string(rows) + " rows " + routes[route] + "\n";
  }
  return text;
}

// Waits for the queue's stream.
inline std::string explain(const Queue& queue, const TableStorage& storage, std::size_t memory_bytes) {
  const Csr& table = storage.csr;
  const auto buckets = reduce(queue, table.layout.buckets(), MeasureBucket{table});
  const auto number = [](std::uint64_t value) { return std::to_string(value); };
  std::string text =
      "Rubberband table of " + number(buckets.rows.value) + " rows in " + number(memory_bytes) + " bytes\n";
  text += "layout: " + explain_layout(storage) + "\n";
  text += "built: " + explain_build(storage) + "\n";
  text += std::string("keys: ") + (table.may_repeat ? "may repeat" : "unique") + ", and " +
          (table.entries_prove_match() ? "not read to find a match" : "read to find a match") + "\n";
  text += "fill: " + number(buckets.filled.value) + " of " + number(table.layout.buckets()) + " buckets, longest " +
          number(buckets.longest.value) + "\n";
  return text + explain_routes(storage);
}

}  // namespace joinery::detail::gpu
