// A join's build side, in the key form that suits it. Only run-time columns have a choice of forms.
#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <type_traits>
#include <variant>

#include <joinery/core/column_adaptors.hpp>
#include <joinery/host/chunks.hpp>
#include <joinery/join/build_side.hpp>

namespace joinery::detail {

// A variant of Of<Form> for each form of a key.
template <class Key, template <class> class Of>
struct PerForm {
  using type = std::variant<Of<Key>>;
};

template <template <class> class Of>
struct PerForm<RowKey, Of> {
  using type = std::variant<Of<std::uint32_t>, Of<std::uint64_t>, Of<Words<2>>, Of<StringRef>, Of<RowKey>>;
};

// Run-time columns, with their rows packed into a Form. Any other column stays as it is.
template <class Form, Column Keys>
auto in_form(const Keys& keys) {
  if constexpr (!std::same_as<typename Keys::key_type, RowKey> || std::same_as<Form, RowKey>) {
    return keys;
  } else if constexpr (is_instance<std::remove_cvref_t<decltype(innermost(keys))>, ChunkedColumn>) {
    return with_innermost(keys, ChunkedColumn<RowColumn<Form>, RuntimeColumns>(innermost(keys)));
  } else {
    return with_innermost(keys, RowColumn<Form>(innermost(keys)));
  }
}

template <class Key, class Hasher>
class PreparedJoin {
  template <class Form>
  using SidePointer = std::shared_ptr<const BuildSide<Form, Hasher>>;

 public:
  template <Column Keys>
  PreparedJoin(JoinKind kind, const Keys& keys, const Options& options, const Hasher& hasher)
      : types_(checked(options).memory) {
    const auto prepare = [&]<class Form>(std::type_identity<Form>) {
      using Side = BuildSide<Form, Hasher>;
      side_ = SidePointer<Form>(
          std::allocate_shared<Side>(Allocator<Side>(options.memory), kind, in_form<Form>(keys), options, hasher));
    };
    const std::span<const AnyColumn> fields = runtime_fields(keys);
    types_.assign(fields.begin(), fields.end());
    if constexpr (std::same_as<Key, RowKey>) {
      if (fields.empty()) {  // without a chunk the types are unknown, and only this form holds any
        prepare(std::type_identity<RowKey>{});
      } else if (fields.size() == 1 && fields[0].type == AnyColumn::Type::string && !fields[0].nulls_equal) {
        prepare(std::type_identity<StringRef>{});
      } else {
        visit_key_form(fields, prepare);
      }
    } else {
      prepare(std::type_identity<Key>{});
    }
  }

  std::pmr::memory_resource* memory() const { return types_.get_allocator().resource(); }

  // Calls use(side).
  template <class Use>
  auto visit(const Use& use) const {
    return std::visit(
        [&](const auto& side) {
          if (!side) throw std::logic_error("joinery: this operator has been moved from");
          return use(*side);
        },
        side_);
  }

  // Calls use(side, probe keys in its form).
  template <Column Keys, class Use>
  auto visit(const Keys& keys, const Use& use) const {
    check_row_count(keys.size(), "probe");
    if (!types_.empty() && !runtime_fields(keys).empty()) check_same_types(types_, runtime_fields(keys), "the probe");
    return visit([&]<class Side>(const Side& side) { return use(side, in_form<typename Side::key_type>(keys)); });
  }

 private:
  typename PerForm<Key, SidePointer>::type side_;
  Vector<AnyColumn> types_;
};

}  // namespace joinery::detail
