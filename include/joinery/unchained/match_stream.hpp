// Takes a probe column through a table a batch at a time, and picks each batch's path from the one before.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <joinery/host/options.hpp>
#include <joinery/unchained/hashed_search.hpp>
#include <joinery/unchained/probe_partitions.hpp>
#include <joinery/unchained/range_search.hpp>

namespace joinery::detail {

// The positions [begin, end) of a column.
struct RowSpan {
  std::size_t begin, end;
};

template <class Format>
class MatchStream {
  using Writer = PairWriter<Format::payload_size>;

 public:
  using Found = Matches<Format::payload_size>;

  MatchStream(const SearchedTable<Format>& table, const Options& options, RowSpan rows, bool reads_payloads)
      : table_(table), options_(options), unread_(rows), reads_payloads_(reads_payloads) {}

  bool has_batches() const { return unread_.begin < unread_.end || stage_ != Stage::direct; }
  bool has_pairs() const { return !writer_.done(found_); }

  // Whether the next advance() allocates. If that fails, nothing has changed and it can be repeated.
  bool allocates_next() const { return wants_tags_ || (wants_partitions_ && !partitions_.is_allocated()); }

  // Makes the next batch current. It may hold no keys, and only null rows or nothing at all.
  template <Column Keys>
  void advance(const Keys& column) {
    found_.clear();
    writer_.restart();
    if constexpr (can_partition) {
      if (stage_ == Stage::draining) return take_partitioned_batch();
      if (stage_ == Stage::direct && wants_partitions_) start_partitioning();
    }
    if (wants_tags_) copy_tags();
    // A short first batch shows what the keys are like before many have gone the wrong way.
    const std::size_t left = unread_.end - unread_.begin;
    batch_.read(table_.policy, column, unread_.begin, std::min(left, batches_ == 0 && left > 128 ? 64 : batch_rows));
    unread_.begin += batch_.window;
    key_count_ = batch_.size;
    has_positions_ = batch_.size != batch_.window;
    if (has_positions_) list_positions();
    if constexpr (can_partition) {
      if (stage_ == Stage::filling) return partition_batch();
    }
    search();
  }

  // The current batch. Its keys are numbered from 0.
  const Found& found() const { return found_; }
  std::size_t key_count() const { return key_count_; }
  Labels labels() const { return {has_positions_ ? positions_.data() : nullptr, low_half(batch_.first)}; }
  std::uint32_t position(std::size_t key) const { return labels()(key); }

  // Writes the positions of the batch's null rows, and returns their number.
  std::size_t list_null_rows(std::uint32_t* positions) const {
    if (batch_.size == batch_.window) return 0;
    Selection offsets;
    const std::size_t count = select_bits(batch_.valid, batch_.window, false, offsets);
    Labels{nullptr, low_half(batch_.first)}.write(offsets.data(), count, positions);
    return count;
  }

  // Writes up to `room` of the batch's pairs, each with its position or with its key's number.
  std::size_t write_pairs(std::uint32_t* positions, void* payloads, std::size_t room) {
    return write(labels(), positions, payloads, room);
  }
  std::size_t write_pairs_by_key(std::uint32_t* keys, void* payloads, std::size_t room) {
    return write({nullptr, 0}, keys, payloads, room);
  }

  std::uint64_t skip_pairs() { return writer_.skip_all(found_); }
  std::size_t offer_until_taken(std::size_t most, const auto& accepts) {
    return writer_.offer_until_taken(found_, table_.layout.tuples, most, accepts);
  }

 private:
  static constexpr bool can_partition = ProbePartitions<Format>::is_possible;
  enum class Stage : std::uint8_t { direct, filling, draining };

  std::size_t write(Labels labels, std::uint32_t* rows, void* payloads, std::size_t room) {
    return writer_.write(options_.instruction_set, found_, table_.layout.tuples, labels, rows,
                         static_cast<std::byte*>(payloads), room);
  }

  void list_positions() {
    Labels{nullptr, low_half(batch_.first)}.write(batch_.offsets.data(), batch_.size, positions_.data());
  }

