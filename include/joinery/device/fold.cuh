// A parallel fold of an index range into a few sums and maxima.
#pragma once

#include <cstdint>

#include <cub/block/block_reduce.cuh>

#include <joinery/device/buffer.cuh>
#include <joinery/device/launch.cuh>

namespace joinery::detail::gpu {

// A summary is a struct of the fields below, all neutral at zero bytes, with a member merge(other, step) that calls
// step(own_field, other_field) for each of them.

struct Sum {
  AtomicWord value;
};

struct Largest {
  AtomicWord value;

  __host__ __device__ void include(AtomicWord other) { value = greater(value, other); }
};

struct Smallest {
  Largest complement;

  __host__ __device__ void include(AtomicWord other) { complement.include(~other); }
  [[nodiscard]] __host__ __device__ AtomicWord value() const { return ~complement.value; }
};

struct Flag {
  Largest raised;

  __host__ __device__ void raise_if(bool condition) { raised.include(condition ? 1 : 0); }
  [[nodiscard]] __host__ __device__ bool is_raised() const { return raised.value != 0; }
};

/// Merges a field of each thread's summary into the total. Field by field, a block needs few registers for it.
struct MergeBlockInto {
  struct Add {
    __device__ AtomicWord operator()(AtomicWord a, AtomicWord b) const { return a + b; }
  };

  struct Maximum {
    __device__ AtomicWord operator()(AtomicWord a, AtomicWord b) const { return greater(a, b); }
  };

  __device__ void operator()(Sum& total, Sum own) const {
    if (const AtomicWord sum = reduce(own.value, Add{}); sum != 0) atomicAdd(&total.value, sum);
  }

  __device__ void operator()(Largest& total, Largest own) const {
    if (const AtomicWord largest = reduce(own.value, Maximum{}); largest != 0) atomicMax(&total.value, largest);
  }

  __device__ void operator()(Smallest& total, Smallest own) const { (*this)(total.complement, own.complement); }
  __device__ void operator()(Flag& total, Flag own) const { (*this)(total.raised, own.raised); }

  /// The block's result in its first thread, and 0 in the others.
  template <class Combine>
  __device__ static AtomicWord reduce(AtomicWord own, Combine combine) {
    using Reduce = cub::BlockReduce<AtomicWord, block_threads>;
    __shared__ typename Reduce::TempStorage storage;
    const AtomicWord result = Reduce(storage).Reduce(own, combine);
    __syncthreads();  // The next field reuses the storage.
    return threadIdx.x == 0 ? result : 0;
  }
};

template <class Body>
__global__ void __launch_bounds__(block_threads)
    fold_kernel(std::uint64_t size, const Body body, typename Body::Summary* total) {
  typename Body::Summary own{};
  for (std::uint64_t i = thread_index(); i < size; i += thread_count()) body(narrow(i), own);
  total->merge(own, MergeBlockInto{});
}

/// Calls `body(i, summary)` for each i below `size`, and merges the summaries into `*total` on the device.
template <class Body>
void fold_into(const Queue& queue, std::uint32_t size, const Body& body, typename Body::Summary* total) {
  launch(queue, fold_kernel<Body>, looping_blocks(size), size, body, total);
}

/// The merged summaries, on the host. Waits for the stream.
template <class Body>
typename Body::Summary fold(const Queue& queue, std::uint32_t size, const Body& body) {
  auto total = queue.filled<typename Body::Summary>(1, 0);
  fold_into(queue, size, body, total.data());
  return queue.read(total.data());
}

}  // namespace joinery::detail::gpu
