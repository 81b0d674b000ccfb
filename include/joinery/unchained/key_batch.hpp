// Reads a window of any column into the one form that the build and the probe work on.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include <joinery/core/columns.hpp>
#include <joinery/core/runtime_columns.hpp>
#include <joinery/host/chunks.hpp>
#include <joinery/host/selection.hpp>
#include <joinery/unchained/lookahead.hpp>
#include <joinery/unchained/runtime_keys.hpp>

namespace joinery::detail {

// The leads of a batch, side by side and readable to the end of the last vector.
template <class Lead>
class Leads {
 public:
  JOINERY_INLINE const std::byte* data() const {
    return borrowed_ != nullptr ? borrowed_ : reinterpret_cast<const std::byte*>(copies_.data());
  }
  JOINERY_INLINE Lead operator[](std::size_t index) const { return at(data(), index); }
  JOINERY_INLINE static Lead at(const std::byte* data, std::size_t index) {
    return load<Lead>(data + index * sizeof(Lead));
  }

  // Borrows whole vectors, and copies otherwise.
  void assign(const void* leads, std::size_t count) {
    if (count % lanes == 0) {
      borrowed_ = static_cast<const std::byte*>(leads);
      return;
    }
    std::memcpy(copies_.data(), leads, count * sizeof(Lead));
    seal(count);
  }

  // To fill by hand, and then seal.
  Lead* copies() { return copies_.data(); }
  void seal(std::size_t count) {
    borrowed_ = nullptr;
    if (count != 0) std::fill(&copies_[count], &copies_[round_up(count, lanes)], copies_[count - 1]);
  }

 private:
  const std::byte* borrowed_ = nullptr;
  BatchArray<Lead> copies_;
};

// The keys of a window that are not null.
template <class Format>
struct KeyBatch {
  using Lead = typename Format::Lead;
  using Policy = typename Format::Policy;

  std::size_t first = 0;   // the window's first position in its column
  std::size_t window = 0;  // the positions in it
  std::size_t size = 0;    // the keys

  Leads<Lead> leads;
  Uninitialized<typename Format::Normal, Format::key_leads ? 1 : batch_rows> normals;
  Lookahead lookahead;

  // Set where size < window.
  BatchBits valid;
  Selection offsets;

  // Reads up to `count` positions, at most batch_rows, and stops early at the end of a chunk.
  template <Column Keys>
  void read(const Policy& policy, const Keys& column, std::size_t from, std::size_t count) {
    if constexpr (is_instance<Keys, ChunkedColumn>) {
      const auto [chunk, row] = column.place(from);
      read(policy, chunk, row, std::min(count, chunk.size() - row));
    } else if constexpr (std::same_as<Keys, RowColumn<StringRef>>) {
      const AnyColumn& field = column.fields().front();
      const auto read_as = [&]<class Offset>(Offset) {
        const std::span offsets_of_rows(static_cast<const Offset*>(field.values), field.rows + 1);
        read(policy,
             StringColumn(offsets_of_rows, std::string_view(field.bytes), field.validity.bits, field.validity.offset),
             from, count);
      };
      if (!is_string_column(field)) {
        read_window(policy, column, from, count);
      } else {
        field.layout == AnyColumn::Layout::offsets32 ? read_as(std::uint32_t{}) : read_as(std::uint64_t{});
      }
    } else {
      read_window(policy, column, from, count);
    }
    first = from;
  }

 private:
  template <Column Keys>
  void read_window(const Policy& policy, const Keys& column, std::size_t from, std::size_t count) {
    size = window = count;
    if (column.may_have_nulls()) find_valid_rows(column, from);
    lookahead.clear();
    lookahead.follow(column, from + window);
    if (const std::byte* const array = array_of_leads(column); array != nullptr && size == window) {
      return leads.assign(array + from * sizeof(Lead), size);
    }
    if constexpr (is_instance<Keys, RowColumn> && Format::key_leads) {
      Lead* const copies = leads.copies();
      pack_window(column, from, window, copies);
      for (std::size_t i = 0; size != window && i < size; ++i) copies[i] = copies[offsets[i]];
    } else {
      read_each_key(policy, column, from);
    }
    leads.seal(size);
  }

  // The column's own memory, if its keys are their leads.
  template <Column Keys>
  static const std::byte* array_of_leads(const Keys& column) {
    using Key = typename Keys::key_type;
    if constexpr (Format::key_leads && is_instance<Keys, RowColumn>) {
      const AnyColumn& field = column.fields().front();
      const bool is_array = column.field_count() == 1 && field.width == sizeof(Lead) && is_integer_array(field);
      return is_array ? static_cast<const std::byte*>(field.values) : nullptr;
    } else if constexpr (Format::key_leads && is_instance<Keys, KeyColumn> && sizeof(Key) == sizeof(Lead) &&
                         (NarrowInteger<Key> || WideInteger<Key>)) {
      return reinterpret_cast<const std::byte*>(column.keys());
    } else {
      return nullptr;
    }
  }

  template <Column Keys>
  void find_valid_rows(const Keys& column, std::size_t from) {
    bool all_valid = true;
    for (std::size_t done = 0; done < window; done += 64) {
      const std::size_t count = std::min<std::size_t>(64, window - done);
      valid[done / 64] = detail::valid_bits(column, from + done, count);
      all_valid = all_valid && valid[done / 64] == low_bits(count);
    }
    if (!all_valid) size = select_bits(valid, window, true, offsets);
  }

  template <Column Keys>
  [[gnu::flatten]] void read_each_key(const Policy policy, const Keys column, std::size_t from) {
    Lead* const copies = leads.copies();
    const std::size_t count = size;
    const auto read_key = [&](std::size_t i, std::size_t row) JOINERY_INLINE {
      const auto& key = column[row];
      copies[i] = Format::lead_of(policy, key);
      if constexpr (!Format::key_leads) normals[i] = Policy::normalize(key);
    };
    if (count != window) {
      for (std::size_t i = 0; i < count; ++i) read_key(i, from + offsets[i]);
    } else if constexpr (Format::key_leads && Word<Lead>) {
      for_each_row(count, [&](std::size_t i) JOINERY_INLINE { read_key(i, from + i); });
    } else {
      for (std::size_t i = 0; i < count; ++i) read_key(i, from + i);
    }
  }
};

}  // namespace joinery::detail
