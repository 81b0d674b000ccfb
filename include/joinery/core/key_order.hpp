// Maps keys to 64-bit ordinals, so that one pair of words bounds keys of any ordered type.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <joinery/core/key_policy.hpp>

namespace joinery::detail {

// Flipping this bit orders signed integers of so many bytes as unsigned ones.
JOINERY_HOST_DEVICE constexpr std::uint64_t sign_bit_of(std::size_t bytes) {
  return std::uint64_t{1} << (8 * bytes - 1);
}

// A greater key never has a smaller ordinal. Numbers of up to 64 bits have one each, wider integers
// saturate, and strings go by their first 8 bytes.
template <class Key, class Hasher>
struct KeyOrder {
  using Value = Key;
  using Normal = typename KeyPolicy<Key, Hasher>::Normal;

  // Keys that a hasher calls equal need not be neighbours.
  static constexpr bool is_exact = (NarrowInteger<Key> || Float<Key>) && !EqualityOf<Hasher, Key>;
  static constexpr bool exists =
      is_exact || ((WideInteger<Key> || std::same_as<Plain<Key>, StringRef>) && !EqualityOf<Hasher, Key>);

  JOINERY_HOST_DEVICE static bool is_nan([[maybe_unused]] const Normal& key) {
    if constexpr (Float<Key> && exists) {
      return key == canonical_float_bits(~std::uint64_t{0}, sizeof(Key));
    } else {
      return false;
    }
  }

  JOINERY_HOST_DEVICE static std::uint64_t ordinal([[maybe_unused]] const Normal& key) {
    if constexpr (!exists) {
      return 0;
    } else if constexpr (Float<Key>) {
      return (key & sign_bit) != 0 ? ~key : key | sign_bit;
    } else if constexpr (NarrowInteger<Key>) {
      return std::is_signed_v<Key> ? key ^ sign_bit : key;
    } else if constexpr (std::same_as<Key, UInt128>) {
      return key.words[1] == 0 ? key.words[0] : ~std::uint64_t{0};
    } else if constexpr (std::same_as<Key, Int128>) {
      const bool fits = key.words[1] + (key.words[0] >> 63) == 0;
      return fits ? key.words[0] ^ sign_bit : (key.words[1] >> 63) - 1;
    } else {
      std::uint64_t prefix = 0;
      for (std::size_t at = 0; at < 8; ++at) {
        prefix = prefix << 8 | (at < key.size ? load<std::uint8_t>(key.data + at) : 0U);
      }
      return prefix;
    }
  }

  static Key value(std::uint64_t ordinal)
    requires is_exact
  {
    const auto word = static_cast<Normal>(ordinal);
    if constexpr (Float<Key>) {
      const Normal bits = (word & sign_bit) != 0 ? word ^ sign_bit : ~word;
      return load<Key>(&bits);
    } else {
      return static_cast<Key>(std::is_signed_v<Key> ? word ^ sign_bit : word);
    }
  }

 private:
  using Bits = std::conditional_t<sizeof(Key) <= 4, std::uint32_t, std::uint64_t>;
  static constexpr Bits sign_bit = static_cast<Bits>(sign_bit_of(sizeof(Bits)));
};

template <class Key, class Hasher>
struct KeyOrder<Prehashed<Key>, Hasher> : KeyOrder<Key, Hasher> {};

}  // namespace joinery::detail
