// Lays values out as an engine would, in the table's memory, with garbage wherever the library must not look.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <joinery/core/any_column.hpp>

#include "suite/backend.hpp"

namespace joinery::test::suite {

struct PlacedColumn {
  Type type{};
  std::size_t rows = 0;
  const std::uint8_t* validity = nullptr;
  std::size_t bit_offset = 0;

  const void* values = nullptr;  // for strings, a StringRef each
  std::span<const std::string_view> views{};
  std::span<const std::int32_t> offsets{};
  std::span<const char> bytes{};

  template <class Key>
  KeyColumn<Key> as() const {
    return {std::span(static_cast<const Key*>(values), rows), validity, bit_offset};
  }
  StringColumn<> as_strings() const { return {offsets, bytes, validity, bit_offset}; }

  AnyColumn described() const {
    AnyColumn column = type.family == Family::string ? any_column(as_strings()) : described_number();
    column.nulls_equal = type.nulls_equal;
    return column;
  }

 private:
  AnyColumn described_number() const {
    if (type.family == Family::floating) return type.width == 4 ? any_column(as<float>()) : any_column(as<double>());
    if (type.width <= 2) return type.width == 1 ? any_column(as<std::int8_t>()) : any_column(as<std::uint16_t>());
    if (type.width <= 8) return type.width == 4 ? any_column(as<std::int32_t>()) : any_column(as<std::uint64_t>());
    return any_column(as<Int128>());
  }
};

// The rows [begin, end) of a side.
struct PlacedSide {
  std::vector<PlacedColumn> columns;
  std::vector<AnyColumn> described;
  std::span<const std::uint64_t> hashes;
  std::span<const Row> selection;
  std::vector<PlacedSide> chunks;

  PlacedSide(const std::vector<Type>& types, const Side& side, std::size_t begin, std::size_t end) {
    std::vector<std::uint64_t> row_hashes(end - begin);
    for (std::size_t i = 0; i < types.size(); ++i) {
      const auto values = std::span(side.columns[i]).subspan(begin, end - begin);
      PlacedColumn column{types[i], values.size(), place_validity(values, side.bit_offset), side.bit_offset};
      types[i].family == Family::string ? place_strings(values, side.skipped_strings, column)
                                        : place_numbers(values, column);
      columns.push_back(column);
      described.push_back(column.described());
      for (std::size_t row = 0; row < values.size(); ++row) row_hashes[row] += weak_hash(values[row]);
    }
    hashes = place(row_hashes);
  }

  template <class T>
  std::span<T> place(const std::vector<T>& values) {
    memory_.push_back(copy_in(values.data(), values.size() * sizeof(T)));
    return {static_cast<T*>(memory_.back().get()), values.size()};
  }

 private:
  // Few enough values that different keys share them.
  static std::uint64_t weak_hash(const Value& value) {
    return static_cast<std::uint64_t>(value.integer) % 61 + value.text.size();
  }

  std::uint8_t garbage() { return static_cast<std::uint8_t>((garbage_ = garbage_ * 1664525 + 1013904223) >> 24); }

  const std::uint8_t* place_validity(std::span<const Value> values, std::size_t bit_offset) {
    std::vector<std::uint8_t> bitmap((bit_offset + values.size() + 7) / 8);
    for (std::uint8_t& byte : bitmap) byte = garbage();
    bool is_needed = bit_offset != 0;
    for (std::size_t row = 0; row < values.size(); ++row) {
      std::uint8_t& byte = bitmap[(bit_offset + row) / 8];
      const unsigned bit = 1U << (bit_offset + row) % 8;
      byte = static_cast<std::uint8_t>(values[row].is_null ? byte & ~bit : byte | bit);
      is_needed = is_needed || values[row].is_null;
    }
    return is_needed ? place(bitmap).data() : nullptr;
  }

  void place_numbers(std::span<const Value> values, PlacedColumn& column) {
    const std::size_t width = column.type.width;
    std::vector<std::uint8_t> bytes(values.size() * width);
    for (std::size_t row = 0; row < values.size(); ++row) {
      const Value& value = values[row];
      const auto narrowed = static_cast<float>(value.real);
      const void* const real = width == 4 ? static_cast<const void*>(&narrowed) : &value.real;
      std::uint8_t* const key = &bytes[row * width];
      std::memcpy(key, column.type.family == Family::floating ? real : &value.integer, width);
      // Half of the nulls keep a zero under them, which is a likely key.
      if (value.is_null && garbage() % 2 == 0) std::memset(key, garbage(), width);
      if (column.type.family == Family::part) std::memset(key + width / 2, garbage(), width / 2);
    }
    column.values = place(bytes).data();
  }

  void place_strings(std::span<const Value> values, std::size_t skipped, PlacedColumn& column) {
    std::vector<char> bytes(skipped, 's');
    std::vector<std::int32_t> offsets(skipped + 1);
    std::iota(offsets.begin(), offsets.end(), 0);
    for (const Value& value : values) {
      bytes.insert(bytes.end(), value.text.begin(), value.text.end());
      if (value.is_null) bytes.insert(bytes.end(), garbage() % 3U, static_cast<char>(garbage()));
      offsets.push_back(static_cast<std::int32_t>(bytes.size()));
    }
    column.bytes = place(bytes);
    column.offsets = place(offsets).subspan(skipped);

    std::vector<StringRef> strings;
    for (std::size_t row = 0; row < values.size(); ++row) {
      strings.push_back(values[row].is_null
                            ? StringRef{nullptr, garbage()}
                            : StringRef{column.bytes.data() + offsets[skipped + row], values[row].text.size()});
    }
    column.values = place(strings).data();
    column.views = place(std::vector<std::string_view>(strings.begin(), strings.end()));
  }

  static inline std::uint32_t garbage_ = 1;  // goes on from side to side, so that no two hold the same
  std::vector<std::shared_ptr<void>> memory_;
};

}  // namespace joinery::test::suite
