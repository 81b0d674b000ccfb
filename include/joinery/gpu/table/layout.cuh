// Rubberband's layout: compressed sparse rows (CSR) in 4(K + 1 + N) bytes, ordered by sort key.
//
//   offsets   | 0 | 2 | 2 | 5 | ... | N |          K + 1 words: where each bucket starts
//               |   |  /    |
//   entries   | e e | e e e | ...       |          N words: one for each build row
//
//    63                    32 31                     0
//   +------------------------+------------------------+
//   |          code          |                        |    a row's sort key: see keys/sort_keys.cuh
//   +------------------------+------------------------+
//
//   bucket    = code / codes_per_bucket
//   remainder = code % codes_per_bucket, less as many low bits as do not fit an entry
//   entry     = remainder * N + row
//
// Equal keys lie side by side, a bucket can be searched, and any K is a choice of boundaries over the same rows.
// With K a little above N the whole remainder fits. If the sort key has only 32 bits, an entry alone then proves a
// match. Otherwise the remainder leaves a candidate or so, and the key in the build column decides.
//
// Take 1,000 rows and 1,050 buckets, so 4,090,446 codes to a bucket. Row 7 has the 32-bit key 42, which is also its
// word. Say that hashes to the code 10,000,000, which is all of its sort key. Its bucket is then 2, its remainder
// 1,819,108, and its entry 1,819,108,007.
#pragma once

#include <bit>
#include <cstdint>

#include <joinery/core/errors.hpp>
#include <joinery/gpu/keys/sort_keys.cuh>

namespace joinery::detail::gpu {

// Divides 32-bit numbers by a fixed number from 1 to 2^32, with one multiply-add and a shift (Robison, "N-Bit Unsigned
// Division via N-Bit Multiply-Add").
class Divisor {
 public:
  Divisor() : Divisor(1) {}

  explicit Divisor(std::uint64_t value) : value_(value) {
    if (value > no_row) return;
    shift_ = static_cast<std::uint32_t>(std::bit_width(value) - 1);
    const std::uint64_t scale = std::uint64_t{1} << (32 + shift_);
    const std::uint64_t rounded_down = (scale - 1) / value;

    // The reciprocal is rounded up if that is close enough. Otherwise it is rounded down, and added once more.
    const bool rounds_up = !std::has_single_bit(value) && (rounded_down + 1) * value - scale <= std::uint64_t{1}
                                                                                                    << shift_;
    multiplier_ = narrow(rounds_up ? rounded_down + 1 : rounded_down);
    addend_ = rounds_up ? 0 : rounded_down;
  }

  [[nodiscard]] __host__ __device__ std::uint64_t value() const { return value_; }

  [[nodiscard]] __host__ __device__ std::uint32_t quotient(std::uint32_t dividend) const {
    return high_half(std::uint64_t{dividend} * multiplier_ + addend_) >> shift_;
  }
  [[nodiscard]] __host__ __device__ std::uint32_t remainder(std::uint32_t dividend) const {
    return dividend - quotient(dividend) * narrow(value_);
  }

 private:
  std::uint64_t value_;
  std::uint64_t addend_ = 0;
  std::uint32_t multiplier_ = 0;
  std::uint32_t shift_ = 0;
};

// Consecutive positions: among the table's entries, or among a tile's slots.
struct Run {
  std::uint32_t begin = 0;
  std::uint32_t end = 0;

  [[nodiscard]] __device__ std::uint32_t size() const { return end - begin; }
};

// The picture of Slots shows how they hold a run.
__device__ inline Run load_run(const Slots& slots, std::uint32_t row) {
  const Run run{slots.front[row], slots.back[row]};
  return run.begin != no_row ? run : Run{};
}

__device__ inline void store_run(const Slots& slots, std::uint32_t row, Run run) {
  slots.front[row] = run.size() != 0 ? run.begin : no_row;
  slots.back[row] = run.end;
}

// `is_row ? row : no_row`, in a form that the compiler does not turn into a branch around the work for `row`.
__device__ inline std::uint32_t row_or_none(bool is_row, std::uint32_t row) { return row | (is_row ? 0 : no_row); }

// Where a code belongs.
struct Home {
  std::uint32_t bucket;
  std::uint32_t first_entry;  // The entry that row 0 would have.
};

class Layout {
 public:
  Layout() = default;

