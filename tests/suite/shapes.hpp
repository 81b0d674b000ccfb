// A shape says how a join's columns are spelled in C++, and which hasher they go with.
#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include <joinery/core/column_adaptors.hpp>
#include <joinery/core/runtime_columns.hpp>

#include "suite/placement.hpp"

namespace joinery::test::suite {

// The kinds of column.

template <class Key, Family family = std::is_floating_point_v<Key> ? Family::floating
                                     : std::is_unsigned_v<Key>     ? Family::unsigned_integer
                                                                   : Family::signed_integer>
struct Array {
  static constexpr Type type{family, sizeof(Key)};
  static auto read(const PlacedColumn& column) { return column.as<Key>(); }
};

using StringArray = Array<StringRef, Family::string>;

struct ArrowStrings {
  static constexpr Type type{Family::string};
  static auto read(const PlacedColumn& column) { return column.as_strings(); }
};

template <class Field>
struct NullsEqual {
  static constexpr Type type{Field::type.family, Field::type.width, true};
  static auto read(const PlacedColumn& column) { return nulls_equal(Field::read(column)); }
};

// The shapes.

template <class Self>
struct ShapeDefaults {
  static constexpr bool selects = false;
  static constexpr bool is_chunked = false;

  static DefaultHasher hasher(const Tuning& /*tuning*/) { return {}; }
  static auto probe(const PlacedSide& side) { return Self::build(side); }
};

template <class BuildField, class ProbeField = BuildField>
struct OneColumn : ShapeDefaults<OneColumn<BuildField, ProbeField>> {
  static std::vector<Type> types() { return {BuildField::type}; }
  static auto build(const PlacedSide& side) { return BuildField::read(side.columns[0]); }
  static auto probe(const PlacedSide& side) { return ProbeField::read(side.columns[0]); }
};

template <class... Fields>
struct Columns : ShapeDefaults<Columns<Fields...>> {
  static std::vector<Type> types() { return {Fields::type...}; }
  static auto build(const PlacedSide& side) { return read(side, std::index_sequence_for<Fields...>{}); }

 private:
  template <std::size_t... i>
  static auto read(const PlacedSide& side, std::index_sequence<i...> /*indices*/) {
    return joinery::columns(Fields::read(side.columns[i])...);
  }
};

// It takes an input of any types.
struct RunTime : ShapeDefaults<RunTime> {
  static RuntimeColumns build(const PlacedSide& side) { return RuntimeColumns(side.described); }
};

template <class Shape>
struct Selected : Shape {
  static constexpr bool selects = true;
  static auto probe(const PlacedSide& side) { return joinery::select(Shape::probe(side), side.selection); }
};

template <class Shape>
struct WithHashes : Shape {
  static auto build(const PlacedSide& side) { return with_hashes(Shape::build(side), side.hashes); }
  static auto probe(const PlacedSide& side) { return with_hashes(Shape::probe(side), side.hashes); }
};

template <class Shape, class Hasher>
struct HashedBy : Shape {
  static Hasher hasher([[maybe_unused]] const Tuning& tuning) {
    if constexpr (std::is_empty_v<Hasher>) {
      return {};
    } else {
      return {tuning.hash_mask};
    }
  }
};

}  // namespace joinery::test::suite
