// One column from several: an Arrow chunked array, or the batches that an engine has kept.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <span>

#include <joinery/core/columns.hpp>
#include <joinery/core/runtime_columns.hpp>
#include <joinery/cpu/runtime/memory.hpp>

namespace joinery {
namespace detail {

template <Column Keys>
struct Chunk {
  Keys keys;
  std::size_t end;           // the rows in this chunk and before it
  std::size_t type_changes;  // of run-time columns, from the first chunk up to this one

  std::size_t begin() const { return end - keys.size(); }
};

template <Column Keys>
bool have_same_types([[maybe_unused]] const Keys& a, [[maybe_unused]] const Keys& b) {
  if constexpr (std::same_as<Keys, RuntimeColumns>) {
    return std::equal(a.fields().begin(), a.fields().end(), b.fields().begin(), b.fields().end(),
                      [](const FieldType& x, const FieldType& y) {
                        return x.type.has_encoding_of(y.type) && x.type.qualifier == y.type.qualifier &&
                               x.nulls_equal == y.nulls_equal;
                      });
  }
  return false;
}

// The first of some adjacent parts whose `end` lies past a row that one of them holds.
template <class Part>
const Part& first_ending_after(const Part* parts, std::size_t count, std::size_t row) {
  while (count > 1) {
    const std::size_t half = count / 2;
    parts += parts[half - 1].end <= row ? half : 0;
    count -= half;
  }
  return *parts;
}

// The argument as a column that the CPU can read.
template <ColumnLike Keys>
ColumnOf<Keys> host_column(const Keys& keys) {
  static_assert(!is_device_memory<Keys>, "joinery: these keys are in device memory; pass a stream to join on the GPU");
  const ColumnOf<Keys> column = joinery::as_column(keys);
  require(!detail::is_on_device(column), "joinery: this column is in device memory; pass a stream to join on the GPU");
  return column;
}

}  // namespace detail

// The view of a Chunks, with the chunks that it had when the view was made.
template <Column Keys>
class ChunkedColumn {
  static_assert(!detail::Selects<Keys>, "joinery: select rows from the chunks as a whole");

 public:
  using key_type = typename Keys::key_type;

  template <detail::OtherThan<ChunkedColumn> Source>
  explicit ChunkedColumn(Source&& source)  // NOLINT(bugprone-forwarding-reference-overload): constrained
      : chunks_(source.chunks()), may_have_nulls_(source.may_have_nulls()) {
    detail::check_borrowable<Source>();
  }

  std::span<const detail::Chunk<Keys>> chunks() const { return chunks_; }

  // Visits the first of each stretch of chunks that have the same types, so that a probe need not check them all.
  void for_each_new_types(const auto& visit) const {
    for (auto chunk = chunks_.begin(); chunk != chunks_.end();) {
      visit(chunk->keys);
      chunk = std::partition_point(chunk, chunks_.end(), [chunk](const detail::Chunk<Keys>& later) {
        return later.type_changes == chunk->type_changes;
      });
    }
  }

  const detail::Chunk<Keys>& chunk_of(std::size_t row) const {
    return detail::first_ending_after(chunks_.data(), chunks_.size(), row);
  }

  std::size_t size() const { return chunks_.empty() ? 0 : chunks_.back().end; }
  bool may_have_nulls() const { return may_have_nulls_; }
  bool is_null(std::size_t row) const { return may_have_nulls_ && null_pattern(row) != 0; }

  decltype(auto) operator[](std::size_t row) const {
    const detail::Chunk<Keys>& chunk = chunk_of(row);
    return chunk.keys[row - chunk.begin()];
  }

  NullPattern null_pattern(std::size_t row) const {
    const detail::Chunk<Keys>& chunk = chunk_of(row);
    return detail::null_pattern(chunk.keys, row - chunk.begin());
  }

  std::size_t field_count() const
    requires detail::MultiField<Keys>
  {
    return chunks_.empty() ? 1 : chunks_.front().keys.field_count();
  }

  auto key_ignoring(std::size_t row, NullPattern ignored) const
    requires detail::MultiField<Keys>
  {
    const detail::Chunk<Keys>& chunk = chunk_of(row);
    return chunk.keys.key_ignoring(row - chunk.begin(), ignored);
  }

 private:
  std::span<const detail::Chunk<Keys>> chunks_;
  bool may_have_nulls_;
};

// A list of columns that is taken as one wherever keys are, with its rows numbered throughout.
// It borrows what the columns borrow.
template <Column Keys>
class Chunks {
 public:
  explicit Chunks(std::pmr::memory_resource* memory = std::pmr::get_default_resource())
      : chunks_(memory), outgrown_(memory) {}

  template <ColumnLike Source>
    requires std::same_as<ColumnOf<Source>, Keys>
  void add(Source&& source) {
    detail::check_borrowable<Source>();
    const Keys keys = detail::host_column(source);
    if (chunks_.size() == chunks_.capacity()) grow();
    std::size_t type_changes = 0;
    if (!chunks_.empty()) {
      type_changes = chunks_.back().type_changes + (detail::have_same_types(chunks_.back().keys, keys) ? 0 : 1);
    }
    chunks_.push_back({keys, size() + keys.size(), type_changes});
    may_have_nulls_ = may_have_nulls_ || keys.may_have_nulls();
  }

  std::span<const detail::Chunk<Keys>> chunks() const { return chunks_; }
  std::size_t size() const { return chunks_.empty() ? 0 : chunks_.back().end; }
  bool may_have_nulls() const { return may_have_nulls_; }

 private:
  using List = Vector<detail::Chunk<Keys>>;

  // Keeps the old list, which a cursor may still be reading.
  void grow() {
    List larger(chunks_.get_allocator());
    larger.reserve(2 * chunks_.size() + 2);
    for (const detail::Chunk<Keys>& chunk : chunks_) larger.push_back(chunk);
    if (!chunks_.empty()) outgrown_.push_back(std::move(chunks_));
    chunks_ = std::move(larger);
  }

  List chunks_;
  Vector<List> outgrown_;
  bool may_have_nulls_ = false;
};

template <Column Keys>
struct ColumnTraits<Chunks<Keys>> {
  using type = ChunkedColumn<Keys>;
};

}  // namespace joinery
