// A memory resource that measures what passes through it.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory_resource>

#include <joinery/cpu/runtime/memory.hpp>

namespace joinery {

// As thread-safe as its upstream. Give one to Options::memory to learn the peak of a whole join.
class MemoryMeter final : public std::pmr::memory_resource {
 public:
  explicit MemoryMeter(std::pmr::memory_resource* upstream = std::pmr::get_default_resource()) : upstream_(upstream) {}

  std::pmr::memory_resource* upstream() const { return upstream_; }
  std::size_t live_bytes() const { return live_.load(std::memory_order_relaxed); }
  std::size_t peak_bytes() const { return peak_.load(std::memory_order_relaxed); }

 private:
  // Out of line, or the compiler guesses that every resource is a meter, and copies these into each caller.
  [[gnu::noinline]] void* do_allocate(std::size_t bytes, std::size_t alignment) override {
    void* const block = detail::allocate_block(upstream_, bytes, alignment);
    const std::size_t live = live_.fetch_add(bytes, std::memory_order_relaxed) + bytes;
    std::size_t peak = peak_bytes();
    while (peak < live && !peak_.compare_exchange_weak(peak, live, std::memory_order_relaxed)) {
    }
    return block;
  }

  [[gnu::noinline]] void do_deallocate(void* block, std::size_t bytes, std::size_t alignment) override {
    live_.fetch_sub(bytes, std::memory_order_relaxed);
    upstream_->deallocate(block, bytes, alignment);
  }

  bool do_is_equal(const std::pmr::memory_resource& other) const noexcept override { return this == &other; }

  std::pmr::memory_resource* upstream_;
  std::atomic<std::size_t> live_ = 0;
  std::atomic<std::size_t> peak_ = 0;
};

}  // namespace joinery
