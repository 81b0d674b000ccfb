// The directory word of tagged chaining and of the published unchained table: a position above 16 bits of tags.
// The peers keep their own, so that a change to Joinery's policy cannot move the figures it is measured against.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace joinery::bench::peers {

inline constexpr int tag_bits = 16;
inline constexpr std::uint64_t tag_mask = (1 << tag_bits) - 1;

// The 1,820 ways to set 4 of 16 bits, and every seventh of them again.
inline const std::array<std::uint16_t, 2048> tag_patterns = [] {
  std::array<std::uint16_t, 2048> patterns{};
  std::size_t count = 0;
  for (unsigned bits = 0; bits <= tag_mask; ++bits) {
    if (std::popcount(bits) == 4) patterns[count++] = static_cast<std::uint16_t>(bits);
  }
  for (std::size_t i = 0; count < patterns.size(); i += 7) patterns[count++] = patterns[i];
  return patterns;
}();

inline std::uint64_t tag_of(std::uint64_t hash) { return tag_patterns[static_cast<std::uint32_t>(hash) >> 21]; }

inline bool may_hold(std::uint64_t word, std::uint64_t hash) { return (tag_of(hash) & ~word) == 0; }

}  // namespace joinery::bench::peers
