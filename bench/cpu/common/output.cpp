#include "cpu/common/output.hpp"

namespace joinery::bench {
namespace {

#if defined(__x86_64__) && defined(__linux__)
#define JOINERY_WITH_AVX2_CLONE [[gnu::target_clones("avx2", "default")]]
#else
#define JOINERY_WITH_AVX2_CLONE
#endif

// Products, because sums of each side alone would not notice rows that have swapped partners.
JOINERY_WITH_AVX2_CLONE std::uint32_t sum_of_products(const Row* probe_rows, const Row* build_rows, std::size_t count,
                                                      Row first_probe_row) {
  const Row probe_offset = first_probe_row + 0x9e3779b9U;
  std::uint32_t sum = 0;
  for (std::size_t i = 0; i < count; ++i) sum += (probe_rows[i] + probe_offset) * (build_rows[i] ^ 0x85ebca6bU);
  return sum;
}

}  // namespace

Digest digest_pairs(const Row* probe_rows, const Row* build_rows, std::size_t count, std::size_t first_probe_row) {
  return {count, sum_of_products(probe_rows, build_rows, count, static_cast<Row>(first_probe_row))};
}

}  // namespace joinery::bench
