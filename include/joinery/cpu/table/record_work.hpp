// What a build does only for keys that are records. Rows with one hash have one key only if their records are equal.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include <joinery/cpu/table/packing.hpp>
#include <joinery/cpu/table/survey.hpp>

namespace joinery::detail {

// For debug builds. It looks at most of the equal keys within one batch.
inline bool engine_hashes_agree(const KeyBatch& batch) {
  if (batch.form.hash_source != HashSource::engine) return true;
  const RecordShape shape = batch.form.record;
  BatchArray<std::uint32_t> last_rows;
  last_rows.fill(no_row);
  for (std::uint32_t row = 0; row < batch.size; ++row) {
    if (batch.unmatchable.contains(row)) continue;
    const std::uint32_t cell = shape.hash({batch.key(row)}, DefaultHasher::start(0)) % batch_rows;
    const std::uint32_t other = std::exchange(last_rows[cell], row);
    const bool is_repeat = other != no_row && shape.equal({batch.key(other)}, {batch.key(row)});
    if (is_repeat && batch.hashes[other] != batch.hashes[row]) return false;
  }
  return true;
}

// A key that does not equal itself, like a struct that holds a NaN, matches nothing.
inline void find_keys_unequal_to_themselves(KeyBatch& batch) {
  for (std::size_t i = 0; i < batch.size; ++i) {
    if (!batch.unmatchable.contains(i) && !batch.form.equal({batch.key(i)}, {batch.key(i)})) {
      batch.unmatchable.insert(i);
    }
  }
}

// Returns the number of records copied.
inline std::size_t copy_batch_of_records(const Input& input, std::size_t first, std::size_t end) {
  check_not_cancelled(input.options);
  const std::size_t stride = input.form.stride();
  KeyBatch batch(input.form, end - first, input.options.memory);
  input.keys.read(first, batch);
  if (input.form.user_equal != nullptr) find_keys_unequal_to_themselves(batch);
  assert(engine_hashes_agree(batch) && "joinery: with_hashes() needs equal hashes for equal keys");
  hash_records(batch, input.seed);
  std::memcpy(&input.record_hashes[first], batch.hashes.data(), batch.size * sizeof batch.hashes[0]);
  for (std::size_t i = 0; i < batch.size; i += 8) {
    input.has_record[(first + i) / 8] = ~batch.unmatchable.eight_from(i) & 0xff;
  }

  std::byte* const copies = input.record(low_half(first));
  std::memcpy(copies, batch.keys(), batch.size * stride);
  BatchArray<std::uint32_t> values;
  input.read_payloads(first, batch.size, values.data());
  copy_values({bytes_of(values.data()), 4}, {0, batch.size}, 4, {copies + input.form.record.key_bytes(), stride});
  batch.unmatchable.for_each([=](std::size_t i) { std::memset(copies + i * stride, 0, stride); });
  return batch.size;
}

inline void copy_and_hash_records(Input& input) {
  if (input.records.size() == 0) {
    input.records = Buffer<std::byte>(input.size * input.form.stride(), input.options.memory);
    input.record_hashes = Buffer<std::uint32_t>(input.size, input.options.memory);
    input.has_record = Buffer<std::uint8_t>(ceil_div(input.size, 8), input.options.memory);
  }
  input.morsels.for_each([&input](std::size_t /*morsel*/, std::size_t first, std::size_t end) {
    while (first < end) first += copy_batch_of_records(input, first, end);
  });
}

// Fills an empty batch with packed words, or with hashes.
inline void read_words_of_records(const Input& input, std::size_t first, KeyBatch& words) {
  if (input.packing.size() != 0) return read_packed_words(input, first, words);
  find_nulls({input.has_record.data()}, {first, words.wanted()}, 0, words.unmatchable);
  words.append_normalised(&input.record_hashes[first], words.wanted());
}

// Row i has the hash of hot key found[i], counted from 1. That becomes 0 if the records differ.
inline void confirm_hot_keys(const Input& input, const Rows rows, const HotKey* hot_keys, std::uint32_t* found) {
  for (std::size_t i = 0; i < rows.size; ++i) {
    if (found[i] == 0) continue;
    if (!input.form.equal({input.record(rows.values[i])}, {input.record(hot_keys[found[i] - 1].value)})) found[i] = 0;
  }
}

// Row open[i] has the hash of row found[i], unless that is no_row. It becomes no_row if the records differ.
inline void confirm_repeats(const Input& input, const TupleArray& rows, const RowList open, std::uint32_t* found) {
  const auto record_of = [&](std::size_t row) { return input.record(rows.value(row)); };
  BatchArray<std::uint32_t> repeats;
  for (std::size_t first = 0; first < open.count; first += batch_rows) {
    std::size_t count = 0;
    for (std::size_t i = first, end = std::min(open.count, first + batch_rows); i < end; ++i) {
      repeats[count] = low_half(i);
      count += std::size_t{found[i] != open[i]} & std::size_t{found[i] != no_row};
    }
    for_each_prefetched(
        count,
        [&](std::size_t repeat) {
          prefetch(record_of(open[repeats[repeat]]));
          prefetch(record_of(found[repeats[repeat]]));
        },
        [&](std::size_t repeat) {
          const std::size_t i = repeats[repeat];
          if (!input.form.equal({record_of(open[i])}, {record_of(found[i])})) found[i] = no_row;
        });
  }
}

// Until now the records have borrowed their long strings.
inline void copy_long_strings(const Input& input, TableMemory& table) {
  const RecordShape shape = input.form.record;
  const StridedOutput records{table.writable(Part::records), shape.stride()};
  const Morsels morsels(table.layout.bytes(Part::records) / shape.stride(), input.options);
  const Buffer<std::size_t> starts(morsels.count(), input.options.memory);
  morsels.for_each([&](std::size_t morsel, std::size_t first, std::size_t end) {
    std::size_t bytes = 0;
    for (; first < end; ++first) {
      shape.for_each_long_string(records[first], [&](const std::byte* field) { bytes += read_string(field, 0).size; });
    }
    starts[morsel] = bytes;
  });
  std::size_t total = 0;
  for (std::size_t& start : starts) total += std::exchange(start, total);
  if (total == 0) return;
  table.adopt(Part::heap, Block(total, input.options.memory));
  morsels.for_each([&, heap = table.writable(Part::heap)](std::size_t morsel, std::size_t first, std::size_t end) {
    std::byte* next = heap + starts[morsel];
    const auto fetch = [](const std::byte* field) { prefetch(read_string(field, 0).data); };
    const auto move = [&](std::byte* field) {
      move_string(field, std::exchange(next, next + read_string(field, 0).size), address_of(heap));
    };
    for_each_prefetched(
        end - first, [&](std::size_t i) { shape.for_each_long_string(records[first + i], fetch); },
        [&](std::size_t i) { shape.for_each_long_string(records[first + i], move); });
  });
}

inline constexpr RecordWork work_for_records{pack_if_narrow,   copy_and_hash_records, read_words_of_records,
                                             confirm_hot_keys, confirm_repeats,       copy_long_strings};

}  // namespace joinery::detail
