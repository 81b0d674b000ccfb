// What an engine decides for a table or a join on the CPU.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <stdexcept>

#include <joinery/host/executor.hpp>
#include <joinery/host/instruction_set.hpp>

namespace joinery {

struct Options {
  // Outlives all that is made with it. Every thread that builds or probes may call it.
  std::pmr::memory_resource* memory = std::pmr::get_default_resource();

  // Without one, all work is done on the calling thread.
  Executor* executor = nullptr;

  std::uint64_t seed = 0;

  // The most that one probe of millions of rows may take to visit a large table in cache-sized parts.
  std::size_t probe_scratch_bytes = std::size_t{128} << 20;

  // The widest vector code to use, if the processor has it.
  InstructionSet instruction_set = InstructionSet::avx512;
};

namespace detail {

inline Options checked(Options options) {
  if (options.memory == nullptr) throw std::invalid_argument("joinery: Options::memory is null");
  options.instruction_set = std::min(options.instruction_set, best_instruction_set());
  return options;
}

}  // namespace detail
}  // namespace joinery
