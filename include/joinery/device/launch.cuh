// Kernel launches: one way to start a kernel, and a parallel loop over a plain function of an index.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <cuda_runtime.h>

#include <joinery/device/buffer.cuh>
#include <joinery/device/error.cuh>

namespace joinery::detail::gpu {

/// CUDA's 64-bit atomics take this type, which `std::uint64_t` need not be.
using AtomicWord = unsigned long long;

inline constexpr unsigned block_threads = 256;
inline constexpr unsigned warp_threads = 32;

__host__ __device__ constexpr std::uint64_t divide_up(std::uint64_t dividend, std::uint64_t divisor) {
  return dividend / divisor + (dividend % divisor != 0 ? 1 : 0);
}

/// For a value that is known to fit.
__host__ __device__ constexpr std::uint32_t narrow(std::uint64_t value) { return static_cast<std::uint32_t>(value); }

template <class T>
__host__ __device__ constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
__host__ __device__ constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

/// The blocks for a kernel that loops over its input: enough to fill any current device several times over.
constexpr std::uint32_t looping_blocks(std::uint64_t size) {
  return narrow(lesser<std::uint64_t>(divide_up(size, block_threads), 4096));
}

/// What tuning needs to know of the current device.
struct DeviceShape {
  std::uint64_t l2_bytes = 0;
  std::uint64_t resident_threads = 0;

  static DeviceShape current() {
    int device = 0;
    check(cudaGetDevice(&device), "finding the current device");
    const auto attribute = [device](cudaDeviceAttr name) {
      int value = 0;
      check(cudaDeviceGetAttribute(&value, name, device), "reading a device attribute");
      return static_cast<std::uint64_t>(value);
    };
    return {attribute(cudaDevAttrL2CacheSize),
            attribute(cudaDevAttrMultiProcessorCount) * attribute(cudaDevAttrMaxThreadsPerMultiProcessor)};
  }

  /// The part of L2 that random reads can count on: an H100 keeps its full rate within 20 of its 50 MiB.
  [[nodiscard]] std::uint64_t cached_bytes() const { return l2_bytes * 2 / 5; }
};

template <class... Parameters>
void launch(const Queue& queue, void (*kernel)(Parameters...), std::uint32_t blocks,
            const std::type_identity_t<Parameters>&... arguments) {
  if (blocks == 0) return;
  cudaLaunchConfig_t config = {};
  config.gridDim = dim3(blocks);
  config.blockDim = dim3(block_threads);
  config.stream = queue.stream;
  check(cudaLaunchKernelEx(&config, kernel, arguments...), "launching a kernel");
}

__device__ inline std::uint64_t thread_index() { return std::uint64_t{blockIdx.x} * block_threads + threadIdx.x; }
__device__ inline std::uint64_t thread_count() { return std::uint64_t{gridDim.x} * block_threads; }

template <class Body>
__global__ void __launch_bounds__(block_threads) for_each_kernel(std::uint64_t size, const Body body) {
  if (thread_index() < size) body(narrow(thread_index()));
}

/// Calls `body(i)` for each 32-bit i below `size`, which is at most 2^32.
template <class Body>
void for_each(const Queue& queue, std::uint64_t size, const Body& body) {
  launch(queue, for_each_kernel<Body>, narrow(divide_up(size, block_threads)), size, body);
}

}  // namespace joinery::detail::gpu
