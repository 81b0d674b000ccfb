// Lookups in a built table, for the library's kernels and the engine's own.
#pragma once

#include <cstdint>

#include <joinery/core/errors.hpp>
#include <joinery/device/key_reader.cuh>
#include <joinery/rubberband/layout.cuh>

namespace joinery {
namespace detail::gpu {

/// A key that is being looked for.
template <class Policy>
struct Sought {
  typename Policy::Normal key;
  std::uint64_t rank;
};

/// How an entry stands to a sought key. A tie has the same rank, yet another key.
enum class Order : std::uint8_t { before, match, tie, after };

/// Which of a key's rows a lookup gives. The first one can stand for the key.
enum class Which : std::uint8_t { any, first };

/// The arrays of a table, with what it takes to read them. Trivially copyable.
template <class Keys, class KeyPolicy>
struct Csr {
  using Policy = KeyPolicy;

  KeyReader<Keys, Policy> keys;
  Ranking<Policy> ranking;
  Layout layout;
  const std::uint32_t* offsets = nullptr;
  const std::uint32_t* entries = nullptr;
  std::uint32_t stored_rows = 0;  ///< An upper bound, if the build did not wait.
  bool keys_are_unique = false;   ///< Known to be.
  bool ranks_are_exact = false;   ///< No two different keys in the table share a rank.

  [[nodiscard]] __host__ __device__ bool entry_decides(const Layout& in) const {
    return ranking.codes_are_exact() && in.dropped_bits == 0;
  }

  [[nodiscard]] __device__ std::uint64_t rank_of_row(std::uint32_t row) const { return ranking.rank(keys.read(row)); }
  [[nodiscard]] __device__ std::uint32_t row_at(std::uint32_t at) const { return layout.row_of(__ldg(entries + at)); }

  [[nodiscard]] __device__ bool row_has(std::uint32_t row, const typename Policy::Normal& key) const {
    return keys.policy.equal(Policy::normalize(keys.key(row)), key);
  }

  /// To be looked up only if the ranking covers the key.
  [[nodiscard]] __device__ Sought<Policy> seek(const ReadKey<Policy>& key) const {
    return {key.normal, ranking.rank(key)};
  }

  /// A row with the key, or no_row. Starts where an even spread would put the key, gallops from there, and bisects
  /// once it has overshot, so it is logarithmic even beside a hot key.
  [[nodiscard]] __device__ std::uint32_t find(const Sought<Policy>& sought, Which which) const {
    const Place place = layout.place_of(code_of(sought.rank));
    const Run bucket = bucket_at(place);
    if (bucket.size() == 0) return no_row;

    bool has_seen_rank = false;
    Run open = bucket;
    for (std::uint32_t at = layout.expected_position(place, bucket), step = 1; open.size() != 0; step *= 2) {
      const std::uint32_t entry = __ldg(entries + at);
      const Order order = compare(entry, place, sought);
      if (order == Order::match && which == Which::any) return entry - place.first_entry;
      has_seen_rank = has_seen_rank || order == Order::match || order == Order::tie;
      if (order == Order::before) {
        open.begin = at + 1;
        at += step;
      } else {
        open.end = at;
        at -= step;
      }
      if (at - open.begin >= open.size()) at = open.begin + open.size() / 2;
    }
    for (std::uint32_t at = open.begin; has_seen_rank && at != bucket.end; ++at) {
      const std::uint32_t entry = __ldg(entries + at);
      const Order order = compare(entry, place, sought);
      if (order == Order::match) return entry - place.first_entry;
      has_seen_rank = order == Order::tie;
    }
    return no_row;
  }

  /// The positions that may hold the key. If `ranks_are_exact`, they all do.
  [[nodiscard]] __device__ Run candidates(const Sought<Policy>& sought) const {
    const Place place = layout.place_of(code_of(sought.rank));
    Run run = narrowed(bucket_at(place), ByDigits{*this, place});
    if (entry_decides(layout) || run.size() == 0) return run;
    run = narrowed(run, ByKey{*this, place, sought});
    return run.size() != 0 && ranks_are_exact && !row_has(row_at(run.begin), sought.key) ? Run{} : run;
  }

 private:
  struct ByDigits {
    const Csr& table;
    Place place;

