// Compiles a kernel once for each instruction set, and picks one at run time. A kernel is one source
// for every processor, written over Lanes, so nothing depends on the -m flags of a build.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>

#include <joinery/host/lanes.hpp>

// The tests raise this to 16, to run the logic of AVX-512 on any processor. All units must agree on it.
#if !defined(JOINERY_PORTABLE_LANES)
#define JOINERY_PORTABLE_LANES 4
#endif

namespace joinery {

enum class InstructionSet : std::uint8_t { portable, avx2, avx512 };

inline InstructionSet best_instruction_set() {
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2")) return InstructionSet::portable;
  const bool has_avx512 =
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return has_avx512 ? InstructionSet::avx512 : InstructionSet::avx2;
#else
  return InstructionSet::portable;
#endif
}

namespace detail {

template <std::size_t width, class Kernel>
JOINERY_INLINE inline void call_kernel(const Kernel kernel) {  // a copy, which the kernel's stores cannot alias
  if constexpr (std::invocable<const Kernel&>) {
    kernel();
  } else {
    kernel(Lanes<width>{});
  }
}

#if defined(__x86_64__)
template <class Kernel>
[[gnu::target("avx2,bmi,bmi2,popcnt"), gnu::noinline]] void run_avx2(const Kernel& kernel) {
  call_kernel<8>(kernel);
}

template <class Kernel>
[[gnu::target("avx512f,avx512bw,avx512dq,avx512vl,bmi,bmi2,popcnt"), gnu::noinline]] void run_avx512(
    const Kernel& kernel) {
  call_kernel<16>(kernel);
}
#endif

template <class Kernel>
[[gnu::noinline]] void run_portable(const Kernel& kernel) {
  call_kernel<JOINERY_PORTABLE_LANES>(kernel);
}

// Calls kernel(Lanes<width>{}) for a set that the processor has. A kernel that takes no Lanes gains
// too little from AVX-512 to be compiled a third time.
template <class Kernel>
void run_kernel([[maybe_unused]] InstructionSet set, [[maybe_unused]] const Kernel& kernel) {
#if !defined(__CUDA_ARCH__)  // nvcc's pass for the device needs no host code, and cannot take its vectors
#if defined(__x86_64__)
  if constexpr (!std::invocable<const Kernel&>) {
    if (set == InstructionSet::avx512) return run_avx512(kernel);
  }
  if (set != InstructionSet::portable) return run_avx2(kernel);
#endif
  run_portable(kernel);
#endif
}

// The address need not be valid, so it is formed as an integer.
JOINERY_INLINE inline void prefetch(const void* base, std::size_t byte_offset = 0) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(base) + byte_offset));
  asm volatile("");  // or GCC takes a function that only prefetches for one without effect, and drops its calls
}

}  // namespace detail
}  // namespace joinery
