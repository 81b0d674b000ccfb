// Turns one Arrow column into the AnyColumns of a key, through its dictionaries, run ends and structs.
//
// A struct becomes a column for its presence, and then its fields in the order of their names. Two structs are equal
// if their fields are not distinct, as in DuckDB and Polars, so the fields' nulls are equal.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>

#include <joinery/arrow/rows.hpp>
#include <joinery/core/bisection.hpp>
#include <joinery/cpu/runtime/memory.hpp>

namespace joinery {
namespace detail {

// Nested arrays may need indices and bitmaps of their own. Those come from the arena, and are refused without one.
class ArrowBinder {
 public:
  ArrowBinder(const ArrowSchema& column, Arena* arena, Vector<AnyColumn>* fields)
      : column_(column), arena_(arena), fields_(fields) {}

  // `path` says how the key's rows lead to the array's: it has the rows, indices and validities of an AnyColumn.
  // Returns the last column, and appends all to the fields.
  AnyColumn bind(const ArrowSchema& schema, const ArrowRows& rows, AnyColumn path, Extension extension = {},
                 std::size_t depth = 0) const {
    if (depth > max_key_columns) reject_arrow(column_, "is nested too deeply");
    const std::string_view type_format = arrow_format(schema);
    if (const Extension own = Extension::of(schema); !own.name.empty()) extension = own;
    if (schema.dictionary != nullptr) {
      follow_dictionary(type_format, rows, path);
      return bind(*schema.dictionary, rows.dictionary(), path, extension, depth + 1);
    }
    if (type_format == "+r") {
      follow_run_ends(schema, rows, path);
      return bind(*schema.children[1], rows.child(schema, 1, column_), path, extension, depth + 1);
    }
    if (type_format == "+s") return bind_struct(schema, rows, path, extension, depth);

    const std::optional<FlatType> flat = parse_arrow_format(type_format);
    if (!flat) reject_type(column_, type_format);
    path.type = flat->type;
    path.layout = flat->layout;
    extension.apply_to(path.type, column_);
    const std::size_t reachable = path.value_count;
    bind_values(path, rows);
    path.value_count = std::min(path.value_count, reachable);
    if (fields_ != nullptr) fields_->push_back(path);
    return path;
  }

  // The path to an array whose rows are the key's own.
  static AnyColumn direct_path(const ArrowSchema& column, std::size_t rows, Validity validity, bool nulls_equal) {
    AnyColumn path;
    path.name = ShortName(arrow_name(column));
    path.nulls_equal = nulls_equal;
    path.rows = rows;
    path.value_count = ~std::size_t{0};
    path.row_validity = validity;
    return path;
  }

 private:
  template <class T>
  T* allocate(std::size_t count) const {
    if (arena_ == nullptr) {
      reject_arrow(column_, "is nested or run-end encoded, so it needs ArrowKeys, not arrow_column()");
    }
    return reinterpret_cast<T*>(arena_->allocate(count * sizeof(T)));
  }

  // For a row that is not null.
  static std::size_t index_of(const AnyColumn& path, std::size_t row, const ArrowRows& rows) {
    if (path.indexing == AnyColumn::Indexing::direct) return row;
    const std::size_t index = word_at(path.indices, path.index_width, row);
    if (index >= std::min(rows.size(), path.value_count)) require_none(ColumnFault::dictionary_index);
    return index;
  }

  // Makes the rows null that lead to a null of this array.
  void add_nulls(const ArrowRows& rows, AnyColumn& path) const {
    const Validity own = rows.validity();
    if (path.indexing == AnyColumn::Indexing::direct && (own.bits == nullptr || path.row_validity.bits == nullptr)) {
      if (own.bits != nullptr) path.row_validity = own;
      return;
    }
    auto* const bits = allocate<std::uint8_t>(ceil_div(path.rows, 8));
    std::fill_n(bits, ceil_div(path.rows, 8), 0);
    for (std::size_t row = 0; row < path.rows; ++row) {
      if (!path.row_validity.is_null(row) && !own.is_null(index_of(path, row, rows))) {
        bits[row / 8] |= 1U << row % 8 & 0xff;
      }
    }
    path.row_validity = {bits};
  }

