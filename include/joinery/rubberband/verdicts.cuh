// What a join does with a match, or the lack of one: the join rules, applied to device memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include <joinery/core/join_kind.hpp>
#include <joinery/device/compact.cuh>

namespace joinery::detail::gpu {

/// Bits that any number of kernels may set at once.
struct Bits {
  std::uint32_t* words = nullptr;

  static constexpr std::size_t words_for(std::uint64_t bits) { return divide_up(bits, 32); }

  [[nodiscard]] __device__ bool test(std::uint64_t bit) const { return (words[bit / 32] >> (bit % 32) & 1) != 0; }

  // Looking first spares a hot key its atomics. A stale look costs only one more.
  __device__ void set(std::uint64_t bit) const {
    if (!test(bit)) atomicOr(words + bit / 32, 1U << (bit % 32));
  }
};

/// Which build rows have matched. Without a residual, the first row of a key is marked for all its rows.
struct BuildMarks {
  enum Scope : std::uint8_t { this_row, whole_key };

  Bits bits;

  static constexpr std::size_t words_for(std::uint64_t rows) { return Bits::words_for(2 * rows); }

  [[nodiscard]] __device__ bool test(std::uint32_t row, Scope scope) const { return bits.test(bit_of(row, scope)); }

  __device__ void set(std::uint32_t row, Scope scope) const {
    if (bits.words != nullptr) bits.set(bit_of(row, scope));
  }

  [[nodiscard]] __device__ static std::uint64_t bit_of(std::uint32_t row, Scope scope) {
    return 2 * std::uint64_t{row} + scope;
  }
};

/// The probe rows that only nulls keep from a match.
struct UnknownRows {
  Bits by_position{};
  bool null_rows = false;
  bool all_rows = false;

  [[nodiscard]] __device__ bool include(std::uint32_t position, bool is_null) const {
    return all_rows || (null_rows && is_null) || (by_position.words != nullptr && by_position.test(position));
  }
};

struct Verdicts {
  JoinRules rules;
  BuildMarks build_marks{};
  UnknownRows unknown{};
  bool finds_unknown = false;         ///< This pass sets the bits of unknown rows, and gives no rows.
  Mark* marks_by_position = nullptr;  ///< If given, marks go here instead of to the output.

  [[nodiscard]] bool gives_rows() const {
    return rules.writes_probe_rows() && !finds_unknown && marks_by_position == nullptr;
  }

  [[nodiscard]] __device__ OutputRow pair(std::uint32_t probe_row, std::uint32_t build_row) const {
    return {probe_row, build_row, Mark::yes, rules.emits_pairs()};
  }

  /// A probe row on its own, once all its candidates have been seen.
  [[nodiscard]] __device__ OutputRow settle(std::uint32_t position, std::uint32_t probe_row, bool matched,
                                            bool is_null = false) const {
    if (finds_unknown) {
      if (matched) unknown.by_position.set(position);
      return {};
    }
    const Mark found = matched ? Mark::yes : unknown.include(position, is_null) ? Mark::unknown : Mark::no;
    if (marks_by_position == nullptr) return {probe_row, no_row, found, rules.keeps_probe_row(found)};
    marks_by_position[position] = found;
    return {};
  }
};

__device__ inline void report_second_match(DeviceJoinStatus* status, std::uint32_t probe_row) {
  status->second_match = 1;
  status->second_match_row = probe_row;
}

}  // namespace joinery::detail::gpu
