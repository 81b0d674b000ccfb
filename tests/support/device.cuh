// What GPU tests share, on a device and on the emulator. It does not use the library under test.
#pragma once

#include <cstddef>
#include <memory>
#include <stdexcept>
#include <vector>

#include <cuda/std/span>
#include <cuda/stream_ref>
#include <cuda_runtime.h>

namespace joinery::test {

inline void check_cuda(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

/// Does not synchronise with the default stream, so that work sent there by mistake shows.
class Stream {
 public:
  Stream() { check_cuda(cudaStreamCreateWithFlags(&handle_, cudaStreamNonBlocking)); }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() { cudaStreamDestroy(handle_); }

  cudaStream_t get() const { return handle_; }
  operator cuda::stream_ref() const { return handle_; }
  void wait() const { check_cuda(cudaStreamSynchronize(handle_)); }

 private:
  cudaStream_t handle_ = nullptr;
};

/// Uninitialised device memory of exactly this size, usable on any stream. Destruction waits for the device.
template <class T>
class DeviceVector {
 public:
  explicit DeviceVector(std::size_t size = 0) : size_(size) {
    void* memory = nullptr;
    check_cuda(cudaMalloc(&memory, size * sizeof(T)));
    data_.reset(static_cast<T*>(memory));
  }

  T* data() const { return data_.get(); }
  std::size_t size() const { return size_; }
  cuda::std::span<T> span() { return {data(), size_}; }
  cuda::std::span<const T> view() const { return {data(), size_}; }

 private:
  struct Free {
    void operator()(T* memory) const { cudaFree(memory); }
  };

  std::unique_ptr<T, Free> data_;
  std::size_t size_;
};

/// The copy is complete on return.
template <class T>
DeviceVector<T> upload(const std::vector<T>& values) {
  DeviceVector<T> copy(values.size());
  if (values.empty()) return copy;
  check_cuda(cudaMemcpyAsync(copy.data(), values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice, nullptr));
  check_cuda(cudaStreamSynchronize(nullptr));
  return copy;
}

/// Copies anything with `data()` and `size()` on the device. Waits for `stream`, and for no other.
template <class Range>
auto download(const Range& values, cuda::stream_ref stream) {
  using T = std::remove_cvref_t<decltype(*values.data())>;
  std::vector<T> copy(values.size());
  if (!copy.empty()) {
    check_cuda(
        cudaMemcpyAsync(copy.data(), values.data(), copy.size() * sizeof(T), cudaMemcpyDeviceToHost, stream.get()));
  }
  check_cuda(cudaStreamSynchronize(stream.get()));
  return copy;
}

/// Records the work that `enqueue` puts on `stream`. Throws if that work waits, or cannot be captured.
class Graph {
 public:
  template <class Enqueue>
  Graph(cuda::stream_ref stream, Enqueue enqueue) {
    cudaGraph_t graph = nullptr;
    check_cuda(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal));
    try {
      enqueue();
    } catch (...) {
      if (cudaStreamEndCapture(stream.get(), &graph) == cudaSuccess) cudaGraphDestroy(graph);
      throw;
    }
    check_cuda(cudaStreamEndCapture(stream.get(), &graph));
    const cudaError_t status = cudaGraphInstantiate(&executable_, graph, 0);
    cudaGraphDestroy(graph);
    check_cuda(status);
  }
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph() { cudaGraphExecDestroy(executable_); }

  void launch(cuda::stream_ref stream) const { check_cuda(cudaGraphLaunch(executable_, stream.get())); }

 private:
  cudaGraphExec_t executable_ = nullptr;
};

}  // namespace joinery::test
