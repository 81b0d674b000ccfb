// The limit on rows, and the errors that both tables raise.
#pragma once

#include <array>
#include <cstdarg>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <new>
#include <stdexcept>
#include <string>

#include <joinery/core/join_kind.hpp>

namespace joinery {
namespace detail {

// Messages are put together by printf's rules, which costs each caller far less code than adding strings.
[[gnu::cold, gnu::noinline]] inline std::string format_list(const char* pattern, std::va_list arguments) {
  std::array<char, 512> text{};
  std::vsnprintf(text.data(), text.size(), pattern, arguments);
  return text.data();
}

[[gnu::cold, gnu::format(printf, 1, 2)]] inline std::string format(const char* pattern, ...) {
  std::va_list arguments;
  va_start(arguments, pattern);
  std::string text = format_list(pattern, arguments);
  va_end(arguments);
  return text;
}

template <class Error = std::invalid_argument>
[[noreturn, gnu::cold, gnu::format(printf, 1, 2)]] void throw_error(const char* pattern, ...) {
  std::va_list arguments;
  va_start(arguments, pattern);
  const std::string text = format_list(pattern, arguments);
  va_end(arguments);
  throw Error(text);
}

}  // namespace detail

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
      : std::runtime_error(detail::format("joinery: single join: probe row %u has more than one match", probe_row)) {}
};

namespace detail {

inline void check_row_count(std::size_t rows, const char* side) {
  if (rows <= max_rows) return;
  throw_error<std::length_error>("joinery: too many %s rows: %zu, and the limit is %zu", side, rows, max_rows);
}

inline void check_same_length(std::size_t first, std::size_t second, const char* what) {
  if (first != second) throw_error("joinery: %s differ in length: %zu and %zu", what, first, second);
}

// The rows that fit all the buffers which a kind writes. The other buffers may be empty.
inline std::size_t output_capacity(const JoinRules& rules, std::size_t probe_rows, std::size_t build_rows,
                                   std::size_t marks) {
  std::size_t capacity = rules.writes_probe_rows() ? probe_rows : build_rows;
  if (rules.writes_build_rows() && build_rows < capacity) capacity = build_rows;
  if (rules.writes_marks() && marks < capacity) capacity = marks;
  require(capacity != 0, "joinery: an output buffer is empty; it needs room for at least one row");
  return capacity;
}

}  // namespace detail
}  // namespace joinery
