// The keys that both programs join, and how they print the result.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <span>
#include <utility>
#include <vector>

namespace joinery::examples {

inline constexpr std::array<int, 6> build_keys{10, 20, 30, 20, 40, 20};
inline constexpr std::array<int, 4> probe_keys{20, 50, 10, 40};
inline constexpr std::size_t buffer_rows = 2;  // fewer than the pairs, so the probe has to resume

class PairList {
 public:
  void append(std::span<const std::uint32_t> probe_rows, std::span<const std::uint32_t> build_rows, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) pairs_.emplace_back(probe_rows[i], build_rows[i]);
  }

  void print_sorted() {
    std::ranges::sort(pairs_);
    std::cout << "probe row:build row =";
    for (const auto& [probe_row, build_row] : pairs_) std::cout << ' ' << probe_row << ':' << build_row;
    std::cout << '\n';
  }

 private:
  std::vector<std::pair<std::uint32_t, std::uint32_t>> pairs_;
};

}  // namespace joinery::examples
