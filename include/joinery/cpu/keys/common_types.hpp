// Chooses the types in which a table holds run-time columns that come in chunks or batches of different types.
#pragma once

#include <cstddef>
#include <span>

#include <joinery/core/row_form.hpp>
#include <joinery/cpu/runtime/memory.hpp>

namespace joinery::detail {

// For comparable lists of fields.
template <class Fields>
bool have_same_encoding(std::span<const FieldType> types, const Fields& others) {
  for (std::size_t i = 0; i < types.size(); ++i) {
    if (!types[i].type.has_encoding_of(others[i].type)) return false;
  }
  return true;
}

// The types that hold the values of all the chunks or batches of a build side.
class CommonTypes {
 public:
  explicit CommonTypes(std::pmr::memory_resource* memory) : types_(memory), narrowest_(memory) {}

  std::span<const FieldType> get() const { return {types_.begin(), types_.size()}; }

  // Changes nothing if it throws.
  [[gnu::noinline]] void include(std::span<const AnyColumn> fields) {
    if (types_.empty()) {
      types_.reserve(fields.size());
      for (const FieldType& field : fields) types_.push_back(field);
      return;
    }
    narrowest_.reserve(types_.size());
    while (narrowest_.size() < types_.size()) narrowest_.push_back(types_[narrowest_.size()]);
    check_comparable(get(), fields, "a later chunk");
    for (std::size_t i = 0; i < fields.size(); ++i) {
      ValueType widened = narrowest_[i].type;
      if (!widen_to_hold(widened, fields[i].type)) {
        throw_mismatch(i, types_[i], fields[i], "a later chunk, and no one type holds both");
      }
    }
    for (std::size_t i = 0; i < fields.size(); ++i) {
      widen_to_hold(narrowest_[i].type, fields[i].type);
      types_[i].type = with_stored_width(narrowest_[i].type);
    }
  }

 private:
  List<FieldType> types_;
  List<FieldType> narrowest_;  // the same, before their widths are rounded up
};

}  // namespace joinery::detail
