// Turns a normalised key back into a spelling that its hasher takes. A spelling is one of the C++ types that denote the
// same key, such as std::string, std::string_view and StringRef.
#pragma once

#include <concepts>
#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

#include <joinery/core/key_policy.hpp>

namespace joinery::detail {

template <class Key>
struct TupleOf {
  using type = Key;
};

template <class... Fields>
struct TupleOf<Composite<Fields...>> {
  using type = std::tuple<Fields...>;
};

template <class Key>
concept HasFields = StdTuple<Key> || is_instance<Key, Composite>;

// Calls make_field(type of field i, i) for each field, from the first to the last.
template <HasFields Key, class MakeField>
Key from_fields(const MakeField& make_field) {
  using Tuple = typename TupleOf<Key>::type;
  return [&]<std::size_t... i>(std::index_sequence<i...>) {
    const Tuple fields{
        make_field(std::type_identity<std::tuple_element_t<i, Tuple>>{}, std::integral_constant<std::size_t, i>{})...};
    if constexpr (StdTuple<Key>) {
      return fields;
    } else {
      return joinery::make_composite(std::get<i>(fields)...);
    }
  }(std::make_index_sequence<std::tuple_size_v<Tuple>>{});
}

template <class Key>
Key unpack(const std::byte*& bytes) {
  if constexpr (HasFields<Key>) {
    return from_fields<Key>([&bytes]<class Field>(std::type_identity<Field>, auto) { return unpack<Field>(bytes); });
  } else if constexpr (std::same_as<Key, bool>) {
    return *bytes++ != std::byte{0};
  } else {
    return load<Key>(std::exchange(bytes, bytes + sizeof(Key)));
  }
}

template <class Key, class Normal>
Key spell_as(const Normal& normal) {
  if constexpr (std::same_as<Key, Normal>) {
    return normal;
  } else if constexpr (StdString<Key>) {
    return Key(normal.data, normal.size);
  } else if constexpr (is_instance<Normal, Composite>) {
    return from_fields<Key>([&normal]<class Field, class Index>(std::type_identity<Field>, Index) {
      return detail::spell_as<Field>(joinery::get<Index::value>(normal));
    });
  } else {
    const auto* bytes = reinterpret_cast<const std::byte*>(&normal);
    return detail::unpack<Key>(bytes);
  }
}

// The plain spelling wherever the hasher takes it, since it borrows its strings.
template <class Key, class Hasher>
using SpellingFor = std::conditional_t<HasherOf<Hasher, Key> && !HasherOf<Hasher, Plain<Key>>, Key, Plain<Key>>;

}  // namespace joinery::detail
