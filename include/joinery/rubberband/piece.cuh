// A piece of the probe side, read from its column or from a copy that was partitioned by code.
#pragma once

#include <cstdint>
#include <type_traits>

#include <joinery/device/key_reader.cuh>

namespace joinery::detail::gpu {

/// Leaves the top bit of an index free, and lets searches add two of them.
inline constexpr std::uint32_t most_piece_rows = 1U << 30;

/// A word key beside its index in the piece: 8 or 12 bytes.
template <class Word>
struct alignas(sizeof(Word) == 4 ? 8 : 4) StagedRow {
  static constexpr std::uint32_t skipped_bit = 1U << 31;

  std::uint32_t halves[sizeof(Word) / 4];  // NOLINT(modernize-avoid-c-arrays): a Word would pad the row
  std::uint32_t index;
};

template <class Policy>
using StagedRowOf = StagedRow<std::conditional_t<WordPolicy<Policy>, typename Policy::Normal, std::uint32_t>>;

template <class Policy>
struct ProbeRow {
  ReadKey<Policy> key;
  std::uint32_t position;  ///< In the probe column.
  bool is_skipped;
};

template <class Keys, class Policy>
struct Piece {
  using Row = ProbeRow<Policy>;

  KeyReader<Keys, Policy> keys;
  std::uint32_t first = 0;
  std::uint32_t size = 0;
  const StagedRowOf<Policy>* staged = nullptr;
  bool reads_keys = true;

  [[nodiscard]] __device__ Row load(std::uint32_t index) const {
    if constexpr (WordPolicy<Policy>) {
      if (staged != nullptr) return unstage(staged[index]);
    }
    return read(index);
  }

  [[nodiscard]] __device__ Row read(std::uint32_t index) const {
    Row row{{}, first + index, keys.skips(first + index)};
    if (!row.is_skipped && reads_keys) row.key = keys.read_once(row.position);
    return row;
  }

  [[nodiscard]] __device__ std::uint32_t row_id(std::uint32_t position) const {
    return detail::row_id(keys.column, position);
  }

  [[nodiscard]] __device__ StagedRowOf<Policy> stage(const Row& row) const requires WordPolicy<Policy> {
    StagedRowOf<Policy> copy{{}, (row.position - first) | (row.is_skipped ? StagedRowOf<Policy>::skipped_bit : 0)};
    detail::store(copy.halves, row.key.normal);
    return copy;
  }

  [[nodiscard]] __device__ Row unstage(const StagedRowOf<Policy> copy) const requires WordPolicy<Policy> {
    constexpr std::uint32_t skipped_bit = StagedRowOf<Policy>::skipped_bit;
    return {{detail::load<typename Policy::Normal>(copy.halves), 0},
            first + (copy.index & ~skipped_bit),
            (copy.index & skipped_bit) != 0};
  }
};

}  // namespace joinery::detail::gpu
