// Three-valued IN on the device: building and searching the index that core/null_index.hpp describes.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <joinery/core/null_index.hpp>
#include <joinery/gpu/join/build_marks.cuh>
#include <joinery/gpu/runtime/reduce.cuh>
#include <joinery/gpu/runtime/sort.cuh>

namespace joinery::detail::gpu {

template <Column Keys>
using FieldsOf = Plain<WithoutHash<typename Keys::key_type>>;

template <class Keys>
concept HasFields = is_instance<FieldsOf<Keys>, Composite> || std::same_as<FieldsOf<Keys>, RowKey>;

// Hashes and compares the rows of a column without some of their fields. An engine's own hashes cover all the fields,
// so they are not used. A lone field is never compared where there is a null.
template <Column Keys, class Hasher>
struct PartialKeys {
  Keys column;
  Hasher hasher;
  std::uint64_t seed;

  [[nodiscard]] __host__ __device__ std::uint32_t fields() const { return narrow(detail::field_count(column)); }

  __device__ void hash_fields(std::uint32_t row, std::uint32_t* hashes) const {
    for (std::uint32_t field = 0; field < fields(); ++field) hashes[field] = 0;
    if constexpr (HasFields<Keys>) {
      const NullPattern nulls = detail::null_pattern(column, row);
      for (std::uint32_t field = 0; field < fields(); ++field) {
        if (has_field(nulls, field)) continue;
        const auto key = detail::key_ignoring(column, row, detail::all_fields(column) & ~(NullPattern{1} << field));
        gpu::require_device_functions(policy(), key);
        hashes[field] = high_half(rehash(gpu::hash_as_word(policy(), key).word, seed));
      }
    }
  }

  template <class Other>
  [[nodiscard]] __device__ bool equal(std::uint32_t row, const Other& other, std::uint32_t other_row,
                                      NullPattern ignored) const {
    if constexpr (HasFields<Keys>) {
      return gpu::are_equal_keys(policy(), detail::key_ignoring(column, row, ignored),
                                 detail::key_ignoring(other, other_row, ignored));
    } else {
      return true;
    }
  }

 private:
  [[nodiscard]] __device__ auto policy() const { return KeyPolicy<FieldsOf<Keys>, Hasher>{hasher, seed}; }
};

template <Column Keys>
struct FindNulls {
  using Summary = Largest;

  Keys column;

  __device__ void operator()(std::uint32_t row, Largest& has_null) const {
    has_null.include(gpu::is_well_formed(column, row, nullptr) && column.is_null(row) ? 1 : 0);
  }
};

// The join of a malformed column fails, so whatever its rows get here is never seen.
template <Column Keys, class Hasher>
struct DescribeBuildRow {
  PartialKeys<Keys, Hasher> keys;
  std::uint32_t* hashes;
  NullPattern* patterns;
  std::uint32_t* rows;

  __device__ void operator()(std::uint32_t row) const {
    std::uint32_t* const own_hashes = hashes + std::size_t{row} * keys.fields();
    rows[row] = row;
    if (gpu::is_well_formed(keys.column, row, nullptr)) {
      keys.hash_fields(row, own_hashes);
      patterns[row] = detail::null_pattern(keys.column, row);
    } else {
      for (std::uint32_t field = 0; field < keys.fields(); ++field) own_hashes[field] = 0;
      patterns[row] = detail::all_fields(keys.column);
    }
  }
};

// Gives each row of an order the key that it is sorted by next.
template <class Key>
struct GatherSortKeys {
  const Key* of_rows;
  std::uint32_t stride;
  const std::uint32_t* rows;
  std::uint64_t* keys;

  __device__ void operator()(std::uint32_t at) const { keys[at] = of_rows[std::size_t{rows[at]} * stride]; }
};

struct ListNullGroup {
  const NullPattern* sorted_patterns;
  std::uint32_t rows;
  NullGroup* groups;
  std::uint32_t* group_count;

