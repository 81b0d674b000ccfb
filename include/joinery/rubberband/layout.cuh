// Rubberband's layout: compressed sparse rows in 4(K + 1 + N) bytes, ordered by a 32-bit code.
//
//   offsets   | 0 | 2 | 2 | 5 | ... | N |          K + 1 words
//               |   |  /    |
//   entries   | e e | e e e | ...       |          N words, ordered by rank
//
//    63                    32 31                     0
//   +------------------------+------------------------+
//   |          code          |                        |    rank = hash(key), or (key - lowest key) << 32 where the
//   +------------------------+------------------------+           keys fill their range
//
//   bucket = code / span                                   span = codes in a bucket
//   entry  = digits * N + row                              digits = as much of code % span as fits, from its top
//
// Equal keys lie side by side, a bucket can be searched, and any K is a choice of boundaries over the same rows.
// With K >= N all of code % span fits. If codes also tell keys apart, an entry alone proves a match; otherwise the
// digits leave a candidate or so, and its key decides.
#pragma once

#include <cstdint>
#include <type_traits>

#include <joinery/core/errors.hpp>
#include <joinery/device/key_reader.cuh>
#include <joinery/device/launch.cuh>
#include <joinery/hash_policy.hpp>

namespace joinery::detail::gpu {

/// Divides 32-bit numbers by a fixed number from 1 to 2^32, with one multiplication.
class Divisor {
 public:
  Divisor() = default;
  explicit Divisor(std::uint64_t value) : value_(value), reciprocal_(~std::uint64_t{0} / value) {}

  [[nodiscard]] __host__ __device__ std::uint64_t value() const { return value_; }

  // The reciprocal is rounded down, which the added 1 makes up for.
  [[nodiscard]] __device__ std::uint32_t quotient(std::uint32_t dividend) const {
    return narrow(__umul64hi(reciprocal_, std::uint64_t{dividend} + 1));
  }
  [[nodiscard]] __device__ std::uint32_t remainder(std::uint32_t dividend) const {
    return dividend - quotient(dividend) * narrow(value_);
  }

 private:
  std::uint64_t value_ = 1;
  std::uint64_t reciprocal_ = ~std::uint64_t{0};
};

/// Consecutive positions among the entries.
struct alignas(8) Run {
  std::uint32_t begin = 0;
  std::uint32_t end = 0;

  [[nodiscard]] __device__ std::uint32_t size() const { return end - begin; }
};

/// The last index from `low` to `high` whose start is at or below the position, as that of `low` is.
template <class Start>
__device__ std::uint32_t last_at_or_below(const Start* starts, std::uint32_t low, std::uint32_t high,
                                          std::uint64_t position) {
  while (low < high) {
    const std::uint32_t middle = high - (high - low) / 2;
    if (starts[middle] <= position) {
      low = middle;
    } else {
      high = middle - 1;
    }
  }
  return low;
}

/// Where a code belongs.
struct Place {
  std::uint32_t bucket;
  std::uint32_t within_bucket;
  std::uint32_t first_entry;  ///< The entry that row 0 would have.
};

struct Layout {
  Divisor rows;
  Divisor span;
  float span_inverse = 1;
  std::uint32_t buckets = 1;
  std::uint32_t dropped_bits = 0;

  /// No entry is all ones, so no_row can mark an empty place.
  static Layout with_span(std::uint32_t rows, std::uint32_t buckets, std::uint64_t span) {
    rows = greater(rows, 1U);
    std::uint32_t dropped_bits = 0;
    while (((span - 1) >> dropped_bits) >= no_row / rows) ++dropped_bits;
    return {Divisor(rows), Divisor(span), 1 / static_cast<float>(span), buckets, dropped_bits};
  }

  static Layout over(std::uint64_t codes, std::uint32_t rows, std::uint32_t buckets) {
    return with_span(rows, buckets, divide_up(codes, buckets));
  }

  [[nodiscard]] __host__ __device__ std::uint32_t row_count() const { return narrow(rows.value()); }
  [[nodiscard]] __device__ std::uint32_t bucket_of(std::uint32_t code) const { return span.quotient(code); }
  [[nodiscard]] __device__ std::uint32_t row_of(std::uint32_t entry) const { return rows.remainder(entry); }

  [[nodiscard]] __device__ Place place_of(std::uint32_t code) const {
    const std::uint32_t within_bucket = span.remainder(code);
    return {bucket_of(code), within_bucket, narrow(std::uint64_t{within_bucket} >> dropped_bits) * row_count()};
  }

  [[nodiscard]] __device__ bool has_digits_of(Place place, std::uint32_t entry) const {
    return entry - place.first_entry < row_count();
  }

  /// Where an even spread would put the code in its bucket, which is not empty.
  [[nodiscard]] __device__ std::uint32_t expected_position(Place place, Run bucket) const {
    const float share = static_cast<float>(place.within_bucket) * span_inverse;
    const auto steps = static_cast<std::uint64_t>(share * static_cast<float>(bucket.size()));
    return bucket.begin + narrow(lesser<std::uint64_t>(steps, bucket.size() - 1));
  }
};

/// Turns keys into ranks.
template <class Policy>
struct Ranking {
  Policy policy;
  bool by_range = false;
  std::uint64_t lowest_key = 0;
  std::uint32_t last_code = no_row;

  [[nodiscard]] std::uint64_t code_count() const { return std::uint64_t{last_code} + 1; }
  [[nodiscard]] __host__ __device__ bool codes_are_exact() const { return by_range || Policy::is_bijection; }

  /// False for a key outside the range, which has no rank.
  [[nodiscard]] __device__ bool covers([[maybe_unused]] const ReadKey<Policy>& key) const {
    if constexpr (WordPolicy<Policy>) {
      return !by_range || above_lowest(key) <= last_code;
    } else {
      return true;
    }
  }

  [[nodiscard]] __device__ std::uint64_t rank(const ReadKey<Policy>& key) const {
    if constexpr (WordPolicy<Policy>) {
      return by_range ? above_lowest(key) << 32 : policy.hash_normal(key.normal);
    } else {
      return key.hash;
    }
  }

 private:
  [[nodiscard]] __device__ std::uint64_t above_lowest(const ReadKey<Policy>& key) const {
    return static_cast<typename Policy::Normal>(key.normal - lowest_key);
  }
};

}  // namespace joinery::detail::gpu
