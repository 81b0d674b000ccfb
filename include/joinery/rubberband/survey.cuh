// One look at the build keys, to choose how they are ranked and whether they need sorting.
#pragma once

#include <cstdint>
#include <type_traits>

#include <joinery/device/fold.cuh>
#include <joinery/device/key_reader.cuh>
#include <joinery/rubberband/layout.cuh>

namespace joinery::detail::gpu {

/// Below this many rows the wait for a survey costs more than any path that it could choose saves.
inline constexpr std::uint32_t fewest_rows_to_survey = 4096;

/// Keys are mapped by range if they use one value in this many. However they cluster, a bucket then has about as many
/// codes at the default K, which bounds a search.
inline constexpr std::uint64_t sparsest_range = 32;

/// Ascending keys may be sparser, unless this many neighbours crowd into the room that one should have.
inline constexpr std::uint32_t crowd_rows = 32;

/// Keys appear here as ordinals: their words, with the sign bit flipped if they are signed.
struct Survey {
  Sum stored_rows;
  Smallest lowest;
  Largest highest;
  Flag descends;
  Smallest tightest_crowd;  ///< The least distance but 0 between keys that are crowd_rows apart.

  template <class Step>
  __device__ void merge(const Survey& other, Step step) {
    step(stored_rows, other.stored_rows);
    step(lowest, other.lowest);
    step(highest, other.highest);
    step(descends, other.descends);
    step(tightest_crowd, other.tightest_crowd);
  }

  [[nodiscard]] bool ascends(std::uint32_t rows) const { return stored_rows.value == rows && !descends.is_raised(); }

  [[nodiscard]] bool suits_range(std::uint32_t rows) const {
    if (stored_rows.value == 0 || highest.value - lowest.value() > no_row) return false;
    const std::uint64_t room_per_row = (highest.value - lowest.value()) / stored_rows.value;
    return room_per_row < sparsest_range || (ascends(rows) && tightest_crowd.value() >= room_per_row);
  }
};

template <class Keys, class Policy>
struct SurveyRow {
  using Summary = Survey;

  KeyReader<Keys, Policy> keys;

  __host__ __device__ static constexpr std::uint64_t sign_bit() {
    using Key = typename Keys::key_type;
    return std::is_integral_v<Key> && std::is_signed_v<Key> ? std::uint64_t{1} << (sizeof(Key) == 8 ? 63 : 31) : 0;
  }

  __device__ void operator()(std::uint32_t row, Survey& survey) const {
    if (keys.skips(row)) return;
    ++survey.stored_rows.value;
    if constexpr (WordPolicy<Policy>) {
      const std::uint64_t own = ordinal(row);
      survey.lowest.include(own);
      survey.highest.include(own);
      if (row >= 1 && !keys.skips(row - 1)) survey.descends.raise_if(own < ordinal(row - 1));
      if (row >= crowd_rows && !keys.skips(row - crowd_rows)) {
        const std::uint64_t distance = own - ordinal(row - crowd_rows);
        if (distance != 0) survey.tightest_crowd.include(distance);
      }
    }
  }

  [[nodiscard]] __device__ std::uint64_t ordinal(std::uint32_t row) const { return keys.read(row).normal ^ sign_bit(); }
};

/// What a build knows before it starts.
template <class Policy>
struct BuildFacts {
  Ranking<Policy> ranking;
  std::uint32_t stored_rows = 0;  ///< An upper bound, if there was no survey.
  bool is_in_order = false;
};

/// Waits for the stream, unless there is nothing worth finding out.
template <class Keys, class Policy>
BuildFacts<Policy> survey_keys(const Queue& queue, const KeyReader<Keys, Policy>& keys) {
  BuildFacts<Policy> facts{{keys.policy}, keys.size()};
  if (!keys.may_skip() && (!WordPolicy<Policy> || keys.size() < fewest_rows_to_survey)) return facts;

  using Body = SurveyRow<Keys, Policy>;
  const Survey survey = fold(queue, keys.size(), Body{keys});
  facts.stored_rows = narrow(survey.stored_rows.value);
  if (WordPolicy<Policy> && survey.suits_range(keys.size())) {
    const std::uint64_t lowest = survey.lowest.value();
    facts.ranking = {keys.policy, true, lowest ^ Body::sign_bit(), narrow(survey.highest.value - lowest)};
    facts.is_in_order = survey.ascends(keys.size());
  }
  return facts;
}

}  // namespace joinery::detail::gpu
