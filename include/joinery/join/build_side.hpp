// All that a join keeps of its build rows: the table, and what its kind needs beside it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include <joinery/core/join_kind.hpp>
#include <joinery/join/build_marks.hpp>
#include <joinery/join/null_groups.hpp>
#include <joinery/unchained_table.hpp>

namespace joinery::detail {

template <class Key>
struct WithoutHash {
  using type = Plain<Key>;
};

template <class Key>
struct WithoutHash<Prehashed<Key>> : WithoutHash<Key> {};

template <class Key, class Hasher>
struct BuildSide {
  using key_type = Key;
  using hasher_type = Hasher;
  using Table = UnchainedTable<Key, std::uint32_t, Hasher>;
  using BareKey = typename WithoutHash<Key>::type;

  template <Column Keys>
  BuildSide(JoinKind kind, const Keys& keys, const Options& options, const Hasher& hasher)
      : rules(kind),
        rows(keys.size()),
        table(keys, options, hasher),
        marks(rules.tracks_build_rows() ? rows : 0, table.size() != table.distinct_keys(), options.memory) {
    static_assert(!Selects<Keys>, "joinery: select() is for the probe side");
    if (rules.is_three_valued()) nulls.emplace(keys, options, hasher);
  }

  JoinRules rules;
  std::size_t rows;  // null rows included
  Table table;
  BuildMarks marks;
  std::optional<NullGroups<BareKey, Hasher>> nulls;
};

}  // namespace joinery::detail
