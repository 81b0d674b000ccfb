#pragma once

#include <cuda_host/cub_call.hpp>

namespace cub {

struct DeviceReduce {
  template <class Input, class Output, class Count, class Operation, class Initial>
  static cudaError_t Reduce(void* scratch, std::size_t& bytes, Input input, Output output, Count items,
                            Operation operation, Initial initial, cudaStream_t stream = nullptr) {
    return cuda_host::cub_call(scratch, bytes, cuda_host::tile_state_bytes(items), stream, [=] {
      cuda_host::Accumulator<Operation, Initial, Input> sum = initial;
      // Backwards, because CUB requires the operation to commute.
      for (auto i = static_cast<std::ptrdiff_t>(items); i-- > 0;) sum = operation(sum, input[i]);
      *output = sum;
    });
  }
};

}  // namespace cub
