// The rows that a builder has been given, as normalised keys. To the build they are one more column.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include <joinery/cpu/keys/chunks.hpp>
#include <joinery/cpu/keys/common_types.hpp>
#include <joinery/cpu/keys/runtime_keys.hpp>
#include <joinery/cpu/table/input.hpp>

namespace joinery::detail {

// Rows that one collector has added, with no other's between them.
struct Segment {
  std::uint64_t ticket;  // orders the segments of all collectors
  const KeyForm* form;
  std::byte* keys;  // a record's last 4 bytes hold the engine's hash
  std::byte* payloads;
  std::uint32_t rows;
  std::uint32_t capacity;
  std::size_t end = 0;  // once all are in order: the rows in this segment and before it

  // For keys that are words.
  std::int64_t word(std::size_t row) const {
    return form->word_bytes == 4 ? load<std::int32_t>(keys + 4 * row) : load<std::int64_t>(keys + 8 * row);
  }
};

template <class Word>
bool words_ascend(const std::byte* words, std::size_t count) {
  const auto word = [words](std::size_t i) JOINERY_INLINE { return load<Word>(words + i * sizeof(Word)); };
  return count == 0 || !any_row(count - 1, [word](std::size_t i) JOINERY_INLINE { return word(i) >= word(i + 1); });
}

// One worker's rows.
class Collection {
 public:
  Collection(std::atomic<std::uint64_t>& tickets, std::pmr::memory_resource* memory)
      : tickets_(tickets), arena_(memory), segments_(memory) {}

  std::size_t size() const { return rows_; }
  const List<Segment>& segments() const { return segments_; }
  const KeyForm* form() const { return form_; }
  bool keys_ascend_in_each_segment() const { return ascends_; }

  // For the rows that are added from now on. The form's types are copied.
  void set_form(KeyForm form) {
    auto* const types = reinterpret_cast<FieldType*>(arena_.allocate(form.types.size_bytes()));
    for (std::size_t i = 0; i < form.types.size(); ++i) new (types + i) FieldType(form.types[i]);
    form.types = {types, form.types.size()};
    form_ = new (arena_.allocate(sizeof form)) KeyForm(form);
  }

  // Copies the rows whose keys are not null. If it throws, it has added none.
  [[gnu::noinline]] void add(const KeySource& keys, const PayloadSource& payloads) {
    check_row_count(rows_ + keys.size(), "build");
    const std::size_t rows_before = rows_;
    try {
      for (std::size_t first = 0; first < keys.size();) {
        KeyBatch batch(*form_, keys.size() - first, arena_.memory());
        keys.read(first, batch);
        add_batch(batch, payloads, first);
        first += batch.size;
      }
    } catch (...) {
      for (; rows_ != rows_before; --rows_) {
        while (segments_.back().rows == 0) segments_.pop_back();
        --segments_.back().rows;
      }
      throw;
    }
  }

 private:
  void add_batch(const KeyBatch& batch, const PayloadSource& payloads, std::size_t first) {
    const std::size_t stride = form_->stride();
    Segment& segment = room_for(batch.size, payloads.bytes);
    const StridedOutput keys{segment.keys + segment.rows * stride, stride};
    const StridedOutput values{segment.payloads + segment.rows * payloads.bytes, payloads.bytes};
    std::memcpy(keys[0], batch.keys(), batch.size * stride);
    payloads.read(first, batch.size, values[0]);
    if (form_->hash_source == HashSource::engine) {
      copy_values({bytes_of(batch.hashes.data()), 4}, {0, batch.size}, 4,
                  {keys[0] + form_->record.key_bytes(), stride});
    }
    const std::size_t kept = batch.unmatchable.empty() ? batch.size : remove_unmatchable(batch, keys, values);
    if (form_->record.strings != 0) copy_long_strings(keys, kept);
    const std::size_t last_old_row = std::max(segment.rows, 1U) - 1;
    segment.rows += low_half(kept);
    rows_ += kept;
    ascends_ = ascends_ && !form_->has_records() && ascends_from(segment, last_old_row);
  }

