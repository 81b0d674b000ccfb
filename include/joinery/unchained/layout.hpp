// The memory of an unchained table: a directory of 64-bit words over tuples ordered by slot.
//
//    63                                           16 15          0
//   +-----------------------------------------------+-------------+
//   | pointer: where the slot's tuples start        | tags        |
//   +-----------------------------------------------+-------------+
//
// Hashed. A slot is the top bits of the hash, and each key sets 4 of its tags. The pointer is twice
// a byte offset, plus 1 if a run is there. The next word's pointer ends the slot, so each partition
// of the build has one word more than it has slots. A slot's runs come before its other tuples.
//
//   a key with one row     | key | payload |
//   a key with several     | key | header | payload | payload | ...      header = 2 rows + (a run follows)
//
// By range, for integers that fill theirs. A slot is 16 neighbouring keys with one tag each, so the
// tags are exact and no key is stored. The pointer counts the keys in earlier slots, and the tags
// below a key's own complete its rank. If keys repeat, run_starts turns ranks into positions.
//
//   | payload | payload | ...
//
// Nothing is aligned, and no address is stored.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

#include <joinery/hash_policy.hpp>
#include <joinery/host/instruction_set.hpp>
#include <joinery/host/memory.hpp>
#include <joinery/host/memory_meter.hpp>

namespace joinery::detail {

inline constexpr unsigned tag_bits = 16;
inline constexpr std::uint32_t keys_per_range_slot = tag_bits;

JOINERY_INLINE constexpr std::uint64_t pointer_of(std::uint64_t word) { return word >> tag_bits; }
JOINERY_INLINE constexpr std::uint16_t tags_of(std::uint64_t word) { return static_cast<std::uint16_t>(word); }
JOINERY_INLINE constexpr std::uint64_t offset_of(std::uint64_t pointer) { return pointer >> 1; }
JOINERY_INLINE constexpr bool is_run(std::uint64_t pointer) { return (pointer & 1) != 0; }

// What to add to a hashed word to move its pointer by some bytes, and to say that a run is there.
JOINERY_INLINE constexpr std::uint64_t word_step(std::uint64_t bytes) { return bytes << (tag_bits + 1); }
inline constexpr std::uint64_t word_run_flag = std::uint64_t{1} << tag_bits;

using RunHeader = std::uint32_t;
inline constexpr std::size_t max_run_rows = 0x7fff'ffff;

// The payloads of one key, at a byte offset in the tuples.
struct Run {
  std::uint64_t offset;
  std::uint32_t rows;
};

// Searches may read this far past the last tuple.
template <class Format>
inline constexpr std::size_t tuple_padding = 2 * (Format::key_size + sizeof(std::uint64_t)) + cache_line;

enum class Mapping : std::uint8_t { empty, hashed, by_range };

struct HashedSlots {
  unsigned slot_bits = 1;  // 1 to 31
  unsigned partition_bits = 0;

  std::size_t partitions() const { return std::size_t{1} << partition_bits; }
  std::size_t words_per_partition() const { return (std::size_t{1} << (slot_bits - partition_bits)) + 1; }
  std::size_t words() const { return partitions() * words_per_partition(); }

  // For one code, or a vector of them.
  template <class Codes>
  JOINERY_INLINE void code_to_word_index(Codes& codes) const {
    code_to_slot(codes, slot_bits);
    codes += codes >> (slot_bits - partition_bits);
  }

  JOINERY_INLINE std::uint32_t word_index(std::uint64_t hash) const {
    std::uint32_t index = code_of(hash);
    code_to_word_index(index);
    return index;
  }
};

struct KeyRange {
  std::uint64_t low = 0;
  std::uint32_t size = 0;

  // The last word also serves every key outside the range.
  std::size_t words() const { return size / keys_per_range_slot + 1; }

  template <Word Key>
  JOINERY_INLINE std::uint32_t offset(Key key) const {
    return static_cast<std::uint32_t>(std::min<Key>(key - static_cast<Key>(low), size));
  }

  JOINERY_INLINE static bool holds(std::uint64_t word, std::uint32_t offset) {
    return ((word >> offset % keys_per_range_slot) & 1) != 0;
  }