  void search() {
    ++batches_;
    if (batch_.size == 0 || table_.layout.mapping == Mapping::empty) return;
    bool is_scattered = true;
    if (table_.layout.mapping == Mapping::hashed) {
      search_hashed(options_.instruction_set, table_, batch_, {expects_hits_, tags_.data()}, found_);
    } else if constexpr (Format::Policy::is_integer) {
      const bool clustered = is_clustered(batch_.leads, batch_.size);
      is_scattered = reads_payloads_ && table_.layout.keys != table_.layout.range.size && !clustered;
      search_range(clustered);
    }
    // A miss that skips the filter costs about three times what the filter costs a hit.
    expects_hits_ = found_.key_count() * 4 >= batch_.size * 3;
    // Partitioning costs about as much as one line from memory, so it pays where keys touch more.
    wants_partitions_ =
        can_partition && may_partition_ && found_.key_count() * 4 >= batch_.size && is_scattered && batches_ > 1;
    wants_tags_ = found_.key_count() * 8 <= batch_.size && batches_ > 1 && tags_.size() == 0 && is_worth_copying_tags();
  }

  // A failed attempt at sorted keys wastes half a batch's time, so the next one waits.
  void search_range(bool clustered) {
    constexpr std::size_t batches_between_attempts = 16;
    if (clustered && reads_payloads_ && batches_ >= next_sorted_attempt_) {
      if (search_sorted_keys(options_.instruction_set, table_.layout, batch_, found_)) return;
      next_sorted_attempt_ = batches_ + batches_between_attempts;
    }
    search_by_range(options_.instruction_set, table_, batch_, reads_payloads_, found_);
  }

  // A selective probe reads little but tags, and without their pointers four times as many stay in cache.
  bool is_worth_copying_tags() const {
    const std::size_t words = table_.layout.mapping == Mapping::hashed ? table_.layout.words() : 0;
    return words * sizeof(std::uint64_t) > 2 * cached_table_bytes && unread_.end - unread_.begin >= words &&
           words * sizeof(std::uint16_t) <= options_.probe_scratch_bytes;
  }

  void copy_tags() {
    tags_ = Buffer<std::uint16_t>(table_.layout.words(), options_.memory);
    for_each_row(tags_.size(), [tags = tags_.data(), words = table_.layout.directory](std::size_t i) {
      tags[i] = tags_of(words[i]);
    });
    wants_tags_ = false;
  }

  void start_partitioning() {
    const std::size_t rows = ProbePartitions<Format>::round_rows(table_.layout, unread_.end - unread_.begin, options_);
    if (rows == 0) {
      may_partition_ = wants_partitions_ = false;
      return;
    }
    if (!partitions_.is_allocated()) partitions_ = ProbePartitions<Format>(table_.layout, rows, options_.memory);
    stage_ = Stage::filling;
  }

  void partition_batch() {
    partitions_.add(options_.instruction_set, table_, batch_, labels());
    key_count_ = 0;
    if (!partitions_.is_full() && unread_.begin < unread_.end) return;
    may_partition_ = !partitions_.is_skewed();
    stage_ = Stage::draining;
  }

  void take_partitioned_batch() {
    if (!partitions_.take(table_.layout, batch_, positions_.data())) {
      batch_.size = batch_.window = 0;
      stage_ = Stage::direct;
    }
    key_count_ = batch_.size;
    has_positions_ = true;
    search();
  }

  SearchedTable<Format> table_;
  Options options_;
  RowSpan unread_;
  bool reads_payloads_;

  std::size_t batches_ = 0;
  std::size_t next_sorted_attempt_ = 0;
  bool expects_hits_ = false;
  bool may_partition_ = true;
  bool wants_partitions_ = false;
  Stage stage_ = Stage::direct;
  ProbePartitions<Format> partitions_;
  bool wants_tags_ = false;
  Buffer<std::uint16_t> tags_;

  KeyBatch<Format> batch_;
  std::size_t key_count_ = 0;
  bool has_positions_ = false;
  BatchArray<std::uint32_t> positions_;
  Found found_;
  Writer writer_;
};

}  // namespace joinery::detail