  static bool ascends_from(const Segment& segment, std::size_t row) {
    const std::byte* const words = segment.keys + row * segment.form->word_bytes;
    if (segment.form->word_bytes == 4) return words_ascend<std::int32_t>(words, segment.rows - row);
    return words_ascend<std::int64_t>(words, segment.rows - row);
  }

  void copy_long_strings(StridedOutput keys, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
      form_->record.for_each_long_string(
          keys[i], [this](std::byte* field) { move_string(field, arena_.allocate(read_string(field, 0).size), 0); });
    }
  }

  static std::size_t remove_unmatchable(const KeyBatch& batch, StridedOutput keys, StridedOutput payloads) {
    BatchArray<std::uint32_t> rows;
    std::size_t kept = 0;
    for (std::uint32_t i = 0; i < batch.size; ++i) {
      rows[kept] = i;
      kept += batch.unmatchable.contains(i) ? 0U : 1U;
    }
    std::size_t unmoved = 0;
    while (unmoved < kept && rows[unmoved] == unmoved) ++unmoved;
    for (const StridedOutput array : {keys, payloads}) {
      copy_values({array.first, array.stride}, {0, kept - unmoved, &rows[unmoved]}, array.stride,
                  {array[unmoved], array.stride});
    }
    return kept;
  }

  // While no other collector adds, segments grow, so that small batches share them. A large batch of sorted keys
  // gets its own, since another collector's keys may belong between it and the last.
  Segment& room_for(std::size_t rows, std::size_t payload_bytes) {
    std::size_t capacity = rows;
    const bool may_share = !ascends_ || rows < batch_rows / 8;
    if (may_share && !segments_.empty() && segments_.back().ticket == tickets_.load(std::memory_order_relaxed)) {
      Segment& last = segments_.back();
      if (last.form == form_ && last.rows + rows <= last.capacity) return last;
      capacity = std::max(rows, std::min(rows_ / 4, 8 * batch_rows) / rows * rows);
    }
    std::byte* const keys = arena_.allocate(capacity * (form_->stride() + payload_bytes));
    segments_.push_back({0, form_, keys, keys + capacity * form_->stride(), 0, low_half(capacity)});
    segments_.back().ticket = tickets_.fetch_add(1, std::memory_order_relaxed) + 1;
    return segments_.back();
  }

  std::atomic<std::uint64_t>& tickets_;
  Arena arena_;
  List<Segment> segments_;
  const KeyForm* form_ = nullptr;
  std::size_t rows_ = 0;
  bool ascends_ = true;
};

// Appends run-time keys that were collected before a later batch widened their types.
[[gnu::noinline]] inline void append_converted(const KeyForm& form, const std::byte* keys, std::size_t count,
                                               KeyBatch& batch) {
  const std::size_t first = batch.size;
  const StridedOutput converted{batch.append(count, true), batch.form.stride()};
  FieldOffsets from(form.record);
  FieldOffsets to(batch.form.record);
  for (std::size_t i = 0; i < form.types.size(); ++i) {
    const FieldType& field = form.types[i];
    const FieldOffset offset = from.next(field);
    // Bytes are read where they lie, since a record borrows its long strings for longer than the batch lives.
    const bool has_fixed_bytes = field.type.has_bytes() && !is_kept_as_string(field.type);
    const StridedInput fields{keys + offset.value, form.stride()};
    std::byte* const values = batch.arena().allocate(count * (has_fixed_bytes ? sizeof(StringRef) : offset.width));
    if (has_fixed_bytes) {
      for (std::size_t row = 0; row < count; ++row) {
        new (values + row * sizeof(StringRef)) StringRef{reinterpret_cast<const char*>(fields[row]), offset.width};
      }
    } else if (offset.width != 0) {
      copy_values(fields, {0, count}, offset.width, {values, offset.width});
    }
    std::array<std::uint8_t, batch_rows / 8> validity{};
    for (std::size_t row = 0; row < count; ++row) {
      if (!field.nulls_equal || keys[row * form.stride() + offset.null_flag] == std::byte{0}) {
        validity[row / 8] |= 1U << row % 8 & 0xff;
      }
    }
    AnyColumn column(field.type, values, count, {validity.data()});
    column.nulls_equal = field.nulls_equal;
    if (is_kept_as_string(field.type)) column.layout = AnyColumn::Layout::pointer_views;
    if (has_fixed_bytes) column.layout = AnyColumn::Layout::string_refs;
    FieldReader(column, {0, count}, batch.form.types[i].type, to.next(batch.form.types[i]), converted)
        .read(first, batch.unmatchable);
  }
}

