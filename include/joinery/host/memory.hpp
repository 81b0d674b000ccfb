// Host memory, all of it from a std::pmr resource and none of it cleared.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <memory_resource>
#include <new>
#include <type_traits>
#include <utility>
#include <vector>

#if defined(__linux__)
#include <sys/mman.h>
#endif

#include <joinery/core/errors.hpp>

namespace joinery {
namespace detail {

inline constexpr std::size_t cache_line = 64;
inline constexpr std::size_t huge_page = std::size_t{2} << 20;

constexpr std::size_t ceil_div(std::size_t a, std::size_t b) { return (a + b - 1) / b; }
constexpr std::size_t round_up(std::size_t a, std::size_t b) { return ceil_div(a, b) * b; }

// Random access to small pages is bound by the TLB, and filling them by page faults.
inline void advise_huge_pages([[maybe_unused]] void* block, [[maybe_unused]] std::size_t bytes) {
#if defined(MADV_HUGEPAGE)
  if (std::align(huge_page, huge_page, block, bytes) != nullptr) {
    ::madvise(block, bytes / huge_page * huge_page, MADV_HUGEPAGE);
  }
#endif
}

// A polymorphic allocator that leaves new elements uninitialised, and names the size that it was refused.
template <class T>
class Allocator {
 public:
  using value_type = T;
  using propagate_on_container_move_assignment = std::true_type;
  using propagate_on_container_swap = std::true_type;

  Allocator(std::pmr::memory_resource* memory = std::pmr::get_default_resource())  // NOLINT(*-explicit-constructor)
      : memory_(memory) {}
  template <class U>
  Allocator(const Allocator<U>& other) : memory_(other.resource()) {}  // NOLINT(*-explicit-constructor)

  std::pmr::memory_resource* resource() const { return memory_; }
  bool operator==(const Allocator&) const = default;

  T* allocate(std::size_t count) {
    const std::size_t bytes = count * element_size;
    try {
      void* const block = memory_->allocate(bytes, alignment(bytes));
      advise_huge_pages(block, bytes);
      return static_cast<T*>(block);
    } catch (const std::bad_alloc&) {
      std::throw_with_nested(AllocationError(bytes, "a join on the host"));
    }
  }

  void deallocate(T* block, std::size_t count) {
    memory_->deallocate(block, count * element_size, alignment(count * element_size));
  }

  template <class U>
  void construct(U* element) {
    ::new (static_cast<void*>(element)) U;
  }

 private:
  static constexpr std::size_t element_size = sizeof(T);  // NOLINT(bugprone-sizeof-expression)

  // Aligning to a line costs malloc more than it gains a small block.
  static std::size_t alignment(std::size_t bytes) {
    return std::max(alignof(T), bytes >= 4096 ? cache_line : alignof(std::max_align_t));
  }

  std::pmr::memory_resource* memory_;
};

}  // namespace detail

// A std::vector on the caller's memory resource. resize() does not clear what it adds.
template <class T>
using Vector = std::vector<T, detail::Allocator<T>>;

namespace detail {

// An array of fixed size. Unlike a Vector it does not visit its elements, even in a debug build.
template <class T>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Buffer() = default;
  Buffer(std::size_t size, std::pmr::memory_resource* memory)
      : data_(size == 0 ? nullptr : Allocator<T>(memory).allocate(size), Release{memory, size}) {}

  T* data() const { return data_.get(); }
  std::size_t size() const { return data_ ? data_.get_deleter().size : 0; }
  std::size_t bytes() const { return size() * sizeof(T); }
  T& operator[](std::size_t index) const { return data()[index]; }

  // For a block that came through a resource which only passed the request on to this one.
  void release_to(std::pmr::memory_resource* memory) { data_.get_deleter().memory = memory; }

  // Makes room for `size` elements, and may lose the present ones.
  void reserve(std::size_t size, std::pmr::memory_resource* memory) {
    if (size <= this->size()) return;
    data_.reset();
    *this = Buffer(size, memory);
  }

 private:
  struct Release {
    std::pmr::memory_resource* memory;
    std::size_t size;
    void operator()(T* block) const { Allocator<T>(memory).deallocate(block, size); }
  };

  std::unique_ptr<T, Release> data_{nullptr, Release{nullptr, 0}};
};

// Hands out bytes from blocks that grow with the total, and frees them all at once.
class Arena {
 public:
  explicit Arena(std::pmr::memory_resource* memory) : blocks_(memory) {}

  std::byte* allocate(std::size_t bytes) {
    if (bytes > free_bytes_) {
      const std::size_t size = std::max({bytes, total_bytes_ / growth_divisor, smallest_block});
      blocks_.emplace_back(size, blocks_.get_allocator().resource());
      free_bytes_ = size;
      total_bytes_ += size;
    }
    const Buffer<std::byte>& block = blocks_.back();
    return block.data() + block.size() - std::exchange(free_bytes_, free_bytes_ - bytes);
  }

 private:
  static constexpr std::size_t growth_divisor = 6;  // bounds the share that lies unused
  static constexpr std::size_t smallest_block = 1024;

  Vector<Buffer<std::byte>> blocks_;
  std::size_t free_bytes_ = 0;
  std::size_t total_bytes_ = 0;
};

// Room for `count` objects that is not initialised, whatever their default constructor does.
template <class T, std::size_t count>
union Uninitialized {
  Uninitialized() {}  // NOLINT(*-use-equals-default,*-member-init)
  T& operator[](std::size_t index) { return values[index]; }
  const T& operator[](std::size_t index) const { return values[index]; }
  T* data() { return values; }
  const T* data() const { return values; }

  T values[count];  // NOLINT(modernize-avoid-c-arrays)
};

}  // namespace detail
}  // namespace joinery
