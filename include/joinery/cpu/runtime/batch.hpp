// The arrays of one batch of rows, and how a selection vector is made from them.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include <joinery/core/validity.hpp>
#include <joinery/cpu/runtime/instruction_set.hpp>
#include <joinery/cpu/runtime/memory.hpp>

namespace joinery::detail {

// Rows handled at a time.
inline constexpr std::size_t batch_rows = 2048;

// The rows and candidates that one call of next() may go through: a millisecond or so.
inline constexpr std::size_t work_per_call = std::size_t{1} << 16;

// How many rows a prefetch runs ahead of its use. At 32, a table of 30 MB took a tenth longer.
inline constexpr std::size_t prefetch_distance = 64;

// Prefetching costs more than it gains for an array of up to this size.
inline constexpr std::size_t unprefetched_bytes = std::size_t{256} << 10;

// What stays in L2, or nearly. Such lines are searched as fast as their tags would be tested.
inline constexpr std::size_t cached_bytes = std::size_t{1} << 20;

// How many rows a stage trails the one that has found its addresses.
constexpr std::size_t lag_for(bool prefetches) { return prefetches ? prefetch_distance : 2 * simd_width; }

// How many bytes ahead the keys are fetched. The hardware's own prefetcher falls behind while a search takes its lines.
inline constexpr std::size_t stream_distance = 1024;

// A value for each row of a batch, not initialised. Loops may run on to the end of their last vector.
template <class T>
using BatchArray = std::array<T, batch_rows + 2 * simd_width>;

// All ones or zero, to choose between two values where a branch could not be predicted.
template <class T = std::uint32_t>
JOINERY_INLINE inline T mask_if(bool condition) {
  T mask = T{0} - T{condition};
  asm("" : "+r"(mask));  // or the compiler turns it back into a branch
  return mask;
}

template <class T>
JOINERY_INLINE inline T choose(T mask, T if_set, T otherwise) {
  return otherwise ^ ((if_set ^ otherwise) & mask);
}

// A set of a batch's rows. Most stay empty, so its bits are cleared only for the first row.
class RowSet {
 public:
  RowSet() {}  // NOLINT(modernize-use-equals-default): that would clear them in RowSet{}

  bool empty() const { return is_empty_; }
  bool contains(std::size_t row) const { return !is_empty_ && (words_[row / 64] >> row % 64 & 1) != 0; }
  std::uint8_t eight_from(std::size_t row) const {
    return is_empty_ ? 0 : static_cast<std::uint8_t>(words_[row / 64] >> row % 64);
  }

  // Adds the row first + i for each bit i.
  void insert(std::size_t first, std::uint64_t bits = 1) {
    if (is_empty_ && bits == 0) return;
    if (is_empty_) words_ = {};
    is_empty_ = false;
    words_[first / 64] |= bits << first % 64;
    words_[first / 64 + 1] |= bits >> 1 >> (63 - first % 64);
  }

  void insert_all(std::size_t first, const RowSet& rows, std::size_t count) {
    for (std::size_t row = 0; !rows.empty() && row < count; row += 64) insert(first + row, rows.words_[row / 64]);
  }

  template <class Visit>
  void for_each(const Visit& visit) const {
    for (std::size_t word = 0; !is_empty_ && word < words_.size(); ++word) {
      for (std::uint64_t bits = words_[word]; bits != 0; bits &= bits - 1) {
        visit(64 * word + static_cast<std::size_t>(std::countr_zero(bits)));
      }
    }
  }

