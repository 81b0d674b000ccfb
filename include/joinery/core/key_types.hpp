// The key types that the library knows, and how fixed-width ones pack into unsigned words.
// Two keys are equal exactly when their packed words are.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include <joinery/core/config.hpp>
#include <joinery/core/string_ref.hpp>

namespace joinery {

__extension__ using Int128 = __int128;
__extension__ using UInt128 = unsigned __int128;

// The key of several columns. Unlike std::tuple it is trivially copyable, and kernels can use it.
template <class First, class... Rest>
struct Composite {
  First first;
  Composite<Rest...> rest;
};

template <class Last>
struct Composite<Last> {
  Last first;
};

JOINERY_ALLOW_HOST_TYPES
template <class First, class... Rest>
JOINERY_HOST_DEVICE Composite<First, Rest...> make_composite(const First& first, const Rest&... rest) {
  if constexpr (sizeof...(Rest) == 0) {
    return {first};
  } else {
    return {first, joinery::make_composite(rest...)};
  }
}

template <std::size_t index, class... Fields>
JOINERY_HOST_DEVICE constexpr const auto& get(const Composite<Fields...>& key) {
  if constexpr (index == 0) {
    return key.first;
  } else {
    return joinery::get<index - 1>(key.rest);
  }
}

// A key with the hash that the engine has already computed for it.
template <class Key>
struct Prehashed {
  Key key;
  std::uint64_t hash;
};

namespace detail {

template <class T, template <class...> class Template>
inline constexpr bool is_instance = false;
template <class... Arguments, template <class...> class Template>
inline constexpr bool is_instance<Template<Arguments...>, Template> = true;

template <class T>
inline constexpr bool is_std_array = false;
template <class T, std::size_t n>
inline constexpr bool is_std_array<std::array<T, n>> = true;

template <class T>
concept StdString = std::same_as<T, std::string_view> || std::same_as<T, std::string>;
template <class T>
concept StdTuple = is_instance<T, std::pair> || is_instance<T, std::tuple> || is_std_array<T>;
template <class T>
concept WideInteger = std::same_as<T, Int128> || std::same_as<T, UInt128>;
template <class T>
concept NarrowInteger = std::is_integral_v<T> && sizeof(T) <= 8;
template <class T>
concept Float = std::same_as<T, float> || std::same_as<T, double>;

// Standard strings and tuples become StringRef and Composite, so that the rest has fewer cases.
template <class Key>
JOINERY_HOST_DEVICE const Key& plain(const Key& key) {
  return key;
}

template <StdString Key>
StringRef plain(const Key& key) {
  return {key.data(), key.size()};
}

template <StdTuple Key>
auto plain(const Key& key) {
  return std::apply([](const auto&... fields) { return joinery::make_composite(detail::plain(fields)...); }, key);
}

template <class Key>
struct PlainType {
  using type = std::remove_cvref_t<decltype(detail::plain(std::declval<const Key&>()))>;
};

template <class Key>
struct PlainType<Prehashed<Key>> {
  using type = Prehashed<typename PlainType<Key>::type>;
};

template <class Key>
using Plain = typename PlainType<Key>::type;

template <class Key>
struct WithoutHashType {
  using type = Key;
};

template <class Key>
struct WithoutHashType<Prehashed<Key>> : WithoutHashType<Key> {};

template <class Key>
using WithoutHash = typename WithoutHashType<Key>::type;

// The key columns that a plain key stands for.
template <class Key>
inline constexpr std::size_t field_count_of = 1;
template <class... Fields>
inline constexpr std::size_t field_count_of<Composite<Fields...>> = sizeof...(Fields);

// The key with default values in the fields whose bits are set.
JOINERY_ALLOW_HOST_TYPES
template <class First, class... Rest>
JOINERY_HOST_DEVICE Composite<First, Rest...> without_fields(Composite<First, Rest...> key, std::uint64_t fields) {
  if ((fields & 1) != 0) key.first = First{};
  if constexpr (sizeof...(Rest) != 0) key.rest = detail::without_fields(key.rest, fields >> 1);
  return key;
}

template <std::size_t count>
struct Words {
  std::uint64_t words[count];  // NOLINT(modernize-avoid-c-arrays): kernels cannot index std::array