  __device__ void operator()(std::uint32_t at) const {
    const NullPattern pattern = sorted_patterns[at];
    if (at != 0 && sorted_patterns[at - 1] == pattern) return;
    const auto is_in_group = [&](std::uint32_t other) { return sorted_patterns[other] == pattern; };
    groups[atomicAdd(group_count, 1U)] = {pattern, at, detail::partition_point(at, rows, is_in_group)};
  }
};

struct NullIndexView {
  NullIndex index;
  const NullGroup* groups = nullptr;
  const std::uint32_t* group_count = nullptr;
};

// Building it takes 33 bytes a row more than it keeps.
class DeviceNullIndex {
 public:
  template <Column Keys, class Hasher>
  DeviceNullIndex(const Queue& queue, const PartialKeys<Keys, Hasher>& keys)
      : fields_(keys.fields()),
        rows_(narrow(keys.column.size())),
        hashes_(queue.allocate<std::uint32_t>(std::size_t{rows_} * fields_)),
        orders_(queue.allocate<std::uint32_t>(hashes_.size())),
        groups_(queue.allocate<NullGroup>(lesser<std::uint64_t>(detail::all_fields(keys.column), rows_) + 1)),
        group_count_(queue.filled<std::uint32_t>(1, 0)) {
    auto patterns = queue.allocate<NullPattern>(rows_);
    auto rows = queue.allocate<std::uint32_t>(rows_);
    for_each(queue, rows_, DescribeBuildRow<Keys, Hasher>{keys, hashes_.data(), patterns.data(), rows.data()});
    sort(queue, patterns.data(), rows.data());
  }

  [[nodiscard]] NullIndexView view() const {
    return {{fields_, rows_, hashes_.data(), orders_.data()}, groups_.data(), group_count_.data()};
  }

  [[nodiscard]] std::size_t memory_bytes() const {
    return hashes_.memory_bytes() + orders_.memory_bytes() + groups_.memory_bytes() + group_count_.memory_bytes();
  }

 private:
  void sort(const Queue& queue, const NullPattern* patterns, std::uint32_t* rows) {
    auto keys = queue.allocate<std::uint64_t>(rows_);
    const auto sort_by_hashes = [&](std::uint32_t field) {
      if (fields_ == 1) return;
      for_each(queue, rows_, GatherSortKeys<std::uint32_t>{hashes_.data() + field, fields_, rows, keys.data()});
      sort_by_key(queue, keys.data(), rows, rows_, 32);
    };
    const auto finish_order = [&](std::uint32_t order) {
      for_each(queue, rows_, GatherSortKeys<NullPattern>{patterns, 1, rows, keys.data()});
      sort_by_key(queue, keys.data(), rows, rows_, fields_);
      if (order == 0) for_each(queue, rows_, ListNullGroup{keys.data(), rows_, groups_.data(), group_count_.data()});
      queue.copy(rows, rows_, orders_.data() + std::size_t{order} * rows_);
    };
    if (rows_ != 0) for_each_null_index_sort(fields_, sort_by_hashes, finish_order);
  }

  std::uint32_t fields_;
  std::uint32_t rows_;
  DeviceBuffer<std::uint32_t> hashes_;
  DeviceBuffer<std::uint32_t> orders_;
  DeviceBuffer<NullGroup> groups_;
  DeviceBuffer<std::uint32_t> group_count_;
};

// How far a warp's search has come. It starts from zero bytes.
struct NullSearchProgress {
  std::uint32_t group;
  std::uint32_t lane;
  std::uint32_t candidate;
  std::uint32_t is_done;
};

// One step of the search for a piece's unknown rows.
struct NullSearchStep {
  NullIndexView build;
  std::uint32_t first_position;
  std::uint32_t rows;
  const std::uint32_t* matches;
  Bitmap unknown_rows;
  NullSearchProgress* progress;
  std::uint64_t most_tests;  // For each lane.
  unsigned long long* unfinished_warps;
};

// For each group of build rows, each lane finds the candidates of its own probe row. The whole warp then tests them,
// one row's after another's, since a row with many nulls can have many.
template <Column Build, Column Probe, class Hasher, class Residual>
struct SearchUnknownRows {
  // A step may search this many groups for each test that it may make.
  static constexpr std::uint64_t searches_per_test = 16;

