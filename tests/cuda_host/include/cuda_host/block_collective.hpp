// What CUB's block-wide algorithms share.
#pragma once

#include <cuda_runtime.h>

namespace cuda_host {

/// No barrier follows the reads of `values`, so reusing the storage without one goes wrong, as it
/// does on a device.
template <class T, int Threads>
struct BlockStorage {
  T values[static_cast<std::size_t>(Threads)];

  /// Leaves each thread's inclusive prefix in `values`.
  template <class Operation>
  void scan(T input, Operation operation) {
    if (blockDim.x != Threads) undefined_behaviour("a CUB collective has the wrong block size");
    values[threadIdx.x] = input;
    if (__syncthreads_count(1) != Threads) undefined_behaviour("a thread missed a CUB collective");
    if (threadIdx.x == 0) {
      for (int i = 1; i < Threads; ++i) values[i] = operation(values[i - 1], values[i]);
    }
    __syncthreads();
  }

  T total() const { return values[Threads - 1]; }
};

}  // namespace cuda_host
