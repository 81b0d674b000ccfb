// One column from several: an Arrow chunked array, or the batches that an engine has kept.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <span>

#include <joinery/core/columns.hpp>
#include <joinery/core/runtime_columns.hpp>
#include <joinery/host/memory.hpp>

namespace joinery {
namespace detail {

template <Column Keys>
struct Chunk {
  Keys keys;
  std::size_t end;  // the rows in this chunk and before it
};

// The run-time columns under a column, or under its first chunk. None if its types are known at compile time.
template <Column Keys>
std::span<const AnyColumn> runtime_fields(const Keys& keys) {
  if constexpr (is_instance<Keys, RowColumn>) {
    return keys.fields();
  } else if constexpr (requires { keys.chunks(); }) {
    if (!keys.chunks().empty()) return detail::runtime_fields(keys.chunks().front().keys);
  } else if constexpr (requires { keys.base(); }) {
    return detail::runtime_fields(keys.base());
  }
  return {};
}

}  // namespace detail

// The view of a Chunks. It reads each Stored column as a Keys.
template <Column Keys, Column Stored = Keys>
class ChunkedColumn {
  static_assert(!detail::Selects<Keys>, "joinery: select rows from the chunks as a whole");

 public:
  using key_type = typename Keys::key_type;

  // A row's chunk, and its place there.
  struct Place {
    Keys keys;
    std::size_t row;
  };

  template <class Source>
  explicit ChunkedColumn(const Source& source) : chunks_(source.chunks()), may_have_nulls_(source.may_have_nulls()) {}

  std::span<const detail::Chunk<Stored>> chunks() const { return chunks_; }

  Place place(std::size_t row) const {
    const auto chunk = std::partition_point(chunks_.begin(), chunks_.end(),
                                            [row](const detail::Chunk<Stored>& each) { return each.end <= row; });
    return {Keys(chunk->keys), row - (chunk->end - chunk->keys.size())};
  }

  std::size_t size() const { return chunks_.empty() ? 0 : chunks_.back().end; }
  bool may_have_nulls() const { return may_have_nulls_; }
  bool is_null(std::size_t row) const { return may_have_nulls_ && null_pattern(row) != 0; }

  decltype(auto) operator[](std::size_t row) const {
    const Place at = place(row);
    return at.keys[at.row];
  }

  NullPattern null_pattern(std::size_t row) const {
    const Place at = place(row);
    return detail::null_pattern(at.keys, at.row);
  }

  std::uint64_t valid_bits(std::size_t first, std::size_t count) const {
    std::uint64_t bits = 0;
    for (std::size_t done = 0; done < count;) {
      const Place at = place(first + done);
      const std::size_t rows = std::min(count - done, at.keys.size() - at.row);
      bits |= detail::valid_bits(at.keys, at.row, rows) << done;
      done += rows;
    }
    return bits;
  }

  std::size_t field_count() const requires detail::MultiField<Keys> {
    return chunks_.empty() ? 1 : chunks_.front().keys.field_count();
  }

  auto key_ignoring(std::size_t row, NullPattern ignored) const requires detail::MultiField<Keys> {
    const Place at = place(row);
    return at.keys.key_ignoring(at.row, ignored);
  }

 private:
  std::span<const detail::Chunk<Stored>> chunks_;
  bool may_have_nulls_;
};

// A list of columns that is taken as one wherever keys are, with its rows numbered throughout.
// It borrows what the columns borrow. Adding a chunk ends the life of its views.
template <Column Keys>
class Chunks {
 public:
  explicit Chunks(std::pmr::memory_resource* memory = std::pmr::get_default_resource()) : chunks_(memory) {}

  template <ColumnLike Source>
  requires std::same_as<ColumnOf<Source>, Keys>
  void add(const Source& source) {
    const Keys keys = joinery::as_column(source);
    if (!chunks_.empty()) {
      detail::check_same_types(detail::runtime_fields(chunks_.front().keys), detail::runtime_fields(keys),
                               "a later chunk");
    }
    chunks_.push_back({keys, size() + keys.size()});
    may_have_nulls_ = may_have_nulls_ || keys.may_have_nulls();
  }

  std::span<const detail::Chunk<Keys>> chunks() const { return chunks_; }
  std::size_t size() const { return chunks_.empty() ? 0 : chunks_.back().end; }
  bool may_have_nulls() const { return may_have_nulls_; }

 private:
  Vector<detail::Chunk<Keys>> chunks_;
  bool may_have_nulls_ = false;
};

template <Column Keys>
struct ColumnTraits<Chunks<Keys>> {
  using type = ChunkedColumn<Keys>;
};

}  // namespace joinery
