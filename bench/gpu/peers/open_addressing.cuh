// The baseline for unique keys: linear probing at half load, with the key in the slot.
#pragma once

#include <cstdint>

#include "gpu/peers/probe_unique.cuh"

namespace joinery::bench {

template <class Key>
struct OpenAddressing {
  struct alignas(2 * sizeof(Key)) Slot {
    Key key;
    Row row;
  };

  struct View {
    Slot* slots;
    std::uint32_t capacity;
    Key free_key;

    __device__ std::uint32_t home(Key key) const { return __umulhi(peer_hash(key), capacity); }
    __device__ std::uint32_t after(std::uint32_t at) const { return at + 1 == capacity ? 0 : at + 1; }

    // A narrow slot is claimed and filled by a single atomic.
    __device__ bool try_insert(Slot& slot, Key key, Row row) const {
      if constexpr (sizeof(Slot) == sizeof(Key64)) {
        const Key64 free_slot = Key64{free_key} << 32 | free_key;
        return compare_and_swap(reinterpret_cast<Key64*>(&slot), free_slot, Key64{row} << 32 | key) == free_slot;
      } else {
        if (compare_and_swap(&slot.key, free_key, key) != free_key) return false;
        slot.row = row;
        return true;
      }
    }

    __device__ Row find(Key key) const {
      for (std::uint32_t at = home(key);; at = after(at)) {
        const Slot slot = slots[at];
        if (slot.key == free_key) return no_row;
        if (slot.key == key) return slot.row;
      }
    }
  };

  DeviceBuffer<Slot> slots;
  View view{};

  void build(const gpu::Queue& queue, const Keys<Key>& keys) {
    slots = queue.filled<Slot>(2 * keys.build.size() + 1, keys.absent_byte);
    view = {slots.data(), static_cast<std::uint32_t>(slots.size()), repeated_byte<Key>(keys.absent_byte)};
    gpu::for_each(queue, keys.build.size(), [table = view, column = keys.build.data()] __device__(Row row) {
      const Key key = column[row];
      for (std::uint32_t at = table.home(key); !table.try_insert(table.slots[at], key, row);) at = table.after(at);
    });
  }

  std::uint64_t probe(const gpu::Queue& queue, const DeviceBuffer<Key>& keys, PairWriter out) const {
    return probe_unique(queue, keys, view, out);
  }
};

}  // namespace joinery::bench
