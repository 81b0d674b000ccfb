// Small tables and filters of every layout and form of key, for the loader's tests, its fuzzer and tests/data/stored.
// It uses only what every release has had, so that each can write its files from it.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <joinery/joinery.hpp>

namespace joinery::test::stored {

using Bytes = std::vector<std::byte>;
using Ids = std::vector<std::int64_t>;
using Pairs = std::vector<std::pair<std::uint32_t, std::uint32_t>>;

template <class Formula>
auto keys_by(std::int64_t rows, Formula formula) {
  std::vector<decltype(formula(rows))> keys;
  for (std::int64_t row = 0; row < rows; ++row) keys.push_back(formula(row));
  return keys;
}

template <class Formula>
auto keys_of(const Ids& ids, Formula formula) {
  return keys_by(std::ssize(ids), [&](std::int64_t row) { return formula(ids[static_cast<std::size_t>(row)]); });
}

inline std::int64_t sparse(std::int64_t id) { return (id - 7) * 1'000'003; }
inline std::int32_t sparse_32(std::int64_t id) { return static_cast<std::int32_t>(sparse(id)); }

// Sizes on both sides of the longest string that a record holds in place.
inline std::string text(std::int64_t id) {
  return id == 0 ? "" : std::string(static_cast<std::size_t>(id % 5 * 6), 'x') + std::to_string(id);
}

// A form has a table type, and calls use(keys) with a column in which equal ids, and only those, give equal keys.
template <class Key, class Payload = std::uint32_t, class Hasher = DefaultHasher>
struct Form {
  using Table = UnchainedTable<Key, Payload, Hasher>;
  using Filter = RuntimeFilter<Key, Hasher>;
  static constexpr const char* name = "";

  static Payload payload(std::int64_t row) { return static_cast<Payload>(row); }
  static std::uint32_t row_of(Payload payload) { return static_cast<std::uint32_t>(payload); }
};

struct Integers : Form<std::int64_t> {
  static auto with_keys(const Ids& ids, const auto& use) { return use(ids); }
};

struct Strings : Form<std::string> {
  static auto with_keys(const Ids& ids, const auto& use) { return use(keys_of(ids, text)); }
};

struct ShortsWithWidePayloads : Form<std::int16_t, std::uint64_t> {
  static auto with_keys(const Ids& ids, const auto& use) {
    return use(keys_of(ids, [](std::int64_t id) { return static_cast<std::int16_t>(id); }));
  }
};

struct FloatsUnderCrc : Form<float, std::uint8_t, Crc32cHasher> {
  static auto with_keys(const Ids& ids, const auto& use) {
    return use(keys_of(ids, [](std::int64_t id) { return static_cast<float>(id) / 4; }));
  }
};

struct IntegerPairs : Form<Composite<std::int64_t, std::int64_t>> {
  static auto with_keys(const Ids& ids, const auto& use) {
    const Ids others = keys_of(ids, [](std::int64_t id) { return -id; });
    return use(columns(ids, others));
  }
};

// In C++ it has padding after the first field.
using Mixed = std::tuple<std::int16_t, double, std::string>;

struct MixedHasher {
  std::uint64_t salt = 7;
  std::uint64_t operator()(const Mixed& key) const {
    return salt + static_cast<std::uint64_t>(std::get<0>(key)) * 31 + std::get<2>(key).size();
  }
};

struct MixedUnderOwnHasher : Form<Mixed, std::uint32_t, MixedHasher> {
  static constexpr const char* name = "mixed 1";
  static auto with_keys(const Ids& ids, const auto& use) {
    return use(
        keys_of(ids, [](std::int64_t id) { return Mixed{static_cast<std::int16_t>(id % 3 - 1), id % 2, text(id)}; }));
  }
};

struct PrehashedStrings : Form<Prehashed<std::string>> {
  static auto with_keys(const Ids& ids, const auto& use) {
    const auto strings = keys_of(ids, text);
    const auto hashes = keys_of(ids, [](std::int64_t id) { return static_cast<std::uint64_t>(id / 2); });
    return use(with_hashes(strings, hashes));
  }
};

struct RuntimeInteger : Form<RowKey> {
  static constexpr const char* name = "int32";
  static auto with_keys(const Ids& ids, const auto& use) {
    const auto numbers = keys_of(ids, sparse_32);
    return use(std::vector{any_column(numbers)});
  }
};

// The number of id 3 is an equal null.
struct RuntimeMixed : Form<RowKey> {
  static constexpr const char* name = "int32 with equal nulls, string";
  static auto with_keys(const Ids& ids, const auto& use) {
    const auto numbers = keys_of(ids, sparse_32);
    std::string bytes;
    std::vector<std::int32_t> offsets{0};
    for (const std::int64_t id : ids) offsets.push_back(static_cast<std::int32_t>((bytes += text(id)).size()));
    std::vector<std::uint8_t> validity(ids.size() / 8 + 1);
    for (std::size_t row = 0; row < ids.size(); ++row) {
      validity[row / 8] |= static_cast<std::uint8_t>((ids[row] != 3 ? 1U : 0U) << row % 8);
    }
    return use(std::vector{any_column(nulls_equal(KeyColumn(numbers, validity.data()))),
                           any_column(StringColumn(offsets, bytes))});
  }
};

// Each row's payload is its number.
template <class Form>
struct Sample {
  using Table = typename Form::Table;
  using Filter = typename Form::Filter;

