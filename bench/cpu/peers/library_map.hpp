// A join on a general-purpose hash map, from a key to its row or, with duplicates, to a contiguous run of rows.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <numeric>
#include <span>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <boost/unordered/unordered_flat_map.hpp>
#include <tsl/robin_map.h>

#include "cpu/peers/basics.hpp"

namespace joinery::bench::peers {

template <class Map>
class MapJoin {
 public:
  using Key = typename Map::key_type;

  MapJoin(std::span<const Key> keys, bool unique) {
    if (unique) {
      map_to_rows(keys);
    } else {
      map_to_runs(keys);
    }
  }

  void probe(std::span<const Key> keys, Output& output) const {
    if (run_rows_ == nullptr) {
      for (std::size_t first = 0; first < keys.size(); first += batch_rows) {
        output.consume(find_batch(keys, first, output.probe_rows.data(), output.build_rows.data()));
      }
      return;
    }
    PairWriter writer(output);
    Batch probe_rows{};
    Batch runs{};
    for (std::size_t first = 0; first < keys.size(); first += batch_rows) {
      expand(probe_rows, runs, find_batch(keys, first, probe_rows.data(), runs.data()), writer);
    }
  }

 private:
  using Batch = std::array<Row, batch_rows + lookahead>;

  void prefetch_after(std::span<const Key> keys, std::size_t row) const {
    if constexpr (requires { map_.prefetch(keys[row]); }) {
      constexpr std::size_t cached_slots = 100'000;
      constexpr std::size_t distance = 16;
      if (map_.capacity() > cached_slots && row + distance < keys.size()) map_.prefetch(keys[row + distance]);
    }
  }

  void map_to_rows(std::span<const Key> keys) {
    map_.reserve(with_spare_slots(keys.size()));
    for (std::size_t row = 0; row < keys.size(); ++row) {
      prefetch_after(keys, row);
      map_.emplace(keys[row], static_cast<Row>(row));
    }
  }

  void map_to_runs(std::span<const Key> keys) {
    const auto run_of = uninitialised<Row>(keys.size());
    for (std::size_t row = 0; row < keys.size(); ++row) {
      prefetch_after(keys, row);
      run_of[row] = map_.try_emplace(keys[row], static_cast<Row>(map_.size())).first->second;
    }
    run_starts_.resize(map_.size() + 1);
    for (std::size_t row = 0; row < keys.size(); ++row) ++run_starts_[run_of[row]];
    std::inclusive_scan(run_starts_.begin(), run_starts_.end(), run_starts_.begin());
    run_rows_ = uninitialised<Row>(keys.size() + PairWriter::short_run);
    std::fill_n(&run_rows_[keys.size()], PairWriter::short_run, 0);
    for (std::size_t row = keys.size(); row-- != 0;) run_rows_[--run_starts_[run_of[row]]] = static_cast<Row>(row);
  }

  std::size_t find_batch(std::span<const Key> keys, std::size_t first, Row* probe_rows, Row* values) const {
    std::size_t found = 0;
    for (std::size_t row = first, end = std::min(first + batch_rows, keys.size()); row < end; ++row) {
      prefetch_after(keys, row);
      if (const auto entry = map_.find(keys[row]); entry != map_.end()) {
        probe_rows[found] = static_cast<Row>(row);
        values[found++] = entry->second;
      }
    }
    return found;
  }

  // Past `count`, `runs` holds runs of earlier batches, which are harmless to prefetch.
  void expand(const Batch& probe_rows, const Batch& runs, std::size_t count, PairWriter& writer) const {
    Batch starts;
    Batch lengths;
    std::fill_n(&starts[count], lookahead, 0);
    for (std::size_t i = 0; i < count; ++i) {
      __builtin_prefetch(&run_starts_[runs[i + lookahead]]);
      starts[i] = run_starts_[runs[i]];
      lengths[i] = run_starts_[runs[i] + 1] - starts[i];
    }
    for (std::size_t i = 0; i < count; ++i) {
      const Row* const later = &run_rows_[starts[i + lookahead]];
      __builtin_prefetch(later);
      __builtin_prefetch(later + PairWriter::short_run - 1);
      writer.add_run(probe_rows[i], &run_rows_[starts[i]], lengths[i]);
    }
  }

  Map map_;
  std::vector<Row> run_starts_;
  Array<Row> run_rows_;
};

template <class Key, class Hash = IntegerHash>
using BoostJoin = MapJoin<boost::unordered_flat_map<Key, Row, Hash>>;

template <class Key, class Hash = IntegerHash>
using AbseilJoin = MapJoin<absl::flat_hash_map<Key, Row, Hash>>;

template <class Key, class Hash = IntegerHash>
using RobinHoodJoin = MapJoin<tsl::robin_map<Key, Row, Hash>>;

}  // namespace joinery::bench::peers
