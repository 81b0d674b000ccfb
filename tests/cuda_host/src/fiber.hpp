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

  /// Pauses the caller, which is another fiber or the host's thread, and goes on with this one.
  void resume();

  /// Pauses the running fiber, and goes on with the host's thread.
  static void return_to_host();

 private:
  struct Context {
    const void* stack = nullptr;
    std::size_t stack_bytes = 0;
    void* jump_buffer[5] = {};
    ucontext_t portable{};
  };

  static void start();
  static void switch_to(Context& to, bool first_entry);

  static Fiber* starting_;
  static Context host_;
  static Context* current_;
  static Context* previous_;

  void (*body_)();
  void* mapping_;
  Context context_;
  bool started_ = false;
};

}  // namespace cuda_host