  JOINERY_HOST_DEVICE friend bool operator==(const Words& a, const Words& b) {
    std::uint64_t difference = 0;
    for (std::size_t i = 0; i < count; ++i) difference |= a.words[i] ^ b.words[i];
    return difference == 0;
  }
};

template <class T>
concept Word = std::same_as<T, std::uint32_t> || std::same_as<T, std::uint64_t>;

// The bytes that a key takes when packed; 0 if it cannot be.
template <class Key>
inline constexpr std::size_t packed_size =
    NarrowInteger<Key> || WideInteger<Key> || Float<Key> || std::is_enum_v<Key> ? sizeof(Key) : 0;
template <std::size_t count>
inline constexpr std::size_t packed_size<Words<count>> = 8 * count;
template <class... Fields>
inline constexpr std::size_t packed_size<Composite<Fields...>> =
    ((packed_size<Fields> != 0) && ...) ? (packed_size<Fields> + ...) : 0;

template <class Key>
concept Packable = (packed_size<Key> != 0);

template <std::size_t bytes>
using WordFor = std::conditional_t<(bytes <= 4), std::uint32_t,
                                   std::conditional_t<(bytes <= 8), std::uint64_t, Words<(bytes + 7) / 8>>>;

// Gives both zeros one pattern, and all NaNs another. Integer code, so -ffast-math cannot change it.
JOINERY_HOST_DEVICE constexpr std::uint64_t canonical_float_bits(std::uint64_t bits, std::size_t width) {
  const std::uint64_t infinity = width == 8 ? 0x7ff0'0000'0000'0000 : width == 4 ? 0x7f80'0000 : 0x7c00;
  const std::uint64_t magnitude = bits & ((std::uint64_t{1} << (8 * width - 1)) - 1);
  const std::uint64_t quiet_nan = infinity | infinity >> 1;
  return magnitude > infinity ? quiet_nan : magnitude == 0 ? 0 : bits;
}

// Ors a value of `width` bytes, at most 8, into a word at a byte offset.
template <class Packed>
JOINERY_HOST_DEVICE void put_bytes(Packed& packed, std::size_t offset, std::uint64_t value, std::size_t width) {
  if constexpr (Word<Packed>) {
    packed |= static_cast<Packed>(value << 8 * offset);
  } else {
    const std::size_t within = offset % 8;
    packed.words[offset / 8] |= value << 8 * within;
    if (within + width > 8) packed.words[offset / 8 + 1] |= value >> (64 - 8 * within);
  }
}

template <class Packed, class Key>
JOINERY_HOST_DEVICE void put_key(Packed& packed, std::size_t offset, const Key& key) {
  if constexpr (is_instance<Key, Composite>) {
    put_key(packed, offset, key.first);
    if constexpr (requires { key.rest; }) put_key(packed, offset + packed_size<decltype(key.first)>, key.rest);
  } else {
    Words<(sizeof(Key) + 7) / 8> bits{};
    memcpy(bits.words, &key, sizeof(Key));
    if constexpr (Float<Key>) bits.words[0] = canonical_float_bits(bits.words[0], sizeof(Key));
    for (std::size_t at = 0; at < sizeof(Key); at += 8) {
      put_bytes(packed, offset + at, bits.words[at / 8], sizeof(Key) < 8 ? sizeof(Key) : 8);
    }
  }
}

// A signed integer keeps its sign, so that neighbouring keys stay neighbours modulo the word.
template <Packable Key>
JOINERY_HOST_DEVICE WordFor<packed_size<Key>> pack(const Key& key) {
  using Packed = WordFor<packed_size<Key>>;
  if constexpr (NarrowInteger<Key>) {
    return static_cast<Packed>(key);  // NOLINT(bugprone-signed-char-misuse)
  } else {
    Packed packed{};
    put_key(packed, 0, key);
    return packed;
  }
}

}  // namespace detail
}  // namespace joinery
