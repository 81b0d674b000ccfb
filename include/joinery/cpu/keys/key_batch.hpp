// All that the table and the joins know about keys. Only a KeySource and the functions of a KeyForm know their types.
//
// A normalised key is a word of 4 or 8 bytes, which is compared by its bits, or else a record: see records.hpp.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include <joinery/core/any_column.hpp>
#include <joinery/cpu/keys/records.hpp>
#include <joinery/cpu/keys/row_list.hpp>

namespace joinery::detail {

// Where a table's hashes come from. If they crowd its slots, the build goes on to the next source.
enum class HashSource : std::uint32_t { engine, hasher, library };

// The longest record: 64 columns of 32 bytes, each with a null flag.
inline constexpr std::size_t longest_record = max_key_columns * 33 + 16;

// How one table's keys are laid out, hashed and compared.
struct KeyForm {
  std::size_t word_bytes = 0;  // 0 for records
  RecordShape record{};
  std::size_t field_count = 1;
  HashSource hash_source = HashSource::library;

  // For run-time columns.
  std::span<const FieldType> types{};
  bool encodes_as_version_1 = false;
  bool needs_zeros = true;  // the fields leave some of a key's bytes unwritten

  // The user's code. Where a function is null, the library's rule applies.
  const void* hasher = nullptr;
  std::uint32_t (*user_hash)(const void* hasher, std::uint64_t seed, Record key) = nullptr;
  bool (*user_equal)(const void* hasher, Record a, Record b) = nullptr;

  // For keys of several fields: copies a key, with default values in the fields whose bits are set.
  void (*copy_without)(const KeyForm& form, const std::byte* key, NullPattern fields, std::byte* copy) = nullptr;

  bool has_records() const { return word_bytes == 0; }
  bool can_be_packed() const { return has_records() && record.strings == 0 && user_equal == nullptr; }
  std::size_t stride() const { return has_records() ? record.stride() : word_bytes; }

  // For keys that have crowded. The user's equality needs the user's hashes.
  void use_next_hash_source() {
    const bool needs_hasher = user_equal != nullptr || (hash_source == HashSource::engine && user_hash != nullptr);
    hash_source = needs_hasher ? HashSource::hasher : HashSource::library;
  }

  bool equal(Record a, Record b) const {
    if (!has_records()) return std::memcmp(a.bytes, b.bytes, word_bytes) == 0;
    return user_equal != nullptr ? user_equal(hasher, a, b) : record.equal(a, b);
  }

  // For keys whose hashes do not come from the engine.
  std::uint32_t hash(Record key, std::uint64_t seed) const {
    if (hash_source != HashSource::library && user_hash != nullptr) return user_hash(hasher, seed, key);
    if (!has_records()) return code_of(DefaultHasher::hash_word(word_at(key.bytes, word_bytes, 0), seed));
    return record.hash(key, DefaultHasher::start(seed));
  }
};

// What 8 bytes of a record add to its packed word: their offset from `low`, shifted.
struct PackedField {
  std::uint64_t low;
  std::uint64_t excess_bits;  // those that no offset in the build has
  std::uint64_t shift;
};

// The form of records that are packed into words.
inline constexpr KeyForm packed_form{.word_bytes = 8};

// The engine's hash is mixed, since its top bits may be spent on the engine's own partitions.
inline std::uint32_t from_engine_hash(std::uint64_t hash) { return code_of(hash * golden_ratio) ^ low_half(hash); }

// The normalised keys of consecutive positions in a column. They are padded to a multiple of 8 rows.
class KeyBatch {
 public:
  KeyBatch(const KeyForm& key_form, std::size_t rows_wanted, std::pmr::memory_resource* memory)
      : form(key_form), wanted_(std::min(rows_wanted, capacity_for(key_form.stride()))), arena_(memory) {}
  KeyBatch(const KeyBatch&) = delete;
  KeyBatch& operator=(const KeyBatch&) = delete;

  // The rows that a source is to append: those asked for, or as many as fit.
  std::size_t wanted() const { return wanted_; }
  const std::byte* keys() const { return borrowed_ != nullptr ? borrowed_ : storage_.data(); }
  const std::byte* key(std::size_t row) const { return keys() + row * form.stride(); }

