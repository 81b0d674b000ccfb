// Building the GPU table phase by phase.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <utility>

#include <cuda/std/span>
#include <cuda/stream_ref>

#include <joinery/core/columns.hpp>
#include <joinery/device/column.cuh>
#include <joinery/rubberband/buckets.cuh>
#include <joinery/rubberband/storage.cuh>

namespace joinery {
namespace detail::gpu {

/// One column from a column and the slice that follows it in memory.
template <Column Keys>
Keys extended([[maybe_unused]] const Keys& column, [[maybe_unused]] const Keys& slice) {
  if constexpr (is_instance<Keys, KeyColumn>) {
    const Validity own = column.validity();
    const Validity next = slice.validity();
    const auto bit_address = [](Validity validity) {
      return 8 * reinterpret_cast<std::uintptr_t>(validity.bits) + validity.offset;
    };
    const bool bits_follow =
        own.bits == nullptr ? next.bits == nullptr : bit_address(own) + column.size() == bit_address(next);
    if (column.keys() + column.size() != slice.keys() || !bits_follow) {
      throw std::invalid_argument(
          "joinery: a GPU table borrows its keys, so batches must be consecutive slices of one column");
    }
    const std::size_t rows = column.size() + slice.size();
    check_row_count(rows, "build");
    return {cuda::std::span<const typename Keys::key_type>(column.keys(), rows), own.bits, own.offset};
  } else {
    throw std::invalid_argument("joinery: a GPU table takes strings and composite keys as one batch");
  }
}

}  // namespace detail::gpu

/// Call add() any number of times, then count(), scan(), scatter() and finish(). Each first runs any that is still due.
/// All work goes on the stream. A phase whose allocation is refused may be called again. For one thread at a time.
template <class Table>
class RubberbandBuilder {
  using Keys = typename Table::column_type;

 public:
  using table_type = Table;

  RubberbandBuilder(Buckets buckets, cuda::stream_ref stream, const typename Table::Options& options = {})
      : buckets_(buckets), stream_(stream.get()), options_(options) {}

  /// Borrows the next slice of the build column. Rows are numbered in the order of adding.
  template <KeysOf<typename Table::key_type> Batch>
  void add(const Batch& batch) {
    if (phase_ != Phase::collecting) throw std::logic_error("joinery: rows cannot be added after count()");
    const Keys slice = detail::gpu::checked_column(batch, "build");
    if (!keys_ || keys_->size() == 0) {
      keys_ = slice;
    } else if (slice.size() != 0) {
      keys_ = detail::gpu::extended(*keys_, slice);
    }
  }

  /// Finds each bucket's size. It may wait, to choose a path from the keys.
  void count() {
    if (phase_ >= Phase::counted) return;
    table_.reset();
    table_ = Table(collected(), cuda::stream_ref(stream_), options_, detail::gpu::Waiting::allowed);
    table().storage().count(buckets_);
    phase_ = Phase::counted;
  }

  /// Turns the sizes into offsets. Does not wait.
  void scan() {
    if (phase_ >= Phase::scanned) return;
    count();
    table().storage().scan();
    phase_ = Phase::scanned;
  }

  /// Writes each row into its bucket. Does not wait.
  void scatter() {
    if (phase_ >= Phase::scattered) return;
    scan();
    table().storage().scatter();
    phase_ = Phase::scattered;
  }

  /// Waits, so the table is then ready on every stream.
  Table finish() && {
    if (phase_ == Phase::finished) throw std::logic_error("joinery: this builder is finished");
    scatter();
    table().storage().finish();
    phase_ = Phase::finished;
    return std::move(table());
  }

 private:
  enum class Phase : std::uint8_t { collecting, counted, scanned, scattered, finished };

  [[nodiscard]] Keys collected() const {
    if constexpr (std::default_initializable<Keys>) {
      return keys_.value_or(Keys());
    } else {
      if (!keys_) throw std::invalid_argument("joinery: a table of composite keys needs a batch, if only an empty one");
      return *keys_;
    }
  }

  Table& table() { return table_.value(); }

  Buckets buckets_;
  cudaStream_t stream_;
  typename Table::Options options_;
  Phase phase_ = Phase::collecting;
  std::optional<Keys> keys_;
  std::optional<Table> table_;
};

}  // namespace joinery
