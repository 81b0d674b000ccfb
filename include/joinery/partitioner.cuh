// Partitions a column on the GPU, exactly as partitioner.hpp does on the CPU.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <joinery/core/partitioner.hpp>
#include <joinery/gpu/keys/column.cuh>
#include <joinery/gpu/runtime/output.cuh>
#include <joinery/gpu/runtime/sort.cuh>

namespace joinery {

// Partition p is rows[offsets[p], offsets[p + 1]), in the column's order. The null partition is the last.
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
  std::uint32_t* rows;  // May be null.
  ColumnFault* fault;   // So may this.

  __device__ void operator()(std::uint32_t position) const {
    const bool can_read = gpu::is_well_formed(column, position, fault);
    if (rows != nullptr) rows[position] = can_read || !Selects<Keys> ? detail::row_id(column, position) : no_row;
    if (!can_read || column.is_null(position)) {
      partitions[position] = can_read ? partitioner.null_partition() : 0;
      return;
    }
    const Key key = column[position];
    gpu::require_device_functions(partitioner.policy(), key);
    partitions[position] = partitioner.partition_of(key);
  }
};

template <class Key, class Hasher, Column Keys>
void assign_partitions(const Queue& queue, const Partitioner<Key, Hasher>& partitioner, const Keys& keys,
                       std::uint32_t* partitions, std::uint32_t* rows, DeviceJoinStatus* status) {
  const DeviceColumn<Keys> column(queue, keys);
  if (status != nullptr) queue.fill(status, 1, 0);
  ColumnFault* const fault = status != nullptr ? &status->fault : nullptr;
  for_each(queue, keys.size(), AssignPartition<Key, Hasher, Keys>{partitioner, column.get(), partitions, rows, fault});
}

// A search for each partition needs no atomics, which a hot key would serialise.
struct FindPartitionStart {
  const std::uint32_t* sorted_partitions;
  std::uint32_t rows;
  std::uint32_t* offsets;

  __device__ void operator()(std::uint32_t partition) const {
    offsets[partition] =
        detail::partition_point(0, rows, [&](std::uint32_t at) { return sorted_partitions[at] < partition; });
  }
};

}  // namespace detail::gpu

// Neither function waits for the stream, so neither can throw for a malformed row. Such a row goes to partition 0,
// whose join then throws. If `status` is given, in device memory, it gets the fault at once.

// Writes the partition of each position of the column.
template <class Key, class Hasher, KeysOf<Key> Keys>
void assign_partitions_async(const Partitioner<Key, Hasher>& partitioner, Keys&& keys,
                             cuda::std::span<std::uint32_t> partitions, cuda::stream_ref stream,
                             DeviceResource* resource = default_device_resource(), DeviceJoinStatus* status = nullptr) {
  namespace gpu = detail::gpu;
  const auto column = gpu::borrowed_column<Keys>(keys, "partitioned");
  detail::check_same_length(column.size(), partitions.size(), "the keys and their partitions");
  gpu::assign_partitions({stream.get(), gpu::checked_resource(resource), false}, partitioner, column, partitions.data(),
                         nullptr, status);
}

// The ids of the column's rows, grouped by partition. Takes 13 more bytes a row while it runs.
template <class Key, class Hasher, KeysOf<Key> Keys>
DevicePartitionedRows group_by_partition_async(const Partitioner<Key, Hasher>& partitioner, Keys&& keys,
                                               cuda::stream_ref stream,
                                               DeviceResource* resource = default_device_resource(),
                                               DeviceJoinStatus* status = nullptr) {
  namespace gpu = detail::gpu;
  const auto column = gpu::borrowed_column<Keys>(keys, "partitioned");
  const gpu::Queue queue{stream.get(), gpu::checked_resource(resource), false};
  const std::uint32_t size = gpu::narrow(column.size());
  auto partitions = queue.allocate<std::uint32_t>(size);
  auto rows = queue.allocate<std::uint32_t>(size);
  gpu::assign_partitions(queue, partitioner, column, partitions.data(), rows.data(), status);
  gpu::sort_by_key(queue, partitions.data(), rows.data(), size,
                   static_cast<unsigned>(std::bit_width(partitioner.null_partition())));

  auto offsets = queue.allocate<std::uint32_t>(std::size_t{partitioner.count()} + 2);
  gpu::for_each(queue, offsets.size(), gpu::FindPartitionStart{partitions.data(), size, offsets.data()});
  return {std::move(rows), std::move(offsets)};
}

}  // namespace joinery
