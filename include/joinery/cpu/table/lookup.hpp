// Finds one word in a table. layout.hpp has the picture.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include <joinery/cpu/table/layout.hpp>

namespace joinery::detail {

// The value of the first place in a line that holds the word, or else the line's miss value.
template <class Word>
JOINERY_INLINE inline std::uint32_t search_line(Portable /*set*/, const Line& line, const std::byte* word) {
  // Four places at a time, in the vectors that every 64-bit processor has.
  using Cells = std::uint32_t __attribute__((vector_size(16)));
  const auto is_equal = [&](std::size_t cell, std::size_t half) JOINERY_INLINE {
    Cells cells;
    std::memcpy(&cells, line.cells + cell, sizeof cells);  // nvcc refuses load() of a vector
    return Cells(cells == load<std::uint32_t>(word + 4 * half));
  };
  Cells bits = is_equal(0, 0) & Cells{1, 2, 4, 8};
  if constexpr (sizeof(Word) == 8) {
    bits = (bits & is_equal(5, 1)) | (is_equal(4, 0) & is_equal(9, 1) & Cells{16, 0, 0, 0});
  } else {
    bits |= is_equal(4, 0) & Cells{16, 32, 64, 0};
  }
  const auto [first, second] = load<std::array<std::uint64_t, 2>>(&bits);
  const std::uint32_t places = low_half(first | second) | high_half(first | second) | 1U << Line::tuples(sizeof(Word));
  return line.value<Word>(static_cast<std::size_t>(std::countr_zero(places)));
}

#if defined(JOINERY_AVX2)
template <class Word>
JOINERY_AVX2 std::uint32_t search_line(Avx2 /*set*/, const Line& line, const std::byte* word) {
  auto is_equal = avx2::load(line.cells) == load<std::uint32_t>(word);
  if constexpr (sizeof(Word) == 8) is_equal &= avx2::load(line.cells + 5) == load<std::uint32_t>(word + 4);
  return line.value<Word>(__builtin_ia32_tzcnt_u64(avx2::mask_of(is_equal) | 1U << Line::tuples(sizeof(Word))));
}
#endif

// Walks the word's slot, and gives the first of its values for which accepts(value) holds, or no_row. Records with one
// hash share a word.
template <class Word, class Accepts>
[[gnu::noinline]] std::uint32_t search_slot(const Layout& layout, Word word, std::uint64_t hash,
                                            const Accepts& accepts) {
  constexpr std::size_t tuples = Line::tuples(sizeof(Word));
  const std::uint64_t* const slot = layout.directory() + bucket_of(hash, layout.slots);
  if (!tag_passes(*slot, tag_of(hash))) return no_row;
  for (std::size_t at = pointer_of(slot[0]); at < pointer_of(slot[1]); ++at) {
    const Line& line = layout.lines()[at / tuples];
    const std::uint32_t value = line.value<Word>(at % tuples);
    if (line.holds(at % tuples, word) && value < layout.first_sentinel() && accepts(value)) return value;
  }
  return no_row;
}

// The same, from the home line if there is one.
template <class Word, class Accepts>
JOINERY_INLINE inline std::uint32_t search_hashed(const Layout& layout, Word word, std::uint64_t hash,
                                                  const Accepts& accepts) {
  if (layout.kind == LayoutKind::home_lines) {
    const std::uint32_t value =
        search_line<Word>(Portable{}, layout.lines()[bucket_of(hash, layout.slots)], bytes_of(&word));
    if (value != overflowed && (value == no_row || accepts(value))) [[likely]] {
      return value;
    }
  }
  return layout.kind == LayoutKind::empty ? no_row : search_slot(layout, word, hash, accepts);
}

template <class Word>
JOINERY_INLINE inline std::uint32_t search_range(const Layout& layout, Word word) {
  std::uint32_t index = layout.offset_of(word);
  if (layout.has(Part::directory)) index = rank_of(layout.directory()[index / keys_per_range_slot], index, layout.keys);
  if (layout.has(Part::values)) return layout.get<std::uint32_t>(Part::values)[index];
  return index == layout.value_count() ? no_row : layout.first_value + index;
}

// The tags that a probe tests before it reads a line: the separate filter, or else those in the directory.
struct TagFilter {
  StridedInput tags;
  std::uint32_t slots;

  explicit TagFilter(const Layout& layout)
      : tags(layout.has(Part::tags) ? StridedInput{layout.get(Part::tags), 2}
                                    : StridedInput{layout.get(Part::directory), 8}),
        slots(layout.has(Part::tags) ? layout.tag_slots : layout.slots) {}

  bool passes(std::uint64_t hash) const {
    return tag_passes(load<std::uint16_t>(tags[bucket_of(hash, slots)]), tag_of(hash));
  }
};

}  // namespace joinery::detail
