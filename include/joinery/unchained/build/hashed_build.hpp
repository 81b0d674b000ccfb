// Builds a hashed table. A large input is partitioned straight into the table's tuples, and each
// partition is then ordered in cache by one task.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include <joinery/unchained/build/finishing.hpp>
#include <joinery/unchained/build/partitioning.hpp>
#include <joinery/unchained/build/sizing.hpp>
#include <joinery/unchained/build/slot_order.hpp>

namespace joinery::detail {

// Up to this many rows are ordered as one partition.
inline constexpr std::size_t unpartitioned_rows = std::size_t{1} << 16;

template <class Format>
class HashedBuild {
 public:
  // If the pieces are already partitioned by hash, `piece_ends` has the end of each partition's pieces.
  HashedBuild(const BuildContext<Format>& context, Pieces<Format> pieces, std::span<const std::size_t> piece_ends)
      : context_(context),
        pieces_(pieces),
        piece_ends_(piece_ends),
        rows_(total_rows(pieces)),
        partitioning_(memory()),
        partitions_(memory()),
        whole_(memory()) {}

  // Counts the rows of each partition or, where there are few keys, of each key.
  void count() {
    if (!piece_ends_.empty()) {
      partition_bits_ = static_cast<unsigned>(std::countr_zero(piece_ends_.size()));
    } else if (rows_ > unpartitioned_rows && !count_few_keys()) {
      const std::size_t wanted = std::max(rows_ * (Format::tuple_size + 16) / partition_bytes, 4 * context_.workers());
      partition_bits_ = std::min(static_cast<unsigned>(std::countr_zero(std::bit_ceil(wanted))), most_partition_bits);
      partitioning_.count(context_, pieces_, partition_count(), by_hash());
    }
  }

  // Gives each partition its stretch of the tuples.
  void scan(TableMemory& table) {
    if (is_staged()) partitioning_.scan();
    partitions_.reserve(partition_count());
    std::size_t first_byte = 0;
    for (std::size_t index = 0; index < partition_count(); ++index) {
      const std::size_t rows =
          is_staged() ? partitioning_.start(index + 1) - partitioning_.start(index) : total_rows(collected(index));
      partitions_.push_back({index, rows, first_byte, 0, 0});
      first_byte += rows * Format::tuple_size;
    }
    tuple_bytes_ = first_byte;
    if (has_few_keys_) {
      tuple_bytes_ = 0;
      for (const auto& group : whole_.groups.groups()) tuple_bytes_ += SlotOrder<Format>::entry_bytes(group);
    }
    table.tuples = Buffer<std::byte>(tuple_bytes_ + tuple_padding<Format>, memory());
    // The largest first, so that a hot key's partition does not finish alone.
    std::sort(partitions_.begin(), partitions_.end(),
              [](const Partition& a, const Partition& b) { return a.rows > b.rows; });
  }

  void scatter(TableMemory& table) {
    if (is_staged()) partitioning_.scatter(context_, by_hash(), table.tuples.data());
    const std::size_t keys = estimate_keys(table);
    table.layout.slots = {std::max(slot_bits_for(keys, tuple_bytes_), partition_bits_), partition_bits_};
    table.directory = Buffer<std::uint64_t>(table.layout.slots.words(), memory());
    fault_in(context_.options.executor, table.directory.data(), table.directory.bytes());
    if (!is_staged()) fault_in(context_.options.executor, table.tuples.data(), table.tuples.bytes());
    order_partitions(table);
    finish(table);
  }

 private:
  struct Partition {
    std::size_t index, rows, first_byte;
    std::size_t keys, used_bytes;  // once it is ordered
  };

  struct alignas(cache_line) Scratch {
    explicit Scratch(std::pmr::memory_resource* memory) : groups(memory) {}
    Buffer<std::byte> tuples;
    Buffer<std::uint32_t> numbers;  // one for each row
    Groups<Format> groups;
  };

  // With its directory and scratch, a partition of this size is ordered within L2.
  static constexpr std::size_t partition_bytes = std::size_t{512} << 10;

  std::pmr::memory_resource* memory() const { return context_.options.memory; }
  std::size_t partition_count() const { return std::size_t{1} << partition_bits_; }
  bool is_staged() const { return piece_ends_.empty() && partition_bits_ != 0; }
  ByHash<Format> by_hash() const { return {&context_, partition_bits_}; }

  Pieces<Format> collected(std::size_t partition) const {
    if (piece_ends_.empty()) return pieces_;
    const std::size_t begin = partition == 0 ? 0 : piece_ends_[partition - 1];
    return pieces_.subspan(begin, piece_ends_[partition] - begin);
  }

  // A few keys need no partitions to stay in cache. One task does it all, which pays up to a point.
  bool count_few_keys() {
    if (context_.workers() > 1 && rows_ > 8 * unpartitioned_rows) return false;
    whole_.numbers.reserve(rows_, memory());
    const std::size_t most_keys = std::min(rows_ / 32, unpartitioned_rows / 2);
    has_few_keys_ = whole_.groups.collect(context_, pieces_, whole_.numbers.data(), most_keys);
    if (!has_few_keys_) whole_ = Scratch(memory());
    return has_few_keys_;
  }

