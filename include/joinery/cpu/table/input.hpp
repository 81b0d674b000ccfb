// What a build reads: rows of a word and a value, whatever the keys and payloads are.
//
// A key that is no word is copied to a record, and its hash is the row's word. A payload that is no value is copied to
// an array. In both cases the row's value is its position in the input, which is its index in those copies.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include <joinery/cpu/runtime/options.hpp>
#include <joinery/cpu/table/layout.hpp>
#include <joinery/cpu/table/vector_hash.hpp>

namespace joinery::detail {

class PayloadSource {
 public:
  static constexpr std::uint64_t unknown_limit = ~std::uint64_t{0};

  virtual void read(std::size_t first, std::size_t count, std::byte* payloads) const = 0;

  std::size_t bytes = 0;
  std::uint64_t limit = unknown_limit;  // all payloads are below it, if they are integers
  bool are_positions = false;           // each is its row's position

 protected:
  ~PayloadSource() = default;
};

// Workers take the input in pieces of whole batches, several each, to even out their loads.
class Morsels {
 public:
  Morsels(std::size_t rows, const Options& options) : rows_(rows), options_(&options) {
    constexpr std::size_t least_rows = 8 * batch_rows;
    const std::size_t workers = rows > least_rows ? worker_count(options.executor) : 1;
    size_ = round_up(std::max(least_rows, workers == 1 ? rows : rows / (4 * workers)), batch_rows);
  }

  std::size_t count() const { return ceil_div(rows_, size_); }

  // Calls work(morsel, first, end).
  [[gnu::noinline]] void for_each(FunctionRef<void(std::size_t, std::size_t, std::size_t)> work) const {
    for_each_item(options_->executor, count(), [&](std::size_t morsel, Scratch& /*scratch*/) {
      work(morsel, morsel * size_, std::min(rows_, (morsel + 1) * size_));
    });
  }

 private:
  std::size_t rows_;
  std::size_t size_;
  const Options* options_;
};

// Rows that can have a match. Words are widened to 8 bytes, and padded to a multiple of 8 rows.
struct Rows {
  std::size_t size;
  const std::byte* words;
  const std::uint32_t* values;

  std::uint64_t word(std::size_t row) const { return load<std::uint64_t>(words + 8 * row); }
};

class Input;
struct HotKey;
struct TupleArray;

// What a build does only for records: see record_work.hpp. Keys that are words have none, and so compile none of it.
struct RecordWork {
  void (*pack)(Input& input);
  void (*copy_and_hash)(Input& input);
  void (*read_words)(const Input& input, std::size_t first, KeyBatch& words);
  void (*confirm_hot_keys)(const Input& input, Rows rows, const HotKey* hot_keys, std::uint32_t* found);
  void (*confirm_repeats)(const Input& input, const TupleArray& rows, RowList open, std::uint32_t* found);
  void (*copy_long_strings)(const Input& input, TableMemory& table);
};

class Input {
 public:
  Input(const KeySource& key_source, const KeyForm& given_form, const RecordWork* work, const PayloadSource& source,
        const Options& build_options)
      : keys(key_source),
        key_form(given_form),
        form(given_form),
        record_work(work),
        options(build_options),
        size(keys.size()),
        morsels(size, options),
        payload_bytes(source.bytes),
        are_positions(source.are_positions),
        payloads_(source) {
    check_row_count(size, "build");
    if (form.can_be_packed()) record_work->pack(*this);
    // Runs are numbered from the greatest payload up, and there are at most size / 2 of them. A payload of 4 bytes can
    // be its tuple's value only if that many numbers are left.
    payload_limit = payload_bytes == 4 ? find_payload_limit() : no_row;
    has_payload_array = payload_limit + size / 2 > overflowed && !(are_positions && payload_bytes == 4);
    if (has_payload_array) copy_payloads();
  }

  // Starts an attempt at the build.
  void start(std::uint64_t hash_seed) {
    seed = hash_seed;
    word_bytes = form.has_records() ? 4 : form.word_bytes;
    is_range = false;
    range_low_ = 0;
    if (form.has_records()) record_work->copy_and_hash(*this);
  }

  // From now on, a row's word is its offset from `low`, which fits 4 bytes.
  void map_by_range(std::uint64_t low) {
    range_low_ = low;
    word_bytes = 4;
    is_range = true;
  }

  std::byte* record(std::uint32_t position) const { return records.data() + position * form.record.stride(); }
  std::uint64_t word_mask() const { return low_bits(8 * (form.has_records() ? 4 : form.word_bytes)); }

