// Launching kernels, a parallel loop over indices, and the arithmetic that kernels share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <joinery/core/bisection.hpp>
#include <joinery/gpu/runtime/limits.cuh>
#include <joinery/gpu/runtime/queue.cuh>

namespace joinery::detail::gpu {

// CUDA's 64-bit atomics take this type, which std::uint64_t need not be.
using AtomicWord = unsigned long long;

inline constexpr unsigned block_threads = 256;
inline constexpr unsigned warp_threads = 32;
inline constexpr unsigned all_lanes = ~0U;

__host__ __device__ constexpr std::uint64_t divide_up(std::uint64_t dividend, std::uint64_t divisor) {
  return dividend / divisor + (dividend % divisor != 0 ? 1 : 0);
}

__host__ __device__ constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t multiple) {
  return divide_up(value, multiple) * multiple;
}

// For a value that is known to fit.
__host__ __device__ constexpr std::uint32_t narrow(std::uint64_t value) { return static_cast<std::uint32_t>(value); }

// Kernels cannot call std::min and std::max.
template <class T>
__host__ __device__ constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
__host__ __device__ constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

// Nor can they index a std::array.
template <class T, std::size_t size>
using Array = T[size];  // NOLINT(modernize-avoid-c-arrays)

// Which of the ranges from `first` up to `end` holds a position, given their ascending starts.
template <class Start>
__device__ std::uint32_t range_holding(std::uint64_t position, const Start* starts, std::uint32_t first,
                                       std::uint32_t end) {
  return detail::partition_point(first + 1, end, [&](std::uint32_t range) { return starts[range] <= position; }) - 1;
}

struct Grid {
  std::uint64_t blocks;
  unsigned threads = block_threads;
  std::size_t shared_bytes = 0;
};

// For a kernel that loops over its input: enough blocks to fill any current device several times over.
constexpr Grid looping_grid(std::uint64_t threads) {
  return {lesser<std::uint64_t>(divide_up(threads, block_threads), 4096)};
}

extern __shared__ std::uint64_t dynamic_shared_memory[];  // NOLINT(modernize-avoid-c-arrays)

template <class T>
__device__ T* shared_memory() {
  return reinterpret_cast<T*>(dynamic_shared_memory);
}

template <class... Parameters>
void launch(const Queue& queue, void (*kernel)(Parameters...), Grid grid,
            const std::type_identity_t<Parameters>&... arguments) {
  if (grid.blocks == 0) return;
  if (grid.shared_bytes + static_shared_bytes > (48 << 10)) {
    // Always the device's most, so that threads which launch the same kernel cannot lower each other's.
    const int most = device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin) - static_cast<int>(static_shared_bytes);
    call_cuda("asking for shared memory",
              [&] { return cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most); });
  }
  cudaLaunchConfig_t config = {};
  config.gridDim = dim3(narrow(grid.blocks));
  config.blockDim = dim3(grid.threads);
  config.dynamicSmemBytes = grid.shared_bytes;
  config.stream = queue.stream;
  call_cuda("launching a kernel", [&] { return cudaLaunchKernelEx(&config, kernel, arguments...); });
}

__device__ inline std::uint64_t thread_index() { return std::uint64_t{blockIdx.x} * block_threads + threadIdx.x; }
__device__ inline std::uint64_t thread_count() { return std::uint64_t{gridDim.x} * block_threads; }
__device__ inline unsigned lane_index() { return threadIdx.x % warp_threads; }
__device__ inline unsigned warp_index() { return threadIdx.x / warp_threads; }

__device__ inline void prefetch_to_l2([[maybe_unused]] const void* global) {
#ifdef __CUDA_ARCH__
  asm volatile("prefetch.global.L2 [%0];" ::"l"(global));
#endif
}

// A block's threads call use(i, read(i)) for each i below `size`. Each starts several reads before it uses the first,
// which the compiler does not arrange in a plain loop. So that none needs a branch, some read the last value again.
template <unsigned threads, unsigned in_flight, class Read, class Use>
__device__ void for_each_read(std::uint32_t size, const Read& read, const Use& use) {
#pragma unroll 1
  for (std::uint32_t first = threadIdx.x; first < size; first += in_flight * threads) {
    Array<decltype(read(first)), in_flight> values;
#pragma unroll
    for (unsigned i = 0; i < in_flight; ++i) values[i] = read(lesser(first + i * threads, size - 1));
#pragma unroll
    for (unsigned i = 0; i < in_flight; ++i) {
      if (first + i * threads < size) use(first + i * threads, values[i]);
    }
  }
}

template <class Body>
__global__ void __launch_bounds__(block_threads) for_each_kernel(std::uint64_t size, const Body body) {
  if (thread_index() < size) body(narrow(thread_index()));
}

// Calls body(i) for each 32-bit i below `size`, which is at most 2^32.
template <class Body>
void for_each(const Queue& queue, std::uint64_t size, const Body& body) {
  launch(queue, for_each_kernel<Body>, {divide_up(size, block_threads)}, size, body);
}

}  // namespace joinery::detail::gpu
