// The peers for std::uint32_t and std::uint64_t keys.
#pragma once

#include <vector>

#include "cpu/common/keys.hpp"
#include "support/measurement.hpp"

namespace joinery::bench {

template <class Key>
struct Peer {
  const char* name;
  Measurement (*measure)(const Keys<Key>&);
};

template <class Key>
std::vector<Peer<Key>> integer_peers();

}  // namespace joinery::bench
