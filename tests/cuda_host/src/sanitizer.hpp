// AddressSanitizer's interface. The symbols are weak, so each is null without the sanitizer.
#pragma once

#include <cstddef>

extern "C" {
[[gnu::weak]] void __asan_poison_memory_region(const volatile void* memory, std::size_t bytes);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* memory, std::size_t bytes);
[[gnu::weak]] void __asan_suppress_fake_stack();
[[gnu::weak]] void __asan_unsuppress_fake_stack();
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** fake_stack, const void* next_stack,
                                                  std::size_t next_stack_bytes);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* fake_stack, const void** previous_stack,
                                                   std::size_t* previous_stack_bytes);
}
