// Proves of a layout from outside that every search of it stays in bounds, ends, and finds each key with all its rows.
// The parts' own sizes are trusted.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include <joinery/cpu/stored/envelope.hpp>
#include <joinery/cpu/table/lookup.hpp>

namespace joinery::detail {

// Comes first, since a table's KeyForm is made from its types.
inline void check_types(const Layout& layout, bool is_runtime) {
  const std::size_t count = layout.types().size();
  expect(layout.bytes(Part::types) == count * sizeof(FieldType) && count <= max_key_columns,
         "the list of types is malformed");
  const bool needs_types = is_runtime && layout.encodes_as_version_1 == 0;
  expect(needs_types ? count != 0 || layout.kind == LayoutKind::empty : count == 0,
         "the list of types does not suit the key type");
  expect(layout.encodes_as_version_1 <= (is_runtime ? 1 : 0), "the encoding of the keys is unknown");
  for (const FieldType& field : layout.types()) {
    const bool are_flags = (load<std::uint8_t>(&field.nulls_equal) | load<std::uint8_t>(&field.type.is_signed)) <= 1;
    expect(are_flags && field.type.is_valid(), "a key column's type is unknown");
  }
}

class StructureCheck {
 public:
  // The first source of hashes is the one that a build of these keys starts with.
  StructureCheck(const Layout& layout, const KeyForm& form, HashSource first_source, std::size_t payload_bytes)
      : layout_(layout), form_(layout.mapped_form(form)), payload_bytes_(payload_bytes) {
    expect(!layout.has(Part::packing) ||
               (form.can_be_packed() && has_size(Part::packing, form.record.words, sizeof(PackedField)) &&
                layout.hash_source == HashSource::library),
           "the packing does not suit the key type");
    for (const PackedField& part : layout.packing()) expect(part.shift < 64, "a packed word lies outside its word");
    const HashSource source = layout.hash_source;
    const bool is_possible = source == HashSource::hasher ? form.user_hash != nullptr
                                                          : source == HashSource::engine || form.user_equal == nullptr;
    expect(source >= first_source && source <= HashSource::library && is_possible,
           "the source of the hashes does not suit the key type");
    expect(layout.kind <= LayoutKind::by_range, "the layout is unknown");
  }

  void run() {
    if (layout_.kind != LayoutKind::empty) {
      check_runs();
      check_records();
    }
    if (layout_.kind == LayoutKind::by_range) {
      check_range();
    } else if (layout_.kind != LayoutKind::empty && form_.word_bytes == 8) {
      check_slots<std::uint64_t>();
    } else if (layout_.kind != LayoutKind::empty) {
      check_slots<std::uint32_t>();
    }
    expect(keys_ == layout_.keys && rows_ == layout_.rows && (keys_ == 0) == (layout_.kind == LayoutKind::empty),
           "the table holds other numbers of keys and rows than stated");
  }

 private:
  bool has_size(Part part, std::size_t count, std::size_t element_bytes) const {
    return layout_.bytes(part) == count * element_bytes;
  }

  void check_runs() {
    expect(layout_.has_payload_array == 1 || (layout_.has_payload_array == 0 && payload_bytes_ == 4),
           "the payloads are not where their size needs them");
    if (layout_.bytes(Part::payloads) >= payload_padding) {
      payloads_ = (layout_.bytes(Part::payloads) - payload_padding) / payload_bytes_;
    }
    const std::size_t runs = layout_.runs();
    expect(has_size(Part::run_starts, runs == 0 ? 0 : runs + 1, 4), "the starts of the runs are no whole array");
    expect(runs == 0 ? layout_.first_run == no_row : layout_.first_run + runs <= layout_.first_sentinel(),
           "the runs' numbers are out of range");
    for (std::size_t run = 0; run < runs; ++run) {
      const std::uint32_t* const start = layout_.run_starts() + run;
      expect(start[0] < start[1] && start[1] <= payloads_, "the starts of the runs do not ascend within the payloads");
    }
  }

  // Strings that follow each other cannot overlap, so hashing them all takes one pass over the heap.
  void check_records() {
    records_ = form_.has_records() ? layout_.bytes(Part::records) / form_.stride() : 0;
    if (form_.record.strings == 0) return;
    std::size_t heap_used = 0;
    for (std::size_t index = 0; index < records_; ++index) {
      form_.record.for_each_long_string(
          layout_.get(Part::records) + index * form_.stride(), [&](const std::byte* field) {
            const std::size_t size = read_string(field, 0).size;
            expect(load<std::uint64_t>(field + 8) == heap_used && size <= layout_.bytes(Part::heap) - heap_used,
                   "a string is out of its place in the heap");
            heap_used += size;
          });
    }
  }

  void count_key(std::uint32_t value) {
    const bool is_in_range = layout_.is_run(value) ? value - layout_.first_run < layout_.runs()
                                                   : layout_.has_payload_array == 0 || value < payloads_;
    expect(is_in_range && value != no_row, "a key's value names no run or payload");
    ++keys_;
    rows_ += layout_.rows_of(value);
  }

