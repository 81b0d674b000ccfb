// Partitions a column on the GPU, exactly as partitioner.hpp does on the CPU.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <joinery/device/algorithms.cuh>
#include <joinery/device/column.cuh>
#include <joinery/device/key_reader.cuh>
#include <joinery/routing/partitioner.hpp>

namespace joinery {

/// Partition p is rows[offsets[p], offsets[p + 1]), in the column's order. The null partition is the last.
struct DevicePartitionedRows {
  DeviceBuffer<std::uint32_t> rows;
  DeviceBuffer<std::uint32_t> offsets;
};

namespace detail::gpu {

template <class Key, class Hasher, Column Keys>
struct AssignPartition {
  Partitioner<Key, Hasher> partitioner;
  Keys column;
  std::uint32_t* partitions;
  std::uint32_t* rows;  // may be null

  __device__ void operator()(std::uint32_t position) const {
    if (rows != nullptr) rows[position] = detail::row_id(column, position);
    if (column.is_null(position)) {
      partitions[position] = partitioner.null_partition();
      return;
    }
    const Key key = column[position];
    gpu::require_device_functions(partitioner.policy(), key);
    partitions[position] = partitioner.partition_of(key);
  }
};

template <class Key, class Hasher, Column Keys>
void assign_partitions(const Queue& queue, const Partitioner<Key, Hasher>& partitioner, const Keys& keys,
                       std::uint32_t* partitions, std::uint32_t* rows) {
  const DeviceColumn<Keys> column(queue, keys);
  for_each(queue, keys.size(), AssignPartition<Key, Hasher, Keys>{partitioner, column.get(), partitions, rows});
}

/// A search for each partition needs no atomics, which a hot key would serialise.
struct FindPartitionStart {
  const std::uint32_t* sorted_partitions;
  std::uint32_t rows;
  std::uint32_t* offsets;

  __device__ void operator()(std::uint32_t partition) const {
    std::uint32_t start = 0;
    for (std::uint32_t step = 1U << 31; step != 0; step /= 2) {
      if (step <= rows - start && sorted_partitions[start + step - 1] < partition) start += step;
    }
    offsets[partition] = start;
  }
};

}  // namespace detail::gpu

/// Writes the partition of each position of the column. Never waits for the stream.
template <class Key, class Hasher, KeysOf<Key> Keys>
void assign_partitions_async(const Partitioner<Key, Hasher>& partitioner, const Keys& keys,
                             cuda::std::span<std::uint32_t> partitions, cuda::stream_ref stream,
                             DeviceResource* resource = default_device_resource()) {
  const auto column = detail::gpu::checked_column(keys, "partitioned");
  detail::check_same_length(column.size(), partitions.size(), "the keys and their partitions");
  detail::require(resource != nullptr, "joinery: the device resource is null");
  detail::gpu::assign_partitions({stream.get(), resource}, partitioner, column, partitions.data(), nullptr);
}

/// The ids of the column's rows, grouped by partition. Never waits, and takes 13 more bytes a row while it runs.
template <class Key, class Hasher, KeysOf<Key> Keys>
DevicePartitionedRows group_by_partition_async(const Partitioner<Key, Hasher>& partitioner, const Keys& keys,
                                               cuda::stream_ref stream,
                                               DeviceResource* resource = default_device_resource()) {
  namespace gpu = detail::gpu;
  const auto column = gpu::checked_column(keys, "partitioned");
  detail::require(resource != nullptr, "joinery: the device resource is null");
  const gpu::Queue queue{stream.get(), resource};
  auto partitions = queue.allocate<std::uint32_t>(column.size());
  auto rows = queue.allocate<std::uint32_t>(column.size());
  gpu::assign_partitions(queue, partitioner, column, partitions.data(), rows.data());
  gpu::sort_pairs(queue, partitions, rows, 32 - std::countl_zero(partitioner.null_partition()));

  auto offsets = queue.allocate<std::uint32_t>(std::size_t{partitioner.count()} + 2);
  gpu::for_each(queue, offsets.size(),
                gpu::FindPartitionStart{partitions.data(), gpu::narrow(column.size()), offsets.data()});
  return {std::move(rows), std::move(offsets)};
}

}  // namespace joinery
