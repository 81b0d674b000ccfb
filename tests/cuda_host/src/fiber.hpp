#pragma once

#include <cstddef>
#include <ucontext.h>

namespace cuda_host {

/// A function with a stack of its own, which can pause and go on later.
class Fiber {
 public:
  /// `body` starts at the first `resume`, and must never return.
  explicit Fiber(void (*body)());
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber();

  /// Runs the fiber until it pauses.
  void resume();

  /// Returns from the running fiber to whoever resumed it.
  static void pause();

 private:
  struct Context {
    const void* stack = nullptr;
    std::size_t stack_bytes = 0;
    void* jump_buffer[5] = {};
    ucontext_t portable{};
  };

  static void start();
  static void switch_context(Context& from, Context& to, bool first_entry);

  static Fiber* running_;
  static Context resumer_;

  void (*body_)();
  void* mapping_;
  Context context_;
  bool started_ = false;
};

}  // namespace cuda_host
