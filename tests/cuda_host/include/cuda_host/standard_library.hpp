// libcu++ mirrors the standard library, so the host's own stands in for it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <type_traits>
#include <utility>

#include <cuda_runtime_api.h>

namespace cuda::std {
using namespace ::std;
}
