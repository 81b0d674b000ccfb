// The table orders its rows by their sort keys. A row's sort key is a hash of its word, or for dense keys the word
// itself. This makes sort keys, and has the arrays from which kernels load them.
#pragma once

#include <cstdint>

#include <joinery/core/hashers.hpp>
#include <joinery/gpu/keys/runtime_words.cuh>
#include <joinery/gpu/runtime/warp.cuh>

namespace joinery::detail::gpu {

// Turns words into sort keys. Distinct words get distinct sort keys.
struct Ordering {
  enum class Mapping : std::uint8_t {
    range,         // The code is the word's distance from the lowest, which keeps the order of the keys.
    hashed_range,  // The code is a 32-bit hash of that distance.
    hashed,        // The sort key is a 64-bit hash of the word.
  };

  Mapping mapping = Mapping::hashed;
  std::uint64_t lowest = 0;
  std::uint64_t greatest_distance = ~std::uint64_t{0};
  WordHash hash = WordHash(0);

  static Ordering of_any_word(WordKind kind, std::uint64_t seed) {
    if (kind == WordKind::key32) return {Mapping::hashed_range, 0, no_row, WordHash(seed)};
    return {.hash = WordHash(seed)};
  }

  // Whether the code is all of the sort key.
  [[nodiscard]] __host__ __device__ bool has_32_bits() const { return mapping != Mapping::hashed; }
  [[nodiscard]] __host__ __device__ std::uint64_t code_count() const {
    return (mapping == Mapping::range ? greatest_distance : no_row) + 1;
  }

  // A word outside the range has no sort key, and is in no row of the table.
  [[nodiscard]] __device__ bool covers(std::uint64_t word) const { return word - lowest <= greatest_distance; }

  [[nodiscard]] __device__ std::uint64_t sort_key_of(std::uint64_t word) const {
    if (mapping == Mapping::hashed) return hash(word);
    const std::uint32_t distance = narrow(word - lowest);
    return from_halves(0, mapping == Mapping::range ? distance : code_of(hash(distance)));
  }
};

// Kernels hold a sort key of 32 bits as its code alone.
__device__ inline std::uint64_t whole_sort_key(std::uint32_t code) { return from_halves(0, code); }
__device__ inline std::uint64_t whole_sort_key(std::uint64_t sort_key) { return sort_key; }

// Scratch for each row of a column: its slot, whose two halves lie in two arrays. The second array is null where
// nothing needs it.
//
//           a probe row's sort key   a build row   a match        a run
//   front   the code                 its code      a build row    its begin
//   back    the low half             its number                   its end
//
// A front of no_row means no match, or an empty run. The back is then undefined.
struct Slots {
  std::uint32_t* front = nullptr;
  std::uint32_t* back = nullptr;
};

// The sort keys of a thread's rows.
template <class SortKey, unsigned rows>
struct ThreadSortKeys {
  Array<SortKey, rows> sort_keys;
  RowFlags<rows> has_sort_key;
};

// Sort keys for kernels that know no key type: from the caller's own array of integers, or else from slots to which
// write_sort_keys() has written them.
struct SortKeySource {
  const void* values = nullptr;               // Words, or codes.
  bool are_wide = false;                      // The values have 64 bits.
  const std::uint32_t* low_halves = nullptr;  // If the values are the codes of 64-bit sort keys.
  std::uint32_t size = 0;
  Validity validity;
  Ordering ordering;

  static SortKeySource of_array(const ArrayWords& array, std::uint32_t first, std::uint32_t size, Ordering ordering) {
    const bool are_wide = array.kind == WordKind::key64;
    const void* const values = static_cast<const char*>(array.values) + std::size_t{first} * (are_wide ? 8 : 4);
    // Distances wrap at the width of the array, so flipping the top bit of the lowest word flips that of every word.
    ordering.lowest ^= array.flipped_bit;
    return {values, are_wide, nullptr, size, {array.validity.bits, array.validity.offset + first}, ordering};
  }

  static SortKeySource of_slots(const Slots& slots, std::uint32_t size, const std::uint32_t* has_sort_key) {
    const Ordering as_they_are{Ordering::Mapping::range};
    return {slots.front, false, slots.back, size, {reinterpret_cast<const std::uint8_t*>(has_sort_key), 0},
            as_they_are};
  }

  [[nodiscard]] __host__ __device__ bool has_64_bits() const {
    return low_halves != nullptr || !ordering.has_32_bits();
  }

  // The rows from `first` that lie `stride` apart and before `end`. Each loop finishes for all of them before the
  // next starts, so that their reads are in flight together.
  template <class SortKey, unsigned rows, unsigned stride>
  [[nodiscard]] __device__ ThreadSortKeys<SortKey, rows> load(std::uint32_t first, std::uint32_t end) const {
    const ThreadRows<rows, stride> own_rows{first, end};
    ThreadSortKeys<SortKey, rows> own = load_distances<SortKey>(own_rows);
    clear_null_rows(own_rows, own.has_sort_key);
    distances_to_sort_keys(own.sort_keys);
    if constexpr (sizeof(SortKey) == 8) {
      if (low_halves == nullptr) return own;
#pragma unroll
      for (unsigned i = 0; i < rows; ++i) own.sort_keys[i] |= own_rows.read(low_halves, i);
    }
    return own;
  }

