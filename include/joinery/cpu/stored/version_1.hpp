// Reads the rows of a table of format version 1, for a build to make a table of today's.
//
//   | Envelope | ShapeVersion1 | directory | run starts | tuples | heap |
//
// Hashed: each partition has one directory word more than it has slots. A pointer is twice a byte offset in the tuples,
// plus 1 if a run is there. A key is its words, or else an 8-byte hash and its fields as C++ lays them out.
//
//   a key with one row     | key | payload |
//   a key with several     | key | header | payload | payload | ...      header = 2 rows + (a run follows)
//
// By range: the directory is as it is today, and the tuples are payloads, with run starts if keys repeat.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include <joinery/cpu/stored/envelope.hpp>
#include <joinery/cpu/table/key_traits.hpp>

namespace joinery::detail {

struct ShapeVersion1 {
  enum class Mapping : std::uint32_t { empty, hashed, by_range };

  Mapping mapping;
  std::uint32_t slot_bits, partition_bits, range_size;
  std::uint64_t range_low, rows, keys, tuple_bytes, heap_bytes, reserved;
};

// A string has the same 16 bytes as today, aligned to 4.
struct StringVersion1 {
  std::array<std::uint32_t, 4> words;
};

template <class Normal>
struct FieldsVersion1
    : std::type_identity<
          std::conditional_t<std::same_as<Normal, StringRef> || std::same_as<Normal, RowKey>, StringVersion1, Normal>> {
};
template <class... Fields>
struct FieldsVersion1<Composite<Fields...>> : std::type_identity<Composite<typename FieldsVersion1<Fields>::type...>> {
};

template <class Normal>
inline constexpr bool is_words = Word<Normal>;
template <std::size_t count>
inline constexpr bool is_words<Words<count>> = true;

template <class Key, class Hasher>
class RowsVersion1 final : public KeySource, public PayloadSource {
 public:
  // It borrows the bytes, and the form.
  RowsVersion1(std::span<const std::byte> stored, const KeyForm& form, std::size_t payload_bytes,
               std::pmr::memory_resource* memory)
      : form_(form) {
    bytes = payload_bytes;
    expect(stored.size() >= sizeof(Envelope) + sizeof shape_, "they end within the table's header");
    shape_ = load<ShapeVersion1>(&stored[sizeof(Envelope)]);
    find_parts(stored.subspan(sizeof(Envelope) + sizeof shape_));
    keys_ = Buffer<std::byte>::zeroed(shape_.rows * form.stride(), memory);
    payloads_ = Buffer<std::byte>(shape_.rows * bytes, memory);
    shape_.mapping == Mapping::by_range ? read_range() : read_slots();
    expect(rows_ == shape_.rows, "the table holds fewer rows than stated");
  }

  std::size_t size() const override { return rows_; }
  void read(std::size_t first, KeyBatch& batch) const override {
    batch.append_normalised(&keys_[first * form_.stride()], batch.wanted());
  }
  void read(std::size_t first, std::size_t count, std::byte* payloads) const override {
    std::memcpy(payloads, &payloads_[first * bytes], count * bytes);
  }

 private:
  using Mapping = ShapeVersion1::Mapping;
  using Policy = KeyPolicy<Key, Hasher>;
  using Fields = typename FieldsVersion1<typename Policy::Normal>::type;

  static constexpr std::size_t hash_bytes =
      is_words<typename Policy::Normal> && Policy::hashes_normal && Policy::compares_bytes ? 0 : 8;

  void find_parts(std::span<const std::byte> rest) {
    const bool is_hashed = shape_.mapping == Mapping::hashed;
    const bool is_range = shape_.mapping == Mapping::by_range;
    expect(is_hashed || shape_.mapping == Mapping::empty || (is_range && Policy::is_integer), "the mapping is unknown");
    expect(shape_.slot_bits <= 31 && shape_.partition_bits <= shape_.slot_bits,
           "the number of slots or of partitions is out of range");
    const auto take = [&rest](std::uint64_t size) {
      expect(size <= rest.size(), "the sizes of the table's parts do not add up to its own");
      return std::exchange(rest, rest.subspan(size)).first(size);
    };
    expect(shape_.rows <= std::min(max_rows, shape_.tuple_bytes / bytes) && shape_.keys <= shape_.rows,
           "the number of rows or of keys is out of range");
    const std::size_t hashed_words = (std::size_t{1} << shape_.slot_bits) + (std::size_t{1} << shape_.partition_bits);
    directory_ = take(8 * (is_hashed ? hashed_words : is_range ? shape_.range_size / keys_per_range_slot + 1 : 0));
    run_starts_ = take(is_range && shape_.keys != shape_.rows ? 4 * (shape_.keys + 1) : 0);
    tuples_ = take(shape_.tuple_bytes);
    heap_ = take(shape_.heap_bytes);
  }