  // Room for more keys, which holds zeros if asked to.
  std::byte* append(std::size_t rows, bool clears) {
    std::byte* const start = storage_.data() + size * form.stride();
    size += rows;
    if (clears) std::memset(start, 0, rows * form.stride());
    if (!form.has_records()) std::memset(start + rows * form.stride(), 0, simd_width * sizeof(std::uint64_t));
    return start;
  }

  // Appends keys that are normalised already. A whole batch that needs no padding is not copied.
  void append_normalised(const void* normalised_keys, std::size_t rows) {
    if (rows == wanted_ && rows % simd_width == 0) {
      borrowed_ = static_cast<const std::byte*>(normalised_keys);
      size = rows;
    } else {
      std::memcpy(append(rows, false), normalised_keys, rows * form.stride());
    }
  }

  // Memory that lasts as long as the batch.
  Arena& arena() { return arena_; }

  const KeyForm& form;
  std::size_t size = 0;
  RowSet unmatchable;  // the rows that are null, or whose value the form cannot hold; their keys are arbitrary
  BatchArray<std::uint32_t> hashes;  // from the engine, or else for the reader of the batch to fill

 private:
  // For all of a batch's words, or half of its records of 16 bytes.
  static constexpr std::size_t storage_bytes = batch_rows * 10;

  static std::size_t capacity_for(std::size_t stride) {
    return stride * batch_rows <= storage_bytes ? batch_rows : storage_bytes / stride / simd_width * simd_width;
  }

  std::size_t wanted_;
  Arena arena_;
  const std::byte* borrowed_ = nullptr;
  alignas(cache_line) std::array<std::byte, storage_bytes + simd_width * sizeof(std::uint64_t)> storage_;
};

// Fills in the hashes of a batch of records, or of words whose hashes come from the user's hasher.
[[gnu::noinline]] inline void hash_with_user_code(const KeyForm& form, const std::byte* keys, std::size_t stride,
                                                  std::size_t count, const RowSet& unmatchable, std::uint64_t seed,
                                                  std::uint32_t* hashes) {
  for (std::size_t i = 0; i < count; ++i) {
    hashes[i] = unmatchable.contains(i) ? 0 : form.user_hash(form.hasher, seed, {keys + i * stride});
  }
}

[[gnu::noinline]] inline void hash_records(KeyBatch& batch, std::uint64_t seed) {
  const KeyForm& form = batch.form;
  if (form.hash_source == HashSource::engine) return;
  if (form.hash_source == HashSource::hasher) {
    return hash_with_user_code(form, batch.keys(), form.stride(), batch.size, batch.unmatchable, seed,
                               batch.hashes.data());
  }
  specialise(form.record, [keys = batch.keys(), count = batch.size, hashes = batch.hashes.data(),
                           start = DefaultHasher::start(seed)](RecordShape shape) JOINERY_INLINE {
    for (std::size_t i = 0; i < count; ++i) hashes[i] = shape.hash({keys + i * shape.stride()}, start);
  });
}

// The fields of one row that have no value in the table's form.
struct MissingFields {
  NullPattern null = 0;
  NullPattern out_of_range = 0;
};

// How a table packs its records.
struct Packing {
  InstructionSet set;
  std::span<const FieldType> types;
  std::span<const PackedField> parts;
};

// A column without its type.
class KeySource {
 public:
  virtual std::size_t size() const = 0;

  // Appends batch.wanted() keys to an empty batch.
  virtual void read(std::size_t first, KeyBatch& batch) const = 0;

  // Where some rows have a short dictionary: appends its entries, and gives each row's index. A null row's is their
  // number.
  virtual bool read_dictionary(RowList /*rows*/, KeyBatch& /*entries*/, std::uint32_t* /*indices*/) const {
    return false;
  }

  // Where the columns allow it: fills an empty batch of packed_form, without making the records first.
  virtual bool read_packed(std::size_t /*first*/, const Packing& /*packing*/, KeyBatch& /*words*/) const {
    return false;
  }

  // For three-valued IN: appends one key, with those of its fields that it has.
  virtual MissingFields read_fields(std::size_t /*position*/, KeyBatch& /*batch*/) const { return {}; }

  // Turns positions into the ids by which the output and the residual name them.
  virtual void to_row_ids(std::uint32_t* /*positions*/, std::size_t /*count*/) const {}

 protected:
  ~KeySource() = default;
};

}  // namespace joinery::detail