  NullSearchStep step;
  PartialKeys<Build, Hasher> build;
  PartialKeys<Probe, Hasher> probe;
  Residual residual;

  __device__ void operator()(std::uint32_t row) const {
    const std::uint32_t warp = row / warp_threads;
    NullSearchProgress progress = step.progress[warp];
    if (progress.is_done != 0) return;
    const std::uint32_t position = step.first_position + row;
    const bool is_unmatched =
        row < step.rows && step.matches[row] == no_row && gpu::is_well_formed(probe.column, position, nullptr);
    const NullPattern nulls = is_unmatched ? detail::null_pattern(probe.column, position) : 0;
    Array<std::uint32_t, max_key_columns> hashes;
    if (is_unmatched) probe.hash_fields(position, hashes);
    const unsigned unmatched_lanes = __ballot_sync(all_lanes, is_unmatched);

    unsigned unknown_lanes = step.unknown_rows.words[warp];
    std::uint64_t tests_left = step.most_tests;
    for (std::uint64_t searches = 0;; ++searches, progress = {progress.group + 1, 0, 0, 0}) {
      const unsigned open_lanes = unmatched_lanes & ~unknown_lanes;
      progress.is_done = open_lanes == 0 || progress.group == *step.build.group_count ? 1 : 0;
      if (progress.is_done != 0 || searches / searches_per_test == step.most_tests) break;
      UnknownCandidates own;
      if ((open_lanes >> lane_index() & 1) != 0) {
        own = step.build.index.candidates(step.build.groups[progress.group], nulls, hashes);
      }
      if (!test_each_lane(own, position - lane_index(), progress, tests_left, unknown_lanes)) break;
    }

    __syncwarp();
    if (lane_index() != 0) return;
    step.progress[warp] = progress;
    step.unknown_rows.words[warp] = unknown_lanes;
    if (progress.is_done == 0) atomicAdd(step.unfinished_warps, AtomicWord{1});
  }

  // False if the tests ran out first.
  __device__ bool test_each_lane(const UnknownCandidates& own, std::uint32_t first_position,
                                 NullSearchProgress& progress, std::uint64_t& tests_left,
                                 unsigned& unknown_lanes) const {
    unsigned lanes = __ballot_sync(all_lanes, own.size != 0 && lane_index() >= progress.lane);
    for (; lanes != 0; lanes &= lanes - 1, progress.candidate = 0) {
      progress.lane = lowest_bit(lanes);
      const UnknownCandidates candidates = gpu::from_lane(own, progress.lane);
      while (progress.candidate != candidates.size && (unknown_lanes >> progress.lane & 1) == 0) {
        if (tests_left == 0) return false;
        --tests_left;
        const std::uint32_t count = lesser(warp_threads, candidates.size - progress.candidate);
        const bool is_unknown = lane_index() < count &&
                                passes(candidates, progress.candidate + lane_index(), first_position + progress.lane);
        if (__any_sync(all_lanes, is_unknown) != 0) unknown_lanes |= 1U << progress.lane;
        progress.candidate += count;
      }
    }
    return true;
  }

  [[nodiscard]] __device__ bool passes(const UnknownCandidates& candidates, std::uint32_t candidate,
                                       std::uint32_t position) const {
    const std::uint32_t build_row = candidates.rows[candidate];
    return build.equal(build_row, probe.column, position, candidates.ignored) &&
           residual(detail::row_id(probe.column, position), build_row);
  }
};

}  // namespace joinery::detail::gpu
