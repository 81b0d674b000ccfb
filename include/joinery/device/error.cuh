// How failures on the device reach the caller.
#pragma once

#include <stdexcept>
#include <string>

#include <cuda_runtime.h>

namespace joinery {

/// A call into the CUDA runtime or CUB failed.
class CudaError : public std::runtime_error {
 public:
  CudaError(cudaError_t code, const char* action)
      : std::runtime_error(std::string("joinery: CUDA failed while ") + action + ": " + cudaGetErrorString(code)),
        code_(code) {}

  [[nodiscard]] cudaError_t code() const noexcept { return code_; }

 private:
  cudaError_t code_;
};

namespace detail::gpu {

/// The runtime also keeps a failure as its last error, where CUB would find it and blame its own next launch.
inline void forget_last_error() noexcept { static_cast<void>(cudaGetLastError()); }

inline void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  forget_last_error();
  throw CudaError(status, action);
}

}  // namespace detail::gpu
}  // namespace joinery
