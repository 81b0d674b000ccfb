// Every peer is built from the keys and a hint that they are unique, and probes into an Output.
#pragma once

#include "cpu/common/keys.hpp"
#include "cpu/common/measure.hpp"

namespace joinery::bench::peers {

template <class Join, class Key>
Measurement measure_peer(const Keys<Key>& keys) {
  return measure(
      rows_of(keys), [&] { return Join(keys.build, keys.build_is_unique); },
      [&](const Join& join, Output& output) { join.probe(keys.probe, output); });
}

}  // namespace joinery::bench::peers
