#pragma once

#include <cstdio>
#include <cstdlib>

#include <cuda_runtime_api.h>

namespace joinery::examples {

/// Ends a program that finds no GPU: with 77, which CTest reports as skipped, or with a failure if the environment
/// variable JOINERY_REQUIRE_GPU is set.
inline void exit_unless_device_present() {
  int devices = 0;
  const cudaError_t status = cudaGetDeviceCount(&devices);
  if (status == cudaSuccess && devices > 0) return;
  const bool required = std::getenv("JOINERY_REQUIRE_GPU") != nullptr;
  std::fprintf(stderr, "%s: no CUDA device (%s)\n", required ? "Failed" : "Skipped", cudaGetErrorString(status));
  std::exit(required ? EXIT_FAILURE : 77);
}

}  // namespace joinery::examples