  // Leads each row on, from its index in this array to next(index).
  template <class Next>
  void redirect(const ArrowRows& rows, AnyColumn& path, const Next& next) const {
    auto* const indices = allocate<std::uint32_t>(path.rows);
    for (std::size_t row = 0; row < path.rows; ++row) {
      indices[row] = path.row_validity.is_null(row)
                         ? 0
                         : low_half(std::min<std::uint64_t>(next(index_of(path, row, rows)), no_row));
    }
    path.value_count = no_row;
    path.set_indices(indices, ValueType::of<std::uint32_t>());
  }

  ValueType index_type(std::string_view index_format) const {
    const std::optional<FlatType> index = simple_arrow_type(index_format);
    if (index && index->type.kind == ValueType::Kind::integer && index->type.width <= 8) return index->type;
    reject_arrow(column_, format("has indices of format '%.100s', which is no integer", index_format.data()));
  }

  void follow_dictionary(std::string_view index_format, const ArrowRows& rows, AnyColumn& path) const {
    const ValueType type = index_type(index_format);
    rows.expect_buffers(2);
    add_nulls(rows, path);
    const char* const indices = rows.elements(type.width);
    if (path.indexing == AnyColumn::Indexing::direct) return path.set_indices(indices, type);
    redirect(rows, path, [&](std::size_t index) { return sign_extended(type, word_at(indices, type.width, index)); });
  }

  // Run ends count from the start of the array, before its offset.
  void follow_run_ends(const ArrowSchema& schema, const ArrowRows& rows, AnyColumn& path) const {
    if (arrow_children(schema).size() != 2) reject_arrow(column_, "is run-end encoded, but does not have two children");
    const ValueType type = index_type(arrow_format(*schema.children[0]));
    const ArrowRows runs = rows.child(schema, 0, column_);
    runs.expect_buffers(2);
    const auto end_of = [&, ends = runs.elements(type.width)](std::size_t run) {
      return sign_extended(type, word_at(ends, type.width, run));
    };
    std::size_t run = 0;
    redirect(rows, path, [&](std::size_t index) {
      const std::size_t position = rows.first() + index;
      if (run < runs.size() && position < end_of(run) && (run == 0 || end_of(run - 1) <= position)) return run;
      run = detail::partition_point(0, runs.size(), [&](std::size_t other) { return end_of(other) <= position; });
      if (run == runs.size() || end_of(run) >> 63 != 0) {
        reject_arrow(column_, "has run ends that do not cover its rows");
      }
      return run;
    });
  }

  AnyColumn bind_struct(const ArrowSchema& schema, const ArrowRows& rows, AnyColumn path, Extension extension,
                        std::size_t depth) const {
    const std::span<const ArrowSchema* const> children = arrow_children(schema);
    rows.expect_buffers(1);
    add_nulls(rows, path);
    const auto bind_field = [&](std::size_t index) {
      return bind(*children[index], rows.field(schema, index, column_), path, {}, depth + 1);
    };
    // Its offset from UTC is no part of the instant.
    if (extension.name == "arrow.timestamp_with_offset" && !children.empty()) return bind_field(0);

    auto* const first = allocate<std::size_t>(children.size());
    const std::span order(first, children.size());
    for (std::size_t i = 0; i < order.size(); ++i) order[i] = i;
    std::sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
      return std::pair(arrow_name(*children[a]), a) < std::pair(arrow_name(*children[b]), b);
    });
    std::string names;
    for (const std::size_t index : order) {
      names.append(index == order[0] ? "" : ",").append(arrow_name(*children[index]));
    }

    AnyColumn presence = path;
    presence.type = {.kind = ValueType::Kind::structure, .qualifier = ShortName(names)};
    presence.indexing = AnyColumn::Indexing::direct;
    presence.value_count = path.rows;
    extension.apply_to(presence.type, column_);
    fields_->push_back(presence);
    if (!path.nulls_equal) path.struct_validity = path.row_validity;
    path.nulls_equal = true;
    for (const std::size_t index : order) bind_field(index);
    return presence;
  }

  const ArrowSchema& column_;
  Arena* arena_;
  Vector<AnyColumn>* fields_;
};

}  // namespace detail

// One array as one column of a key. It borrows the array's buffers, and nothing from the schema.
inline AnyColumn arrow_column(const ArrowSchema& schema, const ArrowArray& array) {
  const detail::ArrowRows rows(schema, array);
  return detail::ArrowBinder(schema, nullptr, nullptr)
      .bind(schema, rows, detail::ArrowBinder::direct_path(schema, rows.size(), {}, false));
}

}  // namespace joinery
