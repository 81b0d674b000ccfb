// What a hasher can do, and the mistakes in hashers and key types that do not compile.
//
// A hasher is called as hasher(key, seed) or hasher(key). It may also declare
//   using is_avalanching = void;   all 64 bits are well mixed, so the result is used as it is
//   using is_bijection = void;     and distinct keys of up to 32 bits differ in the top 32
//   bool equal(a, b) const;        replaces the key's own equality
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include <joinery/core/key_types.hpp>

namespace joinery::detail {

template <class Hasher, class Key>
concept SeededHasherOf = requires(const Hasher& hasher, const Key& key) {
  { hasher(key, std::uint64_t{}) } -> std::integral;
};

template <class Hasher, class Key>
concept HasherOf = SeededHasherOf<Hasher, Key> || requires(const Hasher& hasher, const Key& key) {
  { hasher(key) } -> std::integral;
};

template <class Hasher, class Key>
concept EqualityOf = requires(const Hasher& hasher, const Key& key) {
  { hasher.equal(key, key) } -> std::convertible_to<bool>;
};

// Other libraries spell "no" as an alias of std::false_type.
template <class Hasher>
concept Avalanching =
    !requires { requires !Hasher::is_avalanching::value; } && requires { typename Hasher::is_avalanching; };

// Converts to T and to nothing else, to tell a hasher of T from one that merely accepts it.
template <class T>
struct Exactly {
  template <std::same_as<T> U>
  operator U() const;  // NOLINT(google-explicit-constructor)
};

template <class Field, class Hasher>
inline constexpr bool is_meant_for = HasherOf<Hasher, Exactly<Field>> || (!Packable<Field> && HasherOf<Hasher, Field>);
template <class... Fields, class Hasher>
inline constexpr bool is_meant_for<Composite<Fields...>, Hasher> = (is_meant_for<Fields, Hasher> || ...);

// A table keeps bytes, not std::string objects, so such an equality could never be called.
template <class Hasher>
concept ComparesOnlyOwnedStrings = EqualityOf<Hasher, std::string> && !EqualityOf<Hasher, StringRef>;

// The table could not call these members, and would go on without them.
template <class Hasher, class Key>
concept HasUnusableEqual = !EqualityOf<Hasher, Key> && requires(Hasher& hasher, Key& key) { hasher.equal(key, key); };

template <class Hasher, class Key>
concept HasUnusableCall =
    !HasherOf<Hasher, Key> && (std::is_invocable_v<Hasher&, Key&> || std::is_invocable_v<Hasher&, Key&, std::uint64_t>);

template <class Key, class Hasher>
inline constexpr bool compares_a_field_of = false;
template <class... Fields, class Hasher>
inline constexpr bool compares_a_field_of<Composite<Fields...>, Hasher> =
    ((EqualityOf<Hasher, Exactly<Fields>> || (!Packable<Fields> && EqualityOf<Hasher, Fields>) ||
      compares_a_field_of<Fields, Hasher>) ||
     ...);

template <class T>
concept Character =
    std::same_as<T, char> || std::same_as<T, signed char> || std::same_as<T, unsigned char> ||
    std::same_as<T, wchar_t> || std::same_as<T, char8_t> || std::same_as<T, char16_t> || std::same_as<T, char32_t>;

template <class Key>
concept CharacterPointer = std::is_pointer_v<Key> && Character<std::remove_cv_t<std::remove_pointer_t<Key>>>;

// Refuses the key types and hashers that would compile, and then lose rows or read freed memory.
template <class Key, class Hasher>
constexpr bool check_key_and_hasher() {
  static_assert(!is_instance<Key, std::optional>,
                "joinery: std::optional would join null with null; pass KeyColumn(values, validity_bitmap)");
  static_assert(!CharacterPointer<Key> || EqualityOf<Hasher, Key>,
                "joinery: pointers to characters would compare as addresses; pass std::string_view keys");
  static_assert(!is_instance<Key, std::basic_string_view> || StdString<Key>,
                "joinery: a table cannot copy wide strings; pass their bytes as std::string_view");
  static_assert(!std::same_as<Key, long double>, "joinery: long double is not a key type");
  static_assert(!ComparesOnlyOwnedStrings<Hasher>, "joinery: a hasher's equal() must take std::string_view");
  static_assert(!HasUnusableEqual<Hasher, Key>, "joinery: declare bool equal(const Key&, const Key&) const");
  static_assert(!HasUnusableCall<Hasher, Key>, "joinery: declare the hasher's operator()(const Key&) const");
  return true;
}

}  // namespace joinery::detail
