// A key's rank is the number by which the table orders its rows: a hash of its word, or for dense keys the word itself.
// This makes ranks, and has the arrays from which kernels load them.
#pragma once

#include <cstdint>

#include <joinery/core/hashers.hpp>
#include <joinery/gpu/keys/runtime_words.cuh>
#include <joinery/gpu/runtime/warp.cuh>

namespace joinery::detail::gpu {

// Turns words into ranks. Distinct words get distinct ranks.
struct Ranking {
  enum class Mapping : std::uint8_t {
    range,         // The code is the word's distance from the lowest, which keeps the order of the keys.
    hashed_range,  // The code is a 32-bit hash of that distance.
    hashed,        // The rank is a 64-bit hash of the word.
  };

  Mapping mapping = Mapping::hashed;
  std::uint64_t lowest = 0;
  std::uint64_t greatest_distance = ~std::uint64_t{0};
  WordHash hash = WordHash(0);

  static Ranking of_any_word(WordKind kind, std::uint64_t seed) {
    if (kind == WordKind::key32) return {Mapping::hashed_range, 0, no_row, WordHash(seed)};
    return {.hash = WordHash(seed)};
  }

  // Whether the code is all of the rank.
  [[nodiscard]] __host__ __device__ bool has_32_bits() const { return mapping != Mapping::hashed; }
  [[nodiscard]] __host__ __device__ std::uint64_t code_count() const {
    return (mapping == Mapping::range ? greatest_distance : no_row) + 1;
  }

  // A word outside the range has no rank, and is in no row of the table.
  [[nodiscard]] __device__ bool covers(std::uint64_t word) const { return word - lowest <= greatest_distance; }

  [[nodiscard]] __device__ std::uint64_t rank_of(std::uint64_t word) const {
    if (mapping == Mapping::hashed) return hash(word);
    const std::uint32_t distance = narrow(word - lowest);
    return from_halves(0, mapping == Mapping::range ? distance : code_of(hash(distance)));
  }
};

// Kernels hold a rank of 32 bits as its code alone.
__device__ inline std::uint64_t whole_rank(std::uint32_t code) { return from_halves(0, code); }
__device__ inline std::uint64_t whole_rank(std::uint64_t rank) { return rank; }

// Scratch for each row of a column: its slot, whose two halves lie in two arrays. The second array is null where
// nothing needs it.
//
//           a probe row's rank   a build row   a match        a run
//   front   the code             its code      a build row    its begin
//   back    the low half         its number                   its end
//
// A front of no_row means no match, or an empty run. The back is then undefined.
struct Slots {
  std::uint32_t* front = nullptr;
  std::uint32_t* back = nullptr;
};

// The ranks of a thread's rows.
template <class Rank, unsigned rows>
struct ThreadRanks {
  Array<Rank, rows> ranks;
  RowFlags<rows> has_rank;
};

// Ranks for kernels that know no key type: from the caller's own array of integers, or else from slots to which
// write_ranks() has written them.
struct RankSource {
  const void* values = nullptr;               // Words, or codes.
  bool are_wide = false;                      // The values have 64 bits.
  const std::uint32_t* low_halves = nullptr;  // If the values are the codes of 64-bit ranks.
  std::uint32_t size = 0;
  Validity validity;
  Ranking ranking;

  static RankSource of_array(const ArrayWords& array, std::uint32_t first, std::uint32_t size, Ranking ranking) {
    const bool are_wide = array.kind == WordKind::key64;
    const void* const values = static_cast<const char*>(array.values) + std::size_t{first} * (are_wide ? 8 : 4);
    // Distances wrap at the width of the array, so flipping the top bit of the lowest word flips that of every word.
    ranking.lowest ^= array.flipped_bit;
    return {values, are_wide, nullptr, size, {array.validity.bits, array.validity.offset + first}, ranking};
  }

  static RankSource of_slots(const Slots& slots, std::uint32_t size, const std::uint32_t* has_rank) {
    const Ranking as_they_are{Ranking::Mapping::range};
    return {slots.front, false, slots.back, size, {reinterpret_cast<const std::uint8_t*>(has_rank), 0}, as_they_are};
  }

  [[nodiscard]] __host__ __device__ bool has_64_bits() const { return low_halves != nullptr || !ranking.has_32_bits(); }

  // The rows from `first` that lie `stride` apart and before `end`. Each loop finishes for all of them before the
  // next starts, so that their reads are in flight together.
  template <class Rank, unsigned rows, unsigned stride>
  [[nodiscard]] __device__ ThreadRanks<Rank, rows> load(std::uint32_t first, std::uint32_t end) const {
    const ThreadRows<rows, stride> own_rows{first, end};
    ThreadRanks<Rank, rows> own = load_distances<Rank>(own_rows);
    clear_null_rows(own_rows, own.has_rank);
    distances_to_ranks(own.ranks);
    if constexpr (sizeof(Rank) == 8) {
      if (low_halves == nullptr) return own;
#pragma unroll
      for (unsigned i = 0; i < rows; ++i) own.ranks[i] |= own_rows.read(low_halves, i);
    }
    return own;
  }

