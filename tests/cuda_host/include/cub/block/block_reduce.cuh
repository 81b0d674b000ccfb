#pragma once

#include <cuda_host/block_collective.hpp>

namespace cub {

template <class T, int Threads>
class BlockReduce {
 public:
  using TempStorage = cuda_host::BlockStorage<T, Threads>;

  explicit BlockReduce(TempStorage& storage) : storage_(storage) {}

  /// Only thread 0 gets the result.
  template <class Operation>
  T Reduce(T input, Operation operation) {
    storage_.scan(input, operation);
    return threadIdx.x == 0 ? storage_.total() : input;
  }

 private:
  TempStorage& storage_;
};

}  // namespace cub
