// Partitions a column on the CPU, to spill or to shuffle it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include <joinery/core/partitioner.hpp>
#include <joinery/cpu/join/hashed_rows.hpp>
#include <joinery/cpu/runtime/options.hpp>

namespace joinery {

// Partition p is rows[offsets[p], offsets[p + 1]), in the column's order. The null partition is the last.
struct PartitionedRows {
  Vector<std::uint32_t> rows;
  Vector<std::uint32_t> offsets;

  std::span<const std::uint32_t> operator[](std::size_t partition) const& {
    detail::require(partition + 1 < offsets.size(), "joinery: there is no partition of this number");
    return {rows.data() + offsets[partition], std::size_t{offsets[partition + 1] - offsets[partition]}};
  }

  template <class Self = PartitionedRows>
  std::span<const std::uint32_t> operator[](std::size_t partition) const&& {
    detail::check_borrowable<Self>();
    return (*this)[partition];
  }
};

// Writes the partition of each position of the column. It does not allocate.
template <class Key, class Hasher, KeysOf<Key> Keys>
void assign_partitions(const Partitioner<Key, Hasher>& partitioner, const Keys& keys,
                       std::span<std::uint32_t> partitions, const Options& options = {}) {
  const ColumnOf<Keys> column = detail::host_column(keys);
  detail::check_same_length(column.size(), partitions.size(), "the keys and their partitions");
  const InstructionSet set = detail::checked(options).instruction_set;
  const auto hash = [policy = partitioner.policy()](const KeyOf<Keys>& key) { return policy.hash(key); };
  detail::for_each_hashed_batch(column, hash, [&](const detail::HashedRows& rows) {
    detail::check_not_cancelled(options);
    std::uint32_t* const chosen = &partitions[rows.first];
    detail::run_kernel(set, [chosen, &partitioner, &rows](auto /*isa*/) JOINERY_INLINE {
      detail::for_each_row(rows.size, [chosen, partitioner, &rows](std::size_t i) JOINERY_INLINE {
        chosen[i] = partitioner.partition_of_hash(rows.hashes[i]);
      });
    });
    rows.nulls.for_each([&](std::size_t i) { chosen[i] = partitioner.null_partition(); });
  });
}

// The ids of the column's rows, grouped by partition. It takes 4 more bytes a row while it runs.
template <class Key, class Hasher, KeysOf<Key> Keys>
PartitionedRows group_by_partition(const Partitioner<Key, Hasher>& partitioner, const Keys& keys,
                                   const Options& options = {}) {
  const ColumnOf<Keys> column = detail::host_column(keys);
  detail::check_row_count(column.size(), "partitioned");
  std::pmr::memory_resource* const memory = detail::checked(options).memory;
  const detail::Buffer<std::uint32_t> partitions(column.size(), memory);
  joinery::assign_partitions(partitioner, column, {partitions.data(), partitions.size()}, options);

  // offsets[p + 1] counts a partition's rows, then becomes its cursor, and so ends as the next one's start.
  PartitionedRows grouped{Vector<std::uint32_t>(column.size(), memory),
                          Vector<std::uint32_t>(std::size_t{partitioner.count()} + 2, 0, memory)};
  const std::span<std::uint32_t> cursors(grouped.offsets.data() + 1, grouped.offsets.size() - 1);
  for (const std::uint32_t partition : partitions) ++cursors[partition];
  std::uint32_t start = 0;
  for (std::uint32_t& cursor : cursors) start += std::exchange(cursor, start);
  for (std::size_t position = 0; position < column.size(); ++position) {
    grouped.rows[cursors[partitions[position]]++] = detail::row_id(column, position);
  }
  return grouped;
}

}  // namespace joinery
