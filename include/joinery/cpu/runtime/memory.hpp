// Host memory, all of it from a std::pmr resource and none of it cleared.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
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

// Random access to small pages is bound by the TLB, and filling them by page faults. Advice cannot be taken back,
// so it is given only for blocks from operator new: an engine's own resource decides for its own memory.
inline void* allocate_block(std::pmr::memory_resource* memory, std::size_t bytes, std::size_t alignment) {
  void* const block = memory->allocate(bytes, alignment);
#if defined(MADV_HUGEPAGE)
  const std::size_t skipped = (0 - reinterpret_cast<std::uintptr_t>(block)) % huge_page;
  if (bytes >= skipped + huge_page && memory == std::pmr::new_delete_resource()) {
    ::madvise(static_cast<std::byte*>(block) + skipped, (bytes - skipped) / huge_page * huge_page, MADV_HUGEPAGE);
  }
#endif
  return block;
}

// Aligning to a line costs malloc more than it gains a small block.
constexpr std::size_t alignment_for(std::size_t bytes) {
  return bytes >= 4096 ? cache_line : alignof(std::max_align_t);
}

// Names the size that it was refused.
[[gnu::noinline]] inline void* allocate_bytes(std::pmr::memory_resource* memory, std::size_t bytes,
                                              std::size_t alignment) {
  try {
    return allocate_block(memory, bytes, alignment);
  } catch (const std::bad_alloc&) {
    std::throw_with_nested(AllocationError(bytes, "a join on the host"));
  }
}

// A polymorphic allocator that leaves new elements uninitialised.
template <class T>
class Allocator {
 public:
  using value_type = T;
  using propagate_on_container_move_assignment = std::true_type;
  using propagate_on_container_swap = std::true_type;

  Allocator(std::pmr::memory_resource* memory = std::pmr::get_default_resource()) : memory_(memory) {}
  template <class U>
  Allocator(const Allocator<U>& other) : memory_(other.resource()) {}

  std::pmr::memory_resource* resource() const { return memory_; }
  bool operator==(const Allocator&) const = default;

  T* allocate(std::size_t count) { return static_cast<T*>(allocate_bytes(memory_, bytes(count), alignment(count))); }
  void deallocate(T* block, std::size_t count) { memory_->deallocate(block, bytes(count), alignment(count)); }

  template <class U>
  void construct(U* element) {
    ::new (static_cast<void*>(element)) U;
  }

 private:
  static std::size_t bytes(std::size_t count) { return count * sizeof(T); }  // NOLINT(bugprone-sizeof-expression)
  static std::size_t alignment(std::size_t count) { return std::max(alignof(T), alignment_for(bytes(count))); }

  std::pmr::memory_resource* memory_;
};

}  // namespace detail

// A std::vector on the caller's memory resource. resize() does not clear what it adds.
template <class T>
using Vector = std::vector<T, detail::Allocator<T>>;

namespace detail {

// One allocation. Its functions stay out of line, since every owner of memory would repeat them.
class Block {
 public:
  Block() = default;
  [[gnu::noinline]] Block(std::size_t bytes, std::pmr::memory_resource* memory)
      : data_(bytes == 0 ? nullptr : allocate_bytes(memory, bytes, alignment_for(bytes))),
        bytes_(bytes),
        memory_(memory) {}

  Block(Block&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), bytes_(std::exchange(other.bytes_, 0)), memory_(other.memory_) {}

  [[gnu::noinline]] Block& operator=(Block&& other) noexcept {
    Block taken(std::move(other));
    std::swap(data_, taken.data_);
    std::swap(bytes_, taken.bytes_);
    std::swap(memory_, taken.memory_);
    return *this;
  }

  ~Block() {
    if (data_ != nullptr) deallocate();
  }

  template <class T = std::byte>
  T* as() const {
    return static_cast<T*>(data_);
  }
  std::size_t bytes() const { return bytes_; }

  // Keeps its contents.
  [[gnu::noinline]] void grow_to(std::size_t bytes) {
    if (bytes <= bytes_) return;
    Block larger(bytes, memory_);
    if (bytes_ != 0) std::memcpy(larger.data_, data_, bytes_);
    *this = std::move(larger);
  }

  [[gnu::noinline]] void fill_with_zeros() const {
    if (bytes_ != 0) std::memset(data_, 0, bytes_);
  }

  // For a block that came through a resource which only passed the request on to this one.
  void release_to(std::pmr::memory_resource* memory) { memory_ = memory; }

 private:
  [[gnu::noinline]] void deallocate() const noexcept { memory_->deallocate(data_, bytes_, alignment_for(bytes_)); }

