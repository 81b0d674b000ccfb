// Owned device memory, and the stream and resource that go with it.
#pragma once

#include <cstddef>
#include <exception>
#include <limits>
#include <stdexcept>
#include <type_traits>
#include <utility>
#include <vector>

#include <cuda/std/span>
#include <cuda/stream_ref>
#include <cuda_runtime.h>

#include <joinery/core/errors.hpp>
#include <joinery/device/error.cuh>
#include <joinery/device/resource.cuh>

namespace joinery {

/// An uninitialised array in device memory. It is freed on the stream that it was allocated on, which must outlive it.
template <class T>
class DeviceBuffer {
  static_assert(std::is_trivially_copyable_v<T>, "a DeviceBuffer holds trivially copyable values");

 public:
  using value_type = T;

  DeviceBuffer() = default;

  DeviceBuffer(std::size_t size, cuda::stream_ref stream, DeviceResource* resource = default_device_resource())
      : size_(size), capacity_(size), stream_(stream.get()), resource_(resource) {
    if (size > std::numeric_limits<std::size_t>::max() / sizeof(T)) {
      throw std::length_error("joinery: a device buffer of this size has more bytes than an address space");
    }
    if (size == 0) return;
    data_ = static_cast<T*>(resource->allocate(memory_bytes(), stream));
    if (data_ == nullptr) throw AllocationError(memory_bytes(), "a device buffer");
  }

  DeviceBuffer(DeviceBuffer&& other) noexcept { swap(other); }

  DeviceBuffer& operator=(DeviceBuffer&& other) noexcept {
    DeviceBuffer(std::move(other)).swap(*this);
    return *this;
  }

  ~DeviceBuffer() {
    if (data_ != nullptr) resource_->deallocate(data_, memory_bytes(), cuda::stream_ref(stream_));
  }

  [[nodiscard]] T* data() noexcept { return data_; }
  [[nodiscard]] const T* data() const noexcept { return data_; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  [[nodiscard]] std::size_t memory_bytes() const noexcept { return capacity_ * sizeof(T); }
  [[nodiscard]] cuda::std::span<T> span() noexcept { return {data_, size_}; }
  [[nodiscard]] cuda::std::span<const T> span() const noexcept { return {data_, size_}; }

  /// Keeps at most the first `size` values. The memory stays allocated.
  void truncate(std::size_t size) noexcept {
    if (size < size_) size_ = size;
  }

  /// A copy on the host. Waits for the buffer's stream.
  [[nodiscard]] std::vector<T> to_host() const {
    std::vector<T> values(size_);
    if (empty()) return values;
    detail::gpu::check(cudaMemcpyAsync(values.data(), data_, size_ * sizeof(T), cudaMemcpyDeviceToHost, stream_),
                       "copying to the host");
    detail::gpu::check(cudaStreamSynchronize(stream_), "waiting for a copy to the host");
    return values;
  }

  void swap(DeviceBuffer& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
    std::swap(stream_, other.stream_);
    std::swap(resource_, other.resource_);
  }

 private:
  T* data_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
  cudaStream_t stream_ = nullptr;
  DeviceResource* resource_ = nullptr;
};

namespace detail::gpu {

/// The stream that a piece of work goes on, and the resource that its memory comes from.
struct Queue {
  cudaStream_t stream = nullptr;
  DeviceResource* resource = nullptr;

  template <class T>
  [[nodiscard]] DeviceBuffer<T> allocate(std::size_t size) const {
    return DeviceBuffer<T>(size, cuda::stream_ref(stream), resource);
  }

  /// A new buffer with every byte set to `byte`.
  template <class T>
  [[nodiscard]] DeviceBuffer<T> filled(std::size_t size, int byte) const {
    DeviceBuffer<T> buffer = allocate<T>(size);
    fill(buffer.data(), size, byte);
    return buffer;
  }

  template <class T>
  void fill(T* values, std::size_t size, int byte) const {
    if (size != 0) check(cudaMemsetAsync(values, byte, size * sizeof(T), stream), "filling memory");
  }

  template <class T>
  void copy(const T* from, std::size_t size, T* to) const {
    if (size == 0) return;
    check(cudaMemcpyAsync(to, from, size * sizeof(T), cudaMemcpyDeviceToDevice, stream), "copying memory");
  }

  /// Waits for the stream.
  template <class T>
  [[nodiscard]] T read(const T* on_device) const {
    T value;
    check(cudaMemcpyAsync(&value, on_device, sizeof value, cudaMemcpyDeviceToHost, stream), "reading a result");
    wait();
    return value;
  }

  void wait() const { check(cudaStreamSynchronize(stream), "waiting for the stream"); }
};

/// Makes a call that waits do so even if it throws. Its caller may then free what the kernels in flight were using.
class WaitIfThrown {
 public:
  explicit WaitIfThrown(const Queue& queue, bool may_wait = true) : stream_(queue.stream), may_wait_(may_wait) {}
  WaitIfThrown(const WaitIfThrown&) = delete;
  WaitIfThrown& operator=(const WaitIfThrown&) = delete;

  ~WaitIfThrown() {
    if (!may_wait_ || std::uncaught_exceptions() == exceptions_) return;
    if (cudaStreamSynchronize(stream_) != cudaSuccess) forget_last_error();
  }

 private:
  cudaStream_t stream_;
  bool may_wait_;
  int exceptions_ = std::uncaught_exceptions();
};

}  // namespace detail::gpu
}  // namespace joinery
