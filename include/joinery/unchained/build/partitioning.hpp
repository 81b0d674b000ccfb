// Brings each partition's tuples together, in their input order: count, scan, scatter.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <utility>

#include <joinery/unchained/build/pieces.hpp>

namespace joinery::detail {

// More write streams than this spill from L2, and cost more than their smaller partitions save.
inline constexpr unsigned most_partition_bits = 10;
inline constexpr std::size_t most_partitions = std::size_t{1} << most_partition_bits;

// `choose(rows, partitions)` writes each row's partition.
template <class Format>
class Partitioning {
 public:
  explicit Partitioning(std::pmr::memory_resource* memory) : places_(memory), starts_(memory) {}

  template <class Choose>
  void count(const BuildContext<Format>& context, Pieces<Format> pieces, std::size_t partitions, const Choose& choose) {
    pieces_ = pieces;
    partitions_ = partitions;
    tasks_ = std::min(pieces.size(), context.workers() == 1 ? 1 : 2 * context.workers());
    places_.assign(tasks_ * partitions, 0);
    for_each_item(context.options.executor, tasks_, [&](std::size_t task, std::size_t /*worker*/) {
      Counters counts = read_counters(task);
      for_each_batch(pieces_of(task), [&](const Rows<Format> rows) {
        BatchArray<std::uint32_t> chosen;
        choose(rows, chosen.data());
        for_each_index(chosen.data(), rows.size, [&](std::size_t, std::uint32_t partition) { ++counts[partition]; });
      });
      std::copy_n(counts.data(), partitions_, &places_[task * partitions_]);
    });
  }

  // Turns the counts into the places where each task's rows of each partition start.
  void scan() {
    starts_.resize(partitions_ + 1);
    std::uint32_t start = 0;
    for (std::size_t partition = 0; partition < partitions_; ++partition) {
      starts_[partition] = start;
      for (std::size_t task = 0; task < tasks_; ++task)
        start += std::exchange(places_[task * partitions_ + partition], start);
    }
    starts_[partitions_] = start;
  }

  template <class Choose>
  void scatter(const BuildContext<Format>& context, const Choose& choose, std::byte* tuples) const {
    fault_in(context.options.executor, tuples, start(partitions_) * Format::tuple_size);
    for_each_item(context.options.executor, tasks_, [&](std::size_t task, std::size_t /*worker*/) {
      Counters places = read_counters(task);
      for_each_batch(pieces_of(task), [&](const Rows<Format> rows) {
        BatchArray<std::uint32_t> chosen;
        choose(rows, chosen.data());
        for_each_index(chosen.data(), rows.size, [&places, rows, tuples](std::size_t row, std::uint32_t partition) {
          std::byte* const tuple = tuples + places[partition]++ * Format::tuple_size;
          prefetch(tuple, Format::tuple_size + cache_line);
          rows.copy_tuple(row, tuple);
        });
      });
    });
  }

  // The rows before a partition.
  std::size_t start(std::size_t partition) const { return starts_[partition]; }

  Piece<Format> piece(std::size_t partition, const std::byte* tuples) const {
    return Piece<Format>::of_tuples(tuples + start(partition) * Format::tuple_size,
                                    start(partition + 1) - start(partition));
  }

 private:
  // On the task's stack, away from other workers' lines.
  using Counters = Uninitialized<std::uint32_t, most_partitions>;

  Counters read_counters(std::size_t task) const {
    Counters counters;
    std::copy_n(&places_[task * partitions_], partitions_, counters.data());
    return counters;
  }

  Pieces<Format> pieces_of(std::size_t task) const {
    const std::size_t begin = pieces_.size() * task / tasks_;
    return pieces_.subspan(begin, pieces_.size() * (task + 1) / tasks_ - begin);
  }

  Pieces<Format> pieces_;
  std::size_t partitions_ = 0;
  std::size_t tasks_ = 0;
  Vector<std::uint32_t> places_;
  Vector<std::uint32_t> starts_;
};

// Chooses by the top bits of the hash, at least one.
template <class Format>
struct ByHash {
  const BuildContext<Format>* context;
  unsigned bits;

  void operator()(const Rows<Format>& rows, std::uint32_t* partitions) const {
    std::copy_n(hash_rows(*context, rows, {bits, 0}, false).words.data(), rows.size, partitions);
  }
};

}  // namespace joinery::detail
