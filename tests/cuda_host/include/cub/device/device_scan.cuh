#pragma once

#include <cuda_host/cub_call.hpp>

namespace cub {

struct DeviceScan {
  template <class Input, class Output, class Operation, class Initial, class Count>
  static cudaError_t ExclusiveScan(void* scratch, std::size_t& bytes, Input input, Output output, Operation operation,
                                   Initial initial, Count items, cudaStream_t stream = nullptr) {
    return cuda_host::cub_call(scratch, bytes, cuda_host::tile_state_bytes(items), stream, [=] {
      cuda_host::Accumulator<Operation, Initial, Input> sum = initial;
      for (std::ptrdiff_t i = 0; i < static_cast<std::ptrdiff_t>(items); ++i) {
        output[i] = std::exchange(sum, operation(sum, input[i]));
      }
    });
  }

  template <class Input, class Output, class Count>
  static cudaError_t ExclusiveSum(void* scratch, std::size_t& bytes, Input input, Output output, Count items,
                                  cudaStream_t stream = nullptr) {
    return ExclusiveScan(scratch, bytes, input, output, std::plus<>{}, cuda_host::ValueOf<Input>{}, items, stream);
  }

  template <class Input, class Output, class Operation, class Count>
  static cudaError_t InclusiveScan(void* scratch, std::size_t& bytes, Input input, Output output, Operation operation,
                                   Count items, cudaStream_t stream = nullptr) {
    return cuda_host::cub_call(scratch, bytes, cuda_host::tile_state_bytes(items), stream, [=] {
      cuda_host::Accumulator<Operation, cuda_host::ValueOf<Input>, Input> sum{};
      for (std::ptrdiff_t i = 0; i < static_cast<std::ptrdiff_t>(items); ++i) {
        output[i] = sum = i == 0 ? input[i] : operation(sum, input[i]);
      }
    });
  }
};

}  // namespace cub