  // The codes of a block's rows, from `first` up to `end`. Ranks of 64 bits would not fit the registers, so each is
  // split at once: its code waits in `codes`, and its low half goes to `low_halves_to`, if that is given.
  template <unsigned rows, unsigned threads, unsigned in_flight>
  [[nodiscard]] __device__ ThreadRanks<std::uint32_t, rows> load_codes(std::uint32_t first, std::uint32_t end,
                                                                       std::uint32_t* codes,
                                                                       std::uint32_t* low_halves_to) const {
    const ThreadRows<rows, threads> own_rows{first + threadIdx.x, end};
    ThreadRanks<std::uint32_t, rows> own;
    if (ranking.has_32_bits()) {
      own = load_distances<std::uint32_t>(own_rows);
      distances_to_ranks(own.ranks);
    } else {
      const auto split = [&](std::uint32_t i, std::uint64_t word) {
        const std::uint64_t rank = ranking.hash(word - ranking.lowest);
        codes[i] = code_of(rank);
        if (low_halves_to != nullptr) low_halves_to[i] = low_half(rank);
      };
      const std::uint64_t* const block_words = static_cast<const std::uint64_t*>(values) + first;
      gpu::for_each_read<threads, in_flight>(
          end - first, [&](std::uint32_t i) { return __ldcs(block_words + i); }, split);
      own.has_rank = own_rows.existing();
#pragma unroll
      for (unsigned i = 0; i < rows; ++i) {
        own.ranks[i] = i * threads < own_rows.left() ? codes[threadIdx.x + i * threads] : 0;
      }
    }
    clear_null_rows(own_rows, own.has_rank);
    return own;
  }

 private:
  template <unsigned rows, unsigned stride>
  struct ThreadRows {
    std::uint32_t first;
    std::uint32_t end;

    // A row that does not exist reads as any value, which may even be changing. Reading the last row in its place is
    // cheaper than a test, but takes registers for an address, and a thread of a tile has none to spare.
    template <class Word>
    __device__ Word read(const Word* array, unsigned i) const {
      if constexpr (rows <= warp_threads) {
        return __ldcs(array + lesser(first + i * stride, end - 1));
      } else {
        return i * stride < left() ? __ldcs(array + first + i * stride) : 0;
      }
    }

    [[nodiscard]] __device__ std::uint32_t left() const { return end - lesser(first, end); }
    [[nodiscard]] __device__ RowFlags<rows> existing() const {
      return RowFlags<rows>::first((left() + stride - 1) / stride);
    }
  };

  template <class Rank, unsigned rows, unsigned stride>
  [[nodiscard]] __device__ ThreadRanks<Rank, rows> load_distances(ThreadRows<rows, stride> own_rows) const {
    ThreadRanks<Rank, rows> own;
    own.has_rank = own_rows.existing();
    const auto load_from = [&]<class Word>(const Word* array) {
#pragma unroll
      for (unsigned i = 0; i < rows; ++i) {
        const Word distance = own_rows.read(array, i) - static_cast<Word>(ranking.lowest);
        own.has_rank.clear_if(i, distance > static_cast<Word>(ranking.greatest_distance));
        own.ranks[i] = static_cast<Rank>(distance);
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
  __device__ void clear_null_rows(ThreadRows<rows, stride> own_rows, RowFlags<rows>& has_rank) const {
    static_assert(stride % 8 == 0, "a thread's rows must all have the same bit of their bytes");
    if (validity.bits == nullptr) return;
    const std::uint8_t* const bytes = validity.bits + (validity.offset + own_rows.first) / 8;
    const unsigned bit = 1U << (validity.offset + own_rows.first) % 8;
#pragma unroll
    for (unsigned i = 0; i < rows; ++i) {
      has_rank.clear_if(i, i * stride < own_rows.left() && (bytes[i * stride / 8] & bit) == 0);
    }
  }

  template <class Rank, unsigned rows>
  __device__ void distances_to_ranks(Array<Rank, rows>& ranks) const {
    if (ranking.mapping == Ranking::Mapping::hashed_range) {
#pragma unroll
      for (Rank& rank : ranks) rank = code_of(ranking.hash(narrow(rank)));
    }
    if constexpr (sizeof(Rank) == 8) {
      if (ranking.mapping == Ranking::Mapping::hashed) {
#pragma unroll
        for (Rank& rank : ranks) rank = ranking.hash(rank);
      } else {
#pragma unroll
        for (Rank& rank : ranks) rank <<= 32;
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
struct WriteRank {
  Words words;
  Ranking ranking;
  RowChoice rows;
  Slots slots;
  std::uint32_t* has_rank;
  ColumnFault* fault;

  __device__ void operator()(std::uint32_t i) const {
    const OptionalWord own = i < rows.size ? words.read(rows[i], fault) : OptionalWord{};
    const bool is_ranked = own.is_present && ranking.covers(own.word);
    const unsigned ranked_lanes = __ballot_sync(all_lanes, is_ranked);
    if (lane_index() == 0) has_rank[i / warp_threads] = ranked_lanes;
    if (i >= rows.size) return;
    const std::uint64_t rank = ranking.rank_of(own.word);
    slots.front[i] = code_of(rank);
    if (slots.back != nullptr) slots.back[i] = low_half(rank);
  }
};

constexpr std::size_t bitmap_words(std::uint64_t bits) { return divide_up(bits, 32); }

// `has_rank` has a bit for each row. The low halves are kept if the ranks and the slots have them.
template <class Words>
RankSource write_ranks(const Queue& queue, const Words& words, const Ranking& ranking, RowChoice rows, Slots slots,
                       std::uint32_t* has_rank, ColumnFault* fault) {
  if (ranking.has_32_bits()) slots.back = nullptr;
  for_each(queue, round_up(rows.size, warp_threads), WriteRank<Words>{words, ranking, rows, slots, has_rank, fault});
  return RankSource::of_slots(slots, rows.size, has_rank);
}

}  // namespace joinery::detail::gpu
