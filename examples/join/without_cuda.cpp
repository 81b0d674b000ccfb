// Takes the place of on_gpu.cu in a build without nvcc.
#include <stdexcept>
#include <string>

#include "timed_join.hpp"

namespace joinery::examples {

std::string why_no_gpu() { return "this program was built without CUDA"; }

Summary join_on_gpu(std::span<const Key> /*build*/, std::span<const Key> /*probe*/) {
  throw std::runtime_error(why_no_gpu());
}

}  // namespace joinery::examples