  // No entry is all ones, so no_row can mark an empty place.
  Layout(std::uint32_t rows, std::uint32_t buckets, std::uint64_t codes_per_bucket)
      : rows_(greater(rows, 1U)),
        codes_per_bucket_(codes_per_bucket),
        share_per_code_(narrow(no_row / codes_per_bucket)),
        buckets_(buckets) {
    while (((codes_per_bucket - 1) >> dropped_bits_) >= no_row / row_count()) ++dropped_bits_;
  }

  static Layout spreading(std::uint64_t codes, std::uint32_t rows, std::uint32_t buckets) {
    return {rows, buckets, divide_up(codes, buckets)};
  }

  [[nodiscard]] __host__ __device__ std::uint32_t row_count() const { return narrow(rows_.value()); }
  [[nodiscard]] __host__ __device__ std::uint32_t buckets() const { return buckets_; }
  [[nodiscard]] __host__ __device__ std::uint64_t codes_per_bucket() const { return codes_per_bucket_.value(); }
  [[nodiscard]] __host__ __device__ bool keeps_whole_remainder() const { return dropped_bits_ == 0; }

  [[nodiscard]] __device__ std::uint32_t bucket_of(std::uint32_t code) const {
    return codes_per_bucket_.quotient(code);
  }
  [[nodiscard]] __device__ std::uint32_t row_of(std::uint32_t entry) const { return rows_.remainder(entry); }

  [[nodiscard]] __device__ std::uint32_t remainder_of(std::uint32_t entry) const { return rows_.quotient(entry); }

  [[nodiscard]] __device__ Home home_of(std::uint32_t code) const {
    return {bucket_of(code), narrow(std::uint64_t{codes_per_bucket_.remainder(code)} >> dropped_bits_) * row_count()};
  }

  [[nodiscard]] __device__ bool has_remainder_of(Home home, std::uint32_t entry) const {
    return entry - home.first_entry < row_count();
  }

  // Only if the whole remainder is kept.
  [[nodiscard]] __device__ std::uint32_t code_of_entry(std::uint32_t bucket, std::uint32_t entry) const {
    return bucket * narrow(codes_per_bucket()) + remainder_of(entry);
  }

  // Where an even spread would put the code in its bucket. For an empty bucket it is 0.
  [[nodiscard]] __device__ std::uint32_t expected_position(std::uint32_t code, Run bucket) const {
    const std::uint32_t share = codes_per_bucket_.remainder(code) * share_per_code_ + share_per_code_ / 2;
    return (bucket.size() != 0 ? bucket.begin : 0) + __umulhi(share, bucket.size());
  }

 private:
  Divisor rows_;
  Divisor codes_per_bucket_;
  std::uint32_t share_per_code_ = 0;  // Of its bucket, in units of 2^-32.
  std::uint32_t buckets_ = 1;
  std::uint32_t dropped_bits_ = 0;
};

// A table's arrays, with all that it takes to read them except the build column. Trivially copyable.
struct Csr {
  Ordering ordering;
  Layout layout;
  std::uint32_t* offsets = nullptr;

  // To save a branch, a lookup without a candidate reads the first entry and ignores it. So a table without entries
  // points at its offsets.
  std::uint32_t* entries = nullptr;

  std::uint32_t stored_rows = 0;  // An upper bound, if the build did not wait.
  bool words_are_hashes = false;  // If so, a row with the right sort key may still have another key.
  bool may_repeat = true;         // Two rows may share a sort key,
  bool may_collide = true;        // and if words are hashes, two different keys.

  [[nodiscard]] __host__ __device__ bool entries_prove_match() const {
    return ordering.has_32_bits() && layout.keeps_whole_remainder();
  }

  // Rounding up the codes in a bucket leaves the last buckets without any.
  [[nodiscard]] std::uint32_t used_buckets() const {
    return narrow(divide_up(ordering.code_count(), layout.codes_per_bucket()));
  }

  [[nodiscard]] __device__ Run bucket(std::uint32_t index) const {
    return {__ldg(offsets + index), __ldg(offsets + index + 1)};
  }
  [[nodiscard]] __device__ std::uint32_t entry_at(std::uint32_t position) const { return __ldg(entries + position); }
  [[nodiscard]] __device__ std::uint32_t row_at(std::uint32_t position) const {
    return layout.row_of(entry_at(position));
  }
};

}  // namespace joinery::detail::gpu
