// The input of a build: pieces of borrowed columns, or of tuples that are already collected.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include <joinery/host/options.hpp>
#include <joinery/unchained/lead_vectors.hpp>
#include <joinery/unchained/tuple_format.hpp>

namespace joinery::detail {

// Up to batch_rows rows. A row's rest is its tuple after the lead.
template <class Format>
struct Rows {
  using Lead = typename Format::Lead;
  static constexpr std::size_t rest_size = Format::tuple_size - Format::lead_size;

  std::size_t size;
  const std::byte* leads;
  const std::byte* rests;
  std::size_t lead_stride;
  std::size_t rest_stride;

  JOINERY_INLINE Lead lead(std::size_t row) const { return load<Lead>(leads + row * lead_stride); }
  JOINERY_INLINE const std::byte* rest(std::size_t row) const { return rests + row * rest_stride; }
  JOINERY_INLINE const std::byte* payload(std::size_t row) const { return rest(row) + Format::stored_size; }

  JOINERY_INLINE void copy_tuple(std::size_t row, std::byte* tuple) const {
    store(tuple, lead(row));
    std::memcpy(tuple + sizeof(Lead), rest(row), rest_size);
  }

  // The leads side by side, as vector code wants them.
  const std::byte* packed_leads(Leads<Lead>& scratch) const {
    if (lead_stride == sizeof(Lead)) return leads;
    const Rows rows = *this;
    Lead* const copies = scratch.copies();
    JOINERY_UNROLL(4)
    for (std::size_t row = 0; row < rows.size; ++row) copies[row] = rows.lead(row);
    scratch.seal(size);
    return scratch.data();
  }
};

// Where the rows of a column are put together, when they cannot be read in place.
template <class Format>
struct RowScratch {
  static constexpr std::size_t rest_size = Rows<Format>::rest_size;
  static constexpr std::size_t capacity = std::clamp<std::size_t>((std::size_t{32} << 10) / rest_size, 1, batch_rows);

  KeyBatch<Format> keys;
  // Row numbers are written to the end of a vector.
  Uninitialized<std::byte, (Format::payload_size <= 8 ? capacity + lanes : capacity) * rest_size> rests;
};

// Payloads that are the rows' numbers, counted from `first`.
struct RowNumbers {
  std::uint64_t first = 0;
};

// An array of payloads or, without one, row numbers.
struct Payloads {
  const void* values = nullptr;
  RowNumbers numbers;
};

template <class Format>
class RowSource {
 public:
  // Reads from position `first`, and says in scratch.keys.window how many positions that took.
  virtual Rows<Format> read(std::size_t first, std::size_t count, RowScratch<Format>& scratch) const = 0;

 protected:
  RowSource() = default;
  RowSource(const RowSource&) = default;
  RowSource& operator=(const RowSource&) = default;
  ~RowSource() = default;
};

// The rows of a column whose keys are not null. Long strings go to the arena, or are borrowed.
template <class Format, Column Keys>
class ColumnSource final : public RowSource<Format> {
 public:
  ColumnSource(const typename Format::Policy& policy, const Keys& keys, Payloads payloads, Arena* arena)
      : policy_(policy), keys_(keys), payloads_(payloads), arena_(arena) {}

  Rows<Format> read(std::size_t first, std::size_t count, RowScratch<Format>& scratch) const override {
    constexpr std::size_t payload_size = Format::payload_size;
    constexpr std::size_t rest_size = Rows<Format>::rest_size;
    KeyBatch<Format>& batch = scratch.keys;
    batch.read(policy_, keys_, first, std::min(count, scratch.capacity));

    const std::size_t size = batch.size;
    const bool is_whole = size == batch.window;
    const auto* const values = static_cast<const std::byte*>(payloads_.values);
    std::byte* const rests = scratch.rests.data();
    Rows<Format> rows{size, batch.leads.data(), rests, Format::lead_size, rest_size};
    if (values != nullptr && is_whole && Format::key_leads) {
      rows.rests = values + first * payload_size;
      return rows;
    }

    std::byte* const payloads = rests + Format::stored_size;
    if (is_whole) select_all(size, batch.offsets);
    if (values != nullptr) {
      for (std::size_t i = 0; i < size; ++i) {
        std::memcpy(payloads + i * rest_size, values + (first + batch.offsets[i]) * payload_size, payload_size);
      }
    } else if constexpr (payload_size == 4 || payload_size == 8) {
      const auto start = static_cast<WordFor<payload_size>>(payloads_.numbers.first + first);
      std::fill_n(&batch.offsets[size], lanes, 0);
      for_each_lane(size, [&](std::size_t i) { store(payloads + i * rest_size, start + batch.offsets[i]); });
    }
    if constexpr (!Format::key_leads) {
      for (std::size_t i = 0; i < size; ++i)
        store(rests + i * rest_size, Format::Storage::store(batch.normals[i], arena_));
    }
    return rows;
  }

