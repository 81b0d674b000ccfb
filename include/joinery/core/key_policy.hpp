// How a table hashes and compares one key type under one hasher.
#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

#include <joinery/core/config.hpp>
#include <joinery/core/hasher_traits.hpp>
#include <joinery/core/hashers.hpp>
#include <joinery/core/key_types.hpp>

namespace joinery {
namespace detail {

template <class Key, class Hasher>
auto normal_form_of() {
  if constexpr (std::same_as<Plain<Key>, StringRef>) {
    return std::type_identity<StringRef>{};
  } else if constexpr (EqualityOf<Hasher, Key>) {
    return std::type_identity<Key>{};
  } else if constexpr (Packable<Plain<Key>>) {
    return std::type_identity<WordFor<packed_size<Plain<Key>>>>{};
  } else {
    return std::type_identity<Plain<Key>>{};
  }
}

JOINERY_ALLOW_HOST_TYPES
template <class Normal>
JOINERY_HOST_DEVICE bool same_key(const Normal& a, const Normal& b) {
  if constexpr (Packable<Normal>) {
    return detail::pack(a) == detail::pack(b);
  } else if constexpr (!is_instance<Normal, Composite>) {
    return a == b;
  } else if constexpr (requires { a.rest; }) {
    return detail::same_key(a.first, b.first) && detail::same_key(a.rest, b.rest);
  } else {
    return detail::same_key(a.first, b.first);
  }
}

// Whether equality is the user's code, for the key or for one of its fields.
template <class Normal>
inline constexpr bool uses_equality_operator = !Packable<Normal> && !std::same_as<Normal, StringRef>;
template <class... Fields>
inline constexpr bool uses_equality_operator<Composite<Fields...>> = (uses_equality_operator<Fields> || ...);

// Whether nulls_equal() has flagged a null in the key, or in one of its fields.
template <class Key>
JOINERY_HOST_DEVICE bool holds_equal_null(const Key& /*key*/) {
  return false;
}

template <class First, class... Rest>
JOINERY_HOST_DEVICE bool holds_equal_null(const Composite<First, Rest...>& key) {
  if constexpr (std::same_as<Composite<First, Rest...>, Composite<First, bool>>) {
    return key.rest.first || holds_equal_null(key.first);
  } else if constexpr (sizeof...(Rest) == 0) {
    return holds_equal_null(key.first);
  } else {
    return holds_equal_null(key.first) || holds_equal_null(key.rest);
  }
}

}  // namespace detail

// Made as {hasher, seed}. The functions take a Key, or another spelling of it: a StringRef for a string,
// a Composite for a tuple. Mixer finishes weak hashes; only the reader of version 1 filters changes it.
template <class Key, class Hasher = DefaultHasher, class Mixer = DefaultHasher>
struct KeyPolicy {
  static_assert(detail::check_key_and_hasher<Key, Hasher>());
  static_assert(detail::HasherOf<Hasher, Key> ||
                    (detail::LibraryHasher<Hasher> && detail::HasherOf<std::hash<Key>, Key>),
                "joinery: this key type needs a Hasher, or a specialisation of std::hash");
  static_assert(!detail::compares_a_field_of<detail::Plain<Key>, Hasher> || detail::EqualityOf<Hasher, Key>,
                "joinery: this hasher takes the whole key, so its equal() must take the whole key too");
  static_assert(!(detail::StdTuple<Key> && detail::EqualityOf<Hasher, Key>),
                "joinery: tuples compare field by field; for another equality, make the key a type of your own");

  // What is compared: uint32_t, uint64_t or Words for fixed-width keys, StringRef for strings.
  using Normal = typename decltype(detail::normal_form_of<Key, Hasher>())::type;

  static constexpr bool has_own_equality = detail::EqualityOf<Hasher, Key>;
  // No code of the user's decides which keys are equal, so every key equals itself.
  static constexpr bool compares_bytes = !has_own_equality && !detail::uses_equality_operator<Normal>;
  // The normal form is one word, compared by its bits.
  static constexpr bool is_word = detail::Word<Normal> && !has_own_equality;
  // The word is the key's value, sign-extended, so the keys can be mapped by range.
  static constexpr bool is_integer = is_word && detail::NarrowInteger<Key>;
  // Equal codes prove equal keys.
  static constexpr bool is_bijection =
      is_word && sizeof(Normal) == 4 && detail::Avalanching<Hasher> && requires { typename Hasher::is_bijection; };
  // The hash can be found from the normal form alone, so a table of format version 1 did not store it.
  static constexpr bool hashes_normal = detail::LibraryHasher<Hasher> || is_integer || std::same_as<Normal, Key>;

