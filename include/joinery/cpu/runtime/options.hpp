// What an engine decides for a table or a join on the CPU.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <stdexcept>
#include <type_traits>

#include <joinery/cpu/runtime/executor.hpp>
#include <joinery/cpu/runtime/instruction_set.hpp>

namespace joinery {

// Tells builds and whole joins when to stop. It points to a flag, or to a callable that returns whether to, which may
// also throw the engine's own exception. Any worker may ask, every few thousand rows.
class Cancellation {
 public:
  Cancellation(std::nullptr_t = nullptr) {}

  Cancellation(const std::atomic<bool>* flag)
      : source_(flag), ask_([](const void* erased) { return static_cast<const std::atomic<bool>*>(erased)->load(); }) {}

  template <class Ask>
    requires std::is_class_v<Ask> && std::is_invocable_r_v<bool, const Ask&>
  Cancellation(const Ask* ask)
      : source_(ask), ask_([](const void* erased) -> bool { return (*static_cast<const Ask*>(erased))(); }) {}

  bool is_requested() const { return source_ != nullptr && ask_(source_); }

 private:
  const void* source_ = nullptr;
  bool (*ask_)(const void*) = nullptr;
};

struct Options {
  // Outlives all that is made with it. Every thread that builds or probes may call it.
  std::pmr::memory_resource* memory = std::pmr::get_default_resource();

  // Without one, all work is done on the calling thread.
  Executor* executor = nullptr;

  std::uint64_t seed = 0;

  // The most that a cursor may allocate. None allocates, so every value is met.
  std::size_t probe_scratch_bytes = std::size_t{128} << 20;

  // The widest vector code to use, if the processor has it.
  InstructionSet instruction_set = InstructionSet::avx512;

  // Keeps a table within the bytes of the paper's layout. A hit then reads two cache lines instead of one.
  bool compact = false;

  // join() throws OutputLimitError rather than give more rows.
  std::uint64_t max_output_rows = std::uint64_t{1} << 56;

  // Once it says so, builds and whole joins soon throw Cancelled.
  Cancellation cancel = nullptr;
};

class Cancelled : public std::runtime_error {
 public:
  Cancelled() : std::runtime_error("joinery: cancelled") {}
};

class OutputLimitError : public std::length_error {
 public:
  explicit OutputLimitError(std::uint64_t rows)
      : std::length_error(
            detail::format("joinery: the join gives at least %zu rows, which is more than max_output_rows",
                           static_cast<std::size_t>(rows))),
        rows_(rows) {}

  // Exact, unless there is a residual or the kind is NOT IN: those stop as soon as they pass the limit.
  std::uint64_t rows() const { return rows_; }

 private:
  std::uint64_t rows_;
};

namespace detail {

inline Options checked(Options options) {
  require(options.memory != nullptr, "joinery: Options::memory is null");
  options.instruction_set = std::min(options.instruction_set, best_instruction_set());
  return options;
}

inline void check_not_cancelled(const Options& options) {
  if (options.cancel.is_requested()) throw Cancelled();
}

}  // namespace detail
}  // namespace joinery