  void* data_ = nullptr;
  std::size_t bytes_ = 0;
  std::pmr::memory_resource* memory_ = nullptr;
};

// An array of fixed size. Unlike a Vector it never visits its elements.
template <class T>
class Buffer : public Block {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Buffer() = default;
  Buffer(std::size_t size, std::pmr::memory_resource* memory) : Block(size * sizeof(T), memory) {}

  static Buffer zeroed(std::size_t size, std::pmr::memory_resource* memory) {
    Buffer buffer(size, memory);
    buffer.fill_with_zeros();
    return buffer;
  }

  std::size_t size() const { return bytes() / sizeof(T); }
  T* data() const { return as<T>(); }
  T* begin() const { return data(); }
  T* end() const { return data() + size(); }

  T& operator[](std::size_t index) const {
    assert(index < size());
    return data()[index];
  }
};

// An array that grows. A std::vector would compile its growth again for each type of element.
template <class T>
class List {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  explicit List(std::pmr::memory_resource* memory) : block_(0, memory) {}

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  std::size_t bytes() const { return block_.bytes(); }
  T* begin() const { return block_.as<T>(); }
  T* end() const { return begin() + size_; }
  T& back() const { return end()[-1]; }
  T& operator[](std::size_t index) const { return begin()[index]; }

  void reserve(std::size_t size) { block_.grow_to(size * sizeof(T)); }
  void clear() { size_ = 0; }
  void pop_back() { --size_; }

  void push_back(const T value) {
    if (size_ * sizeof(T) == block_.bytes()) reserve(2 * size_ + 1);
    new (begin() + size_++) T(value);
  }

 private:
  Block block_;
  std::size_t size_ = 0;
};

// Owns any number of blocks. The last bytes of each hold the owner of the previous one.
class BlockStack {
 public:
  BlockStack() = default;
  BlockStack(BlockStack&&) noexcept = default;
  BlockStack& operator=(BlockStack&& other) noexcept {
    BlockStack taken(std::move(other));
    std::swap(top_, taken.top_);
    return *this;
  }
  ~BlockStack() {
    while (!empty()) pop();
  }

  bool empty() const { return top_.bytes() == 0; }

  std::byte* top() const { return top_.as(); }
  std::size_t top_bytes() const { return top_.bytes() - sizeof(Block); }

  // `bytes` is a multiple of 8.
  [[gnu::noinline]] void push(std::size_t bytes, std::pmr::memory_resource* memory) {
    Block block(bytes + sizeof(Block), memory);
    new (block.as() + bytes) Block(std::move(top_));
    top_ = std::move(block);
  }

  [[gnu::noinline]] void pop() { top_ = std::move(*std::launder(reinterpret_cast<Block*>(top() + top_bytes()))); }

 private:
  Block top_;
};

// Hands out bytes from blocks that grow with the total, and frees them all at once.
class Arena {
 public:
  explicit Arena(std::pmr::memory_resource* memory) : memory_(memory) {}

  std::pmr::memory_resource* memory() const { return memory_; }

  // Aligned to 8.
  std::byte* allocate(std::size_t bytes) {
    bytes = round_up(bytes, 8);
    if (bytes > free_bytes_ || blocks_.empty()) {
      const std::size_t size = std::max(bytes, round_up(total_bytes_ / growth_divisor + smallest_block, 8));
      blocks_.push(size, memory_);
      free_bytes_ = size;
      total_bytes_ += size;
    }
    return blocks_.top() + blocks_.top_bytes() - std::exchange(free_bytes_, free_bytes_ - bytes);
  }

 private:
  static constexpr std::size_t growth_divisor = 3;  // bounds the share that lies unused
  static constexpr std::size_t smallest_block = 512;

  std::pmr::memory_resource* memory_;
  BlockStack blocks_;
  std::size_t free_bytes_ = 0;
  std::size_t total_bytes_ = 0;
};

// Memory for one use after another. A little of it lies in the object, which spares a small build its allocations.
class Scratch {
 public:
  // Room for `size` elements, in place of what it gave before.
  template <class T>
  T* room_for(std::size_t size, std::pmr::memory_resource* memory) {
    return static_cast<T*>(room_for_bytes(size * sizeof(T), memory));
  }

 private:
  [[gnu::noinline]] void* room_for_bytes(std::size_t bytes, std::pmr::memory_resource* memory) {
    if (bytes <= own_.size()) return own_.data();
    if (bytes > block_.bytes()) {
      block_ = {};
      block_ = Block(bytes + bytes / 8, memory);  // the next use is likely to be about as large
    }
    return block_.as();
  }

  Block block_;
  alignas(std::max_align_t) std::array<std::byte, 8192> own_;
};

}  // namespace detail
}  // namespace joinery
