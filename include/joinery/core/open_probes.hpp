// A kind that ends with build rows gives the right ones only after all its probes have ended. This keeps that order.
#pragma once

#include <atomic>
#include <cstdint>
#include <stdexcept>

#include <joinery/core/errors.hpp>

namespace joinery::detail {

// Counts the probes that have begun and not ended. One whose cursor is dropped early is never closed.
class OpenProbes {
 public:
  void open() {
    if (state_++ < finished) return;
    throw_error<std::logic_error>(
        "joinery: probe() after finish(): this join has given its build rows, so it cannot be probed again");
  }

  void close() { --state_; }

  [[nodiscard]] bool can_finish() const { return allows_finish(state_); }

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

  // The count and the end share one atomic, so that a probe() which races with finish() makes one of them throw.
  std::atomic<std::uint64_t> state_ = 0;
};

}  // namespace joinery::detail
