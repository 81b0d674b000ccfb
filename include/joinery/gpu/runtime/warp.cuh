// What the lanes of a warp do together, and the bits that a thread keeps about its rows. A function that combines the
// values of lanes must be called by all of them.
#pragma once

#include <cstdint>

#include <joinery/core/config.hpp>
#include <joinery/gpu/runtime/launch.cuh>

namespace joinery::detail::gpu {

__device__ inline std::uint32_t count_bits(unsigned bits) { return static_cast<std::uint32_t>(__popc(bits)); }
__device__ inline unsigned lowest_bit(unsigned bits) {
  return static_cast<unsigned>(__ffs(static_cast<int>(bits)) - 1);
}
__device__ inline unsigned earlier_lanes() { return (1U << lane_index()) - 1; }

// The set bit that has `index` set bits below it, if there is one.
__device__ inline unsigned set_bit_at(unsigned bits, unsigned index) {
  unsigned bit = 0;
#pragma unroll
  for (unsigned step = warp_threads / 2; step != 0; step /= 2) {
    if (count_bits(bits << (warp_threads - bit - step)) <= index) bit += step;
  }
  return bit;
}

// One lane's value, of any type that is made of 32-bit words.
template <class T>
__device__ T from_lane(const T& value, unsigned lane) {
  Array<std::uint32_t, sizeof(T) / 4> words;
  memcpy(words, &value, sizeof(T));
  for (std::uint32_t& word : words) word = __shfl_sync(all_lanes, word, static_cast<int>(lane));
  return load<T>(words);
}

// The sum over this lane and those before it.
template <class T>
__device__ T inclusive_warp_sum(T value) {
#pragma unroll
  for (unsigned distance = 1; distance < warp_threads; distance *= 2) {
    const T earlier = __shfl_up_sync(all_lanes, value, distance);
    if (lane_index() >= distance) value += earlier;
  }
  return value;
}

template <class T>
__device__ T warp_sum(T value) {
#pragma unroll
  for (int distance = warp_threads / 2; distance != 0; distance /= 2) {
    value += __shfl_xor_sync(all_lanes, value, distance);
  }
  return value;
}

// The bits that any lane has set.
__device__ inline unsigned warp_or(unsigned bits) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  return __reduce_or_sync(all_lanes, bits);
#else
  for (int distance = warp_threads / 2; distance != 0; distance /= 2) {
    bits |= __shfl_xor_sync(all_lanes, bits, distance);
  }
  return bits;
#endif
}

// Runs lie end to end. A warp walks over them 32 items at a time, and finds the run of each. Empty runs get no number.
//
//   items        | a a a | b | c c c c | d d        A bit marks the last item of each run, so the bits before
//   last items     0 0 1   1   0 0 0 1   0 1        an item count the runs before its own.
class RunWalk {
 public:
  __device__ RunWalk(std::uint32_t first_item, std::uint32_t first_run) : item_(first_item), run_(first_run) {}

  // The run of the next item.
  [[nodiscard]] __device__ std::uint32_t run() const { return run_; }

  // Takes the next 32 items, and returns the run of this lane's. Each lane names the end of some run. Every end within
  // those items must be named at least once, and others are ignored.
  __device__ std::uint32_t next(std::uint32_t run_end) {
    const std::uint32_t last_item = run_end - 1 - item_;
    const unsigned last_items = warp_or(last_item < warp_threads ? 1U << last_item : 0);
    const std::uint32_t own_run = run_ + count_bits(last_items & earlier_lanes());
    item_ += warp_threads;
    run_ += count_bits(last_items);
    return own_run;
  }

 private:
  std::uint32_t item_;
  std::uint32_t run_;
};

// A flag for each of a thread's rows. It stays in registers as long as the loops over it are unrolled.
template <unsigned rows>
struct RowFlags {
  Array<std::uint32_t, (rows + 31) / 32> words = {};

  // Has the flags of the first `count` rows.
  __device__ static RowFlags first(std::uint32_t count) {
    RowFlags flags;
#pragma unroll
    for (unsigned row = 0; row < rows; row += 32) {
      const std::uint32_t in_word = lesser(count, rows) - lesser(count, row);
      flags.words[row / 32] = in_word < 32 ? (1U << in_word) - 1 : ~0U;
    }
    return flags;
  }

  __device__ bool operator[](unsigned row) const { return (words[row / 32] >> row % 32 & 1) != 0; }
  __device__ void set_if(unsigned row, bool condition) { words[row / 32] |= (condition ? 1U : 0U) << row % 32; }
  __device__ void clear_if(unsigned row, bool condition) { words[row / 32] &= ~((condition ? 1U : 0U) << row % 32); }

  __device__ std::uint32_t count() const {
    std::uint32_t set = 0;
    for (const std::uint32_t word : words) set += count_bits(word);
    return set;
  }
};

}  // namespace joinery::detail::gpu
