#pragma once

#include <cuda_host/cub_call.hpp>

namespace cub {

struct DeviceScan {
  template <class Input, class Output, class Operation, class Initial, class Count>
  static cudaError_t ExclusiveScan(void* scratch, std::size_t& bytes, Input input, Output output, Operation operation,
                                   Initial initial, Count items, cudaStream_t stream = nullptr) {
    return cuda_host::cub_call(scratch, bytes, cuda_host::tile_state_bytes(items), stream, [=] {
      // CUB accumulates in what the operation returns for the initial value and an input, whatever the output's type.
      std::decay_t<decltype(operation(initial, *input))> sum = initial;
      for (std::ptrdiff_t i = 0; i < static_cast<std::ptrdiff_t>(items); ++i) {
        output[i] = std::exchange(sum, operation(sum, input[i]));
      }
    });
  }
};

}  // namespace cub
