// Workloads from files: `--build-keys` with `--probe-keys`, and `--graph`.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "examples/support/key_file.hpp"

namespace joinery::bench {

using examples::KeyFiles;
using examples::read_edge_file;
using examples::read_key_files;

// Every contender gets the narrowest type that holds the files' keys.
inline bool fit_32_bits(const KeyFiles& keys) {
  const auto fits = [](std::int64_t key) { return std::in_range<std::uint32_t>(key); };
  return std::ranges::all_of(keys.build, fits) && std::ranges::all_of(keys.probe, fits);
}

template <class Key>
std::vector<Key> converted(const std::vector<std::int64_t>& keys) {
  std::vector<Key> result(keys.size());
  std::ranges::transform(keys, result.begin(), [](std::int64_t key) { return static_cast<Key>(key); });
  return result;
}

// Peers are told this, outside their time.
template <class Key>
bool are_unique(std::vector<Key> keys) {
  std::ranges::sort(keys);
  return std::ranges::adjacent_find(keys) == keys.end();
}

}  // namespace joinery::bench
