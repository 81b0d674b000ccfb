// Counts a cursor and all its copies as one open probe.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <utility>

#include <joinery/core/open_probes.hpp>
#include <joinery/cpu/runtime/memory.hpp>

namespace joinery::detail {

struct OpenBatches : OpenProbes {
  std::mutex copying;  // The first copy of a cursor changes it, and two threads may copy one at once.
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
