// The form in which a table keeps the keys of run-time columns: that of its build side.
//
// Fields of fixed width are packed side by side, each followed by a null flag if its nulls are equal. A probe's field
// is converted exactly into the build's type. If that cannot hold its value, the row has no match. It is not null,
// though: IN calls it no against a value, and unknown against a null.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include <joinery/core/runtime_columns.hpp>

namespace joinery::detail {

JOINERY_HOST_DEVICE inline std::size_t packed_width(const FieldType& field) {
  return std::size_t{field.type.width} + (field.nulls_equal ? 1 : 0);
}

// Whether rows of these fields pack into `bytes`. Fields is a span or a vector of FieldType or AnyColumn.
template <class Fields>
bool packs_into(const Fields& fields, std::size_t bytes) {
  std::size_t total = 0;
  for (const FieldType& field : fields) {
    if (field.type.has_any_length()) return false;
    total += packed_width(field);
  }
  return total <= bytes;
}

// A field's value as a type of up to 8 bytes holds it. Returns false if that cannot.
JOINERY_HOST_DEVICE inline bool field_as_word(const ValueType& from, const Field& field, const ValueType& to,
                                              std::uint64_t& word) {
  word = field.word;
  if (from.has_bytes()) {
    if (to.kind == ValueType::Kind::null || field.bytes.size != to.width) return false;
    for (std::size_t at = 0; at < to.width; ++at) {
      word |= std::uint64_t{load<std::uint8_t>(field.bytes.data + at)} << 8 * at;
    }
    return true;
  }
  if (from.has_encoding_of(to)) return true;
  WideBits bits{};
  const bool is_held = convert(from, field, to, bits);
  word = bits.words[0];
  return is_held;
}

// Packs a row that is not null into the form of `build_fields`, which pack into a Packed. Returns false if no row of
// that form can equal it. Form is FieldType or AnyColumn.
template <Word Packed, class Form>
JOINERY_HOST_DEVICE bool row_as_word(const RowKey& key, const Form* build_fields, Packed& packed) {
  packed = 0;
  for (std::size_t i = 0, offset = 0; i < key.column_count; offset += packed_width(build_fields[i++])) {
    const ValueType& type = build_fields[i].type;
    const Field field = key.columns[i].field(key.row);
    std::uint64_t word = 0;
    if (field.is_null) {
      if (!build_fields[i].nulls_equal) return false;
      put_bytes(packed, offset + type.width, 1, 1);
    } else if (!field_as_word(key.columns[i].type, field, type, word)) {
      return false;
    } else if (type.width != 0) {
      put_bytes(packed, offset, word, type.width);
    }
  }
  return true;
}

[[noreturn, gnu::cold, gnu::noinline]] inline void throw_mismatch(std::size_t index, const FieldType& build,
                                                                  const FieldType& other, const char* side) {
  std::string names;
  if (!build.name.text().empty() || !other.name.text().empty()) {
    names.append(" (the columns '").append(build.name.text()).append("' and '").append(other.name.text()).append("')");
  }
  throw_error("joinery: key column %zu is %s%s on the build side, but %s%s in %s%s", index,
              build.nulls_equal ? "nulls-equal " : "", build.type.name().c_str(),
              other.nulls_equal ? "nulls-equal " : "", other.type.name().c_str(), side, names.c_str());
}

// Throws unless the two lists of columns can be joined. `side` names the second, as in "the probe".
template <class BuildFields, class OtherFields>
void check_comparable(const BuildFields& build, const OtherFields& other, const char* side) {
  for (std::size_t i = 0; i < std::min(build.size(), other.size()); ++i) {
    if (build[i].nulls_equal != other[i].nulls_equal || !are_comparable(build[i].type, other[i].type)) {
      throw_mismatch(i, build[i], other[i], side);
    }
  }
  if (build.size() != other.size()) {
    throw_error("joinery: the key has %zu columns on the build side, but %zu in %s", build.size(), other.size(), side);
  }
}

// Calls visit(fields) for the run-time columns under a column, once for each change of types among its chunks.
template <Column Keys, class Visit>
void for_each_field_list(const Keys& keys, const Visit& visit) {
  if constexpr (std::same_as<Keys, RuntimeColumns>) {
    visit(keys.fields());
  } else if constexpr (requires { keys.chunks(); }) {
    keys.for_each_new_types([&](const auto& chunk) { detail::for_each_field_list(chunk, visit); });
  } else {
    static_assert(requires { keys.base(); }, "joinery: a column of RowKey is a vector of AnyColumn, or ArrowKeys");
    detail::for_each_field_list(keys.base(), visit);
  }
}

// widen_to_hold() for two types that count units.
inline bool widen_units_to_hold(ValueType& type, const ValueType& other) {
  using Kind = ValueType::Kind;
  const std::int32_t scale = other.scale > type.scale ? other.scale : type.scale;
  const bool is_signed = type.is_signed || other.is_signed;
  const auto bits_for = [&](const ValueType& each) {
    constexpr std::int64_t bits_per_day = 17;
    const std::int64_t digits = std::int64_t{scale} - each.scale;
    return 8 * std::int64_t{each.width} + (10 * digits + 2) / 3 + (each.counts_days() ? bits_per_day : 0) +
           (is_signed && !each.is_signed ? 1 : 0);
  };
  const std::int64_t bits = bits_for(type) > bits_for(other) ? bits_for(type) : bits_for(other);
  const auto width = static_cast<std::uint32_t>((bits + 7) / 8);
  type = {type.kind == Kind::date ? Kind::timestamp : type.kind, is_signed, width, scale, type.qualifier};
  return width <= 32;
}

// Widens `type` until it holds every value of a comparable type too. Returns false if no type would. Its width
// may then be any number of bytes, so that widening it again and again does not double it each time.
inline bool widen_to_hold(ValueType& type, const ValueType& other) {
  using Kind = ValueType::Kind;
  if (other.kind == Kind::null || type.has_encoding_of(other)) return true;
  if (type.kind == Kind::null) {
    type = other;
  } else if (type.has_bytes()) {
    type.width = 0;
  } else if (type.kind == Kind::interval) {
    type.width = 16;
  } else if (type.kind == Kind::floating || other.kind == Kind::floating) {
    if (other.width > type.width) type.width = other.width;
    return type.kind == other.kind;
  } else {
    return widen_units_to_hold(type, other);
  }
  return true;
}

// The type in which values of a widened type are stored.
inline ValueType with_stored_width(ValueType type) {
  if (type.counts_units()) type.width = std::bit_ceil(type.width);
  return type;
}

// Whether a column's values are integers that need no conversion to this type, and only its own validity hides any.
inline bool holds_plain_integers(const AnyColumn& column, const ValueType& type) {
  return column.type.counts_units() && column.type.has_encoding_of(type) && !column.nulls_equal &&
         column.row_validity.bits == nullptr && column.struct_validity.bits == nullptr;
}

}  // namespace joinery::detail
