// Device memory: allocation in stream order, copies and fills.
#include <cstdlib>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "runtime.hpp"
#include "sanitizer.hpp"

namespace cuda_host {
namespace {

constexpr std::size_t alignment = 256;
constexpr std::size_t capacity_bytes = std::size_t{8} << 30;

/// Shared by the queued work that begins and ends its life, so that a graph can replay both.
struct Allocation {
  std::unique_ptr<void, decltype(&std::free)> memory;
  std::size_t bytes;
  bool made_in_capture;
};

struct Heap {
  std::map<const void*, std::shared_ptr<Allocation>, std::greater<>> held_by_host;
  std::set<std::shared_ptr<Allocation>> alive_on_device;
  std::map<const void*, std::size_t, std::greater<>> pinned_bytes;
};

Heap& heap() {
  static Heap instance;
  return instance;
}

void allow_access(const Allocation& allocation, bool allowed) {
  const auto mark = allowed ? __asan_unpoison_memory_region : __asan_poison_memory_region;
  if (mark != nullptr) mark(allocation.memory.get(), allocation.bytes);
}

void begin_life(const std::shared_ptr<Allocation>& allocation) {
  if (!heap().alive_on_device.insert(allocation).second) {
    undefined_behaviour("a graph is launched again while memory that it allocated is still live");
  }
  allow_access(*allocation, true);
  fill_with_garbage(allocation->memory.get(), allocation->bytes);
}

void end_life(const std::shared_ptr<Allocation>& allocation) {
  if (heap().alive_on_device.erase(allocation) == 0) {
    undefined_behaviour("memory is freed on a stream that did not wait for its allocation");
  }
  fill_with_garbage(allocation->memory.get(), allocation->bytes);
  allow_access(*allocation, false);
}

/// Returns null when memory has run out.
std::shared_ptr<Allocation> allocate(std::size_t bytes, bool in_capture) {
  Counters& counters = runtime().counters;
  void* memory = nullptr;
  if (failure_strikes(ScopedFailure::allocation) || bytes > capacity_bytes - counters.live_bytes ||
      posix_memalign(&memory, alignment, bytes) != 0) {
    return nullptr;
  }
  ++counters.allocations;
  counters.live_bytes += bytes;
  counters.peak_bytes = std::max(counters.peak_bytes, counters.live_bytes);
  auto allocation = std::make_shared<Allocation>(Allocation{{memory, &std::free}, bytes, in_capture});
  allow_access(*allocation, false);
  return heap().held_by_host[memory] = allocation;
}

bool on_device(const void* pointer, std::size_t bytes) {
  const auto found = heap().held_by_host.lower_bound(pointer);
  if (found == heap().held_by_host.end()) return false;
  const auto offset = reinterpret_cast<std::uintptr_t>(pointer) - reinterpret_cast<std::uintptr_t>(found->first);
  return offset + bytes <= found->second->bytes;
}

bool is_pinned(const void* pointer) {
  const auto found = heap().pinned_bytes.lower_bound(pointer);
  return found != heap().pinned_bytes.end() &&
         reinterpret_cast<std::uintptr_t>(pointer) - reinterpret_cast<std::uintptr_t>(found->first) < found->second;
}

/// Outside a capture of its own stream, allocating or freeing is a call that other captures may forbid.
cudaError_t check_pool_call(cudaStream_t stream) {
  return is_capturing(stream) ? cudaSuccess : check_against_captures();
}

}  // namespace

void fill_with_garbage(void* memory, std::size_t bytes) {
  if (bytes != 0) std::memset(memory, 0xa5, bytes);
}

DeviceAccess::DeviceAccess() {
  for (const auto& allocation : heap().alive_on_device) allow_access(*allocation, true);
}

DeviceAccess::~DeviceAccess() {
  for (const auto& allocation : heap().alive_on_device) allow_access(*allocation, false);
}

}  // namespace cuda_host

using namespace cuda_host;

// Freed memory goes straight back to the host, where the sanitizers watch it, so there is no pool to tune.
cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int /*device*/) {
  *pool = nullptr;
  return cudaSuccess;
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t /*pool*/, cudaMemPoolAttr /*attribute*/, void* /*value*/) {
  return cudaSuccess;
}

