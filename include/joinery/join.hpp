// A whole join on the CPU, in one call.
#pragma once

#include <cstdint>

#include <joinery/join/whole_join.hpp>
#include <joinery/join_operator.hpp>

namespace joinery {

// The probe side is the left. With an executor, both phases use it, and each worker calls a copy of the residual.
template <ColumnLike Build, KeysOf<KeyOf<Build>> Probe, ResidualPredicate Residual, class Hasher = DefaultHasher>
JoinRows join(JoinKind kind, const Build& build, const Probe& probe, Residual residual, const Options& options = {},
              const Hasher& hasher = {}) {
  return detail::PreparedJoin<KeyOf<Build>, Hasher>(kind, joinery::as_column(build), options, hasher)
      .visit(joinery::as_column(probe),
             [&](const auto& side, const auto& keys) { return detail::write_whole_join(side, keys, residual); });
}

template <ColumnLike Build, KeysOf<KeyOf<Build>> Probe, class Hasher = DefaultHasher>
JoinRows join(JoinKind kind, const Build& build, const Probe& probe, const Options& options = {},
              const Hasher& hasher = {}) {
  return joinery::join(kind, build, probe, NoResidual{}, options, hasher);
}

// The number of rows that join() would give, without writing them.
template <ColumnLike Build, KeysOf<KeyOf<Build>> Probe, ResidualPredicate Residual, class Hasher = DefaultHasher>
std::uint64_t join_size(JoinKind kind, const Build& build, const Probe& probe, Residual residual,
                        const Options& options = {}, const Hasher& hasher = {}) {
  return detail::PreparedJoin<KeyOf<Build>, Hasher>(kind, joinery::as_column(build), options, hasher)
      .visit(joinery::as_column(probe),
             [&](const auto& side, const auto& keys) { return detail::count_whole_join(side, keys, residual); });
}

template <ColumnLike Build, KeysOf<KeyOf<Build>> Probe, class Hasher = DefaultHasher>
std::uint64_t join_size(JoinKind kind, const Build& build, const Probe& probe, const Options& options = {},
                        const Hasher& hasher = {}) {
  return joinery::join_size(kind, build, probe, NoResidual{}, options, hasher);
}

}  // namespace joinery
