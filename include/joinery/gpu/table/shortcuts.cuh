// Two structures that a long probe can afford to build in front of the table. Both fit L2, and both are the probe's
// scratch, so a table that is never probed that way does not pay for them.
#pragma once

#include <cstdint>

#include <joinery/gpu/table/search.cuh>

namespace joinery::detail::gpu {

// For a selective probe: a Bloom filter of the codes, which sets 5 bits in one 64-bit word. The codes are hashed
// already, so this takes two multiplications where the exported filter's bits take five.
struct CodeFilter {
  static constexpr std::uint64_t bits_per_row = 10;
  static constexpr std::uint64_t fewest_bits_per_row = 8;

  AtomicWord* words = nullptr;
  std::uint32_t size = 0;

  // The multiplication spreads codes that are mapped by range.
  [[nodiscard]] __device__ AtomicWord* word_of(std::uint32_t code) const {
    return words + __umulhi(code * 0x85eb'ca6bU, size);
  }

  [[nodiscard]] __device__ static AtomicWord bits_of(std::uint32_t code) {
    const std::uint32_t indices = (code ^ code >> 15) * 0x9e37'79b1U;
    const auto bit = [indices](unsigned shift) { return 1U << (indices >> shift) % 32; };
    return from_halves(bit(7) | bit(12) | bit(17), bit(22) | bit(27));
  }

  __device__ void insert(std::uint32_t code, std::uint32_t /*row*/) const {
    // The rows of a hot key need no atomic.
    if (!passes(*word_of(code), code)) atomicOr(word_of(code), bits_of(code));
  }

  [[nodiscard]] __device__ static bool passes(AtomicWord word, std::uint32_t code) {
    return (bits_of(code) & ~word) == 0;
  }
};

// For a small table of unique keys: a line for each row or so, with the first four entries that fall in it. One read
// settles all but a few lookups in a thousand, where the offsets and the entries take two.
struct LineIndex {
  struct alignas(16) Line {
    Array<std::uint32_t, 4> entries;

    [[nodiscard]] __device__ bool is_full() const { return entries[3] != no_row; }
  };

  Line* lines = nullptr;
  Layout layout;  // Keeps the whole remainder.

  __device__ void insert(std::uint32_t code, std::uint32_t row) const {
    const Home home = layout.home_of(code);
    for (std::uint32_t& entry : lines[home.bucket].entries) {
      if (atomicCAS(&entry, no_row, home.first_entry + row) == no_row) return;
    }
  }

  // A row of the code's line that has its remainder, or no_row.
  [[nodiscard]] __device__ std::uint32_t row_in(const Line& line, std::uint32_t code) const {
    const Home home = layout.home_of(code);
    std::uint32_t least = no_row;
    for (const std::uint32_t entry : line.entries) least = lesser(least, entry - home.first_entry);
    return least < layout.row_count() ? least : no_row;
  }
};

template <class Words, class Shortcut>
struct InsertBuildRow {
  GlobalTable<Words> table;
  Shortcut shortcut;

  __device__ void operator()(std::uint32_t row) const {
    const OptionalWord own = table.words.read(row, nullptr);
    if (own.is_present) shortcut.insert(code_of(table.csr.ordering.sort_key_of(own.word)), row);
  }
};

// At most one of the two is set.
struct Shortcuts {
  CodeFilter filter;
  LineIndex index;
};

}  // namespace joinery::detail::gpu
