// Finds out whether integer keys fill their range well enough to be mapped by it.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include <joinery/unchained/build/pieces.hpp>
#include <joinery/unchained/build/sizing.hpp>

namespace joinery::detail {

// The least and the greatest of some keys, in the order of the key's own type.
template <class Format>
struct Extremes {
  using Lead = typename Format::Lead;
  using Ordered = std::conditional_t<Format::Policy::is_signed, std::make_signed_t<Lead>, Lead>;

  Ordered least = std::numeric_limits<Ordered>::max();
  Ordered greatest = std::numeric_limits<Ordered>::min();

  Lead width() const { return static_cast<Lead>(greatest) - static_cast<Lead>(least); }

  void include(const Extremes& other) {
    least = std::min(least, other.least);
    greatest = std::max(greatest, other.greatest);
  }

  void include(InstructionSet set, const Rows<Format>& rows) {
    Leads<Lead> scratch;
    const std::byte* const leads = rows.packed_leads(scratch);
    run_kernel(set, [&]() JOINERY_INLINE {
      Uninitialized<Ordered, lanes> lows;
      Uninitialized<Ordered, lanes> highs;
      std::fill_n(lows.data(), lanes, least);
      std::fill_n(highs.data(), lanes, greatest);
      for (std::size_t first = 0; first < rows.size; first += lanes) {
        JOINERY_VECTOR_LOOP
        for (std::size_t lane = 0; lane < lanes; ++lane) {
          const Ordered key = Leads<Ordered>::at(leads, first + lane);
          lows[lane] = key < lows[lane] ? key : lows[lane];
          highs[lane] = key > highs[lane] ? key : highs[lane];
        }
      }
      for (std::size_t lane = 0; lane < lanes; ++lane) include({lows[lane], highs[lane]});
    });
  }
};

// The widest range whose table, even with a start for each row, is within its budget.
template <class Format>
std::uint64_t widest_range(std::size_t rows) {
  const std::size_t directory_bytes =
      range_table_budget<Format>(rows) - rows * (Format::payload_size + sizeof(std::uint32_t));
  return std::min<std::uint64_t>(directory_bytes / sizeof(std::uint64_t) * keys_per_range_slot, max_rows) -
         2 * keys_per_range_slot;
}

// Gives each piece's extremes, or nothing if the range is too wide. Random keys show that in their first batch.
template <class Format>
Vector<Extremes<Format>> survey_range(const BuildContext<Format>& context, Pieces<Format> pieces) {
  const std::uint64_t widest = widest_range<Format>(total_rows(pieces));
  Vector<Extremes<Format>> extremes(context.options.memory);
  Extremes<Format> all;
  all.include(context.options.instruction_set, RowReader<Format>(pieces).next());
  if (all.width() > widest) return extremes;

  extremes.resize(pieces.size());
  std::atomic<bool> is_too_wide = false;
  for_each_item(context.options.executor, pieces.size(), [&](std::size_t piece, std::size_t /*worker*/) {
    if (is_too_wide.load(std::memory_order_relaxed)) return;
    Extremes<Format> found;
    for_each_batch(pieces.subspan(piece, 1),
                   [&](const Rows<Format> rows) { found.include(context.options.instruction_set, rows); });
    extremes[piece] = found;
    found.include(all);
    if (found.width() > widest) is_too_wide.store(true, std::memory_order_relaxed);
  });
  for (const Extremes<Format>& piece : extremes) all.include(piece);
  if (is_too_wide || all.width() > widest) extremes.clear();
  return extremes;
}

}  // namespace joinery::detail
