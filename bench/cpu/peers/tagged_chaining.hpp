// Chaining with a Bloom filter in each directory word, probed in two prefetching stages as vectorised engines do.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "cpu/peers/basics.hpp"
#include "cpu/peers/tagged_word.hpp"

namespace joinery::bench::peers {

template <class Key>
class TaggedChaining {
 public:
  TaggedChaining(std::span<const Key> keys, bool unique)
      : shift_(shift_for(with_spare_slots(keys.size() + keys.size() / 8))),
        directory_(slots_for(shift_), std::uint64_t{no_row} << tag_bits),
        nodes_(uninitialised<Node>(keys.size())),
        unique_(unique) {
    for (std::size_t row = 0; row < keys.size(); ++row) {
      prefetch_after(keys, row);
      const std::uint64_t hash = IntegerHash{}(keys[row]);
      std::uint64_t& word = directory_[hash >> shift_];
      nodes_[row] = {keys[row], head_of(word)};
      word = row << tag_bits | (word & tag_mask) | tag_of(hash);
    }
  }

  void probe(std::span<const Key> keys, Output& output) const {
    PairWriter writer(output);
    Candidates candidates{};
    for (std::size_t first = 0; first < keys.size(); first += batch_rows) {
      const std::size_t count = filter(keys, first, candidates);
      for (std::size_t i = 0; i < count; ++i) {
        __builtin_prefetch(nodes_.get() + candidates[i + lookahead].head);
        walk_chain(keys[candidates[i].probe_row], candidates[i], writer);
      }
    }
  }

 private:
  struct Node {
    Key key;
    Row next;
  };

  struct Candidate {
    Row probe_row;
    Row head;
  };
  using Candidates = std::array<Candidate, batch_rows + lookahead>;

  static Row head_of(std::uint64_t word) { return static_cast<Row>(word >> tag_bits); }

  void prefetch_after(std::span<const Key> keys, std::size_t row) const {
    constexpr std::size_t cached_slots = 65'536;
    if (directory_.size() > cached_slots && row + lookahead < keys.size()) {
      __builtin_prefetch(&directory_[IntegerHash{}(keys[row + lookahead]) >> shift_]);
    }
  }

  std::size_t filter(std::span<const Key> keys, std::size_t first, Candidates& candidates) const {
    std::size_t count = 0;
    for (std::size_t row = first, end = std::min(first + batch_rows, keys.size()); row < end; ++row) {
      prefetch_after(keys, row);
      const std::uint64_t hash = IntegerHash{}(keys[row]);
      const std::uint64_t word = directory_[hash >> shift_];
      candidates[count] = {static_cast<Row>(row), head_of(word)};
      count += may_hold(word, hash) ? 1U : 0U;
    }
    std::fill_n(&candidates[count], lookahead, Candidate{});
    return count;
  }

  void walk_chain(Key key, Candidate candidate, PairWriter& writer) const {
    for (Row row = candidate.head; row != no_row; row = nodes_[row].next) {
      if (nodes_[row].key != key) continue;
      writer.add(candidate.probe_row, row);
      if (unique_) return;
    }
  }

  int shift_;
  std::vector<std::uint64_t> directory_;
  Array<Node> nodes_;
  bool unique_;
};

}  // namespace joinery::bench::peers
