// How an engine lends its threads.
#pragma once

#include <atomic>
#include <cstddef>
#include <exception>
#include <functional>

#include <joinery/cpu/runtime/function_ref.hpp>
#include <joinery/cpu/runtime/memory.hpp>

namespace joinery {

class Executor {
 public:
  Executor() = default;
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  virtual ~Executor() = default;

  // The most tasks that can run at once.
  virtual std::size_t concurrency() const = 0;

  // Calls task(0) to task(count - 1), and returns when all have. Tasks neither throw nor wait for
  // each other, so they may run on any threads and in any order, one after another included.
  virtual void run(std::size_t count, const std::function<void(std::size_t)>& task) = 0;
};

namespace detail {

inline std::size_t worker_count(const Executor* executor) {
  return executor == nullptr ? 1 : std::max<std::size_t>(1, executor->concurrency());
}

// Calls work(item, scratch) for each item, with the worker's own scratch. Workers claim items in order. The first
// exception stops further claims, and is rethrown here.
[[gnu::noinline]] inline void for_each_item(Executor* executor, std::size_t items,
                                            FunctionRef<void(std::size_t, Scratch&)> work) {
  const std::size_t workers = items > 1 ? std::min(items, worker_count(executor)) : 1;
  if (workers == 1) {
    Scratch scratch;
    for (std::size_t item = 0; item < items; ++item) work(item, scratch);
    return;
  }
  std::atomic<std::size_t> next_item = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  const auto claim_items = [&](std::size_t /*worker*/) {
    try {
      Scratch scratch;
      for (std::size_t item = next_item++; item < items && !failed; item = next_item++) work(item, scratch);
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  };
  executor->run(workers, std::cref(claim_items));  // by reference, so that std::function allocates nothing
  if (failure) std::rethrow_exception(failure);
}

// Has each worker fault in pages of its own, in memory that several are about to fill. Workers that
// first touch one huge page together each clear it.
[[gnu::noinline]] inline void fault_in(Executor* executor, void* memory, std::size_t bytes) {
  constexpr std::size_t small_page = 4096;
  const std::size_t skipped = (0 - reinterpret_cast<std::uintptr_t>(memory)) % huge_page;
  if (bytes < skipped + 2 * huge_page || worker_count(executor) == 1) return;
  for_each_item(executor, (bytes - skipped) / huge_page, [&](std::size_t page, Scratch& /*scratch*/) {
    std::byte* const start = static_cast<std::byte*>(memory) + skipped + page * huge_page;
    for (std::size_t at = 0; at < huge_page; at += small_page) start[at] = {};
  });
}

}  // namespace detail
}  // namespace joinery
