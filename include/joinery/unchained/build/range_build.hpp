// Builds a table that is mapped by range. Each stretch of the range is ordered by one task. Keys that
// come roughly sorted are read where they lie, and others are first partitioned by stretch.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <joinery/unchained/build/finishing.hpp>
#include <joinery/unchained/build/partitioning.hpp>
#include <joinery/unchained/build/range_survey.hpp>
#include <joinery/unchained/build/rank_order.hpp>

namespace joinery::detail {

template <class Format>
class RangeBuild {
  using Lead = typename Format::Lead;

 public:
  // `extremes` has an element for each piece.
  RangeBuild(const BuildContext<Format>& context, Pieces<Format> pieces, Vector<Extremes<Format>> extremes)
      : context_(context),
        pieces_(pieces),
        extremes_(std::move(extremes)),
        rows_(total_rows(pieces)),
        partitioning_(context.options.memory) {
    Extremes<Format> all;
    std::uint64_t covered = 0;
    for (const Extremes<Format>& piece : extremes_) {
      all.include(piece);
      covered += piece.width();
    }
    range_ = {static_cast<Lead>(all.least), low_half(all.width()) + 1};
    plan_stretches(covered <= 4 * std::uint64_t{range_.size});
  }

  // Staging large payloads would take more memory than hashing them does.
  bool fits_in_memory() const {
    const std::size_t per_row = Format::tuple_size + Format::payload_size;
    const std::size_t run_starts = std::min<std::size_t>(rows_, range_.size) * sizeof(std::uint32_t);
    const std::size_t peak = rows_ * per_row + run_starts + range_.words() * sizeof(std::uint64_t);
    return !is_staged_ || peak <= std::max(peak_build_bytes<Format>(rows_), small_table_bytes);
  }

  void count() {
    if (is_staged_) partitioning_.count(context_, pieces_, stretches(), by_stretch());
  }

  void scan(TableMemory& table) {
    if (is_staged_) partitioning_.scan();
    table.directory = Buffer<std::uint64_t>(range_.words(), memory());
    table.tuples = Buffer<std::byte>(rows_ * Format::payload_size + tuple_padding<Format>, memory());
  }

  void scatter(TableMemory& table) {
    const Buffer<std::byte> staged(is_staged_ ? rows_ * Format::tuple_size : 0, memory());
    if (is_staged_) partitioning_.scatter(context_, by_stretch(), staged.data());

    fault_in(context_.options.executor, table.directory.data(), table.directory.bytes());
    fault_in(context_.options.executor, table.tuples.data(), table.tuples.bytes());
    Layout& layout = table.layout;
    layout.mapping = Mapping::by_range;
    layout.range = range_;
    Vector<Tally> before(stretches() + 1, memory());
    for_each_stretch(table, staged.data(),
                     [&](std::size_t index, const RankOrder<Format>& order) { before[index + 1] = order.count(); });
    for (std::size_t index = 1; index < before.size(); ++index) {
      before[index] = {before[index - 1].keys + before[index].keys, before[index - 1].rows + before[index].rows};
    }
    layout.rows = rows_;
    layout.keys = before.back().keys;

    if (layout.has_runs()) {
      table.run_starts = Buffer<std::uint32_t>(layout.keys + 1, memory());
      table.run_starts[0] = 0;
    }
    for_each_stretch(table, staged.data(), [&](std::size_t index, const RankOrder<Format>& order) {
      order.scatter(before[index],
                    {before[index + 1].keys - before[index].keys, before[index + 1].rows - before[index].rows});
    });
    pad_tuples<Format>(table, rows_ * Format::payload_size);
  }

 private:
  static constexpr std::size_t stretch_bytes = std::size_t{512} << 10;  // of words and payloads, to stay in L2
  static constexpr std::size_t cached_bytes = std::size_t{4} << 20;     // below this, staging costs more than misses

  std::pmr::memory_resource* memory() const { return context_.options.memory; }
  std::size_t stretches() const { return ((range_.words() - 1) >> stretch_word_bits_) + 1; }

  void plan_stretches(bool is_clustered) {
    // A key's payloads are written in order, so each key keeps one line busy at most.
    const std::size_t busy_bytes = range_.words() * sizeof(std::uint64_t) +
                                   std::min(rows_ * Format::payload_size, std::size_t{range_.size} * cache_line);
    is_staged_ = !is_clustered && busy_bytes > cached_bytes;
    const std::size_t shared = context_.workers() > 1 && rows_ > 4 * piece_rows ? 8 * context_.workers() : 1;
    const std::size_t wanted = is_staged_ ? std::max(shared, busy_bytes / stretch_bytes) : is_clustered ? shared : 1;
    const std::size_t words = ceil_div(range_.words(), std::min(wanted, most_partitions));
    stretch_word_bits_ = static_cast<unsigned>(std::countr_zero(std::bit_ceil(words)));
  }

  auto by_stretch() const {
    return [low = static_cast<Lead>(range_.low), bits = stretch_word_bits_](const Rows<Format> rows,
                                                                            std::uint32_t* stretches) {
      Leads<Lead> scratch;
      const std::byte* const leads = rows.packed_leads(scratch);
      for_each_lane(rows.size, [=](std::size_t row) {
        stretches[row] = low_half(Leads<Lead>::at(leads, row) - low) / std::uint32_t{keys_per_range_slot} >> bits;
      });
    };
  }

  template <class Work>
  void for_each_stretch(const TableMemory& table, const std::byte* staged, const Work& work) const {
    for_each_item(context_.options.executor, stretches(), [&](std::size_t index, std::size_t /*worker*/) {
      const std::size_t first_word = index << stretch_word_bits_;
      const std::size_t words = std::min(std::size_t{1} << stretch_word_bits_, range_.words() - first_word);
      Vector<Piece<Format>> own(memory());
      if (is_staged_) {
        own.push_back(partitioning_.piece(index, staged));
      } else if (stretches() > 1) {
        list_overlapping(first_word, words, own);
      }
      const Pieces<Format> pieces = is_staged_ || stretches() > 1 ? Pieces<Format>(own) : pieces_;
      work(index, RankOrder<Format>(context_.options.instruction_set, table, first_word, words, pieces));
    });
  }

  void list_overlapping(std::size_t first_word, std::size_t words, Vector<Piece<Format>>& overlapping) const {
    const auto word_of = [this](auto key) { return range_.offset(static_cast<Lead>(key)) / keys_per_range_slot; };
    for (std::size_t i = 0; i < pieces_.size(); ++i) {
      if (word_of(extremes_[i].least) < first_word + words && word_of(extremes_[i].greatest) >= first_word) {
        overlapping.push_back(pieces_[i]);
      }
    }
  }

  BuildContext<Format> context_;
  Pieces<Format> pieces_;
  Vector<Extremes<Format>> extremes_;
  std::size_t rows_;

  KeyRange range_;
  bool is_staged_ = false;
  unsigned stretch_word_bits_ = 0;
  Partitioning<Format> partitioning_;
};

}  // namespace joinery::detail
