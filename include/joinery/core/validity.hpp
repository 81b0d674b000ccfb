// Arrow's validity bitmap: a set bit, least significant first, for each row that is not null.
#pragma once

#include <cstddef>
#include <cstdint>

#include <joinery/core/config.hpp>

namespace joinery {
namespace detail {

// The low `count` bits, for a count from 1 to 64.
JOINERY_HOST_DEVICE constexpr std::uint64_t low_bits(std::size_t count) { return ~std::uint64_t{0} >> (64 - count); }

}  // namespace detail

struct Validity {
  const std::uint8_t* bits = nullptr;  // null if no row is null
  std::size_t offset = 0;              // the bit of row 0

  JOINERY_HOST_DEVICE bool is_null(std::size_t row) const {
    return bits != nullptr && ((bits[(offset + row) / 8] >> (offset + row) % 8) & 1) == 0;
  }

  // The bits of 1 to 64 rows. Reads only the bytes that hold them.
  JOINERY_HOST_DEVICE std::uint64_t valid_bits(std::size_t first, std::size_t count) const {
    if (bits == nullptr) return detail::low_bits(count);
    const std::uint8_t* const bytes = bits + (offset + first) / 8;
    const std::size_t shift = (offset + first) % 8;
    const std::size_t size = (shift + count + 7) / 8;
    std::uint64_t word = 0;
    if (size >= 8) {
      word = detail::load<std::uint64_t>(bytes);
    } else {
      for (std::size_t i = 0; i < size; ++i) word |= std::uint64_t{bytes[i]} << 8 * i;
    }
    word >>= shift;
    if (size == 9) word |= std::uint64_t{bytes[8]} << (64 - shift);
    return word & detail::low_bits(count);
  }
};

}  // namespace joinery