 private:
  std::array<std::uint64_t, batch_rows / 64 + 1> words_;
  bool is_empty_ = true;
};

// Which of a batch's values to select: those that equal `value`, or else all others.
struct Condition {
  std::uint32_t value;
  bool is_equal;
};

// A bit for each of up to 64 values that equals the given one.
JOINERY_INLINE inline std::uint64_t compare_block(Portable /*set*/, const std::uint32_t* values, std::size_t count,
                                                  std::uint32_t value) {
  using Four = std::uint32_t __attribute__((vector_size(16)));
  std::uint64_t bits = 0;
  for (std::size_t i = 0; i < count; i += simd_width) {
    Four low;
    Four high;
    std::memcpy(&low, values + i, sizeof low);  // nvcc refuses load() of a vector
    std::memcpy(&high, values + i + 4, sizeof high);
    const Four own = (Four(low == value) & Four{1, 2, 4, 8}) | (Four(high == value) & Four{16, 32, 64, 128});
    const std::uint64_t halves =
        load<std::uint64_t>(&own) | load<std::uint64_t>(reinterpret_cast<const char*>(&own) + 8);
    bits |= (halves >> 32 | (halves & 0xff)) << i;
  }
  return bits;
}

// Writes the numbers, from `first`, and the values of those of up to 64 rows whose bits are set. Returns how many.
JOINERY_INLINE inline std::size_t select_block(Portable /*set*/, const std::uint32_t* values, std::size_t /*count*/,
                                               std::uint64_t bits, std::uint32_t first, std::uint32_t* rows,
                                               std::uint32_t* selected_values) {
  std::size_t selected = 0;
  for (; bits != 0; bits &= bits - 1, ++selected) {
    const auto i = static_cast<std::uint32_t>(__builtin_ctzll(bits));
    rows[selected] = first + i;
    selected_values[selected] = values[i];
  }
  return selected;
}

#if defined(JOINERY_AVX2)
// For each byte, the indices of its set bits in 4 bits each.
inline constexpr auto set_bit_indices = [] {
  std::array<std::uint32_t, 256> table{};
  for (std::uint32_t byte = 1; byte < 256; ++byte) {
    table[byte] = table[byte & (byte - 1)] << 4 | static_cast<std::uint32_t>(__builtin_ctz(byte));
  }
  return table;
}();

JOINERY_AVX2 inline std::uint64_t compare_block(Avx2 /*set*/, const std::uint32_t* values, std::size_t count,
                                                std::uint32_t value) {
  std::uint64_t bits = 0;
  if (count == 64) [[likely]] {
    JOINERY_UNROLL
    for (std::size_t i = 0; i < 64; i += simd_width) bits |= avx2::equal_bits(values + i, value) << i;
  } else {
    for (std::size_t i = 0; i < count; i += simd_width) bits |= avx2::equal_bits(values + i, value) << i;
  }
  return bits;
}

JOINERY_AVX2 inline std::size_t select_block(Avx2 /*set*/, const std::uint32_t* values, std::size_t count,
                                             std::uint64_t bits, std::uint32_t first, std::uint32_t* rows,
                                             std::uint32_t* selected_values) {
  using avx2::Lanes;
  // Where every row hits, this makes a join of dense 32-bit keys 1.3 times as fast.
  if (~bits == 0) {
    JOINERY_UNROLL
    for (std::uint32_t i = 0; i < 64; i += simd_width) {
      avx2::store(rows + i, Lanes{0, 1, 2, 3, 4, 5, 6, 7} + i + first);
      avx2::store(selected_values + i, avx2::load(values + i));
    }
    return 64;
  }
  std::size_t selected = 0;
  for (std::uint32_t i = 0; i < count; i += simd_width, bits >>= simd_width) {
    const Lanes indices = (Lanes{} + set_bit_indices.data()[bits & 0xff]) >> Lanes{0, 4, 8, 12, 16, 20, 24, 28} & 7;
    avx2::store(selected_values + selected, avx2::permute(avx2::load(values + i), indices));
    avx2::store(rows + selected, indices + (first + i));
    selected += static_cast<std::size_t>(__builtin_popcountll(bits & 0xff));
  }
  return selected;
}
#endif

// Lists the rows that meet the condition, in order and numbered from `first`, with their values. Returns how many.
// It reads and writes whole vectors. The selected values may replace the given ones.
[[gnu::noinline]] inline std::size_t select_rows(InstructionSet set, const std::uint32_t* values, std::size_t count,
                                                 Condition condition, std::uint32_t first, std::uint32_t* rows,
                                                 std::uint32_t* selected_values) {
  return run_kernel(set, [=](auto isa) JOINERY_INLINE {
    const std::uint64_t flipped = condition.is_equal ? 0 : ~std::uint64_t{0};
    std::size_t selected = 0;
    for (std::size_t block = 0; block < count; block += 64) {
      const std::size_t size = std::min<std::size_t>(64, count - block);
      const std::uint64_t bits = (compare_block(isa, values + block, size, condition.value) ^ flipped) & low_bits(size);
      if (bits == 0) continue;
      selected += select_block(isa, values + block, size, bits, static_cast<std::uint32_t>(first + block),
                               rows + selected, selected_values + selected);
    }
    return selected;
  });
}

// Calls use(i, target(i)) for i in [0, count), where use() stores to that target. Where speculative store bypass is
// off, as in many clouds, each load waits for the addresses of the stores before it. Finding eight targets before using
// any made such loops two to three times as fast.
template <class Target, class Use>
JOINERY_INLINE inline void for_each_target(std::size_t count, const Target target, const Use use) {
  std::size_t first = 0;
  for (; first + simd_width <= count; first += simd_width) {
    std::array<decltype(target(0)), simd_width> targets;
    JOINERY_UNROLL
    for (std::size_t i = 0; i < simd_width; ++i) targets[i] = target(first + i);
    JOINERY_UNROLL
    for (std::size_t i = 0; i < simd_width; ++i) use(first + i, targets[i]);
  }
  for (; first < count; ++first) use(first, target(first));
}

// The same for targets that an array holds.
template <class Index, class Use>
JOINERY_INLINE inline void for_each_index(const Index* indices, std::size_t count, const Use use) {
  for_each_target(count, [indices](std::size_t i) JOINERY_INLINE { return std::size_t{indices[i]}; }, use);
}

// Calls visit(i) for the eight rows from `first`, unless they lie past `count`. A stage that trails another starts
// below 0, which wraps past any count.
template <class Visit>
JOINERY_INLINE inline void for_eight(std::size_t first, std::size_t count, const Visit& visit) {
  if (first >= count) return;
  JOINERY_UNROLL
  for (std::size_t i = 0; i < simd_width; ++i) visit(first + i);
}

// At -O2, GCC vectorises only loops whose length it knows.
inline constexpr std::size_t vectorised_rows = 32;

// Calls visit(i) for i in [0, count), in a shape that the compilers vectorise. The calls are independent.
template <class Visit>
JOINERY_INLINE inline void for_each_row(std::size_t count, const Visit visit) {
  std::size_t first = 0;
  for (; first + vectorised_rows <= count; first += vectorised_rows) {
#if !defined(__clang__) && !defined(__NVCC__)
#pragma GCC ivdep
#endif
    for (std::size_t i = 0; i < vectorised_rows; ++i) visit(first + i);
  }
  for (; first < count; ++first) visit(first);
}

// The bitwise or of value(i) for i in [0, count), in the same shape.
template <class Value>
JOINERY_INLINE inline auto or_of_rows(std::size_t count, const Value value) {
  decltype(value(0)) bits = 0;
  std::size_t first = 0;
  for (; first + vectorised_rows <= count; first += vectorised_rows) {
    for (std::size_t i = 0; i < vectorised_rows; ++i) bits |= value(first + i);
  }
  for (; first < count; ++first) bits |= value(first);
  return bits;
}

template <class Test>
JOINERY_INLINE inline bool any_row(std::size_t count, const Test test) {
  return or_of_rows(count, [test](std::size_t i) JOINERY_INLINE { return test(i) ? ~0U : 0U; }) != 0;
}

[[gnu::noinline]] inline void count_up(std::uint32_t first, std::size_t count, std::uint32_t* numbers) {
  for_each_row(count, [=](std::size_t i) { numbers[i] = first + static_cast<std::uint32_t>(i); });
}

// Calls fetch(i) some rows ahead of use(i), for i in [0, count).
template <class Fetch, class Use>
JOINERY_INLINE inline void for_each_prefetched(std::size_t count, const Fetch fetch, const Use use,
                                               bool prefetches = true) {
  const std::size_t fetched = prefetches ? count : 0;
  for (std::size_t i = 0; i < std::min(fetched, prefetch_distance); ++i) fetch(i);
  for (std::size_t i = 0; i < count; ++i) {
    if (i + prefetch_distance < fetched) fetch(i + prefetch_distance);
    use(i);
  }
}

}  // namespace joinery::detail
