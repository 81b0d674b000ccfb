// Keeps the key of a single lookup from being narrowed: 2^32 + 5 is no int, so a table of int does not contain it.
#pragma once

#include <concepts>
#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

#include <joinery/core/exact_value.hpp>
#include <joinery/core/key_types.hpp>

namespace joinery::detail {

template <class T>
concept Number = NarrowInteger<T> || WideInteger<T> || Float<T>;

// An enum, an atomic or a reference_wrapper stands for the number that it holds.
template <class T>
concept HoldsNumber = !Number<T> && requires(const T& holder) { requires Number<decltype(+holder)>; };

template <class T>
concept ReadsAsNumber = Number<T> || HoldsNumber<T> || std::floating_point<T>;

// An argument that C++ would convert to Key, perhaps to another value.
template <class Argument, class Key>
concept OtherNumbersThan = !std::same_as<Argument, Key> && std::convertible_to<const Argument&, Key> &&
                           ((ReadsAsNumber<Argument> && Number<Key>) || (StdTuple<Argument> && StdTuple<Key>));

template <class Key, class Argument, std::size_t... i>
bool convert_fields(const Argument& argument, Key& key, std::index_sequence<i...> /*fields*/);

// Converts an argument to a key. Returns false if the key type cannot hold its value.
JOINERY_ALLOW_HOST_TYPES
template <class Key, class Argument>
JOINERY_HOST_DEVICE bool convert_exactly(const Argument& argument, Key& key) {
  if constexpr (!OtherNumbersThan<Argument, Key>) {
    key = argument;
    return true;
  } else if constexpr (StdTuple<Key>) {
    return detail::convert_fields(argument, key, std::make_index_sequence<std::tuple_size_v<Key>>{});
  } else if constexpr (HoldsNumber<Argument>) {
    return detail::convert_exactly(+argument, key);
  } else if constexpr (!Number<Argument>) {
    static_assert(Number<Argument>, "joinery: long double is not a key type; convert it first");
  } else if constexpr (!Float<Argument> && !Float<Key>) {
    key = static_cast<Key>(argument);  // NOLINT(bugprone-signed-char-misuse): an int8_t is a number
    return static_cast<Argument>(key) == argument && (key > Key{}) == (argument > Argument{});
  } else if constexpr (std::same_as<Key, bool> || std::same_as<Argument, bool>) {
    key = static_cast<Key>(argument);
    return static_cast<Argument>(key) == argument;
  } else {
    Field field{0, {reinterpret_cast<const char*>(&argument), sizeof argument}};
    if constexpr (sizeof argument <= 8) memcpy(&field.word, &argument, sizeof argument);
    if constexpr (Float<Argument>) field.word = canonical_float_bits(field.word, sizeof argument);
    WideBits bits{};
    const bool is_held = convert(ValueType::of<Argument>(), field, ValueType::of<Key>(), bits);
    memcpy(&key, bits.words, sizeof key);
    return is_held;
  }
}

template <class Key, class Argument, std::size_t... i>
bool convert_fields(const Argument& argument, Key& key, std::index_sequence<i...> /*fields*/) {
  return (detail::convert_exactly(std::get<i>(argument), std::get<i>(key)) && ...);
}

}  // namespace joinery::detail
