// The limit on rows, and the errors that both tables raise.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <new>
#include <stdexcept>
#include <string>

namespace joinery {

// Stands for the missing side of an unmatched row.
inline constexpr std::uint32_t no_row = 0xffff'ffff;

// The most rows in one table or one batch.
inline constexpr std::size_t max_rows = no_row;

// A memory resource refused a request. Making one allocates nothing.
class AllocationError : public std::bad_alloc {
 public:
  AllocationError(std::size_t bytes, const char* purpose) {
    std::snprintf(message_.data(), message_.size(), "joinery: out of memory: cannot allocate %zu bytes for %s", bytes,
                  purpose);
  }
  const char* what() const noexcept override { return message_.data(); }

 private:
  std::array<char, 160> message_{};
};

// A single join found a second match for a probe row.
class CardinalityError : public std::runtime_error {
 public:
  explicit CardinalityError(std::uint32_t probe_row)
      : std::runtime_error("joinery: single join: probe row " + std::to_string(probe_row) +
                           " has more than one match") {}
};

namespace detail {

inline void check_row_count(std::size_t rows, const char* side) {
  if (rows <= max_rows) return;
  throw std::length_error("joinery: too many " + std::string(side) + " rows: " + std::to_string(rows) +
                          ", and the limit is " + std::to_string(max_rows));
}

inline void check_same_length(std::size_t first, std::size_t second, const char* what) {
  if (first == second) return;
  throw std::invalid_argument("joinery: " + std::string(what) + " differ in length: " + std::to_string(first) +
                              " and " + std::to_string(second));
}

inline void check_output_size(std::size_t size) {
  if (size == 0) throw std::invalid_argument("joinery: an output buffer is empty; it needs room for at least one row");
}

}  // namespace detail
}  // namespace joinery
