// The baseline for duplicates: one open-addressing slot for each distinct key, and a CSR of rows over the slots.
#pragma once

#include <bit>
#include <cstdint>

#include "gpu/peers/probe_runs.cuh"

namespace joinery::bench {

template <class Key>
struct KeyedCsr {
  struct View {
    Key* slot_keys;
    Row* offsets;
    Row* rows;
    std::uint32_t slot_mask;
    Key free_key;

    __device__ std::uint32_t claim_slot(Key key) const {
      for (std::uint32_t at = peer_hash(key) & slot_mask;; at = (at + 1) & slot_mask) {
        const Key seen = compare_and_swap(slot_keys + at, free_key, key);
        if (seen == free_key || seen == key) return at;
      }
    }

    __device__ Run find(Key key) const {
      for (std::uint32_t at = peer_hash(key) & slot_mask;; at = (at + 1) & slot_mask) {
        if (slot_keys[at] == key) return {offsets[at], offsets[at + 1] - offsets[at]};
        if (slot_keys[at] == free_key) return {};
      }
    }
  };

  struct alignas(8) Place {
    std::uint32_t slot;
    Row sort_key;
  };

  DeviceBuffer<Key> slot_keys;
  DeviceBuffer<Row> offsets;
  DeviceBuffer<Row> rows;
  View view{};

  void build(const gpu::Queue& queue, const Keys<Key>& keys) {
    const std::size_t size = keys.build.size();
    const auto slots = static_cast<std::uint32_t>(std::bit_ceil(2 * size));
    slot_keys = queue.filled<Key>(slots, keys.absent_byte);
    offsets = queue.filled<Row>(slots + 1, 0);
    rows = queue.allocate<Row>(size);
    view = {slot_keys.data(), offsets.data(), rows.data(), slots - 1, repeated_byte<Key>(keys.absent_byte)};

    auto places = queue.allocate<Place>(size);
    gpu::for_each(queue, size, [table = view, column = keys.build.data(), place = places.data()] __device__(Row row) {
      const std::uint32_t slot = table.claim_slot(column[row]);
      place[row] = {slot, atomicAdd(table.offsets + slot, 1U)};
    });
    peer_scan(queue, offsets.data(), slots + 1);
    gpu::for_each(queue, size, [table = view, place = places.data()] __device__(Row row) {
      table.rows[table.offsets[place[row].slot] + place[row].sort_key] = row;
    });
  }

  std::uint64_t probe(const gpu::Queue& queue, const DeviceBuffer<Key>& keys, PairWriter out) const {
    const ProbedRuns runs = find_runs(queue, keys, view);
    expand(queue, runs, rows.data(), out);
    return runs.pairs;
  }
};

}  // namespace joinery::bench