  // Calls visit(rows) for the rows among some positions, a batch at a time.
  [[gnu::noinline]] void for_each_batch(std::size_t first, std::size_t end, bool reads_values,
                                        FunctionRef<void(const Rows&)> visit) const {
    BatchArray<std::uint64_t> words;
    BatchArray<std::uint32_t> values;
    while (first < end) {
      check_not_cancelled(options);
      KeyBatch batch(form.has_records() ? hash_form : form, end - first, options.memory);
      if (key_form.has_records()) {
        record_work->read_words(*this, first, batch);
      } else {
        keys.read(first, batch);
      }
      if (reads_values) read_values(first, batch.size, values.data());
      Rows rows{batch.size, batch.keys(), values.data()};
      if (batch.form.word_bytes == 4 || is_range || !batch.unmatchable.empty()) {
        widen(batch, words.data());
        rows.words = bytes_of(words.data());
        if (!batch.unmatchable.empty()) {
          rows.size = remove_unmatchable(batch, words.data(), reads_values ? values.data() : nullptr);
        }
        std::memset(&words[rows.size], 0, simd_width * sizeof words[0]);
      }
      if (rows.size != 0) visit(rows);
      first += batch.size;
    }
  }

  // Gives the codes and tag indices of up to a batch of words, by which they are placed.
  [[gnu::noinline]] void hash(const std::byte* words, std::size_t count, std::uint32_t* codes,
                              std::uint32_t* tag_indices) const {
    BatchArray<std::uint64_t> user_hashes;
    if (!form.has_records() && form.hash_source == HashSource::hasher) {
      hash_with_user_code(form, words, 8, count, {}, seed, codes);
      for (std::size_t i = 0; i < round_up(count, simd_width); ++i) user_hashes[i] = i < count ? codes[i] : 0;
      words = bytes_of(user_hashes.data());
    }
    run_kernel(options.instruction_set, [=, hash = WordHash(seed)](auto isa) JOINERY_INLINE {
      for (std::size_t i = 0; i < count; i += simd_width) {
        hash_eight<std::uint64_t>(isa, hash, words + 8 * i, codes + i, tag_indices + i);
      }
    });
  }

  void read_payloads(std::size_t first, std::size_t count, std::uint32_t* values) const {
    if (has_payload_array) return count_up(low_half(first), count, values);
    payloads_.read(first, count, bytes_of(values));
  }

  const KeySource& keys;
  const KeyForm key_form;
  KeyForm form;  // of what the table maps: the keys, or their packed words
  const RecordWork* const record_work;
  const Options& options;
  const std::size_t size;
  const Morsels morsels;
  const std::size_t payload_bytes;
  const bool are_positions;
  bool has_payload_array = false;
  std::uint64_t payload_limit = 0;  // above all payloads, or with a payload array, above its indices
  Buffer<std::byte> payloads;

  // Of the present attempt.
  std::uint64_t seed = 0;
  std::size_t word_bytes = 0;
  bool is_range = false;

  // For records: how they are packed, or else their copies.
  Buffer<PackedField> packing;
  Buffer<std::byte> records;  // each with its payload, or the payload's index
  Buffer<std::uint32_t> record_hashes;
  Buffer<std::uint8_t> has_record;  // a bit for each position

 private:
  static constexpr KeyForm hash_form{.word_bytes = 4};

  std::uint64_t find_payload_limit() const {
    if (payloads_.limit != PayloadSource::unknown_limit) return payloads_.limit;
    std::atomic<std::uint32_t> greatest = 0;
    morsels.for_each([&](std::size_t /*morsel*/, std::size_t first, std::size_t end) {
      BatchArray<std::uint32_t> values;
      std::uint32_t bits = 0;  // the bits of them all are a bound too, and cheaper than their maximum
      for (; first < end; first += batch_rows) {
        const std::size_t count = std::min(batch_rows, end - first);
        payloads_.read(first, count, bytes_of(values.data()));
        bits |= or_of_rows(count, [&values](std::size_t i) { return values[i]; });
      }
      greatest |= bits;
    });
    return std::uint64_t{greatest} + 1;
  }

  void copy_payloads() {
    payload_limit = size;
    payloads = Buffer<std::byte>(size * payload_bytes + payload_padding, options.memory);
    std::memset(payloads.end() - payload_padding, 0, payload_padding);
    morsels.for_each([this](std::size_t /*morsel*/, std::size_t first, std::size_t end) {
      payloads_.read(first, end - first, &payloads[first * payload_bytes]);
    });
  }

  void read_values(std::size_t first, std::size_t count, std::uint32_t* values) const {
    if (form.has_records()) return count_up(low_half(first), count, values);
    read_payloads(first, count, values);
  }

  void widen(const KeyBatch& batch, std::uint64_t* words) const {
    const std::byte* const narrow = batch.keys();
    const std::uint64_t low = range_low_;
    if (batch.form.word_bytes == 4) {
      for_each_row(batch.size, [=](std::size_t i) { words[i] = load<std::uint32_t>(narrow + 4 * i) - low_half(low); });
    } else {
      for_each_row(batch.size, [=](std::size_t i) { words[i] = load<std::uint64_t>(narrow + 8 * i) - low; });
    }
  }

  static std::size_t remove_unmatchable(const KeyBatch& batch, std::uint64_t* words, std::uint32_t* values) {
    std::size_t kept = 0;
    for (std::size_t i = 0; i < batch.size; ++i) {
      words[kept] = words[i];
      if (values != nullptr) values[kept] = values[i];
      kept += batch.unmatchable.contains(i) ? 0U : 1U;
    }
    return kept;
  }

  const PayloadSource& payloads_;
  std::uint64_t range_low_ = 0;
};

}  // namespace joinery::detail