cudaError_t cudaMallocAsync(void** pointer, std::size_t bytes, cudaStream_t stream) {
  return reliable_call([&] {
    *pointer = nullptr;
    if (!runtime().device.has_memory_pools) return cudaErrorNotSupported;
    if (const cudaError_t refusal = check_pool_call(stream); refusal != cudaSuccess || bytes == 0) return refusal;
    const auto allocation = allocate(bytes, is_capturing(stream));
    if (!allocation) return cudaErrorMemoryAllocation;
    enqueue(stream, [=] { begin_life(allocation); });
    *pointer = allocation->memory.get();
    return cudaSuccess;
  });
}

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
  return reliable_call([&] {
    if (const cudaError_t refusal = check_pool_call(stream); refusal != cudaSuccess || pointer == nullptr) {
      return refusal;
    }
    const auto held = heap().held_by_host.extract(pointer);
    if (!held) undefined_behaviour("a pointer is freed that is not a live allocation");
    const auto& allocation = held.mapped();
    if (is_capturing(stream) && !allocation->made_in_capture) {
      undefined_behaviour("a capture frees memory from outside its graph");
    }
    runtime().counters.live_bytes -= allocation->bytes;
    // A graph that was never launched has not begun the lives of its allocations.
    enqueue(stream, [=] {
      if (!allocation->made_in_capture || heap().alive_on_device.contains(allocation)) {
        end_life(allocation);
      }
    });
    return cudaSuccess;
  });
}

cudaError_t cudaMalloc(void** pointer, std::size_t bytes) {
  return reliable_call([&] {
    *pointer = nullptr;
    if (const cudaError_t refusal = check_against_captures(); refusal != cudaSuccess || bytes == 0) return refusal;
    const auto allocation = allocate(bytes, false);
    if (!allocation) return cudaErrorMemoryAllocation;
    const DeviceAccess access;
    begin_life(allocation);
    *pointer = allocation->memory.get();
    return cudaSuccess;
  });
}

cudaError_t cudaFree(void* pointer) {
  return reliable_call([&] {
    if (const cudaError_t status = finish_all_streams(); status != cudaSuccess) return status;
    cudaFreeAsync(pointer, nullptr);
    return finish_all_streams();
  });
}

cudaError_t cudaHostRegister(void* pointer, std::size_t bytes, unsigned /*flags*/) {
  return reliable_call([&] {
    if (const cudaError_t refusal = check_against_captures(); refusal != cudaSuccess) return refusal;
    return heap().pinned_bytes.emplace(pointer, bytes).second ? cudaSuccess : cudaErrorHostMemoryAlreadyRegistered;
  });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  return fallible_call([&] {
    const cudaMemoryType type = on_device(pointer, 1) ? cudaMemoryTypeDevice
                                : is_pinned(pointer)  ? cudaMemoryTypeHost
                                                      : cudaMemoryTypeUnregistered;
    *attributes = {type, 0, type != cudaMemoryTypeUnregistered ? const_cast<void*>(pointer) : nullptr, nullptr};
    return cudaSuccess;
  });
}

cudaError_t cudaMemsetAsync(void* target, int value, std::size_t bytes, cudaStream_t stream) {
  return fallible_call([&] {
    if (bytes == 0) return cudaSuccess;
    if (!on_device(target, bytes)) return cudaErrorInvalidValue;
    enqueue(stream, [=] { std::memset(target, value, bytes); });
    return cudaSuccess;
  });
}

cudaError_t cudaMemcpyAsync(void* target, const void* source, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return fallible_call([&] {
    if (bytes == 0) return cudaSuccess;
    const bool from_device = on_device(source, bytes);
    if (kind != cudaMemcpyDefault && (from_device != (kind != cudaMemcpyHostToDevice) ||
                                      on_device(target, bytes) != (kind != cudaMemcpyDeviceToHost))) {
      return cudaErrorInvalidValue;
    }
    if (kind == cudaMemcpyDeviceToHost && !is_pinned(target) && !is_idle(stream)) ++runtime().counters.blocking_copies;
    if (from_device || is_capturing(stream)) {
      enqueue(stream, [=] { std::memcpy(target, source, bytes); });
    } else {
      // The driver stages pageable memory before it returns.
      const auto* first = static_cast<const char*>(source);
      enqueue(stream,
              [=, staged = std::vector<char>(first, first + bytes)] { std::memcpy(target, staged.data(), bytes); });
    }
    return cudaSuccess;
  });
}

cudaError_t cudaMemcpy(void* target, const void* source, std::size_t bytes, cudaMemcpyKind kind) {
  const cudaError_t status = cudaMemcpyAsync(target, source, bytes, kind, nullptr);
  return status == cudaSuccess ? cudaStreamSynchronize(nullptr) : status;
}
