// The rows that one worker has added to a builder, in bump-allocated partitions of its own.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include <joinery/unchained/build/hashed_build.hpp>
#include <joinery/unchained/build/range_survey.hpp>

namespace joinery::detail {

inline constexpr unsigned collected_partition_bits = 8;
inline constexpr std::size_t collected_partitions = std::size_t{1} << collected_partition_bits;

// Tuples in the order of their arrival, in a chain of blocks from an arena.
template <class Format>
class TupleList {
 public:
  std::size_t size() const { return size_; }

  // Returns the place for one more tuple.
  JOINERY_INLINE std::byte* append(Arena& arena, std::size_t expected_rows = 0) {
    if (next_ == end_) [[unlikely]]
      grow(arena, expected_rows);
    ++size_;
    return std::exchange(next_, next_ + Format::tuple_size);
  }

  void append_pieces(Vector<Piece<Format>>& pieces) const {
    std::size_t left = size_;
    for (const Block* block = first_; left != 0; block = block->next) {
      const std::size_t rows = std::min(left, block->rows);
      pieces.push_back(Piece<Format>::of_tuples(reinterpret_cast<const std::byte*>(block + 1), rows));
      left -= rows;
    }
  }

 private:
  struct Block {
    Block* next;
    std::size_t rows;
  };

  // Blocks grow with the list, so that at most an eighth of it lies unused.
  [[gnu::noinline]] void grow(Arena& arena, std::size_t expected_rows) {
    const std::size_t rows = std::clamp<std::size_t>(std::max(size_ / 8, expected_rows), 16, piece_rows);
    std::byte* const bytes = arena.allocate(round_up(sizeof(Block) + rows * Format::tuple_size, alignof(Block)));
    auto* const block = ::new (bytes) Block{nullptr, rows};
    (size_ == 0 ? first_ : last_->next) = block;
    last_ = block;
    next_ = bytes + sizeof(Block);
    end_ = next_ + rows * Format::tuple_size;
  }

  std::byte* next_ = nullptr;
  std::byte* end_ = nullptr;
  std::size_t size_ = 0;
  Block* first_ = nullptr;
  Block* last_ = nullptr;
};

// Rows are partitioned by hash once there are many. Dense keys are not: their order is worth more.
template <class Format>
class Collection {
 public:
  explicit Collection(const BuildContext<Format>& context)
      : context_(context), strings_(memory()), blocks_(memory()), partitions_(memory()) {}

  std::size_t size() const { return size_; }
  // Grows with every add, since even one that adds no row may move the others.
  std::size_t changes() const { return changes_; }
  bool is_partitioned() const { return !partitions_.empty(); }

  // Adds the positions [begin, end) of a column: all of them or, after an exception, none.
  template <Column Keys>
  void add(const Keys& keys, Payloads payloads, std::size_t begin, std::size_t end) {
    if (begin == end) return;
    ++changes_;
    const ColumnSource<Format, Keys> source(context_.policy, keys, payloads, &strings_);
    add_piece({&source, nullptr, begin, end - begin, end - begin});
  }

  void partition() {
    if (is_partitioned()) return;
    Vector<Piece<Format>> pieces(memory());
    arrivals_.append_pieces(pieces);
    Arena blocks(memory());
    Vector<TupleList<Format>> partitions(collected_partitions, memory());
    distribute(pieces, partitions.data(), blocks);
    blocks_ = std::move(blocks);
    partitions_ = std::move(partitions);
    arrivals_ = {};
  }

  const TupleList<Format>& arrivals() const { return arrivals_; }
  const TupleList<Format>& partition(std::size_t index) const { return partitions_[index]; }

 private:
  std::pmr::memory_resource* memory() const { return context_.options.memory; }

  void add_piece(const Piece<Format>& piece) {
    if (size_ + piece.count > unpartitioned_rows && !is_partitioned() && !looks_dense(piece)) partition();
    const std::span<TupleList<Format>> lists = is_partitioned() ? std::span(partitions_) : std::span(&arrivals_, 1);
    Uninitialized<TupleList<Format>, collected_partitions> before;
    std::copy(lists.begin(), lists.end(), before.data());
    try {
      size_ += is_partitioned() ? distribute({&piece, 1}, lists.data(), blocks_) : append(piece);
    } catch (...) {
      std::copy_n(before.data(), lists.size(), lists.begin());
      throw;
    }
  }

  // A few rows say little, so they count as dense if a batch of them would be.
  bool looks_dense(const Piece<Format>& piece) const {
    if constexpr (Format::Policy::is_integer) {
      RowReader<Format> reader({&piece, 1});
      const Rows<Format> rows = reader.next();
      Extremes<Format> extremes;
      if (rows.size != 0) extremes.include(context_.options.instruction_set, rows);
      return rows.size < 2 || extremes.width() <= 2 * keys_per_range_slot * batch_rows;
    }
    return false;
  }

  std::size_t append(const Piece<Format>& piece) {
    TupleList<Format> list = arrivals_;
    for_each_batch<Format>({&piece, 1}, [&](const Rows<Format> rows) {
      for (std::size_t row = 0; row < rows.size; ++row) rows.copy_tuple(row, list.append(blocks_, rows.size - row));
    });
    return list.size() - std::exchange(arrivals_, list).size();
  }

  std::size_t distribute(Pieces<Format> pieces, TupleList<Format>* partitions, Arena& blocks) const {
    std::size_t added = 0;
    for_each_batch(pieces, [&](const Rows<Format> rows) {
      BatchArray<std::uint32_t> chosen;
      ByHash<Format>{&context_, collected_partition_bits}(rows, chosen.data());
      for_each_index(chosen.data(), rows.size, [&blocks, rows, partitions](std::size_t row, std::uint32_t partition) {
        std::byte* const tuple = partitions[partition].append(blocks);
        prefetch(tuple, Format::tuple_size + cache_line);
        rows.copy_tuple(row, tuple);
      });
      added += rows.size;
    });
    return added;
  }

  BuildContext<Format> context_;
  Arena strings_;
  Arena blocks_;
  TupleList<Format> arrivals_;
  Vector<TupleList<Format>> partitions_;
  std::size_t changes_ = 0;
  std::size_t size_ = 0;
};

}  // namespace joinery::detail
