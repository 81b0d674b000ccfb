// What three-valued IN keeps of its build side, to find the rows that compare as unknown with a probe row.
// core/null_index.hpp has the search for keys of several fields.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <joinery/cpu/join/null_index.hpp>
#include <joinery/cpu/runtime/function_ref.hpp>
#include <joinery/cpu/runtime/options.hpp>
#include <joinery/cpu/table/layout.hpp>

namespace joinery::detail {

// How far the search for one probe row has come.
struct UnknownSearch {
  std::size_t position;
  bool is_unmatchable;  // it has a null, or a value that the build's types cannot hold
  std::uint32_t group = 0;
  std::uint32_t candidate = 0;
  bool is_done = false;
};

// Room for build rows, and the work that finding them has taken.
struct UnknownRows {
  std::uint32_t* rows;
  std::size_t room;
  std::size_t size = 0;
  std::size_t work = 0;
};

class NullRows {
 public:
  [[gnu::noinline]] NullRows(std::size_t rows, const KeyForm& form, const Options& options)
      : form_(form), options_(options), memory_(options.memory), size_(rows), null_rows_(memory_) {}
  [[gnu::noinline]] ~NullRows() = default;

  // Two functions, so that keys of one field do not compile the second.
  [[gnu::noinline]] void read_one_field(const KeySource& keys) {
    for_each_batch(keys, [&](std::size_t first, const KeyBatch& batch) {
      batch.unmatchable.for_each([&](std::size_t i) { null_rows_.push_back(low_half(first + i)); });
    });
    has_wholly_null_row_ = !null_rows_.empty();
  }

  [[gnu::noinline]] void read_fields(const KeySource& keys) {
    if (form_.field_count <= 1) return read_one_field(keys);
    find_ = &NullRows::find_in_index;
    copies_ = {&form_, unpredictable_seed(), Buffer<std::byte>(size_ * form_.stride(), memory_), {}, {}};
    for_each_batch(keys, [&](std::size_t first, const KeyBatch& batch) {
      std::memcpy(&copies_.keys[first * form_.stride()], batch.keys(), batch.size * form_.stride());
      batch.unmatchable.for_each([&](std::size_t i) { copy_null_row(keys, first + i); });
    });
    if (form_.record.strings != 0) copy_long_strings();
  }

  std::size_t bytes() const {
    return null_rows_.bytes() + copies_.keys.bytes() + copies_.strings.bytes() + copies_.patterns.bytes() +
           of_null_rows_.bytes() + of_all_rows_.bytes();
  }

  bool has_nulls() const { return !null_rows_.empty(); }
  bool has_wholly_null_row() const { return has_wholly_null_row_; }

  // Goes on until it has filled the room, is done, or has done a call's work. The build side has rows.
  void find(const KeySource& probe, UnknownSearch& search, UnknownRows& found) const {
    (this->*find_)(probe, search, found);
  }

 private:
  void for_each_batch(const KeySource& keys, FunctionRef<void(std::size_t, const KeyBatch&)> visit) const {
    for (std::size_t first = 0; first < size_;) {
      check_not_cancelled(options_);
      KeyBatch batch(form_, size_ - first, memory_);
      keys.read(first, batch);
      visit(std::exchange(first, first + batch.size), batch);
    }
  }

  void copy_null_row(const KeySource& keys, std::size_t row) {
    if (null_rows_.empty()) copies_.patterns = Buffer<NullPattern>::zeroed(size_, memory_);
    null_rows_.push_back(low_half(row));
    KeyBatch one(form_, 1, memory_);
    copies_.patterns[row] = keys.read_fields(row, one).null;
    std::memcpy(&copies_.keys[row * form_.stride()], one.keys(), form_.stride());
    has_wholly_null_row_ = has_wholly_null_row_ || copies_.patterns[row] == low_bits(form_.field_count);
  }

  void copy_long_strings() {
    const auto for_each_string = [this](FunctionRef<void(std::byte*)> visit) {
      for (std::size_t row = 0; row < size_; ++row) {
        form_.record.for_each_long_string(&copies_.keys[row * form_.stride()], visit);
      }
    };
    std::size_t bytes = 0;
    for_each_string([&](std::byte* field) { bytes += read_string(field, 0).size; });
    copies_.strings = Buffer<std::byte>(bytes, memory_);
    std::byte* next = copies_.strings.data();
    for_each_string(
        [&](std::byte* field) { move_string(field, std::exchange(next, next + read_string(field, 0).size), 0); });
  }

  // A probe row with a null may meet any build row, and one without only those that have a null.
  RowList rows_to_meet(bool has_null) const {
    return has_null ? RowList{0, size_} : RowList{0, null_rows_.size(), null_rows_.begin()};
  }

  void find_in_list(const KeySource& probe, UnknownSearch& search, UnknownRows& found) const {
    KeyBatch one(form_, 1, memory_);
    const RowList rows = rows_to_meet(search.is_unmatchable && probe.read_fields(search.position, one).null != 0);
    while (search.candidate < rows.count && found.size < found.room) {
      found.rows[found.size++] = low_half(rows[search.candidate++]);
    }
    search.is_done = search.candidate == rows.count;
  }

  void find_in_index(const KeySource& probe, UnknownSearch& search, UnknownRows& found) const {
    KeyBatch one(form_, 1, memory_);
    const MissingFields missing = probe.read_fields(search.position, one);
    if (missing.null == low_bits(form_.field_count)) return find_in_list(probe, search, found);
    LazyNullIndex& lazy = missing.null != 0 ? of_all_rows_ : of_null_rows_;
    search.is_done = missing.null == 0 && !has_nulls();
    if (search.is_done) return;
    const RowList rows = rows_to_meet(missing.null != 0);
    if (!lazy.is_ready()) {
      found.work += work_per_call;
      return lazy.advance(copies_, rows);
    }
    const NullIndex index = lazy.index();
    std::array<std::uint32_t, max_key_columns> hashes;
    copies_.hash_fields(one.keys(), missing.null | missing.out_of_range, hashes.data());
    const NullPattern absent = missing.out_of_range | lazy.absent_fields(hashes.data(), missing.null);
    found.work += 8 * form_.field_count;
    for (; search.group < lazy.group_count(); ++search.group, search.candidate = 0) {
      if (++found.work > work_per_call) return;
      const NullGroup& group = lazy.group(search.group);
      if ((absent & ~group.pattern) != 0) continue;  // such a value equals none of the group's
      found.work += 16;
      const UnknownCandidates candidates = index.candidates(group, missing.null, hashes.data());
      for (; search.candidate < candidates.size; ++search.candidate) {
        if (found.size == found.room || ++found.work > work_per_call) return;
        const std::uint32_t indexed = candidates.rows[search.candidate];
        if (!index.has_hashes(indexed, hashes.data(), candidates.ignored)) continue;
        if (copies_.are_equal_without(candidates.ignored, one.keys(), copies_.key(rows[indexed]))) {
          found.rows[found.size++] = low_half(rows[indexed]);
        }
      }
    }
    search.is_done = true;
  }

  const KeyForm& form_;
  const Options& options_;
  std::pmr::memory_resource* memory_;
  std::size_t size_;
  List<std::uint32_t> null_rows_;
  bool has_wholly_null_row_ = false;
  void (NullRows::*find_)(const KeySource&, UnknownSearch&, UnknownRows&) const = &NullRows::find_in_list;

  CopiedRows copies_;
  mutable LazyNullIndex of_null_rows_{memory_};
  mutable LazyNullIndex of_all_rows_{memory_};
};

}  // namespace joinery::detail
