#include <cmath>
#include <stdexcept>
#include <utility>

#include <joinery/gpu/runtime/sort.cuh>

#include "gpu/common/keys.cuh"

namespace joinery::bench {
namespace {

constexpr Key32 key_mask = 0x7fff'ffff;

// A bijection on 31 bits, so distinct ids give distinct keys, and none is all ones.
__device__ Key32 scattered(std::uint64_t id) {
  Key32 x = static_cast<Key32>(id) * 0x9e3779b1U & key_mask;
  x = (x ^ (x >> 15)) * 0x85ebca77U & key_mask;
  x = (x ^ (x >> 13)) * 0xc2b2ae3dU & key_mask;
  return x ^ (x >> 16);
}

__device__ std::uint64_t build_draw(Row row) { return mix(row); }
__device__ std::uint64_t probe_draw(Row row) { return mix(~std::uint64_t{row}); }

void require_31_bits(std::size_t count) {
  if (count > key_mask) throw std::invalid_argument("--scale is too large for 32-bit keys and row ids");
}

template <class Id>
DeviceBuffer<Key32> scattered_keys(std::size_t rows, Id id_of) {
  require_31_bits(rows);
  return tabulate<Key32>(rows, [=] __device__(Row i) { return scattered(id_of(i)); });
}

DeviceBuffer<Key32> distinct_keys(std::size_t rows) {
  return scattered_keys(rows, [] __device__(Row i) { return i; });
}

DeviceBuffer<Key32> even_probe_keys(std::size_t rows, std::size_t distinct) {
  require_31_bits(distinct);
  return scattered_keys(rows, [=] __device__(Row i) { return probe_draw(i) % distinct; });
}

// Sort keys that are even on a logarithmic scale have a frequency near 1 / sort key.
DeviceBuffer<Key32> zipf_keys(std::size_t rows, std::size_t distinct) {
  const double octaves = std::log2(static_cast<double>(distinct + 1));
  return scattered_keys(rows, [=] __device__(Row i) {
    const double fraction = static_cast<double>(build_draw(i) >> 32) * 0x1p-32;
    return static_cast<std::uint64_t>(exp2(fraction * octaves)) - 1;
  });
}

DeviceBuffer<Key64> widened_column(const DeviceBuffer<Key32>& keys) {
  return tabulate<Key64>(keys.size(),
                         [narrow = keys.data()] __device__(Row i) { return mix(narrow[i]) << 32 | narrow[i]; });
}

void shuffle(DeviceBuffer<Key32>& keys) {
  auto order = tabulate<Key32>(keys.size(), [] __device__(Row i) { return mix(probe_draw(i)); });
  gpu::sort_by_key(unmetered(), order.data(), keys.data(), gpu::narrow(keys.size()), 32);
}

}  // namespace

Keys32 random_keys(std::size_t build_rows, std::size_t probe_rows, std::size_t one_hit_in) {
  return {distinct_keys(build_rows), even_probe_keys(probe_rows, build_rows * one_hit_in), true};
}

Keys64 widened(const Keys32& keys) {
  return {widened_column(keys.build), widened_column(keys.probe), keys.build_is_unique};
}

Keys32 repeated_keys(std::size_t build_rows, std::size_t probe_rows, std::size_t distinct) {
  auto build = scattered_keys(build_rows, [=] __device__(Row i) { return build_draw(i) % distinct; });
  return {std::move(build), even_probe_keys(probe_rows, distinct)};
}

Keys32 hot_key(std::size_t rows) {
  auto build = scattered_keys(rows, [=] __device__(Row i) { return build_draw(i) % 100 < 55 ? rows : i; });
  auto probe = scattered_keys(rows, [=] __device__(Row i) { return i % 1'000'000 == 7 ? rows : probe_draw(i) % rows; });
  return {std::move(build), std::move(probe)};
}

Keys32 zipf_probe(std::size_t build_rows, std::size_t probe_rows) {
  return {distinct_keys(build_rows), zipf_keys(probe_rows, build_rows), true};
}

Keys32 zipf_build(std::size_t build_rows, std::size_t probe_rows) {
  return {zipf_keys(build_rows, probe_rows), distinct_keys(probe_rows)};
}

Keys32 orders_and_line_items(std::size_t orders) {
  require_31_bits(4 * orders);
  auto first_items = tabulate<Row>(orders + 1, [] __device__(Row i) { return 1 + build_draw(i) % 7; });
  gpu::exclusive_scan(unmetered(), first_items.data(), static_cast<Row>(orders + 1));
  auto build = tabulate<Key32>(orders, [] __device__(Row i) { return i / 8 * 32 + i % 8 + 1; });
  auto probe = unmetered().allocate<Key32>(unmetered().read(first_items.data() + orders));
  gpu::for_each(unmetered(), orders,
                [first = first_items.data(), order_keys = build.data(), item_keys = probe.data()] __device__(Row i) {
                  for (Row item = first[i]; item < first[i + 1]; ++item) item_keys[item] = order_keys[i];
                });
  return {std::move(build), std::move(probe), true, true};
}

Keys32 shuffled(Keys32 keys) {
  shuffle(keys.build);
  shuffle(keys.probe);
  keys.probe_ascends = false;
  return keys;
}

DeviceBuffer<std::uint8_t> validity_bitmap(std::size_t rows) {
  return tabulate<std::uint8_t>(gpu::divide_up(rows, 8), [] __device__(Row byte) {
    unsigned bits = 0;
    for (unsigned bit = 0; bit < 8; ++bit) bits |= (mix(build_draw(8 * byte + bit)) % 10 != 0 ? 1U : 0U) << bit;
    return bits;
  });
}

}  // namespace joinery::bench