  JOINERY_INLINE static std::uint32_t rank(std::uint64_t word, std::uint32_t offset) {
    const std::uint32_t tags_below = low_half(word) & ((1U << offset % keys_per_range_slot) - 1);
    return low_half(pointer_of(word)) + static_cast<std::uint32_t>(std::popcount(tags_below));
  }
};

// Where a table's parts lie, and their sizes.
struct Layout {
  Mapping mapping = Mapping::empty;
  HashedSlots slots;
  KeyRange range;
  std::size_t rows = 0;
  std::size_t keys = 0;

  const std::uint64_t* directory = nullptr;
  const std::byte* tuples = nullptr;
  const std::uint32_t* run_starts = nullptr;  // keys + 1 of them, if mapped by range and keys repeat
  const std::byte* heap = nullptr;
  std::size_t tuple_bytes = 0;  // with the padding
  std::size_t heap_bytes = 0;

  bool has_runs() const { return keys != rows; }
  std::uintptr_t heap_address() const { return reinterpret_cast<std::uintptr_t>(heap); }

  std::size_t words() const {
    return mapping == Mapping::hashed ? slots.words() : mapping == Mapping::by_range ? range.words() : 0;
  }
  std::size_t searched_bytes() const { return words() * sizeof(std::uint64_t) + tuple_bytes; }
};

// Steps through the entries of a hashed table.
template <class Format>
struct Entries {
  const std::byte* tuples;

  JOINERY_INLINE const std::byte* key(std::uint64_t pointer) const { return tuples + offset_of(pointer); }
  JOINERY_INLINE RunHeader header(std::uint64_t pointer) const {
    return load<RunHeader>(key(pointer) + Format::key_size);
  }

  JOINERY_INLINE Run run(std::uint64_t pointer) const {
    const std::uint32_t run_mask = 0 - low_half(pointer & 1);  // singles and runs come in no order to predict
    return {offset_of(pointer) + Format::key_size + (run_mask & sizeof(RunHeader)),
            ((header(pointer) / 2 - 1) & run_mask) + 1};
  }

  JOINERY_INLINE std::uint64_t next(std::uint64_t pointer) const {
    if (!is_run(pointer)) return pointer + 2 * Format::tuple_size;
    const Run payloads = run(pointer);
    return 2 * (payloads.offset + payloads.rows * Format::payload_size) + header(pointer) % 2;
  }

  // Moves the pointer to the first entry, of the slot that `word` starts, whose key is accepted.
  template <class Accepts>
  JOINERY_INLINE bool seek(std::uint64_t& pointer, const std::uint64_t* word, const Accepts& accepts) const {
    const std::uint64_t end = pointer_of(word[1]) & ~std::uint64_t{1};
    for (; pointer < end; pointer = next(pointer)) {
      if (accepts(key(pointer))) return true;
    }
    return false;
  }

  // Calls visit(pointer) for each entry under some words. A partition's last word has no tags, and so none.
  void for_each(std::span<const std::uint64_t> words, const auto& visit) const {
    for (const std::uint64_t& word : words) {
      std::uint64_t pointer = pointer_of(word);
      if (tags_of(word) == 0) continue;
      seek(pointer, &word, [&](const std::byte* /*entry*/) {
        visit(pointer);
        return false;
      });
    }
  }
};

// A table's layout and the memory under it.
struct TableMemory {
  Layout layout;
  Buffer<std::uint64_t> directory;
  Buffer<std::byte> tuples;
  Buffer<std::uint32_t> run_starts;
  Buffer<std::byte> heap;
  std::size_t peak_bytes = 0;  // of its build

  std::size_t bytes() const { return directory.bytes() + tuples.bytes() + run_starts.bytes() + heap.bytes(); }

  // Lets the table outlive the meter that its build has allocated through.
  void detach_from(const MemoryMeter& meter) {
    peak_bytes = meter.peak_bytes();
    directory.release_to(meter.upstream());
    tuples.release_to(meter.upstream());
    run_starts.release_to(meter.upstream());
    heap.release_to(meter.upstream());
  }

  void point_layout_at_buffers() {
    layout.directory = directory.data();
    layout.tuples = tuples.data();
    layout.run_starts = run_starts.data();
    layout.heap = heap.data();
    layout.tuple_bytes = tuples.size();
    layout.heap_bytes = heap.size();
  }
};

}  // namespace joinery::detail
