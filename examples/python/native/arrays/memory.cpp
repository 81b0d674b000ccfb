#include "memory.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <new>
#include <optional>
#include <string>
#include <string_view>
#include <sys/mman.h>

namespace joinery_python {
namespace {

constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();
constexpr std::size_t huge_page = std::size_t{2} << 20;
constexpr std::size_t bytes_between_checks = std::size_t{32} << 20;  // filling these takes 100 times a check

// The number after `label` in one of Linux's files of statistics, or without a label, the first one.
std::optional<std::size_t> read_number(const char* path, std::string_view label = {}) {
  std::ifstream file(path);
  for (std::string word; word != label && file >> word;) {
  }
  std::size_t number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

std::size_t system_bytes(std::string_view memory_label, std::string_view swap_label) {
  const std::optional<std::size_t> kibibytes = read_number("/proc/meminfo", memory_label);
  return kibibytes ? 1024 * (*kibibytes + read_number("/proc/meminfo", swap_label).value_or(0)) : unlimited;
}

std::size_t container_limit() { return read_number("/sys/fs/cgroup/memory.max").value_or(unlimited); }

// What the process can still fill without being killed.
std::size_t available_bytes() {
  const std::size_t limit = container_limit();
  const std::size_t used = limit == unlimited ? 0 : read_number("/sys/fs/cgroup/memory.stat", "anon").value_or(0);
  return std::min(system_bytes("MemAvailable:", "SwapFree:"), limit - std::min(used, limit));
}

struct OutOfMemory : std::bad_alloc {
  const char* what() const noexcept override { return "there is too little free memory for this join"; }
};

void* allocate_fresh(std::size_t bytes, std::size_t alignment) {
  static std::atomic<std::size_t> requested = 0;
  const bool is_check_due = requested.fetch_add(bytes) % bytes_between_checks + bytes >= bytes_between_checks;
  if (is_check_due && bytes + 4 * bytes_between_checks > available_bytes()) throw OutOfMemory();
  void* block = nullptr;
  if (posix_memalign(&block, bytes >= huge_page ? huge_page : std::max(alignment, sizeof block), bytes) != 0) {
    throw OutOfMemory();
  }
#if defined(MADV_HUGEPAGE)
  if (bytes >= huge_page) madvise(block, bytes, MADV_HUGEPAGE);
#endif
  return block;
}

// malloc hands freed memory back to the system at once, and faulting it in again takes longer than a join in cache.
// So some freed blocks are kept for the next join. There is no lock, which a fork could leave held.
class BlockCache final : public std::pmr::memory_resource {
 private:
  static constexpr std::size_t least_bytes = std::size_t{16} << 10;
  static constexpr std::size_t most_bytes = std::size_t{32} << 20;
  static constexpr std::size_t most_kept_bytes = std::size_t{128} << 20;
  static constexpr std::size_t block_alignment = 64;

  // There are four sizes for each power of two.
  struct SizeClass {
    explicit SizeClass(std::size_t wanted) {
      const auto shift = static_cast<std::size_t>(std::bit_width(wanted - 1) - 3);
      const std::size_t steps = (wanted - 1) >> shift;
      index = 4 * shift + steps - 4;
      bytes = (steps + 1) << shift;
    }

    std::size_t index;
    std::size_t bytes;
  };

  static bool is_cached(std::size_t bytes, std::size_t alignment) {
    return bytes >= least_bytes && bytes <= most_bytes && alignment <= block_alignment;
  }

  void* do_allocate(std::size_t bytes, std::size_t alignment) override {
    if (!is_cached(bytes, alignment)) return allocate_fresh(bytes, alignment);
    const SizeClass size(bytes);
    for (std::atomic<void*>& slot : slots_[size.index]) {
      if (void* const block = slot.load() != nullptr ? slot.exchange(nullptr) : nullptr) {
        kept_bytes_ -= size.bytes;
        return block;
      }
    }
    return allocate_fresh(size.bytes, block_alignment);
  }

  void do_deallocate(void* block, std::size_t bytes, std::size_t alignment) override {
    if (!is_cached(bytes, alignment) || !keep(block, SizeClass(bytes))) std::free(block);
  }

  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  bool keep(void* block, SizeClass size) {
    // Blocks of sizes that are no longer asked for must not hold the cache for good.
    if ((kept_bytes_ += size.bytes) > most_kept_bytes) free_other_sizes(size);
    for (std::atomic<void*>& slot : slots_[size.index]) {
      void* empty = nullptr;
      if (kept_bytes_ <= most_kept_bytes && slot.compare_exchange_strong(empty, block)) return true;
    }
    kept_bytes_ -= size.bytes;
    return false;
  }

  void free_other_sizes(SizeClass spared) {
    for (SizeClass size(most_bytes); size.bytes >= least_bytes; size = SizeClass(size.bytes * 4 / 5)) {
      for (std::atomic<void*>& slot : slots_[size.index]) {
        if (size.index == spared.index || kept_bytes_ <= most_kept_bytes) break;
        if (void* const block = slot.exchange(nullptr)) {
          std::free(block);
          kept_bytes_ -= size.bytes;
        }
      }
    }
  }

  std::array<std::array<std::atomic<void*>, 32>, 4 * std::bit_width(most_bytes)> slots_{};
  std::atomic<std::size_t> kept_bytes_ = 0;
};

}  // namespace

std::pmr::memory_resource* memory() {
  static auto* const cache = new BlockCache;  // never destroyed, since results may outlive this module's statics
  return cache;
}

std::size_t total_bytes() {
  static const std::size_t bytes = std::min(system_bytes("MemTotal:", "SwapTotal:"), container_limit());
  return bytes;
}

}  // namespace joinery_python
