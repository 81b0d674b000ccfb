// Small tables of every layout, for the loader's tests, its fuzzer and the files in tests/data.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <joinery/stored_table.hpp>

namespace joinery::test::stored {

using Bytes = std::vector<std::byte>;
using IntegerTable = UnchainedTable<std::int64_t>;
using StringTable = UnchainedTable<std::string>;

template <class Formula>
auto keys_by(std::int64_t rows, Formula formula) {
  std::vector<decltype(formula(rows))> keys;
  for (std::int64_t row = 0; row < rows; ++row) keys.push_back(formula(row));
  return keys;
}

inline std::int64_t sparse(std::int64_t id) { return (id - 7) * 1'000'003; }

// Sizes on both sides of the longest string that a tuple holds in place.
inline std::string text(std::int64_t id) {
  return id == 0 ? "" : std::string(static_cast<std::size_t>(id % 5 * 6), 'x') + std::to_string(id);
}

template <class TableType>
struct Sample {
  using Table = TableType;

  std::string name;
  std::vector<typename Table::key_type> keys;  // each row's payload is its number

  Bytes bytes() const {
    const auto stored = store_table(Table(keys, Options{.seed = 42}));
    return {stored.begin(), stored.end()};
  }
};

inline Sample<IntegerTable> hashed_unique() { return {"hashed_unique", keys_by(24, sparse)}; }
inline Sample<IntegerTable> hashed_runs() {
  return {"hashed_runs", keys_by(40, [](std::int64_t row) { return sparse(row % 27); })};
}
inline Sample<IntegerTable> range_unique() {
  return {"range_unique", keys_by(30, [](std::int64_t row) { return 2 * row - 11; })};
}
inline Sample<IntegerTable> range_runs() {
  return {"range_runs", keys_by(40, [](std::int64_t row) { return row % 27 * 2 - 11; })};
}
inline Sample<StringTable> strings() {
  return {"strings", keys_by(24, [](std::int64_t row) { return text(row % 17); })};
}

template <class Visit>
void for_each_sample(const Visit& visit) {
  for (const auto& sample :
       {Sample<IntegerTable>{"empty", {}}, hashed_unique(), hashed_runs(), range_unique(), range_runs()}) {
    visit(sample);
  }
  visit(strings());
}

using Pairs = std::vector<std::pair<std::uint32_t, std::uint32_t>>;

template <class Key>
Pairs self_join(const std::vector<Key>& keys) {
  Pairs pairs;
  for (std::uint32_t probe = 0; probe < keys.size(); ++probe) {
    for (std::uint32_t build = 0; build < keys.size(); ++build) {
      if (keys[probe] == keys[build]) pairs.emplace_back(probe, build);
    }
  }
  return pairs;
}

template <class Table, class Keys>
Pairs probed_pairs(const Table& table, const Keys& keys) {
  Pairs pairs;
  std::vector<std::uint32_t> rows(100);
  std::vector<std::uint32_t> payloads(100);
  for (auto probe = table.probe(keys); !probe.done();) {
    const std::size_t count = probe.next(rows, payloads);
    for (std::size_t i = 0; i < count; ++i) pairs.emplace_back(rows[i], payloads[i]);
  }
  std::sort(pairs.begin(), pairs.end());
  return pairs;
}

// Lets changed bytes past the envelope, to the checks of the structure.
inline void repair_checksum(Bytes& bytes) {
  if (bytes.size() < sizeof(detail::Envelope)) return;
  detail::store(&bytes[offsetof(detail::Envelope, size)], std::uint64_t{bytes.size()});
  detail::Envelope::update_checksum(bytes);
}

// Every key that a table holds, read without a search.
template <class Table>
std::vector<typename Table::key_type> held_keys(const Table& table) {
  using Format = typename Table::Format;
  const detail::Layout& layout = table.searched().layout;
  std::vector<typename Table::key_type> keys;
  for (std::size_t word = 0; word < layout.words(); ++word) {
    const std::uint16_t tags = detail::tags_of(layout.directory[word]);
    if (layout.mapping == detail::Mapping::hashed && tags != 0) {
      std::uint64_t pointer = detail::pointer_of(layout.directory[word]);
      detail::Entries<Format>{layout.tuples}.seek(pointer, layout.directory + word, [&](const std::byte* entry) {
        const auto stored = detail::load<typename Format::Stored>(entry + (Format::key_leads ? 0 : Format::lead_size));
        keys.push_back(detail::respell<typename Table::key_type>(Format::Storage::view(stored, layout.heap_address())));
        return false;
      });
    } else if constexpr (Format::Policy::is_integer) {
      for (std::uint32_t bit = 0; bit < detail::keys_per_range_slot; ++bit) {
        const std::uint64_t key = layout.range.low + word * detail::keys_per_range_slot + bit;
        if (detail::KeyRange::holds(tags, bit)) keys.push_back(static_cast<std::int64_t>(key));
      }
    }
  }
  return keys;
}

// Whether each way of probing finds all that the table holds, and nothing else. The held keys come first, and often,
// so that the search has turned to its speculative path when it meets the others.
template <class Table>
bool is_consistent(const Table& table, const std::vector<typename Table::key_type>& other_keys) {
  const auto held = held_keys(table);
  std::size_t rows = 0;
  for (const auto& key : held) rows += table.may_contain(key) ? table.count(key) : 0;

  auto keys = held;
  while (!held.empty() && keys.size() < 64) keys.insert(keys.end(), held.begin(), held.end());
  keys.insert(keys.end(), other_keys.begin(), other_keys.end());
  keys.emplace_back();
  Pairs pairs;
  for (std::uint32_t row = 0; row < keys.size(); ++row) {
    table.for_each_match(keys[row], [&](std::uint32_t payload) { pairs.emplace_back(row, payload); });
  }
  std::sort(pairs.begin(), pairs.end());
  return held.size() == table.distinct_keys() && rows == table.size() && probed_pairs(table, keys) == pairs &&
         table.count_matches(keys) == pairs.size();
}

}  // namespace joinery::test::stored
