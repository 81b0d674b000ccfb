// The two device-wide algorithms that Joinery takes from CUB.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <cuda/std/functional>

#include <joinery/device/buffer.cuh>
#include <joinery/device/error.cuh>

namespace joinery::detail::gpu {

// Upper bounds on CUB's temporary storage, for footprints that must be known without a device. A scan keeps 16 bytes
// for each tile of 500 values or more; a sort keeps 1 KiB for each tile of 2,000 or more.
constexpr std::uint64_t scan_scratch_bytes(std::uint64_t values) { return 2048 + values / 32; }
constexpr std::uint64_t sort_scratch_bytes(std::uint64_t pairs) { return 16384 + pairs / 2; }

template <class Call>
void call_with_scratch(const Queue& queue, const char* action, Call call) {
  std::size_t bytes = 0;
  const auto checked_call = [&](void* scratch) {
    forget_last_error();  // The caller, or its resource, may have got over a failure and left it there.
    check(call(scratch, bytes), action);
  };
  checked_call(nullptr);
  DeviceBuffer<std::byte> scratch = queue.allocate<std::byte>(std::max<std::size_t>(bytes, 1));
  checked_call(scratch.data());
}

/// Replaces each value with the sum of those before it.
template <class T>
void exclusive_scan(const Queue& queue, T* values, std::uint32_t size) {
  call_with_scratch(queue, "scanning", [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceScan::ExclusiveScan(scratch, bytes, values, values, cuda::std::plus<>{}, T{0}, size,
                                          queue.stream);
  });
}

/// Orders pairs by the low `key_bits` bits of their keys, keeping equal keys in order. Needs 8 more bytes a pair.
template <class T>
void sort_pairs(const Queue& queue, DeviceBuffer<T>& keys, DeviceBuffer<T>& values, int key_bits) {
  if (keys.size() < 2 || key_bits == 0) return;
  DeviceBuffer<T> other_keys = queue.allocate<T>(keys.size());
  DeviceBuffer<T> other_values = queue.allocate<T>(keys.size());
  cub::DoubleBuffer<T> key_buffers(keys.data(), other_keys.data());
  cub::DoubleBuffer<T> value_buffers(values.data(), other_values.data());
  call_with_scratch(queue, "sorting", [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(scratch, bytes, key_buffers, value_buffers,
                                           static_cast<std::uint32_t>(keys.size()), 0, key_bits, queue.stream);
  });
  if (key_buffers.Current() != keys.data()) keys.swap(other_keys);
  if (value_buffers.Current() != values.data()) values.swap(other_values);
}

}  // namespace joinery::detail::gpu
