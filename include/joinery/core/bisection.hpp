// Binary search over indices, for the host and for kernels.
#pragma once

#include <type_traits>

#include <joinery/core/config.hpp>

namespace joinery::detail {

// The first index from `begin` up to `end` that is not before the sought place.
JOINERY_ALLOW_HOST_TYPES
template <class Index, class IsBefore>
JOINERY_HOST_DEVICE Index partition_point(std::type_identity_t<Index> begin, Index end, const IsBefore& is_before) {
  while (begin != end) {
    const Index middle = begin + (end - begin) / 2;
    if (is_before(middle)) {
      begin = middle + 1;
    } else {
      end = middle;
    }
  }
  return begin;
}

}  // namespace joinery::detail
