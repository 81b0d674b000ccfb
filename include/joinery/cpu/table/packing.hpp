// Packs records into words, where the build's values are narrower than their types: two 64-bit ids that each fit 32
// bits, or a null flag that no row sets. The table then maps words, and a hit reads one line instead of two.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>

#include <joinery/cpu/table/input.hpp>

namespace joinery::detail {

inline constexpr std::size_t most_packed_words = 8;

// Gives the record's word, and returns whether its values lie within the build's.
JOINERY_INLINE inline bool pack(std::span<const PackedField> packing, const std::byte* record, std::uint64_t& word) {
  std::uint64_t excess = word = 0;
  for (const PackedField& part : packing) {
    const std::uint64_t offset = load<std::uint64_t>(std::exchange(record, record + 8)) - part.low;
    word |= offset << part.shift;
    excess |= offset & part.excess_bits;
  }
  return excess == 0;
}

// Gives a batch's words, and no_row in `outside` for those that are not to be used.
[[gnu::noinline]] inline void pack_batch(std::span<const PackedField> packing, const KeyBatch& records,
                                         std::byte* words, std::uint32_t* outside) {
  const std::byte* const keys = records.keys();
  for (std::size_t i = 0, count = records.size; i < count; ++i) {
    std::uint64_t word = 0;
    outside[i] = mask_if(!pack(packing, keys + i * RecordShape{0, packing.size()}.stride(), word));
    store(words + 8 * i, word);
  }
}

// The least and the greatest value of each 8 bytes of some records.
class WordBounds {
 public:
  WordBounds() {
    least_.fill(std::numeric_limits<std::int64_t>::max());
    greatest_.fill(std::numeric_limits<std::int64_t>::min());
  }

  void include(const KeyBatch& batch) {
    for (std::size_t word = 0; word < batch.form.record.words; ++word) {
      std::int64_t least = least_[word];
      std::int64_t greatest = greatest_[word];
      for (std::size_t row = 0; row < batch.size; ++row) {
        if (!batch.unmatchable.empty() && batch.unmatchable.contains(row)) continue;
        least = std::min(least, load<std::int64_t>(batch.key(row) + 8 * word));
        greatest = std::max(greatest, load<std::int64_t>(batch.key(row) + 8 * word));
      }
      least_[word] = least;
      greatest_[word] = greatest;
    }
  }

  void include(const WordBounds& other) {
    for (std::size_t word = 0; word < most_packed_words; ++word) {
      least_[word] = std::min(least_[word], other.least_[word]);
      greatest_[word] = std::max(greatest_[word], other.greatest_[word]);
    }
  }

  // Returns whether all fields together fit 64 bits. The first gets the highest bits, so that sorted records give
  // sorted words.
  bool pack_into(PackedField* packing, std::size_t fields) const {
    std::size_t used_bits = 0;
    for (std::size_t word = fields; word-- > 0;) {
      const auto low = static_cast<std::uint64_t>(least_[word]);
      const auto bits =
          static_cast<std::size_t>(64 - std::countl_zero(static_cast<std::uint64_t>(greatest_[word]) - low));
      packing[word] = {low, bits == 64 ? 0 : ~std::uint64_t{0} << bits,
                       std::exchange(used_bits, used_bits + bits) % 64};
    }
    return used_bits <= 64;
  }

 private:
  std::array<std::int64_t, most_packed_words> least_;
  std::array<std::int64_t, most_packed_words> greatest_;
};

// Makes the input give each record as one packed word, if all of them fit. It stops reading at the first that does not.
inline void pack_if_narrow(Input& input) {
  const std::size_t fields = input.key_form.record.words;
  if (fields > most_packed_words) return;
  const Buffer<WordBounds> bounds(input.morsels.count(), input.options.memory);
  std::atomic<bool> fit = true;
  input.morsels.for_each([&](std::size_t morsel, std::size_t first, std::size_t end) {
    WordBounds& own = *new (&bounds[morsel]) WordBounds;
    for (std::array<PackedField, most_packed_words> parts; first < end && fit.load(std::memory_order_relaxed);) {
      check_not_cancelled(input.options);
      KeyBatch batch(input.key_form, end - first, input.options.memory);
      input.keys.read(first, batch);
      own.include(batch);
      if (!own.pack_into(parts.data(), fields)) fit = false;
      first += batch.size;
    }
  });
  WordBounds whole;
  for (const WordBounds& own : bounds) whole.include(own);
  Buffer<PackedField> packing(fields, input.options.memory);
  if (!fit || !whole.pack_into(packing.data(), fields)) return;
  input.packing = std::move(packing);
  input.form = packed_form;
}

inline void read_packed_words(const Input& input, std::size_t first, KeyBatch& words) {
  while (words.size < words.wanted()) {
    KeyBatch records(input.key_form, words.wanted() - words.size, input.options.memory);
    input.keys.read(first + words.size, records);
    words.unmatchable.insert_all(words.size, records.unmatchable, records.size);
    BatchArray<std::uint32_t> outside;  // no build row is
    pack_batch({input.packing.data(), input.packing.size()}, records, words.append(records.size, false),
               outside.data());
  }
}

}  // namespace joinery::detail
