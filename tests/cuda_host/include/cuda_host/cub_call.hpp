// The calling convention of CUB's device-wide algorithms.
#pragma once

#include <cstddef>
#include <utility>

#include <cuda_host/standard_library.hpp>
#include <cuda_runtime.h>

namespace cuda_host {

/// Without scratch, reports the bytes needed. With it, queues `work`, which clobbers the scratch.
inline cudaError_t cub_call(void* scratch, std::size_t& scratch_bytes, std::size_t needed_bytes, cudaStream_t stream,
                            Work work) {
  // CUB reports, and clears, an error that any earlier call has left behind.
  if (const cudaError_t earlier = cudaGetLastError(); earlier != cudaSuccess) return earlier;
  if (scratch == nullptr) {
    scratch_bytes = needed_bytes;
    return cudaSuccess;
  }
  if (scratch_bytes < needed_bytes) return cudaErrorInvalidValue;
  submit(stream, [=, work = std::move(work)] {
    fill_with_garbage(scratch, needed_bytes);
    work();
  });
  return cudaGetLastError();
}

/// Scratch grows with the input, so that a size asked for fewer items is refused.
template <class Count>
std::size_t tile_state_bytes(Count items) {
  return 256 + static_cast<std::size_t>(items) / 128;
}

}  // namespace cuda_host
