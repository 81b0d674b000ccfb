// The key of a join from Arrow arrays or record batches, in any number of chunks.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory_resource>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include <joinery/arrow/batches.hpp>
#include <joinery/arrow/column.hpp>
#include <joinery/host/chunks.hpp>

namespace joinery {

// Chooses a column of a record batch, by its index or by a name that it borrows.
class ArrowField {
 public:
  ArrowField(std::integral auto index) : index_(static_cast<std::int64_t>(index)) {}  // NOLINT(*-explicit-constructor)

  template <std::convertible_to<std::string_view> Name>
  ArrowField(const Name& name) : name_(name) {}  // NOLINT(*-explicit-constructor)

  // IS NOT DISTINCT FROM. Both sides of a join must declare it.
  [[nodiscard]] ArrowField nulls_equal() const {
    ArrowField field = *this;
    field.nulls_equal_ = true;
    return field;
  }

 private:
  friend class ArrowKeys;

  std::size_t index_in(std::span<const ArrowSchema* const> columns) const {
    if (index_) {
      if (static_cast<std::size_t>(*index_) < columns.size()) return static_cast<std::size_t>(*index_);
      throw std::invalid_argument("joinery: there is no Arrow column " + std::to_string(*index_) + " among " +
                                  std::to_string(columns.size()));
    }
    const auto has_name = [this](const ArrowSchema* column) { return detail::arrow_name(*column) == name_; };
    const auto count = std::count_if(columns.begin(), columns.end(), has_name);
    if (count == 1) {
      return static_cast<std::size_t>(std::find_if(columns.begin(), columns.end(), has_name) - columns.begin());
    }
    std::string message = "joinery: " + std::string(count == 0 ? "no" : "more than one") + " Arrow column is named '" +
                          std::string(name_) + "'; the names are:";
    for (const ArrowSchema* column : columns) message.append(" '").append(detail::arrow_name(*column)).append("'");
    throw std::invalid_argument(message);
  }

  std::optional<std::int64_t> index_;
  std::string_view name_;
  bool nulls_equal_ = false;
};

// As an argument: a braced list of fields, or a vector or span of them. None means every column.
struct ArrowFields : std::span<const ArrowField> {
  ArrowFields() = default;
  ArrowFields(std::initializer_list<ArrowField> fields) : span(fields.begin(), fields.size()) {}
  ArrowFields(const detail::ContiguousOf<ArrowField> auto& fields) : span(fields) {}  // NOLINT(*-explicit-constructor)
};

// Taken as one column wherever keys are, with its rows numbered throughout. A struct array is a record batch, and any
// other array is a batch of one column. It borrows the arrays' buffers, and nothing from the schema or the fields.
class ArrowKeys {
 public:
  ArrowKeys(const ArrowSchema& schema, std::span<const ArrowArray> arrays, ArrowFields fields = {},
            std::pmr::memory_resource* memory = std::pmr::get_default_resource())
      : columns_(memory), chunks_(memory) {
    const bool is_batch = detail::arrow_format(schema) == "+s";
    const ArrowSchema* const itself = &schema;
    const Schemas schemas = is_batch ? children_of(schema) : Schemas(&itself, 1);

    // The first chunk has the types and no rows, so that they are checked even without an array.
    Vector<std::size_t> chosen(memory);
    const std::size_t width = fields.empty() ? schemas.size() : fields.size();
    columns_.reserve(width * (1 + arrays.size()));
    for (std::size_t i = 0; i < width; ++i) {
      const ArrowField field = fields.empty() ? ArrowField(i) : fields[i];
      chosen.push_back(field.index_in(schemas));
      columns_.push_back(detail::arrow_type(*schemas[chosen.back()]));
      columns_.back().nulls_equal = field.nulls_equal_;
    }
    chunks_.add(columns_);

    for (const ArrowArray& array : arrays) {
      const detail::ArrowRows rows(schema, array);
      if (rows.size() == 0) continue;
      if (is_batch) rows.expect_buffers(1);
      for (std::size_t i = 0; i < width; ++i) {
        columns_.push_back(
            detail::bind_arrow(columns_[i], *schemas[chosen[i]], is_batch ? rows.child(chosen[i]) : rows));
        if (is_batch) columns_.back().parent_validity = rows.validity();
      }
      chunks_.add(std::span<const AnyColumn>(columns_).last(width));
    }
  }

  ArrowKeys(const ArrowSchema& schema, const ArrowArray& array, ArrowFields fields = {},
            std::pmr::memory_resource* memory = std::pmr::get_default_resource())
      : ArrowKeys(schema, std::span(&array, 1), fields, memory) {}

  explicit ArrowKeys(const ArrowBatches& batches, ArrowFields fields = {},
                     std::pmr::memory_resource* memory = std::pmr::get_default_resource())
      : ArrowKeys(batches.schema(), batches.arrays(), fields, memory) {}

  // The buffers would be released before their use.
  explicit ArrowKeys(const ArrowBatches&&, ArrowFields = {}, std::pmr::memory_resource* = nullptr) = delete;

  // A move keeps the cursors valid. A copy would point into the original.
  ArrowKeys(ArrowKeys&&) noexcept = default;
  ArrowKeys& operator=(ArrowKeys&&) noexcept = default;
  ~ArrowKeys() = default;

  std::size_t size() const { return chunks_.size(); }
  bool may_have_nulls() const { return chunks_.may_have_nulls(); }
  std::span<const detail::Chunk<RuntimeColumns>> chunks() const { return chunks_.chunks(); }

 private:
  using Schemas = std::span<const ArrowSchema* const>;

  static Schemas children_of(const ArrowSchema& schema) {
    if (schema.n_children <= 0 || schema.children == nullptr) detail::reject_arrow(schema, "has no columns");
    const Schemas children(schema.children, static_cast<std::size_t>(schema.n_children));
    if (std::count(children.begin(), children.end(), nullptr) != 0) detail::reject_arrow(schema, "lacks a child");
    return children;
  }

  Vector<AnyColumn> columns_;  // never grows once a chunk points into it
  Chunks<RuntimeColumns> chunks_;
};

template <>
struct ColumnTraits<ArrowKeys> {
  using type = ChunkedColumn<RuntimeColumns>;
};

}  // namespace joinery