  std::uint64_t directory_word_at(std::size_t index) const { return load<std::uint64_t>(&directory_[8 * index]); }

  const std::byte* tuple_bytes(std::size_t offset, std::size_t size) const {
    expect(offset <= tuples_.size() && size <= tuples_.size() - offset, "a tuple or a run lies outside the tuples");
    return tuples_.data() + offset;
  }

  // Returns where the first row's key goes. repeat_key() then gives it to the others.
  std::byte* add_rows(std::size_t payload_offset, std::size_t rows) {
    expect(rows != 0 && rows <= shape_.rows - rows_, "a run is empty, or the table holds more rows than stated");
    std::memcpy(&payloads_[rows_ * bytes], tuple_bytes(payload_offset, rows * bytes), rows * bytes);
    return &keys_[std::exchange(rows_, rows_ + rows) * form_.stride()];
  }

  void repeat_key(std::byte* key, std::size_t rows) const {
    copy_values({key, 0}, {0, rows - 1}, form_.stride(), {key + form_.stride(), form_.stride()});
  }

  void read_range() {
    const auto start_of = [this](std::size_t rank) {
      return run_starts_.empty() ? rank : load<std::uint32_t>(&run_starts_[4 * rank]);
    };
    for (std::size_t slot = 0, rank = 0; slot < directory_.size() / 8; ++slot) {
      for (unsigned tags = tags_of(directory_word_at(slot)); tags != 0; tags &= tags - 1, ++rank) {
        expect(rank < shape_.keys, "the slots hold more keys than stated");
        const std::uint64_t word =
            shape_.range_low + slot * keys_per_range_slot + static_cast<unsigned>(std::countr_zero(tags));
        const std::size_t rows = start_of(rank + 1) - start_of(rank);
        repeat_key(bytes_of(std::memcpy(add_rows(start_of(rank) * bytes, rows), &word, form_.word_bytes)), rows);
      }
    }
  }

  void read_slots() {
    for (std::size_t index = 0; index + 1 < directory_.size() / 8; ++index) {
      if (tags_of(directory_word_at(index)) == 0) continue;
      std::size_t offset = pointer_of(directory_word_at(index)) / 2;
      bool is_run = pointer_of(directory_word_at(index)) % 2 == 1;
      while (offset < pointer_of(directory_word_at(index + 1)) / 2) {
        const auto fields = load<Fields>(tuple_bytes(offset + hash_bytes, sizeof(Fields)));
        offset += hash_bytes + sizeof fields;
        const std::uint32_t header =
            is_run ? load<std::uint32_t>(tuple_bytes(std::exchange(offset, offset + 4), 4)) : 2;
        std::byte* const key = add_rows(offset, header / 2);
        write_key(fields, key);
        repeat_key(key, header / 2);
        offset += header / 2 * bytes;
        is_run = header % 2 == 1;
      }
    }
  }

  // Long strings follow each other in the heap.
  void write_key(const Fields& fields, std::byte* key) {
    std::byte* fixed = key + form_.record.string_bytes();
    for_each_leaf(fields, [&]<class Leaf>(const Leaf& leaf) {
      if constexpr (std::same_as<Leaf, StringVersion1>) {
        const StringRef string = read_string(bytes_of(&leaf), address_of(heap_.data()));
        if (is_long_string(bytes_of(&leaf))) {
          expect(from_halves(leaf.words[2], leaf.words[3]) == heap_used_ && string.size <= heap_.size() - heap_used_,
                 "a string is out of its place in the heap");
          heap_used_ += string.size;
        }
        write_string(std::exchange(key, key + string_field_bytes), string);
      } else {
        store(std::exchange(fixed, fixed + sizeof leaf), leaf);
      }
    });
  }

  const KeyForm& form_;
  ShapeVersion1 shape_{};
  std::span<const std::byte> directory_, run_starts_, tuples_, heap_;
  std::size_t heap_used_ = 0;
  Buffer<std::byte> keys_;
  Buffer<std::byte> payloads_;
  std::size_t rows_ = 0;
};

template <class Key, class Hasher>
TableMemory convert_version_1(std::span<const std::byte> bytes, std::size_t payload_bytes, const Options& options,
                              const Hasher& hasher) {
  KeyForm form = RuntimeKey<Key> ? RuntimeKeys::form_of_version_1() : KeyTraits<Key, Hasher>::first_form(hasher);
  if (form.hash_source == HashSource::engine) form.use_next_hash_source();  // the engine's hashes were not kept
  MemoryMeter meter(options.memory);
  const RowsVersion1<Key, Hasher> rows(bytes, form, payload_bytes, &meter);
  return Build(rows, form, KeyTraits<Key, Hasher>::record_work(), rows, options, meter).finish();
}

}  // namespace joinery::detail
