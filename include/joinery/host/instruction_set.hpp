// Compiles a kernel once for each instruction set, and picks one at run time.
//
// Kernels are plain C++ whose vector parts are loops of `lanes` steps, which GCC and Clang vectorise
// from -O2 up. So there is one source for every processor, and nothing depends on the -m flags.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

// Marks all that a kernel calls: a function that is not inlined keeps the build's own instruction set.
#if defined(__OPTIMIZE__)
#define JOINERY_INLINE __attribute__((always_inline))
#else
#define JOINERY_INLINE
#endif

#define JOINERY_PRAGMA(text) _Pragma(#text)
#if defined(__NVCC__)
#define JOINERY_UNROLL(count)
#define JOINERY_VECTOR_LOOP
#elif defined(__clang__)
#define JOINERY_UNROLL(count) JOINERY_PRAGMA(unroll count)
#define JOINERY_VECTOR_LOOP
#else
#define JOINERY_UNROLL(count) JOINERY_PRAGMA(GCC unroll count)
// GCC vectorises a short loop only if it has not unrolled it first, and knows that its arrays are distinct.
#define JOINERY_VECTOR_LOOP _Pragma("GCC ivdep") _Pragma("GCC unroll 4")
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

// The 32-bit lanes of the widest vector.
inline constexpr std::size_t lanes = 16;

#if defined(__x86_64__)
template <class Kernel>
[[gnu::target("avx2,bmi,bmi2,popcnt"), gnu::noinline]] void run_avx2(const Kernel& kernel) {
  kernel();
}

template <class Kernel>
[[gnu::target("avx512f,avx512bw,avx512dq,avx512vl,bmi,bmi2,popcnt"), gnu::noinline]] void run_avx512(
    const Kernel& kernel) {
  kernel();
}
#endif

template <class Kernel>
[[gnu::noinline]] void run_portable(const Kernel& kernel) {
  kernel();
}

// The processor must support the set.
template <class Kernel>
void run_kernel([[maybe_unused]] InstructionSet set, const Kernel& kernel) {
#if defined(__x86_64__)
  if (set == InstructionSet::avx512) return run_avx512(kernel);
  if (set == InstructionSet::avx2) return run_avx2(kernel);
#endif
  run_portable(kernel);
}

// The address need not be valid, so it is formed as an integer.
JOINERY_INLINE inline void prefetch(const void* base, std::size_t byte_offset = 0) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(base) + byte_offset));
}

}  // namespace detail
}  // namespace joinery
