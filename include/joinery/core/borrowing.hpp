// What a view may borrow: nothing from a temporary that owns its elements, and on the CPU nothing in device memory.
#pragma once

#include <concepts>
#include <span>
#include <type_traits>
#include <utility>

#include <joinery/core/key_types.hpp>

namespace joinery {

// Whether a container or span names device memory. The CPU's tables refuse it, and any column that is made from it.
// The GPU's headers specialise this for their own types; an engine may do so for its buffers.
template <class Container>
inline constexpr bool is_device_memory = false;

namespace detail {

// A vector, an array or a span, of the host or the device.
template <class T>
concept Contiguous = requires(const std::remove_cvref_t<T>& values) {
  requires std::is_pointer_v<decltype(values.data())>;
  { values.size() } -> std::convertible_to<std::size_t>;
};

template <Contiguous T>
using ElementOf = std::remove_cvref_t<decltype(*std::declval<const T&>().data())>;

template <class T, class Element>
concept ContiguousOf = Contiguous<T> && std::same_as<ElementOf<T>, Element>;

// An array that holds its elements in place gives them the constness that it has itself. A span does not.
template <class T>
concept HoldsElementsInPlace =
    Contiguous<T> &&
    (is_std_array<T> || !std::same_as<decltype(std::declval<T&>().data()), decltype(std::declval<const T&>().data())>);

// The elements end with the object: a vector, an array, a string, a DeviceBuffer or a Chunks, but no span or column.
template <class T>
concept OwnsElements =
    !std::ranges::enable_borrowed_range<T> && (!std::is_trivially_destructible_v<T> || HoldsElementsInPlace<T>);

// For the type of a forwarding reference: it is bound to a temporary whose elements end with the statement.
template <class Argument>
concept TemporaryOwner = !std::is_lvalue_reference_v<Argument> && OwnsElements<std::remove_cvref_t<Argument>>;

// Keeps a constructor that takes a forwarding reference from hiding the copy constructor.
template <class Argument, class Self>
concept OtherThan = !std::same_as<std::remove_cvref_t<Argument>, Self>;

// For a function that keeps pointers into its arguments. Give it the types of their forwarding references.
template <class... Arguments>
constexpr void check_borrowable() {
  static_assert(!(TemporaryOwner<Arguments> || ...),
                "joinery: this would borrow from a temporary; give the container a name first, and pass that");
}

template <class... Arguments>
inline constexpr bool any_device_memory = (is_device_memory<std::remove_cvref_t<Arguments>> || ...);

// Makes a static_assert wait until its template is used.
template <class>
inline constexpr bool never = false;

}  // namespace detail
}  // namespace joinery
