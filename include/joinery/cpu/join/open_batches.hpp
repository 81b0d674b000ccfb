// A kind that ends with build rows must have seen all its probe batches to their end first. These keep that order.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <utility>

#include <joinery/cpu/runtime/memory.hpp>

namespace joinery::detail {

// The count and the end share one atomic, so that a probe() which races with finish() makes one of them throw.
class OpenBatches {
 public:
  std::mutex copying;  // The first copy of a cursor changes it, and two threads may copy one at once.

  void open() {
    if (state_++ < finished) return;
    throw_error<std::logic_error>("joinery: probe() after finish(): the build rows have already been given");
  }

  void close() { --state_; }

  bool can_finish() const { return allows_finish(state_); }

  void finish() {
    std::uint64_t found = 0;
    state_.compare_exchange_strong(found, finished);
    if (allows_finish(found)) return;
    throw_error<std::logic_error>(
        "joinery: finish() while a cursor is not done, or was dropped early: drain each first");
  }

 private:
  static constexpr std::uint64_t finished = std::uint64_t{1} << 63;

  static bool allows_finish(std::uint64_t state) { return state == 0 || state >= finished; }

  std::atomic<std::uint64_t> state_ = 0;
};

// A cursor's batch, which stays open if the cursor is dropped. Of a cursor and its copies, the first to end closes it.
class OpenBatch {
 public:
  // Without `batches` it does nothing.
  OpenBatch(OpenBatches* batches, std::pmr::memory_resource* memory) : batches_(batches), memory_(memory) {
    if (batches != nullptr) batches->open();
  }

  OpenBatch(const OpenBatch& other) : batches_(other.batches_), memory_(other.memory_) {
    if (batches_ == nullptr) return;
    const std::lock_guard lock(batches_->copying);
    if (!other.is_closed_) other.is_closed_ = std::allocate_shared<Flag>(Allocator<Flag>(memory_), false);
    is_closed_ = other.is_closed_;
  }

  OpenBatch(OpenBatch&& other) noexcept
      : batches_(std::exchange(other.batches_, nullptr)),
        memory_(other.memory_),
        is_closed_(std::move(other.is_closed_)) {}

  OpenBatch& operator=(OpenBatch&& other) noexcept {
    batches_ = std::exchange(other.batches_, nullptr);
    memory_ = other.memory_;
    is_closed_ = std::move(other.is_closed_);
    return *this;
  }

  void close() {
    if (batches_ != nullptr && !(is_closed_ && is_closed_->exchange(true))) batches_->close();
    batches_ = nullptr;
  }

 private:
  using Flag = std::atomic<bool>;

  OpenBatches* batches_;
  std::pmr::memory_resource* memory_;
  mutable std::shared_ptr<Flag> is_closed_;  // shared with the copies, so there is none before the first
};

}  // namespace joinery::detail