    __device__ Order operator()(std::uint32_t entry) const {
      if (table.layout.has_digits_of(place, entry)) return Order::match;
      return entry < place.first_entry ? Order::before : Order::after;
    }
  };

  /// For entries whose digits agree.
  struct ByKey {
    const Csr& table;
    Place place;
    const Sought<Policy>& sought;

    __device__ Order operator()(std::uint32_t entry) const {
      const auto key = table.keys.key(entry - place.first_entry);
      if (table.keys.policy.equal(Policy::normalize(key), sought.key)) return Order::match;
      const std::uint64_t rank = table.ranking.rank(gpu::read_key(table.keys.policy, key));
      if (rank == sought.rank) return Order::tie;
      return rank < sought.rank ? Order::before : Order::after;
    }
  };

  [[nodiscard]] __device__ Run bucket_at(Place place) const {
    return {__ldg(offsets + place.bucket), __ldg(offsets + place.bucket + 1)};
  }

  [[nodiscard]] __device__ Order compare(std::uint32_t entry, Place place, const Sought<Policy>& sought) const {
    const Order order = ByDigits{*this, place}(entry);
    return order != Order::match || entry_decides(layout) ? order : ByKey{*this, place, sought}(entry);
  }

  /// Drops the entries before and after. Each side looks at its end first, where a run of one key is settled.
  template <class Compare>
  [[nodiscard]] __device__ Run narrowed(Run run, const Compare& compare_entry) const {
    Run open = run;
    for (std::uint32_t at = open.begin; open.size() != 0; at = open.begin + open.size() / 2) {
      open = compare_entry(__ldg(entries + at)) == Order::before ? Run{at + 1, open.end} : Run{open.begin, at};
    }
    run.begin = open.begin;
    open = run;
    for (std::uint32_t at = open.end - 1; open.size() != 0; at = open.begin + open.size() / 2) {
      open = compare_entry(__ldg(entries + at)) != Order::after ? Run{at + 1, open.end} : Run{open.begin, at};
    }
    return {run.begin, open.begin};
  }
};

}  // namespace detail::gpu

/// A table as the engine's own kernels see it. Pass it by value. It is valid until the table is shrunk or destroyed,
/// and any number of threads may use it at once.
template <class Key, class Hasher, class Keys>
class RubberbandView {
  using Csr = detail::gpu::Csr<Keys, KeyPolicy<Key, Hasher>>;

 public:
  explicit RubberbandView(const Csr& table) : table_(table) {}

  /// A build row that has the key, or no_row.
  [[nodiscard]] __device__ std::uint32_t find(const Key& key) const {
    const auto read = detail::gpu::read_key(table_.keys.policy, key);
    return table_.ranking.covers(read) ? table_.find(table_.seek(read), detail::gpu::Which::any) : no_row;
  }

  [[nodiscard]] __device__ bool contains(const Key& key) const { return find(key) != no_row; }

  /// The build rows that have the key, counted without visiting them unless different keys may share a hash.
  [[nodiscard]] __device__ std::uint32_t count(const Key& key) const {
    if (table_.ranks_are_exact) return candidates(key).size();
    Counter counter;
    for_each_match(key, counter);
    return counter.rows;
  }

  /// Calls `visit(build_row)` for each row that has the key, all in the calling thread.
  template <class Visit>
  __device__ void for_each_match(const Key& key, Visit&& visit) const {
    const detail::gpu::Run run = candidates(key);
    for (std::uint32_t at = run.begin; at != run.end; ++at) {
      const std::uint32_t row = table_.row_at(at);
      if (table_.ranks_are_exact || table_.row_has(row, Csr::Policy::normalize(key))) visit(row);
    }
  }

 private:
  struct Counter {
    std::uint32_t rows = 0;

    __device__ void operator()(std::uint32_t /*row*/) { ++rows; }
  };

  [[nodiscard]] __device__ detail::gpu::Run candidates(const Key& key) const {
    const auto read = detail::gpu::read_key(table_.keys.policy, key);
    return table_.ranking.covers(read) ? table_.candidates(table_.seek(read)) : detail::gpu::Run{};
  }

  Csr table_;
};

}  // namespace joinery
