#pragma once

#include <cuda_host/cub_call.hpp>

namespace cub {

struct DeviceSelect {
  template <class Input, class Output, class SelectedCount, class Predicate>
  static cudaError_t If(void* scratch, std::size_t& bytes, Input input, Output output, SelectedCount selected_count,
                        std::int64_t items, Predicate selects, cudaStream_t stream = nullptr) {
    return cuda_host::cub_call(scratch, bytes, cuda_host::tile_state_bytes(items), stream, [=] {
      std::int64_t selected = 0;
      for (std::int64_t i = 0; i < items; ++i) {
        if (selects(input[i])) output[selected++] = input[i];
      }
      *selected_count = static_cast<cuda_host::ValueOf<SelectedCount>>(selected);
    });
  }
};

}  // namespace cub