 private:
  typename Format::Policy policy_;
  Keys keys_;
  Payloads payloads_;
  Arena* arena_;
};

// The positions [first, first + count) of a source, or else `count` tuples.
template <class Format>
struct Piece {
  const RowSource<Format>* source;
  const std::byte* tuples;
  std::size_t first;
  std::size_t count;
  std::size_t rows;  // those that are not null

  static Piece of_tuples(const std::byte* tuples, std::size_t rows) { return {nullptr, tuples, 0, rows, rows}; }
};

template <class Format>
using Pieces = std::span<const Piece<Format>>;

// Pieces are the unit in which workers share the input.
inline constexpr std::size_t piece_rows = std::size_t{1} << 14;

template <class Format, Column Keys>
void append_pieces(const RowSource<Format>& source, const Keys& keys, Vector<Piece<Format>>& pieces) {
  pieces.reserve(pieces.size() + ceil_div(keys.size(), piece_rows));
  for (std::size_t first = 0; first < keys.size(); first += piece_rows) {
    const std::size_t count = std::min(piece_rows, keys.size() - first);
    std::size_t rows = keys.may_have_nulls() ? 0 : count;
    for (std::size_t done = 0; keys.may_have_nulls() && done < count; done += 64) {
      const std::uint64_t valid = valid_bits(keys, first + done, std::min<std::size_t>(64, count - done));
      rows += static_cast<std::size_t>(std::popcount(valid));
    }
    if (rows != 0) pieces.push_back({&source, nullptr, first, count, rows});
  }
}

template <class Format>
std::size_t total_rows(Pieces<Format> pieces) {
  std::size_t rows = 0;
  for (const Piece<Format>& piece : pieces) rows += piece.rows;
  return rows;
}

// Gives the rows of some pieces, in order.
template <class Format>
class RowReader {
 public:
  explicit RowReader(Pieces<Format> pieces) : pieces_(pieces) {}

  // No rows means the end.
  Rows<Format> next() {
    Rows<Format> rows{};
    while (rows.size == 0 && !pieces_.empty()) {
      const Piece<Format>& piece = pieces_.front();
      if (piece.source != nullptr) {
        rows = piece.source->read(piece.first + done_, piece.count - done_, scratch_);
        done_ += scratch_.keys.window;
      } else {
        const std::byte* const tuples = piece.tuples + done_ * Format::tuple_size;
        rows = {std::min(batch_rows, piece.count - done_), tuples, tuples + Format::lead_size, Format::tuple_size,
                Format::tuple_size};
        done_ += rows.size;
      }
      if (done_ == piece.count) {
        pieces_ = pieces_.subspan(1);
        done_ = 0;
      }
    }
    return rows;
  }

 private:
  Pieces<Format> pieces_;
  std::size_t done_ = 0;
  RowScratch<Format> scratch_;
};

// Calls visit(rows) for each batch. The rows are passed by value, so that stores cannot alias them.
template <class Format, class Visit>
JOINERY_INLINE inline void for_each_batch(Pieces<Format> pieces, const Visit& visit) {
  RowReader<Format> reader(pieces);
  for (Rows<Format> rows = reader.next(); rows.size != 0; rows = reader.next()) visit(rows);
}

// What every step of a build needs.
template <class Format>
struct BuildContext {
  typename Format::Policy policy;
  Options options;

  std::size_t workers() const { return worker_count(options.executor); }

  BuildContext through(MemoryMeter& meter) const {
    BuildContext metered = *this;
    metered.options.memory = &meter;
    return metered;
  }
};

template <class Format>
Hashes hash_rows(const BuildContext<Format>& context, const Rows<Format>& rows, HashedSlots slots,
                 bool with_low_halves) {
  Leads<typename Format::Lead> scratch;
  return {context.options.instruction_set,
          context.policy,
          std::type_identity<Format>{},
          rows.packed_leads(scratch),
          rows.size,
          slots,
          with_low_halves};
}

}  // namespace joinery::detail
