#include "cpu/peers/integer_peers.hpp"

#include <cstdint>
#include <vector>

#include "cpu/peers/as_published.hpp"
#include "cpu/peers/library_map.hpp"
#include "cpu/peers/linear_probing.hpp"
#include "cpu/peers/measure_peer.hpp"
#include "cpu/peers/tagged_chaining.hpp"

namespace joinery::bench {

// The likely winners come first, because a peer that is far behind them gets only one round.
template <class Key>
std::vector<Peer<Key>> integer_peers() {
  using peers::measure_peer;
  return {
      {"linear", measure_peer<peers::LinearProbing<Key>>},  //
      {"abseil", measure_peer<peers::AbseilJoin<Key>>},       {"chaining", measure_peer<peers::TaggedChaining<Key>>},
      {"boost", measure_peer<peers::BoostJoin<Key>>},         {"robin_hood", measure_peer<peers::RobinHoodJoin<Key>>},
      {"as_published", measure_peer<peers::AsPublished<Key>>}};
}

template std::vector<Peer<std::uint32_t>> integer_peers();
template std::vector<Peer<std::uint64_t>> integer_peers();

}  // namespace joinery::bench