  Hasher hasher{};
  std::uint64_t seed = 0;

  JOINERY_ALLOW_HOST_TYPES
  template <class Spelling>
  JOINERY_HOST_DEVICE static Normal normalize(const Spelling& key) {
    if constexpr (has_own_equality && std::same_as<Normal, Key>) {
      return key;
    } else if constexpr (detail::Packable<detail::Plain<Key>>) {
      return detail::pack(detail::plain(key));
    } else {
      return detail::plain(key);
    }
  }

  JOINERY_ALLOW_HOST_TYPES
  template <class Spelling>
  JOINERY_HOST_DEVICE std::uint64_t hash(const Spelling& key) const {
    if constexpr (detail::Float<Key> && is_word && !detail::LibraryHasher<Hasher>) {
      const Normal bits = normalize(key);
      return call_hasher(detail::load<Key>(&bits));
    } else {
      return call_hasher(key);
    }
  }

  JOINERY_ALLOW_HOST_TYPES
  JOINERY_HOST_DEVICE bool equal(const Normal& a, const Normal& b) const {
    if constexpr (has_own_equality) {
      return hasher.equal(a, b);
    } else {
      return detail::same_key(a, b);
    }
  }

  // False for a key that does not equal itself, such as a struct that holds a NaN. It matches nothing, so a table
  // leaves it out: no seed would spread its rows, and no grouping would join them.
  JOINERY_HOST_DEVICE bool can_match(const Normal& key) const { return compares_bytes || equal(key, key); }

 private:
  JOINERY_ALLOW_HOST_TYPES
  template <class Spelling>
  JOINERY_HOST_DEVICE std::uint64_t call_hasher(const Spelling& key) const {
    if constexpr (std::same_as<Hasher, std::hash<std::string>>) {
      return mix(std::hash<std::string_view>{}(key));  // the same hash, for every spelling
    } else if constexpr (detail::SeededHasherOf<Hasher, Spelling>) {
      const auto hash = hasher(key, seed);
      return detail::Avalanching<Hasher> && sizeof(hash) == 8 ? static_cast<std::uint64_t>(hash) : mix(hash);
    } else if constexpr (detail::HasherOf<Hasher, Spelling>) {
      // An unseeded result is mixed with the seed, unless a bijection must survive.
      const auto hash = hasher(key);
      const bool as_is = detail::Avalanching<Hasher> && sizeof(hash) == 8 && (seed == 0 || is_bijection);
      return as_is ? static_cast<std::uint64_t>(hash) : mix(hash);
    } else {
#if defined(__CUDA_ARCH__)
      __trap();  // std::hash is host code
      return 0;
#else
      return mix(std::hash<Key>{}(key));
#endif
    }
  }

  template <class Integer>
  JOINERY_HOST_DEVICE std::uint64_t mix(Integer weak_hash) const {
    return Mixer::hash_word(static_cast<std::uint64_t>(weak_hash), seed);
  }
};

namespace detail {

// Hashes and compares field by field. A field that the hasher is not meant for gets the default.
template <class Fields, class Hasher, class Mixer>
struct FieldwisePolicy;

template <class Field, class Hasher, class Mixer = DefaultHasher>
struct FieldPolicy {
  static_assert(check_key_and_hasher<Field, Hasher>());
  static constexpr bool uses_hasher = LibraryHasher<Hasher> || is_meant_for<Field, Hasher>;
  static_assert(uses_hasher || !compares_a_field_of<Composite<Field>, Hasher>,
                "joinery: this hasher's equal() takes a field of the key, so its operator() must take that field too");
  using Policy = KeyPolicy<Field, std::conditional_t<uses_hasher, Hasher, Mixer>, Mixer>;

  JOINERY_ALLOW_HOST_TYPES
  JOINERY_HOST_DEVICE static Policy make(const Hasher& hasher, std::uint64_t seed) {
    if constexpr (uses_hasher) {
      return {hasher, seed};
    } else {
      return {{}, seed};
    }
  }
};

template <class... Fields, class Hasher, class Mixer>
struct FieldwisePolicy<Composite<Fields...>, Hasher, Mixer> {
  template <class Field>
  using PolicyOf = FieldPolicy<Field, Hasher, Mixer>;
  static_assert((PolicyOf<Fields>::uses_hasher || ...) || !requires { &Hasher::equal; },
                "joinery: this hasher has an equal(), but takes neither the key nor any of its fields");
  using Normal = Composite<typename PolicyOf<Fields>::Policy::Normal...>;

