// Finds a batch of words in a table that is mapped by range.
#pragma once

#include <cstddef>
#include <cstdint>

#include <joinery/cpu/table/layout.hpp>

namespace joinery::detail {

// Gives eight words' offsets in a range, or its size for those outside it.
template <class Word>
JOINERY_INLINE inline void offset_eight(Portable /*set*/, const std::byte* words, Word low, std::uint32_t size,
                                        std::uint32_t* offsets) {
  for (std::size_t i = 0; i < simd_width; ++i) {
    offsets[i] = low_half(std::min<Word>(load<Word>(words + i * sizeof(Word)) - low, size));
  }
}

// Turns eight offsets into their rank_of().
JOINERY_INLINE inline void rank_eight(Portable /*set*/, const std::uint64_t* directory, std::uint32_t /*slots*/,
                                      std::uint32_t if_absent, std::uint32_t* indices) {
  for (std::size_t i = 0; i < simd_width; ++i) {
    indices[i] = rank_of(directory[indices[i] / keys_per_range_slot], indices[i], if_absent);
  }
}

#if defined(JOINERY_AVX2)
template <class Word>
JOINERY_AVX2 void offset_eight(Avx2 /*set*/, const std::byte* words, Word low, std::uint32_t size,
                               std::uint32_t* offsets) {
  using avx2::Lanes;
  Lanes low_halves;
  Lanes high_halves;
  avx2::load_halves<Word>(words, low_halves, high_halves);
  Lanes offset = low_halves - low_half(low);
  if constexpr (sizeof(Word) == 8) offset |= Lanes(high_halves + Lanes(low_halves < low_half(low)) != high_half(low));
  const Lanes sizes = Lanes{} + size;
  avx2::store(offsets, offset < sizes ? offset : sizes);
}

JOINERY_AVX2 inline void rank_eight(Avx2 /*set*/, const std::uint64_t* directory, std::uint32_t slots,
                                    std::uint32_t if_absent, std::uint32_t* indices) {
  using avx2::Lanes;
  const Lanes offsets = avx2::load(indices);
  const std::uint32_t first_slot = indices[0] / keys_per_range_slot;
  const Lanes later_slots = offsets / keys_per_range_slot - first_slot;
  Lanes low;
  Lanes high;
  if (avx2::mask_of(later_slots / 4 == 0) == 0xff && first_slot + 4 <= slots) {
    // Keys in order find all their entries in one load.
    const Lanes entries = avx2::load(directory + first_slot);
    low = avx2::permute(entries, 2 * later_slots);
    high = avx2::permute(entries, 2 * later_slots + 1);
  } else {
    const auto entry = [&](std::size_t i) {
      return static_cast<long long>(directory[indices[i] / keys_per_range_slot]);
    };
    avx2::split_halves(avx2::Pairs{entry(0), entry(1), entry(2), entry(3)},
                       avx2::Pairs{entry(4), entry(5), entry(6), entry(7)}, low, high);
  }
  const Lanes tag = (Lanes{} + 1) << offsets % keys_per_range_slot;
  const Lanes rank = (low >> tag_bits | high << tag_bits) + avx2::count_low_bits(low & (tag - 1));
  avx2::store(indices, (low & tag) == 0 ? Lanes{} + if_absent : rank);
}
#endif

// Replaces ranks or offsets with their values.
[[gnu::noinline]] inline void read_range_values(const Layout& layout, std::size_t count, std::uint32_t* indices) {
  const bool prefetches = layout.bytes(Part::values) > unprefetched_bytes;
  const auto* const values = layout.get<std::uint32_t>(Part::values);
  const std::size_t lag = prefetches ? prefetch_distance : 0;
  for (std::size_t first = 0; first < count + lag; first += simd_width) {
    if (prefetches) for_eight(first, count, [=](std::size_t i) JOINERY_INLINE { prefetch(values + indices[i]); });
    for_eight(first - lag, count, [=](std::size_t i) JOINERY_INLINE { indices[i] = values[indices[i]]; });
  }
}

// Gives each word's value, or no_row.
template <class Word>
void search_range(InstructionSet set, const Layout& layout, const std::byte* words, std::size_t count,
                  std::uint32_t* indices) {
  const bool prefetches = layout.bytes(Part::directory) > unprefetched_bytes;
  run_kernel(set, [=, low = static_cast<Word>(layout.range_low), size = layout.range_size, keys = layout.keys,
                   directory = layout.directory(), slots = layout.slots, has_values = layout.has(Part::values),
                   first_value = layout.first_value, absent = layout.value_count()](auto isa) JOINERY_INLINE {
    const std::size_t lag = lag_for(prefetches);
    for (std::size_t first = 0; first < count + lag; first += simd_width) {
      prefetch(words, first * sizeof(Word) + stream_distance);
      if (first < count) offset_eight<Word>(isa, words + first * sizeof(Word), low, size, indices + first);
      if (prefetches) {
        for_eight(first - simd_width, count,
                  [=](std::size_t i) JOINERY_INLINE { prefetch(directory + indices[i] / keys_per_range_slot); });
      }
      if (slots != 0 && first >= lag) rank_eight(isa, directory, slots, keys, indices + first - lag);
    }
    if (!has_values) {
      for_each_row(count, [=](std::size_t i) JOINERY_INLINE {
        indices[i] = indices[i] == absent ? no_row : first_value + indices[i];
      });
    }
  });
  if (layout.has(Part::values)) read_range_values(layout, count, indices);
}

}  // namespace joinery::detail
