// The rest of a join's condition, as the caller gives it: for one pair, or for a vector of them.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include <joinery/cpu/join/test_pairs.hpp>

namespace joinery {

// Is called as residual(probe_rows, build_rows, passes), with up to 2,048 pairs, and sets passes[i] for each.
template <class Residual>
concept VectorResidual =
    std::invocable<Residual&, std::span<const std::uint32_t>, std::span<const std::uint32_t>, std::span<bool>>;

namespace detail {

template <class Residual>
inline constexpr bool is_residual = std::predicate<Residual&, std::uint32_t, std::uint32_t> || VectorResidual<Residual>;
template <class Residual>
inline constexpr bool is_residual<std::optional<Residual>> = is_residual<Residual>;

}  // namespace detail

// Says whether a pair of rows with equal keys matches: as residual(probe_row, build_row), or as a VectorResidual.
// An empty std::optional of either costs no more than none.
template <class Residual>
concept ResidualPredicate = std::copy_constructible<Residual> && detail::is_residual<Residual>;

namespace detail {

template <class Residual>
void evaluate_residual(Residual& residual, const PairsToTest pairs) {
  if constexpr (!std::predicate<Residual&, std::uint32_t, std::uint32_t>) {
    residual(std::span(pairs.probe_rows, pairs.count), std::span(pairs.build_rows, pairs.count),
             std::span(pairs.passes, pairs.count));
  } else if (!pairs.wants_first_only) {
    for (std::size_t i = 0; i < pairs.count; ++i) {
      pairs.passes[i] = static_cast<bool>(residual(pairs.probe_rows[i], pairs.build_rows[i]));
    }
  } else {
    std::uint32_t matched = no_row;
    for (std::size_t i = 0; i < pairs.count; ++i) {
      pairs.passes[i] = pairs.positions[i] != matched && residual(pairs.probe_rows[i], pairs.build_rows[i]);
      matched = pairs.passes[i] ? pairs.positions[i] : matched;
    }
  }
}

// Calls use(const ResidualRef*), with null if there is no residual.
template <class Residual, class Use>
auto with_residual(Residual& residual, const Use& use) {
  if constexpr (std::same_as<std::remove_const_t<Residual>, NoResidual>) {
    return use(nullptr);
  } else if constexpr (is_instance<Residual, std::optional>) {
    return residual.has_value() ? detail::with_residual(*residual, use) : use(nullptr);
  } else {
    const auto evaluate = [&residual](const PairsToTest& pairs) { detail::evaluate_residual(residual, pairs); };
    const ResidualRef erased{evaluate, test_some_pairs};
    return use(&erased);
  }
}

}  // namespace detail
}  // namespace joinery
