// The memory of an unchained table.
//
// A table maps a word to a value. A word is a key of 4 or 8 bytes, or the hash of a longer key. A value has 4 bytes: it
// is the payload of the key's only row, or the number of the key's run, which holds the payloads of a repeated key side
// by side. So a tuple stands for one distinct key, where the paper has one for each row.
//
//    63                                           16 15          0
//   +-----------------------------------------------+-------------+
//   | pointer: where the slot's tuples start        | tags        |      an entry of the directory
//   +-----------------------------------------------+-------------+
//
// Hashed. The hash chooses a slot, and each key sets 4 of its tags. Tuples are ordered by slot, and the next entry's
// pointer ends a slot. A pointer counts places for tuples. These lie in lines of 64 bytes, in which an 8-byte word is
// split into its low and high halves, so that one vector comparison tests a whole line:
//
//   8-byte words   | 5 low halves | 5 high halves | 5 values | miss value |
//   4-byte words   | 7 words                  | 0 | 7 values | miss value |
//
//   With home lines, slot i starts at line i, unless the slots before it have overflowed that far. A hit then reads
//   only that line. If no tuple matches, the search returns the line's miss value: no_row, or `overflowed` if the slot
//   has tuples in other lines, which are found through the directory. Free places hold the word 0 and the miss value.
//   A probe that mostly misses first tests Part::tags, a separate Bloom filter with 24 bits for each key.
//
//   A compact table has no free places between slots, and more slots. Every search goes through the directory.
//
// By range, for integer keys that are dense between their least and greatest. No key is stored. A key's offset in the
// range goes through two arrays:
//
//   directory   A slot is 16 neighbouring keys with one tag each. The pointer counts the keys in earlier slots, and
//               the tags below a key's own complete its rank. A dense range needs no directory.
//   values      One for each rank or offset, and no_row at the end. If the keys ascend and their payloads count up, a
//               value is first_value + rank, and this array is left out.
//
// A key that does not fit a word is a record (records.hpp). The tuple for its hash leads to the record, which holds the
// value. Records whose fields are narrow enough are packed into words instead (packing.hpp).
//
// Values from first_run up are numbers of runs. A lower value is a payload, or if the table has a payload array, an
// index into it. No address is stored.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include <joinery/core/hash_bits.hpp>
#include <joinery/cpu/keys/key_batch.hpp>

namespace joinery::detail {

inline constexpr unsigned tag_bits = 16;
inline constexpr std::uint32_t keys_per_range_slot = tag_bits;

constexpr std::uint64_t pointer_of(std::uint64_t entry) { return entry >> tag_bits; }
constexpr std::uint16_t tags_of(std::uint64_t entry) { return static_cast<std::uint16_t>(entry); }
constexpr std::uint64_t directory_entry(std::uint64_t pointer, std::uint16_t tags = 0) {
  return pointer << tag_bits | tags;
}

// The miss value of a home line whose slot has tuples in other lines. That of any other line is no_row.
inline constexpr std::uint32_t overflowed = no_row - 1;

// The payloads are followed by this many zero bytes, so that a short run can be copied without a branch on its length.
inline constexpr std::size_t payload_padding = 32;

struct Line {
  static constexpr std::size_t tuples(std::size_t word_bytes) { return word_bytes == 4 ? 7 : 5; }

  template <class Word>
  Word word(std::size_t place) const {
    return static_cast<Word>(from_halves(cells[place], sizeof(Word) == 8 ? cells[5 + place] : 0));
  }

  template <class Word>
  bool holds(std::size_t place, Word wanted) const {
    return word<Word>(place) == wanted;
  }

  // The place after the last has the miss value.
  template <class Word>
  std::uint32_t value(std::size_t place) const {
    return (cells + 15 - tuples(sizeof(Word)))[place];
  }

  // Fills the place whose first cell is given.
  template <class Word>
  static void put(std::uint32_t* cell, Word new_word, std::uint32_t new_value) {
    cell[0] = low_half(new_word);
    if constexpr (sizeof(Word) == 8) cell[5] = high_half(new_word);
    cell[15 - tuples(sizeof(Word))] = new_value;
  }

  std::uint32_t cells[16];  // NOLINT(modernize-avoid-c-arrays): it is indexed in the hottest loops of debug builds too
};

// Chance puts more in one slot about once in 10^10 slots.
constexpr std::size_t most_keys_in_slot(std::size_t word_bytes) { return 4 * Line::tuples(word_bytes); }

enum class LayoutKind : std::uint32_t { empty, home_lines, compact, by_range };

enum class Part : std::uint8_t { lines, directory, tags, values, run_starts, payloads, records, heap, types, packing };
inline constexpr std::size_t part_count = 10;

// How evenly the keys are spread.
struct SlotStatistics {
  std::uint32_t longest_run = 0;
  std::uint32_t longest_slot = 0;
  std::uint32_t overflowed_keys = 0;  // those outside their home lines

