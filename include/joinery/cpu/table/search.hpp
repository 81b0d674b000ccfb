// Gives each key of a batch its value in a table, or no_row. Each key type names only the search it needs.
#pragma once

#include <cstddef>
#include <cstdint>

#include <joinery/cpu/table/packing.hpp>
#include <joinery/cpu/table/search_lines.hpp>
#include <joinery/cpu/table/search_range.hpp>

namespace joinery::detail {

// For a table that is not empty. `values` is padded to a multiple of 8 rows.
using Search = void (*)(InstructionSet set, const Layout& layout, KeyBatch& batch, std::uint32_t* values);

inline void clear_unmatchable(const KeyBatch& batch, std::uint32_t* values) {
  batch.unmatchable.for_each([values](std::size_t row) { values[row] = no_row; });
}

template <class Word>
[[gnu::noinline]] void search_by_user_hashes(InstructionSet set, const Layout& layout, KeyBatch& batch,
                                             std::uint32_t* values) {
  hash_with_user_code(batch.form, batch.keys(), sizeof(Word), batch.size, batch.unmatchable, layout.hash_seed,
                      batch.hashes.data());
  BatchArray<Word> hashed{};
  for (std::size_t i = 0; i < batch.size; ++i) hashed[i] = batch.hashes[i];
  LineSearch<Word>(set, layout, batch.keys(), bytes_of(hashed.data()), values).run(batch.size);
}

template <class Word>
[[gnu::noinline]] void search_by_library_hashes(InstructionSet set, const Layout& layout, const std::byte* words,
                                                std::size_t count, std::uint32_t* values) {
  if (layout.kind == LayoutKind::by_range) return search_range<Word>(set, layout, words, count, values);
  LineSearch<Word>(set, layout, words, words, values).run(count);
}

template <class Word, bool may_use_hasher>
void search_words(InstructionSet set, const Layout& layout, KeyBatch& batch, std::uint32_t* values) {
  if (may_use_hasher && layout.hash_source == HashSource::hasher && layout.kind != LayoutKind::by_range) {
    if constexpr (may_use_hasher) search_by_user_hashes<Word>(set, layout, batch, values);
  } else {
    search_by_library_hashes<Word>(set, layout, batch.keys(), batch.size, values);
  }
  clear_unmatchable(batch, values);
}

// One key's value, given its hash and is_equal(record).
template <class IsEqual>
JOINERY_INLINE inline std::uint32_t search_record(const Layout& layout, RecordShape shape, std::uint32_t hash,
                                                  const IsEqual& is_equal) {
  const auto accepts = [&](std::uint32_t index) { return is_equal(layout.record(index, shape.stride())); };
  const std::uint32_t index = search_hashed(layout, hash, WordHash(layout.hash_seed)(hash), accepts);
  return index == no_row ? no_row : value_in(layout.record(index, shape.stride()), shape);
}

// Compares the keys with the records that their hashes have led to.
class RecordCheck {
 public:
  RecordCheck(InstructionSet set, const Layout& layout, const KeyBatch& batch, std::uint32_t* values)
      : layout_(layout),
        batch_(batch),
        values_(values),
        count_(select_rows(set, values, batch.size, {no_row, false}, 0, rows_.data(), indices_.data())) {}

  void run() {
    const KeyForm& form = batch_.form;
    if (layout_.bytes(Part::records) + layout_.bytes(Part::heap) > cached_bytes) prefetch_records();
    if (form.user_equal != nullptr) {
      return compare(form.record, [&form](Record a, Record b) { return form.equal(a, b); });
    }
    specialise(form.record, [this](RecordShape shape) JOINERY_INLINE {
      compare(shape, [shape](Record a, Record b) JOINERY_INLINE { return shape.equal(a, b); });
    });
  }

 private:
  // A batch's records and strings fit L2, so all can be fetched before the first is compared.
  void prefetch_records() const {
    const RecordShape shape = batch_.form.record;
    const auto fetch = [](const void* first, std::size_t bytes) JOINERY_INLINE {
      prefetch(first);
      prefetch(first, bytes - 1);
    };
    for (std::size_t i = 0; i < count_; ++i) fetch(layout_.record(indices_[i], shape.stride()).bytes, shape.stride());
    if (!layout_.has(Part::heap)) return;
    for (std::size_t i = 0; i < count_; ++i) {
      const Record record = layout_.record(indices_[i], shape.stride());
      shape.for_each_long_string(record.bytes, [&](const std::byte* field) JOINERY_INLINE {
        fetch(read_string(field, record.heap).data, read_string(field, record.heap).size);
      });
    }
  }

  template <class Equal>
  JOINERY_INLINE void compare(const RecordShape shape, const Equal& equal) const {
    const Record first = layout_.record(0, 0);
    const std::byte* const keys = batch_.keys();
    std::uint32_t* const values = values_;
    for (std::size_t i = 0, count = count_; i < count; ++i) {
      const std::size_t row = rows_[i];
      const Record record{first.bytes + indices_[i] * shape.stride(), first.heap};
      values[row] = equal({keys + row * shape.stride()}, record) ? value_in(record, shape) : search_further(row);
    }
  }

  // Another key has the same hash.
  [[gnu::noinline, gnu::cold]] std::uint32_t search_further(std::size_t row) const {
    const auto is_equal = [&](Record record) { return batch_.form.equal({batch_.key(row)}, record); };
    return search_record(layout_, batch_.form.record, batch_.hashes[row], is_equal);
  }

  const Layout& layout_;
  const KeyBatch& batch_;
  std::uint32_t* values_;
  BatchArray<std::uint32_t> rows_;
  BatchArray<std::uint32_t> indices_;
  std::size_t count_;
};

inline void search_records(InstructionSet set, const Layout& layout, KeyBatch& batch, std::uint32_t* values) {
  hash_records(batch, layout.hash_seed);
  std::memset(batch.hashes.data() + batch.size, 0, simd_width * sizeof(std::uint32_t));
  const std::byte* const hashes = bytes_of(batch.hashes.data());
  LineSearch<std::uint32_t>(set, layout, hashes, hashes, values).run(batch.size);
  clear_unmatchable(batch, values);
  RecordCheck(set, layout, batch, values).run();
}

inline void search_packable_records(InstructionSet set, const Layout& layout, KeyBatch& batch, std::uint32_t* values) {
  if (!layout.has(Part::packing)) return search_records(set, layout, batch, values);
  BatchArray<std::uint64_t> words;
  BatchArray<std::uint32_t> outside;
  pack_batch(layout.packing(), batch, bytes_of(words.data()), outside.data());
  std::memset(&words[batch.size], 0, simd_width * sizeof words[0]);
  search_by_library_hashes<std::uint64_t>(set, layout, bytes_of(words.data()), batch.size, values);
  for_each_row(batch.size, [values, &outside](std::size_t i) { values[i] |= outside[i]; });
  clear_unmatchable(batch, values);
}

// For run-time columns.
inline void search_any_keys(InstructionSet set, const Layout& layout, KeyBatch& batch, std::uint32_t* values) {
  if (batch.form.has_records()) return search_packable_records(set, layout, batch, values);
  if (batch.form.word_bytes == 4) return search_words<std::uint32_t, false>(set, layout, batch, values);
  search_words<std::uint64_t, false>(set, layout, batch, values);
}

}  // namespace joinery::detail
