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

template <bool atomically>
struct MergeField {
  __device__ void operator()(Sum& into, Sum other) const {
    if constexpr (atomically) {
      if (other.value != 0) atomicAdd(&into.value, other.value);
    } else {
      into.value += other.value;
    }
  }

  __device__ void operator()(Largest& into, Largest other) const {
    if constexpr (atomically) {
      if (other.value != 0) atomicMax(&into.value, other.value);
    } else {
      into.include(other.value);
    }
  }

  __device__ void operator()(Smallest& into, Smallest other) const { (*this)(into.complement, other.complement); }
  __device__ void operator()(Flag& into, Flag other) const { (*this)(into.raised, other.raised); }
};

struct MergeSummaries {
  template <class Summary>
  __device__ Summary operator()(Summary into, const Summary& other) const {
    into.merge(other, MergeField<false>{});
    return into;
  }
};

template <class Body>
__global__ void __launch_bounds__(block_threads)
    fold_kernel(std::uint64_t size, const Body body, typename Body::Summary* total) {
  using Summary = typename Body::Summary;
  using Reduce = cub::BlockReduce<Summary, block_threads>;
  __shared__ typename Reduce::TempStorage storage;
  Summary own{};
  for (std::uint64_t i = thread_index(); i < size; i += thread_count()) body(narrow(i), own);
  const Summary of_block = Reduce(storage).Reduce(own, MergeSummaries{});
  if (threadIdx.x == 0) total->merge(of_block, MergeField<true>{});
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
