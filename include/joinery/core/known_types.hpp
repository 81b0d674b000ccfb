// The types of the keys that a filter has been given, so that it refuses columns which no join would take.
#pragma once

#include <array>
#include <cstddef>
#include <span>

#include <joinery/core/row_form.hpp>

namespace joinery::detail {

// It is empty unless the keys are run-time columns.
template <class Key>
struct KnownTypes {
  void include(const auto& /*keys*/) {}
  void check(const auto& /*keys*/) const {}
};

template <class Key>
  requires std::same_as<WithoutHash<Key>, RowKey>
class KnownTypes<Key> {
 public:
  template <Column Keys>
  void include(const Keys& keys) {
    detail::for_each_field_list(keys, [this](std::span<const AnyColumn> fields) { include_fields(fields); });
  }

  void include(const KnownTypes& other) {
    if (other.count_ != 0) include_fields(other.types());
  }

  template <Column Keys>
  void check(const Keys& keys) const {
    if (count_ == 0) return;
    detail::for_each_field_list(
        keys, [this](std::span<const AnyColumn> fields) { check_comparable(types(), fields, "the probe"); });
  }

 private:
  std::span<const FieldType> types() const { return {types_.data(), count_}; }

  void include_fields(const auto& fields) {
    if (count_ != 0) check_comparable(types(), fields, "later keys");
    for (std::size_t i = 0; i < fields.size(); ++i) {
      if (count_ == 0 || types_[i].type.kind == ValueType::Kind::null) types_[i] = fields[i];
    }
    count_ = fields.size();
  }

  std::array<FieldType, max_key_columns> types_{};
  std::size_t count_ = 0;
};

}  // namespace joinery::detail
