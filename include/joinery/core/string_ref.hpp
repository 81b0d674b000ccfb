// A string key that kernels can read too.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <joinery/core/config.hpp>

namespace joinery {

// Borrowed bytes, compared as bytes.
struct StringRef {
  const char* data = nullptr;
  std::size_t size = 0;

  operator std::string_view() const { return {data, size}; }  // NOLINT(google-explicit-constructor)
};

namespace detail {

// Two words that, with the size, determine a string of at most 16 bytes.
struct ShortString {
  std::uint64_t head, tail;
};

// Overlapping loads cover the string without a loop, and without reading past it.
JOINERY_INLINE JOINERY_HOST_DEVICE inline ShortString load_short_string(const char* data, std::size_t size) {
  if (size >= 4) {
    const auto quarter = [data](std::size_t at) { return std::uint64_t{load<std::uint32_t>(data + at)}; };
    const std::size_t step = size / 8 * 4;
    return {quarter(0) | quarter(step) << 32, quarter(size - 4) | quarter(size - 4 - step) << 32};
  }
  if (size == 0) return {0, 0};
  const auto byte = [data](std::size_t at) { return std::uint64_t{static_cast<unsigned char>(data[at])}; };
  return {byte(0) | byte(size / 2) << 8 | byte(size - 1) << 16, 0};
}

JOINERY_INLINE JOINERY_HOST_DEVICE inline bool same_bytes(const char* a, const char* b, std::size_t size) {
  if (size <= 16) {
    const ShortString x = load_short_string(a, size);
    const ShortString y = load_short_string(b, size);
    return ((x.head ^ y.head) | (x.tail ^ y.tail)) == 0;
  }
  const auto difference = [a, b](std::size_t at) {
    return (load<std::uint64_t>(a + at) ^ load<std::uint64_t>(b + at)) |
           (load<std::uint64_t>(a + at + 8) ^ load<std::uint64_t>(b + at + 8));
  };
  for (std::size_t at = 0; at + 16 < size; at += 16) {
    if (difference(at) != 0) return false;
  }
  return difference(size - 16) == 0;
}

}  // namespace detail

JOINERY_INLINE JOINERY_HOST_DEVICE inline bool operator==(StringRef a, StringRef b) {
  return a.size == b.size && detail::same_bytes(a.data, b.data, a.size);
}

}  // namespace joinery
