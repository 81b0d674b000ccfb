#pragma once

#include <numeric>
#include <vector>

#include <cuda_host/cub_call.hpp>

namespace cub {

template <class T>
struct DoubleBuffer {
  T* d_buffers[2] = {};
  int selector = 0;

  DoubleBuffer() = default;
  DoubleBuffer(T* current, T* alternate) : d_buffers{current, alternate} {}
  T* Current() { return d_buffers[selector]; }
  T* Alternate() { return d_buffers[selector ^ 1]; }
};

class DeviceRadixSort {
 public:
  /// As on a device, the number of passes decides which half holds the result.
  template <std::unsigned_integral Key, class Value, class Count>
  static cudaError_t SortPairs(void* scratch, std::size_t& bytes, DoubleBuffer<Key>& keys, DoubleBuffer<Value>& values,
                               Count items, int begin_bit = 0, int end_bit = sizeof(Key) * 8,
                               cudaStream_t stream = nullptr) {
    const auto size = static_cast<std::size_t>(items);
    const int flip = (end_bit - begin_bit + 7) / 8 % 2;
    const cudaError_t status = cuda_host::cub_call(scratch, bytes, cuda_host::tile_state_bytes(size), stream, [=] {
      const auto order = sorted_order(keys.d_buffers[keys.selector], size, begin_bit, end_bit);
      reorder(order, keys, flip);
      reorder(order, values, flip);
    });
    if (scratch != nullptr && status == cudaSuccess) {
      keys.selector ^= flip;
      values.selector ^= flip;
    }
    return status;
  }

 private:
  using Order = std::vector<std::size_t>;

  template <class Key>
  static Order sorted_order(const Key* keys, std::size_t size, int begin_bit, int end_bit) {
    if (begin_bit < 0 || begin_bit > end_bit || end_bit > std::numeric_limits<Key>::digits) {
      cuda_host::undefined_behaviour("the bits to sort by are outside the key");
    }
    const auto mask = static_cast<Key>((__uint128_t{1} << end_bit) - (__uint128_t{1} << begin_bit));
    Order order(size);
    std::iota(order.begin(), order.end(), std::size_t{0});
    std::stable_sort(order.begin(), order.end(),
                     [=](std::size_t left, std::size_t right) { return (keys[left] & mask) < (keys[right] & mask); });
    return order;
  }

  template <class T>
  static void reorder(const Order& order, DoubleBuffer<T> buffer, int flip) {
    std::ranges::transform(order, buffer.Alternate(), [&](std::size_t position) { return buffer.Current()[position]; });
    if (flip == 0) std::copy_n(buffer.Alternate(), order.size(), buffer.Current());
    buffer.selector ^= flip;
    cuda_host::fill_with_garbage(buffer.Alternate(), order.size() * sizeof(T));
  }
};

}  // namespace cub
