// Reads the type of a key column from an ArrowSchema.
#pragma once

#include <array>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <joinery/arrow/abi.hpp>
#include <joinery/core/any_column.hpp>

namespace joinery::detail {

inline std::string_view arrow_name(const ArrowSchema& schema) { return schema.name != nullptr ? schema.name : ""; }

[[noreturn]] inline void reject_arrow(const ArrowSchema& schema, const std::string& fault) {
  const std::string name(arrow_name(schema));
  throw std::invalid_argument("joinery: " + (name.empty() ? "an Arrow array" : "the Arrow column '" + name + "'") +
                              " " + fault);
}

inline std::string_view arrow_format(const ArrowSchema& schema) {
  require(schema.release != nullptr, "joinery: an ArrowSchema has been released");
  if (schema.format == nullptr) reject_arrow(schema, "has no format");
  return schema.format;
}

inline AnyColumn typed_column(AnyColumn::Type type, std::uint32_t width, std::string_view logical_type = {},
                              AnyColumn::Layout layout = AnyColumn::Layout::array) {
  AnyColumn column;
  column.type = type;
  column.layout = layout;
  column.width = width;
  logical_type.copy(column.logical_type.data(), column.logical_type.size() - 1);
  return column;
}

// The types that take no parameters.
inline std::optional<AnyColumn> simple_arrow_type(std::string_view format) {
  using enum AnyColumn::Type;
  using enum AnyColumn::Layout;
  struct Entry {
    std::string_view format;
    AnyColumn::Type type;
    std::uint32_t width;
    std::string_view logical_type = {};
    AnyColumn::Layout layout = array;
  };
  static constexpr auto entries = std::to_array<Entry>({
      {"b", boolean, 1, "", bits},
      {"c", signed_integer, 1},
      {"s", signed_integer, 2},
      {"i", signed_integer, 4},
      {"l", signed_integer, 8},
      {"C", unsigned_integer, 1},
      {"S", unsigned_integer, 2},
      {"I", unsigned_integer, 4},
      {"L", unsigned_integer, 8},
      {"e", floating, 2},
      {"f", floating, 4},
      {"g", floating, 8},
      {"u", string, 0, "", offsets32},
      {"U", string, 0, "", offsets64},
      {"vu", string, 0, "", views},
      {"z", string, 0, "binary", offsets32},
      {"Z", string, 0, "binary", offsets64},
      {"vz", string, 0, "binary", views},
      {"tdD", signed_integer, 4, "date32"},
      {"tdm", signed_integer, 8, "date64"},
      {"tts", signed_integer, 4, "time32[s]"},
      {"ttm", signed_integer, 4, "time32[ms]"},
      {"ttu", signed_integer, 8, "time64[us]"},
      {"ttn", signed_integer, 8, "time64[ns]"},
      {"tDs", signed_integer, 8, "duration[s]"},
      {"tDm", signed_integer, 8, "duration[ms]"},
      {"tDu", signed_integer, 8, "duration[us]"},
      {"tDn", signed_integer, 8, "duration[ns]"},
      {"tss:", signed_integer, 8, "timestamp[s]"},
      {"tsm:", signed_integer, 8, "timestamp[ms]"},
      {"tsu:", signed_integer, 8, "timestamp[us]"},
      {"tsn:", signed_integer, 8, "timestamp[ns]"},
  });
  for (const Entry& entry : entries) {
    if (entry.format == format) return typed_column(entry.type, entry.width, entry.logical_type, entry.layout);
  }
  return std::nullopt;
}

// A zoned timestamp is an instant in UTC, so the zone's name does not matter.
inline std::optional<AnyColumn> zoned_timestamp_type(std::string_view format) {
  std::optional<AnyColumn> column = simple_arrow_type(format.substr(0, 4));
  if (!column || format.size() <= 4) return std::nullopt;
  constexpr std::string_view suffix = " with zone";
  suffix.copy(column->logical_type.data() + std::string_view(column->logical_type.data()).size(), suffix.size());
  return column;
}

// Takes a separator and a number off the front.
inline std::optional<std::int32_t> take_parameter(std::string_view& text, char separator) {
  if (!text.starts_with(separator)) return std::nullopt;
  std::int32_t number = 0;
  const auto [end, error] = std::from_chars(text.data() + 1, text.data() + text.size(), number);
  if (error != std::errc{}) return std::nullopt;
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  return number;
}

// The precision only bounds the values, so it may differ between the sides.
inline std::optional<AnyColumn> decimal_type(std::string_view parameters) {
  const auto precision = take_parameter(parameters, ':');
  const auto scale = take_parameter(parameters, ',');
  const std::int32_t bits = take_parameter(parameters, ',').value_or(128);
  if (!precision || !scale || !parameters.empty()) return std::nullopt;
  if (bits != 32 && bits != 64 && bits != 128 && bits != 256) return std::nullopt;
  AnyColumn column = typed_column(AnyColumn::Type::signed_integer, static_cast<std::uint32_t>(bits / 8));
  std::snprintf(column.logical_type.data(), column.logical_type.size(), "decimal%d(scale %d)", bits, *scale);
  return column;
}

inline std::optional<AnyColumn> fixed_binary_type(std::string_view parameters) {
  const auto width = take_parameter(parameters, ':');
  if (!width || *width < 0 || !parameters.empty()) return std::nullopt;
  return typed_column(AnyColumn::Type::fixed_bytes, static_cast<std::uint32_t>(*width));
}

inline std::optional<AnyColumn> parse_arrow_format(std::string_view format) {
  if (auto simple = simple_arrow_type(format)) return simple;
  if (format.starts_with("ts")) return zoned_timestamp_type(format);
  if (format.starts_with('d')) return decimal_type(format.substr(1));
  if (format.starts_with('w')) return fixed_binary_type(format.substr(1));
  return std::nullopt;
}

inline std::string unsupported_type_name(std::string_view format) {
  using Prefix = std::pair<std::string_view, const char*>;
  for (const auto& [prefix, name] :
       {Prefix{"n", "null"}, Prefix{"ti", "interval"}, Prefix{"+l", "list"}, Prefix{"+L", "large list"},
        Prefix{"+v", "list view"}, Prefix{"+w", "fixed-size list"}, Prefix{"+s", "struct"}, Prefix{"+m", "map"},
        Prefix{"+u", "union"}, Prefix{"+r", "run-end encoded"}}) {
    if (format.starts_with(prefix)) return name;
  }
  return "unknown";
}

// Metadata is a count, and then that many keys and values, each after its length.
inline std::string_view extension_name(const ArrowSchema& schema) {
  const char* next = schema.metadata;
  const auto take_count = [&] { return std::size_t{load<std::uint32_t>(std::exchange(next, next + 4))}; };
  const auto take_text = [&] {
    const std::size_t size = take_count();
    return std::string_view(std::exchange(next, next + size), size);
  };
  for (std::size_t pairs = next != nullptr ? take_count() : 0; pairs != 0; --pairs) {
    const std::string_view key = take_text();
    const std::string_view value = take_text();
    if (key == "ARROW:extension:name") return value;
  }
  return {};
}

// An extension may hold equal values in different bytes, or keep a unit in its metadata. A UUID does neither.
inline void check_extension(const ArrowSchema& column, const ArrowSchema& part) {
  const std::string_view name = extension_name(part);
  if (name.empty() || name == "arrow.uuid") return;
  reject_arrow(column, "has the extension type " + std::string(name) + ", which cannot be a key; pass its storage");
}

// A column of no rows with the schema's type. A dictionary has the type of its values.
inline AnyColumn arrow_type(const ArrowSchema& schema) {
  const std::string_view own_format = arrow_format(schema);
  const ArrowSchema& values = schema.dictionary != nullptr ? *schema.dictionary : schema;
  const std::string_view format = arrow_format(values);
  check_extension(schema, schema);
  check_extension(schema, values);
  std::optional<AnyColumn> column = parse_arrow_format(format);
  if (!column) {
    reject_arrow(schema, "has the type " + unsupported_type_name(format) + " (format '" + std::string(format) +
                             "'), which cannot be a key");
  }
  if (schema.dictionary == nullptr) return *column;

  if (values.dictionary != nullptr) reject_arrow(schema, "is a dictionary of dictionaries, which cannot be a key");
  const std::optional<AnyColumn> index = simple_arrow_type(own_format);
  if (!index || index->type > AnyColumn::Type::unsigned_integer || index->logical_type[0] != '\0') {
    reject_arrow(schema, "has dictionary indices of format '" + std::string(own_format) + "', which is no integer");
  }
  column->index_width = index->width;
  return *column;
}

}  // namespace joinery::detail