  std::string name;
  Ids ids;
  Options options{.seed = 42};

  Bytes table_bytes() const {
    const auto payloads = keys_by(std::ssize(ids), Form::payload);
    const auto bytes =
        Form::with_keys(ids, [&](const auto& keys) { return store_table(Table(keys, payloads, options), Form::name); });
    return {bytes.begin(), bytes.end()};
  }

  Bytes filter_bytes() const {
    Filter filter(FilterSize::for_keys(ids.size()), options);
    Form::with_keys(ids, [&](const auto& keys) { filter.add(keys); });
    const auto bytes = filter.to_bytes(Form::name);
    return {bytes.begin(), bytes.end()};
  }

  // Its own ids, and two that it lacks.
  Ids probed_ids() const {
    Ids probed = ids;
    probed.insert(probed.end(), {101, 1234});
    return probed;
  }

  Pairs expected_pairs() const {
    const Ids probed = probed_ids();
    Pairs pairs;
    for (std::uint32_t probe = 0; probe < probed.size(); ++probe) {
      for (std::uint32_t build = 0; build < ids.size(); ++build) {
        if (probed[probe] == ids[build]) pairs.emplace_back(probe, build);
      }
    }
    return pairs;
  }

  Pairs probed_pairs(const Table& table) const {
    return Form::with_keys(probed_ids(), [&](const auto& keys) {
      Pairs pairs;
      std::array<std::uint32_t, 100> rows{};
      std::array<typename Table::payload_type, 100> payloads{};
      for (auto cursor = table.probe(keys); !cursor.done();) {
        const std::size_t count = cursor.next(rows, payloads);
        for (std::size_t i = 0; i < count; ++i) pairs.emplace_back(rows[i], Form::row_of(payloads[i]));
      }
      return pairs;
    });
  }

  Pairs looked_up_pairs(const Table& table) const {
    return Form::with_keys(probed_ids(), [&](const auto& keys) {
      Pairs pairs;
      for (std::uint32_t row = 0; row < as_column(keys).size(); ++row) {
        if (!table.may_contain(as_column(keys)[row])) continue;
        table.for_each_match(as_column(keys)[row],
                             [&](auto payload) { pairs.emplace_back(row, Form::row_of(payload)); });
      }
      return pairs;
    });
  }
};

inline Ids cycle(std::int64_t rows, std::int64_t distinct) {
  return keys_by(rows, [=](std::int64_t row) { return row % distinct; });
}

inline Sample<Integers> hashed_unique() { return {"hashed_unique", keys_by(24, sparse)}; }
inline Sample<Integers> hashed_runs() { return {"hashed_runs", keys_of(cycle(40, 27), sparse)}; }
inline Sample<Integers> range_runs() {
  return {"range_runs", keys_of(cycle(40, 27), [](std::int64_t id) { return 2 * id - 11; })};
}
inline Sample<Integers> range_with_ranks() {
  return {"range_with_ranks", keys_of(cycle(40, 27), [](std::int64_t id) { return 19 * id - 11; })};
}
inline Sample<Strings> strings() { return {"strings", cycle(24, 17)}; }

template <class Visit>
void for_each_sample(const Visit& visit) {
  const Ids in_order = keys_by(30, [](std::int64_t row) { return 2 * row - 11; });
  for (const Sample<Integers>& sample : {{"empty", {}},
                                         hashed_unique(),
                                         hashed_runs(),
                                         {"range_unique", in_order},
                                         range_runs(),
                                         range_with_ranks(),
                                         Sample<Integers>{"gapless", cycle(20, 20)}}) {
    visit(sample);
  }
  visit(strings());
  visit(Sample<ShortsWithWidePayloads>{"wide_payloads",
                                       keys_of(cycle(30, 17), [](std::int64_t id) { return 1999 * id - 16'000; })});
  visit(Sample<ShortsWithWidePayloads>{"wide_payloads_by_range",
                                       keys_of(cycle(30, 17), [](std::int64_t id) { return id - 9; })});
  visit(Sample<FloatsUnderCrc>{"floats", cycle(30, 23)});
  visit(Sample<IntegerPairs>{"narrow_pairs", cycle(30, 23)});
  visit(Sample<IntegerPairs>{"wide_pairs", keys_of(cycle(30, 23), [](std::int64_t id) { return sparse(id) << 20; })});
  visit(Sample<MixedUnderOwnHasher>{"own_hasher", cycle(30, 23)});
  visit(Sample<PrehashedStrings>{"prehashed", cycle(24, 17)});
  visit(Sample<RuntimeInteger>{"runtime_integer", cycle(30, 23)});
  visit(Sample<RuntimeMixed>{"runtime_mixed", cycle(24, 17)});
}

// Lets changed bytes past the envelope, to the checks of the structure.
inline void repair_checksum(Bytes& bytes) {
  if (bytes.size() < sizeof(detail::Envelope)) return;
  detail::store(&bytes[offsetof(detail::Envelope, size)], std::uint64_t{bytes.size()});
  detail::Envelope::update_checksum(bytes);
}

}  // namespace joinery::test::stored
