// Lookups in a built table, for the engine's own kernels.
#pragma once

#include <cstdint>

#include <joinery/core/exact_lookup.hpp>
#include <joinery/gpu/table/collisions.cuh>

namespace joinery {

// Pass it to a kernel by value. It is valid until the table is shrunk or destroyed, and any number of threads may use
// it at once.
template <class Key, class Hasher, class Keys>
class RubberbandView {
  using Table = detail::gpu::GlobalTable<detail::gpu::ColumnWords<Keys, Hasher>>;

 public:
  explicit RubberbandView(const Table& table) : table_(table) {}

  // A build row that has the key, or no_row.
  [[nodiscard]] __device__ std::uint32_t find(const Key& key) const {
    if (table_.csr.may_collide) {
      const KeyRun found = run_of(key);
      for (std::uint32_t at = found.run.begin; at != found.run.end; ++at) {
        if (found.all_match || table_.words.has_key(table_.csr.row_at(at), key)) return table_.csr.row_at(at);
      }
      return no_row;
    }
    const detail::gpu::OptionalWord word = covered_word(key);
    const std::uint32_t row = word.is_present ? detail::gpu::find_row(table_, sort_key_of(word)) : no_row;
    return row != no_row && table_.words.has_key(row, key) ? row : no_row;
  }

  [[nodiscard]] __device__ bool contains(const Key& key) const { return find(key) != no_row; }

  // The build rows that have the key, counted without visiting them unless another key has the same hash.
  [[nodiscard]] __device__ std::uint32_t count(const Key& key) const {
    if (const KeyRun found = run_of(key); found.all_match) return found.run.size();
    std::uint32_t rows = 0;
    for_each_match(key, [&rows](std::uint32_t /*row*/) { ++rows; });
    return rows;
  }

  // Calls visit(build_row) for each row that has the key, all in the calling thread.
  template <class Visit>
  __device__ void for_each_match(const Key& key, Visit&& visit) const {
    const KeyRun found = run_of(key);
    for (std::uint32_t at = found.run.begin; at != found.run.end; ++at) {
      const std::uint32_t row = table_.csr.row_at(at);
      if (found.all_match || table_.words.has_key(row, key)) visit(row);
    }
  }

  // A number that the key type cannot hold is in no row.
  template <detail::OtherNumbersThan<Key> Number>
  [[nodiscard]] __device__ std::uint32_t find(const Number& number) const {
    Key key{};
    return detail::convert_exactly(number, key) ? find(key) : no_row;
  }

  template <detail::OtherNumbersThan<Key> Number>
  [[nodiscard]] __device__ bool contains(const Number& number) const {
    return find(number) != no_row;
  }

  template <detail::OtherNumbersThan<Key> Number>
  [[nodiscard]] __device__ std::uint32_t count(const Number& number) const {
    Key key{};
    return detail::convert_exactly(number, key) ? count(key) : 0;
  }

  template <detail::OtherNumbersThan<Key> Number, class Visit>
  __device__ void for_each_match(const Number& number, Visit&& visit) const {
    Key key{};
    if (detail::convert_exactly(number, key)) for_each_match(key, visit);
  }

 private:
  struct KeyRun {
    detail::gpu::Run run;
    bool all_match;
  };

  [[nodiscard]] __device__ detail::gpu::OptionalWord covered_word(const Key& key) const {
    const detail::gpu::OptionalWord word = table_.words.to_word(key);
    return {word.word, word.is_present && table_.csr.ordering.covers(word.word)};
  }

  [[nodiscard]] __device__ std::uint64_t sort_key_of(detail::gpu::OptionalWord word) const {
    return table_.csr.ordering.sort_key_of(word.word);
  }

  [[nodiscard]] __device__ KeyRun run_of(const Key& key) const {
    const detail::gpu::OptionalWord word = covered_word(key);
    const detail::gpu::Run run =
        word.is_present ? detail::gpu::find_run(table_, sort_key_of(word)) : detail::gpu::Run{};
    if (detail::gpu::has_several_keys(table_.csr, table_.words, run)) return {run, false};
    const bool has_key = run.size() != 0 && table_.words.has_key(table_.csr.row_at(run.begin), key);
    return {has_key ? run : detail::gpu::Run{}, true};
  }

  Table table_;
};

}  // namespace joinery