// The segments of all collectors, in the order in which they were added.
template <bool is_runtime>
class CollectedRows final : public KeySource, public PayloadSource {
 public:
  CollectedRows(std::size_t segments, std::size_t payload_bytes, std::pmr::memory_resource* memory)
      : segments_(Buffer<Segment>::zeroed(segments, memory)) {
    bytes = payload_bytes;
  }

  // Tickets are consecutive, so each names its segment's place.
  void include(const Collection& collection) {
    for (const Segment& segment : collection.segments()) segments_[segment.ticket - 1] = segment;
  }

  // Workers that share the scan of a sorted column interleave its batches. If the keys ascend once the segments are
  // sorted, no key repeats, so their order changes no result, and the build can do without partitioning. A join of
  // such keys is then twice as fast.
  void restore_order_of_sorted_keys() {
    const auto has_rows = [](const Segment& segment) { return segment.rows != 0; };
    Segment* const end = std::partition(segments_.begin(), segments_.end(), has_rows);
    std::sort(segments_.begin(), end, [](const Segment& a, const Segment& b) { return a.word(0) < b.word(0); });
    const auto overlap = [](const Segment& a, const Segment& b) {
      return a.word(a.rows - 1) >= b.word(0) || !have_same_encoding(a.form->types, b.form->types);
    };
    if (std::adjacent_find(segments_.begin(), end, overlap) == end) return;
    std::sort(segments_.begin(), end, [](const Segment& a, const Segment& b) { return a.ticket < b.ticket; });
  }

  void number_rows() {
    for (Segment& segment : segments_) {
      rows_ += segment.rows;
      segment.end = rows_;
    }
  }

  std::size_t size() const override { return rows_; }

  void read(std::size_t first, KeyBatch& batch) const override {
    for_each_segment(first, batch.wanted(), [&](const Segment& segment, std::size_t row, std::size_t count) {
      const KeyForm& form = *segment.form;
      const std::byte* const keys = segment.keys + row * form.stride();
      if (batch.form.hash_source == HashSource::engine) {
        copy_values({keys + form.record.key_bytes(), form.stride()}, {0, count}, 4,
                    {bytes_of(&batch.hashes[batch.size]), 4});
      }
      if constexpr (is_runtime) {
        if (!have_same_encoding(form.types, batch.form.types)) return append_converted(form, keys, count, batch);
      }
      batch.append_normalised(keys, count);
    });
  }

  void read(std::size_t first, std::size_t count, std::byte* payloads) const override {
    for_each_segment(first, count, [&](const Segment& segment, std::size_t row, std::size_t rows) {
      std::memcpy(std::exchange(payloads, payloads + rows * bytes), segment.payloads + row * bytes, rows * bytes);
    });
  }

 private:
  void for_each_segment(std::size_t first, std::size_t count,
                        FunctionRef<void(const Segment&, std::size_t, std::size_t)> visit) const {
    for (const Segment* segment = &first_ending_after(segments_.data(), segments_.size(), first); count != 0;
         ++segment) {
      const std::size_t rows = std::min(count, segment->end - first);
      if (rows != 0) visit(*segment, first - (segment->end - segment->rows), rows);
      first += rows;
      count -= rows;
    }
  }

  Buffer<Segment> segments_;
  std::size_t rows_ = 0;
};

}  // namespace joinery::detail