  void include(const SlotStatistics& other) {
    longest_run = std::max(longest_run, other.longest_run);
    longest_slot = std::max(longest_slot, other.longest_slot);
    overflowed_keys += other.overflowed_keys;
  }
};

// All of a table but its arrays. It is stored as it is.
struct TableHeader {
  LayoutKind kind = LayoutKind::empty;
  HashSource hash_source = HashSource::library;
  std::uint64_t hash_seed = 0;
  std::uint32_t slots = 0;
  std::uint32_t tag_slots = 0;
  std::uint64_t range_low = 0;
  std::uint32_t range_size = 0;
  std::uint32_t first_value = 0;  // of a range without values, whose keys count up from it
  std::uint32_t first_run = no_row;
  std::uint16_t has_payload_array = 0;
  std::uint16_t encodes_as_version_1 = 0;
  std::uint32_t rows = 0;
  std::uint32_t keys = 0;
  std::array<std::uint64_t, part_count> part_bytes{};

  // For explain().
  SlotStatistics statistics;
  std::uint32_t retries = 0;
};

struct Layout : TableHeader {
  std::array<const std::byte*, part_count> parts{};

  std::size_t bytes(Part part) const { return part_bytes[static_cast<std::size_t>(part)]; }
  bool has(Part part) const { return bytes(part) != 0; }

  template <class T = std::byte>
  const T* get(Part part) const {
    return reinterpret_cast<const T*>(parts[static_cast<std::size_t>(part)]);
  }

  const Line* lines() const { return get<Line>(Part::lines); }
  const std::uint64_t* directory() const { return get<std::uint64_t>(Part::directory); }
  const std::uint32_t* run_starts() const { return get<std::uint32_t>(Part::run_starts); }
  std::span<const FieldType> types() const {
    return {get<FieldType>(Part::types), bytes(Part::types) / sizeof(FieldType)};
  }
  std::span<const PackedField> packing() const {
    return {get<PackedField>(Part::packing), bytes(Part::packing) / sizeof(PackedField)};
  }

  // The form of what the table maps, given that of its keys.
  const KeyForm& mapped_form(const KeyForm& form) const { return has(Part::packing) ? packed_form : form; }

  std::uint32_t runs() const { return has(Part::run_starts) ? low_half(bytes(Part::run_starts) / 4 - 1) : 0; }
  bool is_run(std::uint32_t value) const { return value >= first_run && value != no_row; }

  std::uint32_t rows_of(std::uint32_t value) const {
    if (is_run(value)) return run_starts()[value - first_run + 1] - run_starts()[value - first_run];
    return value != no_row ? 1 : 0;
  }

  // The values of a line's tuples are below this, and those of its free places are not.
  std::uint32_t first_sentinel() const { return kind == LayoutKind::home_lines ? overflowed : no_row; }

  Record record(std::uint32_t index, std::size_t stride) const {
    return {get(Part::records) + index * stride, address_of(get(Part::heap))};
  }

  // By range: how many ranks or offsets have a value. The one after them stands for every absent key.
  std::uint32_t value_count() const { return has(Part::directory) ? keys : range_size; }

  template <class Word>
  std::uint32_t offset_of(Word word) const {
    return low_half(std::min<Word>(word - static_cast<Word>(range_low), range_size));
  }
};

// A key's rank among those of a range, given its offset and its slot's entry.
JOINERY_INLINE inline std::uint32_t rank_of(std::uint64_t entry, std::uint32_t offset, std::uint32_t if_absent) {
  const std::uint32_t tag = 1U << offset % keys_per_range_slot;
  const auto tags_below = static_cast<std::uint32_t>(std::popcount(low_half(entry) & (tag - 1)));
  return (entry & tag) != 0 ? low_half(pointer_of(entry)) + tags_below : if_absent;
}

// A table's layout and the memory under it. It has no blocks if it borrows its parts.
struct TableMemory {
  Layout layout;
  std::array<Block, part_count> blocks;
  std::size_t peak_bytes = 0;  // of its build

  [[gnu::noinline]] void adopt(Part part, Block block) {
    const auto index = static_cast<std::size_t>(part);
    layout.parts[index] = block.as();
    layout.part_bytes[index] = block.bytes();
    blocks[index] = std::move(block);
  }

  template <class T = std::byte>
  T* writable(Part part) const {
    return blocks[static_cast<std::size_t>(part)].as<T>();
  }

  std::size_t bytes() const {
    std::size_t total = 0;
    for (const Block& block : blocks) total += block.bytes();
    return total;
  }
};

}  // namespace joinery::detail