 private:
  template <unsigned rows, unsigned stride>
  struct ThreadRows {
    std::uint32_t first;
    std::uint32_t end;

    // Reading the last row in place of one that does not exist is cheaper than a test. Its value may be changing.
    template <class Word>
    __device__ Word read(const Word* array, unsigned i) const {
      return __ldcs(array + lesser(first + i * stride, end - 1));
    }

    [[nodiscard]] __device__ std::uint32_t left() const { return end - lesser(first, end); }
    [[nodiscard]] __device__ RowFlags<rows> existing() const {
      return RowFlags<rows>::first((left() + stride - 1) / stride);
    }
  };

  template <class SortKey, unsigned rows, unsigned stride>
  [[nodiscard]] __device__ ThreadSortKeys<SortKey, rows> load_distances(ThreadRows<rows, stride> own_rows) const {
    ThreadSortKeys<SortKey, rows> own;
    own.has_sort_key = own_rows.existing();
    const auto load_from = [&]<class Word>(const Word* array) {
#pragma unroll
      for (unsigned i = 0; i < rows; ++i) {
        const Word distance = own_rows.read(array, i) - static_cast<Word>(ordering.lowest);
        own.has_sort_key.clear_if(i, distance > static_cast<Word>(ordering.greatest_distance));
        own.sort_keys[i] = static_cast<SortKey>(distance);
      }
    };
    if (are_wide) {
      load_from(static_cast<const std::uint64_t*>(values));
    } else {
      load_from(static_cast<const std::uint32_t*>(values));
    }
    return own;
  }

  template <unsigned rows, unsigned stride>
  __device__ void clear_null_rows(ThreadRows<rows, stride> own_rows, RowFlags<rows>& has_sort_key) const {
    static_assert(stride % 8 == 0, "a thread's rows must all have the same bit of their bytes");
    if (validity.bits == nullptr) return;
    const std::uint8_t* const bytes = validity.bits + (validity.offset + own_rows.first) / 8;
    const unsigned bit = 1U << (validity.offset + own_rows.first) % 8;
#pragma unroll
    for (unsigned i = 0; i < rows; ++i) {
      has_sort_key.clear_if(i, i * stride < own_rows.left() && (bytes[i * stride / 8] & bit) == 0);
    }
  }

  template <class SortKey, unsigned rows>
  __device__ void distances_to_sort_keys(Array<SortKey, rows>& sort_keys) const {
    if (ordering.mapping == Ordering::Mapping::hashed_range) {
#pragma unroll
      for (SortKey& sort_key : sort_keys) sort_key = code_of(ordering.hash(narrow(sort_key)));
    }
    if constexpr (sizeof(SortKey) == 8) {
      if (ordering.mapping == Ordering::Mapping::hashed) {
#pragma unroll
        for (SortKey& sort_key : sort_keys) sort_key = ordering.hash(sort_key);
      } else {
#pragma unroll
        for (SortKey& sort_key : sort_keys) sort_key <<= 32;
      }
    }
  }
};

// Consecutive rows of a column, or pairs of neighbours that are drawn from them at random.
struct RowChoice {
  std::uint32_t first = 0;
  std::uint32_t size = 0;
  std::uint32_t sampled_from = 0;  // If not 0, the number of rows that the pairs are drawn from.

  [[nodiscard]] __device__ std::uint32_t operator[](std::uint32_t i) const {
    return first + (sampled_from == 0 ? i : bucket_of(rehash(i / 2, 0), sampled_from - 1) + i % 2);
  }
};

template <class Words>
struct WriteSortKey {
  Words words;
  Ordering ordering;
  RowChoice rows;
  Slots slots;
  std::uint32_t* has_sort_key;
  ColumnFault* fault;

  __device__ void operator()(std::uint32_t i) const {
    const OptionalWord own = i < rows.size ? words.read(rows[i], fault) : OptionalWord{};
    const bool is_covered = own.is_present && ordering.covers(own.word);
    const unsigned covered_lanes = __ballot_sync(all_lanes, is_covered);
    if (lane_index() == 0) has_sort_key[i / warp_threads] = covered_lanes;
    if (i >= rows.size) return;
    const std::uint64_t sort_key = ordering.sort_key_of(own.word);
    slots.front[i] = code_of(sort_key);
    if (slots.back != nullptr) slots.back[i] = low_half(sort_key);
  }
};

constexpr std::size_t bitmap_words(std::uint64_t bits) { return divide_up(bits, 32); }

// `has_sort_key` has a bit for each row. The low halves are kept if the sort keys and the slots have them.
template <class Words>
SortKeySource write_sort_keys(const Queue& queue, const Words& words, const Ordering& ordering, RowChoice rows,
                              Slots slots, std::uint32_t* has_sort_key, ColumnFault* fault) {
  if (ordering.has_32_bits()) slots.back = nullptr;
  for_each(queue, round_up(rows.size, warp_threads),
           WriteSortKey<Words>{words, ordering, rows, slots, has_sort_key, fault});
  return SortKeySource::of_slots(slots, rows.size, has_sort_key);
}

}  // namespace joinery::detail::gpu
