// Join keys on the device. The generators are deterministic.
#pragma once

#include <cstddef>
#include <cstdint>

#include "gpu/common/device.cuh"

namespace joinery::bench {

// Only the peers and the floor are told anything but the two columns.
template <class Key>
struct Keys {
  DeviceBuffer<Key> build;
  DeviceBuffer<Key> probe;
  bool build_is_unique = false;
  bool probe_ascends = false;
  std::uint8_t absent_byte = 0xff;  // no build key is repeated_byte() of this
};

// Marks a peer's free slots. It repeats one byte, so that a memset clears a table.
template <class Key>
__host__ __device__ constexpr Key repeated_byte(std::uint8_t byte) {
  return ~Key{0} / 0xff * byte;
}

using Keys32 = Keys<Key32>;
using Keys64 = Keys<Key64>;

// Distinct build keys. Probe rows are drawn evenly from them and from `one_hit_in - 1` times as many absent ones.
Keys32 random_keys(std::size_t build_rows, std::size_t probe_rows, std::size_t one_hit_in = 1);

// The same rows match, but the keys take 64 bits.
Keys64 widened(const Keys32& keys);

// Both sides are drawn evenly from `distinct` keys.
Keys32 repeated_keys(std::size_t build_rows, std::size_t probe_rows, std::size_t distinct);

// One key holds 55% of the build rows, and one probe row in a million asks for it.
Keys32 hot_key(std::size_t rows);

// One side follows Zipf's law with exponent 1, and the other holds each key once.
Keys32 zipf_probe(std::size_t build_rows, std::size_t probe_rows);
Keys32 zipf_build(std::size_t build_rows, std::size_t probe_rows);

// Shaped like TPC-H's order keys: ascending, 8 of every 32 values in use, and 1 to 7 line items for each.
Keys32 orders_and_line_items(std::size_t orders);

Keys32 shuffled(Keys32 keys);

// An Arrow validity bitmap in which about one row in ten is null.
DeviceBuffer<std::uint8_t> validity_bitmap(std::size_t rows);

}  // namespace joinery::bench
