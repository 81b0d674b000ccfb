#include "fiber.hpp"

#include <new>
#include <sys/mman.h>
#include <utility>

#include "sanitizer.hpp"

namespace cuda_host {
namespace {

constexpr std::size_t guard_bytes = std::size_t{64} << 10;
constexpr std::size_t stack_bytes = std::size_t{256} << 10;

// If all stacks began at the same place in a page, they would compete for the same few cache sets.
std::size_t next_stagger() {
  constexpr std::size_t cache_line = 64;
  static std::size_t fibers = 0;
  return fibers++ * 7 % 64 * cache_line;
}

#if defined(__x86_64__)
// Not in the function that saves the context, as the built-in requires.
__attribute__((noinline, no_sanitize("address", "thread"))) void jump(void** buffer) { __builtin_longjmp(buffer, 1); }
#endif

}  // namespace

Fiber* Fiber::starting_ = nullptr;
Fiber::Context Fiber::host_;
Fiber::Context* Fiber::current_ = &host_;
Fiber::Context* Fiber::previous_ = nullptr;

Fiber::Fiber(void (*body)())
    : body_(body),
      mapping_(mmap(nullptr, guard_bytes + stack_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
  if (mapping_ == MAP_FAILED) throw std::bad_alloc();
  mprotect(mapping_, guard_bytes, PROT_NONE);
  void* const stack = static_cast<char*>(mapping_) + guard_bytes;
  context_.stack = stack;
  context_.stack_bytes = stack_bytes;
  getcontext(&context_.portable);
  context_.portable.uc_stack = {.ss_sp = stack, .ss_flags = 0, .ss_size = stack_bytes - next_stagger()};
  makecontext(&context_.portable, &start, 0);
}

Fiber::~Fiber() { munmap(mapping_, guard_bytes + stack_bytes); }

void Fiber::resume() {
  if (current_ == &context_) return;
  starting_ = this;
  switch_to(context_, !std::exchange(started_, true));
}

void Fiber::return_to_host() { switch_to(host_, false); }

void Fiber::start() {
  if (__sanitizer_finish_switch_fiber != nullptr) {
    __sanitizer_finish_switch_fiber(nullptr, &previous_->stack, &previous_->stack_bytes);
  }
  starting_->body_();
}

__attribute__((noinline, no_sanitize("address", "thread"))) void Fiber::switch_to(Context& to,
                                                                                  [[maybe_unused]] bool first_entry) {
  previous_ = std::exchange(current_, &to);
  void* fake_stack = nullptr;
  if (__sanitizer_start_switch_fiber != nullptr) {
    __sanitizer_start_switch_fiber(&fake_stack, to.stack, to.stack_bytes);
  }
#if defined(__x86_64__)
  // swapcontext makes a system call each time, to save the signal mask.
  if (__builtin_setjmp(previous_->jump_buffer) == 0) {
    if (first_entry) setcontext(&to.portable);
    jump(to.jump_buffer);
  }
#else
  swapcontext(&previous_->portable, &to.portable);
#endif
  if (__sanitizer_finish_switch_fiber != nullptr) {
    __sanitizer_finish_switch_fiber(fake_stack, &previous_->stack, &previous_->stack_bytes);
  }
}

}  // namespace cuda_host