  // Hashing deals distinct keys evenly to partitions, so one partition's count gives the table's.
  std::size_t estimate_keys(const TableMemory& table) {
    if (has_few_keys_) return whole_.groups.groups().size();
    if (partition_bits_ == 0) return rows_;
    const Partition& sample = partitions_[partitions_.size() / 2];
    const Piece<Format> staged = Piece<Format>::of_tuples(&table.tuples[sample.first_byte], sample.rows);
    Scratch scratch(memory());
    scratch.numbers.reserve(sample.rows, memory());
    scratch.groups.collect(context_, is_staged() ? Pieces<Format>(&staged, 1) : collected(sample.index),
                           scratch.numbers.data(), sample.rows);
    const std::size_t keys = scratch.groups.groups().size();
    expects_repeats_ = keys != sample.rows;
    const auto four_deviations = static_cast<std::size_t>(4 * std::sqrt(static_cast<double>(keys))) + 4;
    return std::min(rows_, (keys + four_deviations) * partition_count());
  }

  void order_partitions(TableMemory& table) {
    if (partition_bits_ == 0) return order(table, partitions_.front(), whole_);
    Vector<Scratch> scratch(memory());
    scratch.reserve(context_.workers());
    while (scratch.size() < context_.workers()) scratch.emplace_back(memory());
    const std::size_t uncopied = count_too_large_to_copy(table);
    for_each_item(context_.options.executor, partitions_.size(), [&](std::size_t item, std::size_t worker) {
      item < uncopied ? order_without_copy(table, partitions_[item], scratch[worker])
                      : order(table, partitions_[item], scratch[worker]);
    });
  }

  // The partitions of hot keys, which come first, if their scratch would pass the build's peak.
  std::size_t count_too_large_to_copy(const TableMemory& table) const {
    if (!is_staged() || full_table_bytes<Format>(rows_) < small_table_bytes) return 0;
    std::size_t hot = 0;
    std::size_t peak = table.bytes();
    for (; hot < partitions_.size() && partitions_[hot].rows > rows_ / 8; ++hot) {
      peak += partitions_[hot].rows * (Format::tuple_size + sizeof(std::uint32_t));
    }
    return peak + context_.workers() * partition_bytes > peak_build_bytes<Format>(rows_) ? hot : 0;
  }

  // The keys overwrite the staged tuples, so the payloads are picked out of the whole input again.
  void order_without_copy(const TableMemory& table, Partition& partition, Scratch& scratch) const {
    const Piece<Format> staged = partitioning_.piece(partition.index, table.tuples.data());
    scratch.numbers.reserve(partition.rows, memory());
    scratch.groups.collect(context_, {&staged, 1}, scratch.numbers.data(), partition.rows);
    const auto groups = scratch.groups.groups();
    const SlotOrder<Format> slot_order(table, partition.index, partition.first_byte);
    slot_order.place_keys(groups);
    const std::uint32_t* id = scratch.numbers.data();
    for_each_batch(pieces_, [&](const Rows<Format> rows) {
      BatchArray<std::uint32_t> chosen;
      by_hash()(rows, chosen.data());
      for (std::size_t row = 0; row < rows.size; ++row) {
        if (chosen[row] == partition.index) slot_order.place_payload(groups[*id++], rows.payload(row));
      }
    });
    partition.keys = groups.size();
    partition.used_bytes = slot_order.end_byte() - partition.first_byte;
  }

  void order(const TableMemory& table, Partition& partition, Scratch& scratch) const {
    const std::size_t bytes = partition.rows * Format::tuple_size;
    if (is_staged() && bytes != 0) {
      scratch.tuples.reserve(bytes, memory());
      std::memcpy(scratch.tuples.data(), &table.tuples[partition.first_byte], bytes);
    }
    const Piece<Format> staged = Piece<Format>::of_tuples(scratch.tuples.data(), partition.rows);
    const Pieces<Format> pieces =
        is_staged() ? Pieces<Format>(&staged, bytes != 0 ? 1 : 0) : collected(partition.index);
    scratch.numbers.reserve(partition.rows, memory());

    const SlotOrder<Format> slot_order(table, partition.index, partition.first_byte);
    partition.keys = partition.rows;
    if (has_few_keys_ || expects_repeats_ || !slot_order.place_unique(context_, pieces, scratch.numbers.data())) {
      if (!has_few_keys_) scratch.groups.collect(context_, pieces, scratch.numbers.data(), partition.rows);
      slot_order.place_groups(pieces, scratch.groups.groups(), scratch.numbers.data());
      partition.keys = scratch.groups.groups().size();
    }
    partition.used_bytes = slot_order.end_byte() - partition.first_byte;
  }

  void finish(TableMemory& table) {
    whole_ = Scratch(memory());
    Layout& layout = table.layout;
    layout.mapping = Mapping::hashed;
    layout.rows = rows_;
    layout.keys = 0;
    std::size_t used_bytes = 0;
    for (const Partition& partition : partitions_) {
      layout.keys += partition.keys;
      used_bytes += partition.used_bytes;
    }
    if (used_bytes <= tuple_bytes_ / 2) {
      compact_tuples<Format>(context_.options, table);
    } else if (used_bytes != tuple_bytes_) {
      for (const Partition& partition : partitions_) {
        std::memset(&table.tuples[partition.first_byte + partition.used_bytes], 0,
                    partition.rows * Format::tuple_size - partition.used_bytes);
      }
    }
    if constexpr (Format::Storage::has_strings) adopt_strings<Format>(context_.options, table);
    pad_tuples<Format>(table, table.tuples.size() - tuple_padding<Format>);
  }

  BuildContext<Format> context_;
  Pieces<Format> pieces_;
  std::span<const std::size_t> piece_ends_;
  std::size_t rows_;

  unsigned partition_bits_ = 0;
  bool has_few_keys_ = false;
  bool expects_repeats_ = false;
  std::size_t tuple_bytes_ = 0;
  Partitioning<Format> partitioning_;
  Vector<Partition> partitions_;
  Scratch whole_;  // for a table of one partition
};

}  // namespace joinery::detail
