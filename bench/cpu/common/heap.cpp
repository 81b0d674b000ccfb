#include "cpu/common/heap.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <memory>
#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif
#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace joinery::bench {
namespace {

constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;

std::atomic<std::size_t> live{0};
std::atomic<std::size_t> peak{0};

// Lies just before each block.
struct Header {
  void* allocation;
  std::size_t bytes;
};

#ifdef __GLIBC__
// glibc would otherwise move its thresholds as it goes, and hand one contender the pages that another has paid to
// fault in. With these, large blocks are always fresh and small ones always recycled.
[[gnu::constructor]] void fix_malloc_thresholds() {
  mallopt(M_MMAP_THRESHOLD, static_cast<int>(huge_page_bytes));
  mallopt(M_TRIM_THRESHOLD, static_cast<int>(64 * huge_page_bytes));
}
#endif

void count(std::size_t bytes) {
  const std::size_t now = live.fetch_add(bytes, std::memory_order_relaxed) + bytes;
  std::size_t highest = peak.load(std::memory_order_relaxed);
  while (highest < now && !peak.compare_exchange_weak(highest, now, std::memory_order_relaxed)) {
  }
}

void* allocate(std::size_t bytes, std::size_t alignment) {
  const bool is_huge = bytes >= huge_page_bytes;
  alignment = std::max(alignment, is_huge ? huge_page_bytes : alignof(std::max_align_t));
  const std::size_t padded_bytes = (bytes + alignment - 1) / alignment * alignment;
  std::size_t room = padded_bytes + alignment;
  void* const allocation = room < bytes ? nullptr : std::malloc(sizeof(Header) + room);
  if (allocation == nullptr) throw std::bad_alloc();

  void* block = static_cast<Header*>(allocation) + 1;
  std::align(alignment, padded_bytes, block, room);
#ifdef __linux__
  if (is_huge) madvise(block, padded_bytes, MADV_HUGEPAGE);
#endif
  static_cast<Header*>(block)[-1] = {allocation, bytes};
  count(bytes);
  return block;
}

void release(void* block) {
  if (block == nullptr) return;
  const Header header = static_cast<Header*>(block)[-1];
  live.fetch_sub(header.bytes, std::memory_order_relaxed);
  std::free(header.allocation);
}

}  // namespace

HeapMeter::HeapMeter() : bytes_at_start_(live) { peak = bytes_at_start_; }

std::size_t HeapMeter::live_bytes() const { return live - bytes_at_start_; }

std::size_t HeapMeter::peak_bytes() const { return peak - bytes_at_start_; }

}  // namespace joinery::bench

// The standard defines the array and nothrow forms in terms of these.
void* operator new(std::size_t bytes) { return joinery::bench::allocate(bytes, 1); }
void* operator new(std::size_t bytes, std::align_val_t alignment) {
  return joinery::bench::allocate(bytes, static_cast<std::size_t>(alignment));
}
void operator delete(void* block) noexcept { joinery::bench::release(block); }
void operator delete(void* block, std::size_t /*bytes*/) noexcept { joinery::bench::release(block); }
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept { joinery::bench::release(block); }
void operator delete(void* block, std::size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept {
  joinery::bench::release(block);
}
