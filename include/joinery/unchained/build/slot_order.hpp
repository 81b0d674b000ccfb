// Orders one partition's rows by slot: count in the directory's words, scan them, scatter through them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <stdexcept>

#include <joinery/unchained/build/groups.hpp>
#include <joinery/unchained/layout.hpp>

namespace joinery::detail {

// Works on the partition's own words and its own stretch of the tuples, so it takes no lock.
template <class Format>
class SlotOrder {
  using Lead = typename Format::Lead;
  using Group = typename Groups<Format>::Group;

 public:
  SlotOrder(const TableMemory& table, std::size_t partition, std::size_t first_byte)
      : slots_(table.layout.slots),
        directory_(table.directory.data()),
        words_(directory_ + partition * slots_.words_per_partition(), slots_.words_per_partition()),
        tuples_(table.tuples.data()),
        first_byte_(first_byte) {}

  static std::size_t entry_bytes(const Group& group) {
    return group.rows == 1 ? Format::tuple_size
                           : Format::key_size + sizeof(RunHeader) + group.rows * Format::payload_size;
  }

  // Assumes that no key repeats, and returns false if one does. `scratch` has room for a number a row.
  bool place_unique(const BuildContext<Format>& context, Pieces<Format> pieces, std::uint32_t* scratch) const {
    Suspects suspects;
    if (!count_rows(context, pieces, scratch, suspects)) return false;
    scan();
    for_each_batch(pieces, [&](const Rows<Format> rows) {
      for_each_index(scratch, rows.size, [*this, rows](std::size_t row, std::uint32_t word) {
        rows.copy_tuple(row, claim(directory_[word], Format::tuple_size));
      });
      scratch += rows.size;
    });
    return std::none_of(suspects.words.data(), suspects.words.data() + suspects.count,
                        [this](std::uint32_t word) { return repeats_a_lead(directory_ + word); });
  }

  // Places rows whose groups are known. Uses up the groups' hashes.
  void place_groups(Pieces<Format> pieces, std::span<Group> groups, const std::uint32_t* ids) const {
    place_keys(groups);
    for_each_batch(pieces, [&](const Rows<Format> rows) {
      for_each_index(ids, rows.size, [*this, rows, groups](std::size_t row, std::uint32_t id) {
        place_payload(groups[id], rows.payload(row));
      });
      ids += rows.size;
    });
  }

  // The two steps of that.
  void place_keys(std::span<Group> groups) const {
    std::fill(words_.begin(), words_.end(), 0);
    for (const Group& group : groups) {
      if (group.rows > max_run_rows) throw std::length_error("joinery: one key has 2^31 or more build rows");
      std::uint64_t& word = directory_[slots_.word_index(group.hash)];
      word = (word + word_step(entry_bytes(group))) | tag_of(group.hash);
    }
    scan();
    // Slots fill from their ends, so the runs go in last to come out first.
    for (Group& group : groups) {
      if (group.rows == 1) place_single(group);
    }
    for (Group& group : groups) {
      if (group.rows > 1) place_run(group);
    }
  }

  JOINERY_INLINE void place_payload(Group& group, const std::byte* payload) const {
    const std::uint64_t offset = std::exchange(next_payload(group), next_payload(group) + Format::payload_size);
    std::memcpy(tuples_ + offset, payload, Format::payload_size);
  }

  std::size_t end_byte() const { return offset_of(pointer_of(words_.back())); }

 private:
  // The slots in which a row found its tag already set, as a repeated key does. Of unique keys, 1 in 250 does.
  struct Suspects {
    static constexpr std::size_t limit = 4096;
    Uninitialized<std::uint32_t, limit + batch_rows> words;
    std::size_t count = 0;
  };

  // A placed group has no more use for its hash.
  static std::uint64_t& next_payload(Group& group) { return group.hash; }

  bool count_rows(const BuildContext<Format>& context, Pieces<Format> pieces, std::uint32_t* row_words,
                  Suspects& suspects) const {
    std::fill(words_.begin(), words_.end(), 0);
    const std::size_t limit = std::min(Suspects::limit, total_rows(pieces) / 32 + 4);
    RowReader<Format> reader(pieces);
    for (Rows<Format> rows = reader.next(); rows.size != 0 && suspects.count <= limit; rows = reader.next()) {
      const Hashes hashes = hash_rows(context, rows, slots_, true);
      std::copy_n(hashes.words.data(), rows.size, row_words);
      for_each_index(row_words, rows.size, [&, directory = directory_](std::size_t row, std::uint32_t word) {
        const std::uint16_t tag = hashes.tag(row);
        if (tag_passes(directory[word], tag)) [[unlikely]]
          suspects.words[suspects.count++] = word;
        directory[word] = (directory[word] + word_step(Format::tuple_size)) | tag;
      });
      row_words += rows.size;
    }
    return suspects.count <= limit;
  }

  // Turns each slot's bytes into the pointer to its end.
  void scan() const {
    std::uint64_t end = word_step(first_byte_);
    JOINERY_UNROLL(4)
    for (std::uint64_t& word : words_) {
      const std::uint64_t counted = word;
      word = counted + end;
      end += counted >> tag_bits << tag_bits;
    }
  }

  std::byte* claim(std::uint64_t& word, std::size_t bytes) const {
    word -= word_step(bytes);
    return tuples_ + offset_of(pointer_of(word));
  }

  void place_single(Group& group) const {
    std::byte* const entry = claim(directory_[slots_.word_index(group.hash)], Format::tuple_size);
    std::memcpy(entry, group.key.data(), Format::key_size);
    next_payload(group) = static_cast<std::size_t>(entry - tuples_) + Format::key_size;
  }

  void place_run(Group& group) const {
    std::uint64_t& word = directory_[slots_.word_index(group.hash)];
    std::byte* const entry = claim(word, entry_bytes(group));
    std::memcpy(entry, group.key.data(), Format::key_size);
    store(entry + Format::key_size, static_cast<RunHeader>(2 * group.rows + (is_run(pointer_of(word)) ? 1 : 0)));
    word |= word_run_flag;
    next_payload(group) = static_cast<std::size_t>(entry - tuples_) + Format::key_size + sizeof(RunHeader);
  }

  bool repeats_a_lead(const std::uint64_t* word) const {
    const std::byte* const end = tuples_ + offset_of(pointer_of(word[1]));
    for (const std::byte* tuple = tuples_ + offset_of(pointer_of(word[0])); tuple != end; tuple += Format::tuple_size) {
      for (const std::byte* later = tuple + Format::tuple_size; later != end; later += Format::tuple_size) {
        if (load<Lead>(tuple) == load<Lead>(later)) return true;
      }
    }
    return false;
  }

  HashedSlots slots_;
  std::uint64_t* directory_;
  std::span<std::uint64_t> words_;
  std::byte* tuples_;
  std::size_t first_byte_;
};

}  // namespace joinery::detail
