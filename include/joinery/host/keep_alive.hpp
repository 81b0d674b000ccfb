// Lets a cursor own the temporary that it was given, which would otherwise be gone before its first next().
#pragma once

#include <memory>
#include <memory_resource>
#include <ranges>
#include <type_traits>
#include <utility>

#include <joinery/core/columns.hpp>
#include <joinery/host/memory.hpp>

namespace joinery::detail {

// For a forwarding reference that is bound to a temporary which is not a view.
template <class Keys>
concept TemporaryOwner =
    !std::is_reference_v<Keys> && !std::is_const_v<Keys> && !Column<Keys> && !std::ranges::borrowed_range<Keys>;

using KeptAlive = std::shared_ptr<const void>;

template <TemporaryOwner Keys>
std::shared_ptr<const Keys> keep_alive(Keys&& keys, std::pmr::memory_resource* memory) {
  return std::allocate_shared<Keys>(Allocator<Keys>(memory), std::forward<Keys>(keys));
}

}  // namespace joinery::detail
