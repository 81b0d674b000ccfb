// What the peers share. They have a hash of their own, so that a change to Joinery's does not move the baseline.
#pragma once

#include <cstdint>

#include <joinery/core/errors.hpp>

#include "gpu/common/keys.cuh"

namespace joinery::bench {

__device__ inline std::uint32_t peer_hash(Key32 x) {
  x = (x ^ (x >> 16)) * 0x7feb352dU;
  x = (x ^ (x >> 15)) * 0x846ca68bU;
  return x ^ (x >> 16);
}

__device__ inline std::uint32_t peer_hash(Key64 x) { return static_cast<std::uint32_t>(mix(x) >> 32); }

__device__ inline Key32 compare_and_swap(Key32* word, Key32 expected, Key32 value) {
  return atomicCAS(word, expected, value);
}

__device__ inline Key64 compare_and_swap(Key64* word, Key64 expected, Key64 value) {
  return atomicCAS(reinterpret_cast<gpu::AtomicWord*>(word), gpu::AtomicWord{expected}, gpu::AtomicWord{value});
}

struct PairWriter {
  Row* probe_rows;
  Row* build_rows;
};

}  // namespace joinery::bench