  void check_range() {
    expect(!form_.has_records(), "keys that are no words are mapped by range");
    expect(has_size(Part::directory, layout_.slots, 8) &&
               (layout_.slots == 0 || layout_.slots == layout_.range_size / keys_per_range_slot + 1),
           "the number of slots does not suit the range");
    std::uint64_t rank = 0;
    for (std::size_t slot = 0; slot < layout_.slots; ++slot) {
      const std::uint64_t entry = layout_.directory()[slot];
      expect(pointer_of(entry) == rank, "a slot's rank is not the number of keys before it");
      rank += static_cast<std::uint64_t>(std::popcount(tags_of(entry)));
    }
    if (layout_.slots != 0) {
      expect(tags_of(layout_.directory()[layout_.slots - 1]) >> layout_.range_size % keys_per_range_slot == 0,
             "a key lies outside the range");
      expect(rank == layout_.keys, "the slots hold another number of keys than stated");
    }
    const std::size_t count = layout_.value_count();
    if (!layout_.has(Part::values)) {
      // The values count up, so the last one stands for all.
      expect(count != 0 && layout_.runs() == 0 && layout_.first_value + count <= no_row,
             "the values of the range are out of range");
      count_key(low_half(layout_.first_value + count - 1));
      keys_ = rows_ = count;
      return;
    }
    const auto* const values = layout_.get<std::uint32_t>(Part::values);
    expect(has_size(Part::values, count + 1, 4) && values[count] == no_row, "there is not one value for each offset");
    for (std::size_t i = 0; i < count; ++i) {
      if (values[i] != no_row) count_key(values[i]);
    }
  }

  template <class Word>
  void check_slots() {
    constexpr std::size_t tuples = Line::tuples(sizeof(Word));
    const std::size_t lines = layout_.bytes(Part::lines) / sizeof(Line);
    const bool has_homes = layout_.kind == LayoutKind::home_lines;
    expect(layout_.slots != 0 && has_size(Part::directory, std::size_t{layout_.slots} + 1, 8) && lines != 0 &&
               lines <= no_row && (!has_homes || lines == layout_.slots),
           "the number of slots does not suit the lines");
    expect(has_size(Part::tags, layout_.tag_slots, 2), "the number of tags is not as stated");
    const std::uint64_t* const directory = layout_.directory();
    expect(pointer_of(directory[0]) == 0 && pointer_of(directory[layout_.slots]) == lines * tuples,
           "the slots do not cover the lines");
    for (std::size_t slot = 0; slot < layout_.slots; ++slot) {
      expect(pointer_of(directory[slot]) <= pointer_of(directory[slot + 1]), "the directory's pointers descend");
    }
    for (std::size_t index = 0; index < lines; ++index) {
      const Line& line = layout_.lines()[index];
      const std::uint32_t miss_value = line.value<Word>(tuples);
      expect(miss_value >= layout_.first_sentinel(), "a line does not say what it lacks");
      std::size_t place = 0;
      for (; place < tuples && line.value<Word>(place) < layout_.first_sentinel(); ++place) {
        check_tuple<Word>(index * tuples + place);
      }
      for (; place < tuples; ++place) {
        expect(line.holds(place, Word{0}) && line.value<Word>(place) == miss_value,
               "a free place is not as a search expects");
      }
    }
  }

  // Tuples come in order, so each slot's earlier ones have been checked.
  template <class Word>
  void check_tuple(std::size_t place) {
    constexpr std::size_t tuples = Line::tuples(sizeof(Word));
    const Line& line = layout_.lines()[place / tuples];
    const auto word = line.word<Word>(place % tuples);
    const std::uint32_t value = line.value<Word>(place % tuples);
    const std::uint64_t widened = word;
    const bool calls_hasher = !form_.has_records() && layout_.hash_source == HashSource::hasher;
    const std::uint64_t hash =
        WordHash(layout_.hash_seed)(calls_hasher ? form_.hash({bytes_of(&widened)}, layout_.hash_seed) : word);
    const std::uint32_t slot = bucket_of(hash, layout_.slots);
    const std::uint64_t* const entries = layout_.directory() + slot;
    expect(pointer_of(entries[0]) <= place && place < pointer_of(entries[1]),
           "a key lies in another slot than its hash gives");
    expect(tag_passes(entries[0], tag_of(hash)) && TagFilter(layout_).passes(hash),
           "a slot's tags lack one of its keys");
    expect(layout_.kind == LayoutKind::compact || place / tuples == slot ||
               layout_.lines()[slot].value<Word>(tuples) == overflowed,
           "a key is not in its home line, which does not say so");
    // A build accepts crowding only where the user's equality leaves it no other hash.
    expect(place - pointer_of(entries[0]) < most_keys_in_slot(sizeof(Word)) || form_.user_equal != nullptr,
           "a slot is crowded");

    const auto record = [this](std::uint32_t index) { return layout_.record(index, form_.stride()); };
    if (form_.has_records()) {
      expect(value < records_, "a key names no record");
      expect(layout_.hash_source == HashSource::engine || form_.hash(record(value), layout_.hash_seed) == word,
             "a key does not have the hash that is stored with it");
    }
    for (std::size_t earlier = pointer_of(entries[0]); earlier < place; ++earlier) {
      const Line& other = layout_.lines()[earlier / tuples];
      const std::uint32_t other_value = other.value<Word>(earlier % tuples);
      const bool is_same_word = other.holds(earlier % tuples, word) && other_value < layout_.first_sentinel();
      expect(!is_same_word ||
                 (form_.has_records() && other_value != value && !form_.equal(record(other_value), record(value))),
             "a key is stored twice");
    }
    count_key(form_.has_records() ? value_in(record(value), form_.record) : value);
  }

  const Layout& layout_;
  const KeyForm& form_;
  std::size_t payload_bytes_;
  std::size_t payloads_ = 0;
  std::size_t records_ = 0;
  std::size_t keys_ = 0;
  std::size_t rows_ = 0;
};

}  // namespace joinery::detail