  static constexpr bool compares_bytes = (PolicyOf<Fields>::Policy::compares_bytes && ...);
  static constexpr bool is_word = false, is_integer = false, is_bijection = false, hashes_normal = false;

  Hasher hasher{};
  std::uint64_t seed = 0;

  JOINERY_ALLOW_HOST_TYPES
  template <class Spelling>
  JOINERY_HOST_DEVICE static Normal normalize(const Spelling& key) {
    return normalize_fields(detail::plain(key), Indices{});
  }

  JOINERY_ALLOW_HOST_TYPES
  template <class Spelling>
  JOINERY_HOST_DEVICE std::uint64_t hash(const Spelling& key) const {
    return hash_fields(detail::plain(key), Indices{});
  }

  JOINERY_HOST_DEVICE bool equal(const Normal& a, const Normal& b) const { return equal_fields(a, b, Indices{}); }
  JOINERY_HOST_DEVICE bool can_match(const Normal& key) const { return compares_bytes || equal(key, key); }

 private:
  using Indices = std::index_sequence_for<Fields...>;

  template <std::size_t... i>
  JOINERY_HOST_DEVICE static Normal normalize_fields(const Composite<Fields...>& key, std::index_sequence<i...>) {
    return joinery::make_composite(PolicyOf<Fields>::Policy::normalize(joinery::get<i>(key))...);
  }

  // Each field's hash seeds the next, so the order of the fields counts.
  template <std::size_t... i>
  JOINERY_HOST_DEVICE std::uint64_t hash_fields(const Composite<Fields...>& key, std::index_sequence<i...>) const {
    std::uint64_t state = seed;
    ((state = PolicyOf<Fields>::make(hasher, state).hash(joinery::get<i>(key)) + (state >> 1)), ...);
    return state;
  }

  template <std::size_t... i>
  JOINERY_HOST_DEVICE bool equal_fields(const Normal& a, const Normal& b, std::index_sequence<i...>) const {
    return (PolicyOf<Fields>::make(hasher, seed).equal(joinery::get<i>(a), joinery::get<i>(b)) && ...);
  }
};

}  // namespace detail

template <class Key, class Hasher, class Mixer>
  requires(detail::is_instance<detail::Plain<Key>, Composite> && !detail::HasherOf<Hasher, Key>)
struct KeyPolicy<Key, Hasher, Mixer> : detail::FieldwisePolicy<detail::Plain<Key>, Hasher, Mixer> {
  static_assert(detail::check_key_and_hasher<Key, Hasher>());

  KeyPolicy() = default;
  JOINERY_ALLOW_HOST_TYPES
  JOINERY_HOST_DEVICE KeyPolicy(const Hasher& field_hasher, std::uint64_t first_seed)
      : detail::FieldwisePolicy<detail::Plain<Key>, Hasher, Mixer>{field_hasher, first_seed} {}
};

// The engine's hash is mixed, since its top bits may be spent on the engine's own partitions.
template <class Key, class Hasher, class Mixer>
struct KeyPolicy<Prehashed<Key>, Hasher, Mixer> {
  using Normal = typename KeyPolicy<Key, Hasher>::Normal;
  static constexpr bool compares_bytes = KeyPolicy<Key, Hasher>::compares_bytes;
  static constexpr bool is_word = false, is_integer = false, is_bijection = false, hashes_normal = false;

  Hasher hasher{};
  std::uint64_t seed = 0;

  template <class Spelling>
  JOINERY_HOST_DEVICE static Normal normalize(const Prehashed<Spelling>& key) {
    return KeyPolicy<Key, Hasher>::normalize(key.key);
  }

  JOINERY_ALLOW_HOST_TYPES
  template <class Spelling>
  JOINERY_HOST_DEVICE std::uint64_t hash(const Prehashed<Spelling>& key) const {
    // The engine's hash of a null may be anything, so equal nulls need ours.
    using detail::holds_equal_null;
    if (holds_equal_null(detail::plain(key.key))) return KeyPolicy<Key, Hasher, Mixer>{hasher, seed}.hash(key.key);
    return Mixer::hash_word(key.hash, seed);
  }

  JOINERY_HOST_DEVICE bool equal(const Normal& a, const Normal& b) const {
    return KeyPolicy<Key, Hasher>{hasher, seed}.equal(a, b);
  }
  JOINERY_HOST_DEVICE bool can_match(const Normal& key) const { return compares_bytes || equal(key, key); }
};

}  // namespace joinery
