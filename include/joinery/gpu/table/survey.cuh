// One look at the build keys, to count them and to choose how they are ordered.
#pragma once

#include <cstdint>

#include <joinery/gpu/keys/sort_keys.cuh>
#include <joinery/gpu/runtime/reduce.cuh>

namespace joinery::detail::gpu {

struct Survey {
  // Keys keep their order if they use one value in this many. However they cluster, a bucket then has about as many
  // codes at the default K.
  static constexpr std::uint64_t sparsest_range = 32;

  Sum words;
  Sum neighbours;  // Rows with a word that follow another such row.
  Smallest lowest;
  Largest highest;
  Largest descends;    // 1 if a row's word is less than that of the row before it.
  Largest widest_gap;  // Between the words of neighbouring rows.

  template <class MergeField>
  __device__ void merge(const Survey& other, MergeField merge_field) {
    merge_field(words, other.words);
    merge_field(neighbours, other.neighbours);
    merge_field(lowest, other.lowest);
    merge_field(highest, other.highest);
    merge_field(descends, other.descends);
    merge_field(widest_gap, other.widest_gap);
  }

  __device__ void include(std::uint64_t word, OptionalWord previous) {
    ++words.value;
    lowest.include(word);
    highest.include(word);
    if (!previous.is_present) return;
    ++neighbours.value;
    descends.value |= word < previous.word ? 1 : 0;
    widest_gap.include(word - previous.word);
  }

  // Rows are not compared across a null.
  [[nodiscard]] bool ascends() const { return descends.value == 0 && neighbours.value >= words.value / 4 * 3; }

  [[nodiscard]] Ordering ordering(WordKind kind, std::uint64_t seed) const {
    const std::uint64_t distance = highest.value - lowest.value();
    if (kind == WordKind::hash || words.value == 0 || distance > no_row) return Ordering::of_any_word(kind, seed);
    const bool keeps_order = ascends() || distance / words.value < sparsest_range;
    return {keeps_order ? Ordering::Mapping::range : Ordering::Mapping::hashed_range, lowest.value(), distance,
            WordHash(seed)};
  }
};

// A thread takes a few consecutive rows, so that their reads are in flight together.
template <class Words>
struct SurveyRows {
  using Summary = Survey;
  static constexpr std::uint32_t rows = Words::reads_in_flight;

  Words words;
  std::uint32_t size;

  // A malformed row counts as a null. The count phase finds it again, and reports it.
  __device__ void operator()(std::uint32_t group, Survey& survey) const {
    const std::uint32_t first = group * rows;
    const bool are_hashes = words.kind == WordKind::hash;
    OptionalWord previous = first != 0 && !are_hashes ? words.read(first - 1, nullptr) : OptionalWord{};
    Array<OptionalWord, rows> own;
#pragma unroll
    for (std::uint32_t i = 0; i < rows; ++i) {
      own[i] = words.read(first + lesser(i, size - 1 - first), nullptr);
      own[i].is_present &= i < size - first;
    }
#pragma unroll
    for (const OptionalWord& row : own) {
      if (row.is_present) survey.include(row.word, previous);
      previous = row;
    }
  }
};

template <class Words>
Survey survey_of(const Queue& queue, const Words& words) {
  const std::uint32_t groups = narrow(divide_up(words.size(), SurveyRows<Words>::rows));
  return reduce(queue, groups, SurveyRows<Words>{words, words.size()});
}

}  // namespace joinery::detail::gpu
