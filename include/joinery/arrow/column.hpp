// Points an AnyColumn at the buffers of an ArrowArray.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>

#include <joinery/arrow/types.hpp>

namespace joinery {
namespace detail {

// Some rows of an array, whose header has been checked. Errors name the column.
class ArrowRows {
 public:
  ArrowRows(const ArrowSchema& column, const ArrowArray& array) : column_(&column), array_(&array) {
    if (array.release == nullptr) reject("has been released");
    if (array.length < 0 || array.offset < 0) reject("has a negative length or offset");
    first_ = static_cast<std::size_t>(array.offset);
    size_ = static_cast<std::size_t>(array.length);
  }

  std::size_t first() const { return first_; }
  std::size_t size() const { return size_; }
  const ArrowArray& array() const { return *array_; }
  [[noreturn]] void reject(const std::string& fault) const { reject_arrow(*column_, fault); }

  // A struct's offset and length apply to its children, on top of their own.
  ArrowRows child(std::size_t index) const {
    if (array_->n_children != column_->n_children) {
      reject("has " + std::to_string(array_->n_children) + " children, but its schema has " +
             std::to_string(column_->n_children));
    }
    if (array_->children == nullptr || array_->children[index] == nullptr) reject("lacks a child");
    ArrowRows rows(*column_->children[index], *array_->children[index]);
    if (rows.size_ < first_ + size_) rows.reject("is shorter than its struct");
    rows.first_ += first_;
    rows.size_ = size_;
    return rows;
  }

  ArrowRows dictionary() const {
    if (array_->dictionary == nullptr) reject("lacks its dictionary");
    return {*column_, *array_->dictionary};
  }

  void expect_buffers(std::int64_t count, bool or_more = false) const {
    if (array_->n_buffers < count || (array_->n_buffers > count && !or_more)) {
      reject("has " + std::to_string(array_->n_buffers) + " buffers, but its type has " + std::to_string(count));
    }
    if (array_->buffers == nullptr) reject("lacks its list of buffers");
  }

  // A count of -1 is unknown, and a count of 0 holds whatever the bitmap says.
  Validity validity() const {
    if (array_->null_count == 0) return {};
    return {reinterpret_cast<const std::uint8_t*>(array_->null_count > 0 ? buffer(0) : array_->buffers[0]), first_};
  }

  const char* buffer(std::int64_t index) const {
    if (array_->buffers[index] == nullptr) reject("has a null pointer for buffer " + std::to_string(index));
    return static_cast<const char*>(array_->buffers[index]);
  }

  // The element of the first row.
  const char* elements(std::size_t width) const { return width == 0 ? "" : buffer(1) + first_ * width; }

 private:
  const ArrowSchema* column_;
  const ArrowArray* array_;
  std::size_t first_ = 0;
  std::size_t size_ = 0;
};

// The interface gives no sizes of buffers, so the last offset bounds the others.
inline void bind_offsets(AnyColumn& column, const ArrowRows& rows, std::size_t width) {
  rows.expect_buffers(3);
  column.values = rows.elements(width);
  const std::uint64_t end = word_at(column.values, width, rows.size());
  if (end >> (8 * width - 1) != 0) rows.reject("has a negative string offset");
  column.bytes = {end == 0 ? "" : rows.buffer(2), end};
}

// The buffers are the validity, the views, any number of blocks of bytes, and the blocks' sizes.
inline void bind_views(AnyColumn& column, const ArrowRows& rows) {
  rows.expect_buffers(3, true);
  const std::int64_t blocks = rows.array().n_buffers - 3;
  column.values = rows.elements(16);
  column.buffers = rows.array().buffers + 2;
  column.buffer_count = static_cast<std::size_t>(blocks);
  if (blocks != 0) column.buffer_sizes = reinterpret_cast<const std::int64_t*>(rows.buffer(2 + blocks));
}

inline void bind_values(AnyColumn& column, const ArrowRows& rows) {
  using enum AnyColumn::Layout;
  if (rows.size() == 0) return;
  if (rows.array().dictionary != nullptr) rows.reject("has a dictionary, but its schema has none");
  if (column.layout == views) {
    bind_views(column, rows);
  } else if (column.layout == offsets32 || column.layout == offsets64) {
    bind_offsets(column, rows, column.layout == offsets32 ? 4 : 8);
  } else {
    rows.expect_buffers(2);
    column.values = column.layout == bits ? rows.buffer(1) : rows.elements(column.width);
    column.first_bit = rows.first();
  }
  column.validity = rows.validity();
}

inline void bind_dictionary(AnyColumn& column, const ArrowRows& rows, bool has_signed_indices) {
  rows.expect_buffers(2);
  column.indices = rows.elements(column.index_width);
  column.index_validity = rows.validity();
  const ArrowRows values = rows.dictionary();
  bind_values(column, values);
  // Indices are read as unsigned, so this puts a negative one out of range.
  const std::size_t reachable = has_signed_indices ? std::size_t{1} << (8 * column.index_width - 1) : values.size();
  column.value_count = std::min(values.size(), reachable);
}

// `type` is arrow_type(schema). The buffers of an empty array may be null, and are not read.
inline AnyColumn bind_arrow(AnyColumn type, const ArrowSchema& schema, const ArrowRows& rows) {
  type.rows = rows.size();
  if (type.index_width == 0) {
    bind_values(type, rows);
  } else if (rows.size() != 0) {
    bind_dictionary(type, rows, simple_arrow_type(schema.format)->type == AnyColumn::Type::signed_integer);
  }
  return type;
}

}  // namespace detail

// One array as one column of a key. It borrows the array's buffers, and nothing from the schema.
inline AnyColumn arrow_column(const ArrowSchema& schema, const ArrowArray& array) {
  const AnyColumn type = detail::arrow_type(schema);
  return detail::bind_arrow(type, schema, detail::ArrowRows(schema, array));
}

}  // namespace joinery
