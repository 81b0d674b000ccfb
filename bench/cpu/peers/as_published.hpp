// The unchained table of Birler, Schmidt, Fent and Neumann (DaMoN 2024), probed a key at a time as their paper shows.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "cpu/peers/basics.hpp"
#include "cpu/peers/tagged_word.hpp"

namespace joinery::bench::peers {

template <class Key>
class AsPublished {
 public:
  AsPublished(std::span<const Key> keys, bool /*unique*/)
      : shift_(shift_for(keys.size() + keys.size() / 8)),
        words_(uninitialised<std::uint64_t>(slots_for(shift_) + 1)),
        tuples_(uninitialised<Tuple>(keys.size())) {
    words_[0] = 0;
    const std::vector<std::size_t> starts = partition(keys);
    const std::size_t slots = slots_for(shift_) / (starts.size() - 1);
    std::vector<Tuple> scratch;
    for (std::size_t part = 0; part + 1 < starts.size(); ++part) {
      scratch.assign(tuples_.get() + starts[part], tuples_.get() + starts[part + 1]);
      count_scan_scatter(scratch, {directory() + part * slots, slots}, starts[part]);
    }
  }

  void probe(std::span<const Key> keys, Output& output) const {
    const std::uint64_t* const words = directory();
    const Tuple* const tuples = tuples_.get();
    const int shift = shift_;
    PairWriter writer(output);
    for (std::size_t row = 0; row < keys.size(); ++row) {
      const std::uint64_t hash = IntegerHash{}(keys[row]);
      const std::uint64_t* const word = words + (hash >> shift);
      if (!may_hold(*word, hash)) continue;
      for (std::size_t at = word[-1] >> tag_bits, end = *word >> tag_bits; at != end; ++at) {
        if (tuples[at].key == keys[row]) writer.add(row, tuples[at].row);
      }
    }
  }

 private:
  struct Tuple {
    Key key;
    Row row;
  };

  static constexpr std::uint64_t one_tuple = std::uint64_t{1} << tag_bits;

  // A word holds the end of its slot's tuples, so the word before the first slot holds 0.
  std::uint64_t* directory() const { return &words_[1]; }

  // Groups the tuples by the top bits of their hash, into parts that fit the cache. Returns where each part starts.
  std::vector<std::size_t> partition(std::span<const Key> keys) {
    constexpr int cached_slot_bits = 14;
    const int part_bits = std::clamp(64 - shift_ - cached_slot_bits, 1, 10);
    const auto part_of = [=](Key key) { return IntegerHash{}(key) >> (64 - part_bits); };
    std::vector<std::size_t> starts((std::size_t{1} << part_bits) + 1);
    for (const Key key : keys) ++starts[part_of(key)];
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), std::size_t{0});
    std::vector<std::size_t> next = starts;
    for (std::size_t row = 0; row < keys.size(); ++row) {
      Tuple* const place = &tuples_[next[part_of(keys[row])]++];
      __builtin_prefetch(place + 128 / sizeof(Tuple), 1);
      *place = {keys[row], static_cast<Row>(row)};
    }
    return starts;
  }

  void count_scan_scatter(std::span<const Tuple> part, std::span<std::uint64_t> own_words, std::size_t first_tuple) {
    std::uint64_t* const words = directory();
    const int shift = shift_;
    std::ranges::fill(own_words, 0);
    for (const Tuple& tuple : part) {
      const std::uint64_t hash = IntegerHash{}(tuple.key);
      words[hash >> shift] = (words[hash >> shift] + one_tuple) | tag_of(hash);
    }
    std::uint64_t start = first_tuple * one_tuple;
    for (std::uint64_t& word : own_words) {
      const std::uint64_t count = word & ~tag_mask;
      word = start | (word & tag_mask);
      start += count;
    }
    for (const Tuple& tuple : part) {
      std::uint64_t& word = words[IntegerHash{}(tuple.key) >> shift];
      tuples_[word >> tag_bits] = tuple;
      word += one_tuple;
    }
  }

  int shift_;
  Array<std::uint64_t> words_;
  Array<Tuple> tuples_;
};

}  // namespace joinery::bench::peers
