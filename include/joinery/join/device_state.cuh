// The build side of a join on the device, and the row sources that probe it.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include <joinery/device/column.cuh>
#include <joinery/join/device_null_patterns.cuh>
#include <joinery/join/device_sources.cuh>
#include <joinery/rubberband/pass.cuh>
#include <joinery/rubberband/storage.cuh>

namespace joinery {

/// RubberbandOptions, and K.
template <class Hasher = DefaultHasher>
struct DeviceJoinOptions {
  Buckets buckets{};
  Hasher hasher{};
  std::uint64_t seed = 0;
  DeviceResource* resource = default_device_resource();
  std::optional<std::size_t> scratch_bytes{};
};

namespace detail::gpu {

/// Whether a build side is probed again. One that is not keeps nothing for later.
enum class Batches : bool { one, many };

template <Column Keys, class Hasher>
class JoinState {
  static_assert(!Selects<Keys>, "joinery: select() applies to the probe side only");
  using Policy = KeyPolicy<typename Keys::key_type, Hasher>;
  using Table = Csr<Keys, Policy>;

 public:
  JoinState(JoinRules rules, const Keys& keys, cudaStream_t stream, const DeviceJoinOptions<Hasher>& options,
            Waiting waiting, Batches batches)
      : rules_(rules),
        queue_{stream, checked_resource(options.resource)},
        device_(DeviceShape::current()),
        scratch_bytes_(MemoryPlan(keys.size(), options.buckets.count_for(keys.size()), options.scratch_bytes)
                           .footprint.probe_scratch_bytes),
        column_(queue_, keys),
        storage_(queue_, {column_.get(), Policy{options.hasher, options.seed}}, options.scratch_bytes, waiting),
        build_patterns_are_exact_(waiting == Waiting::allowed),
        pattern_tables_(queue_, scratch_bytes_, batches == Batches::many ? scratch_bytes_ : 0) {
    if (rules.is_three_valued()) build_patterns_ = gpu::null_patterns(queue_, column_.get(), waiting);
    if (rules.tracks_build_rows()) mark_words_ = queue_.filled<std::uint32_t>(BuildMarks::words_for(keys.size()), 0);
    storage_.build(options.buckets);
  }

  [[nodiscard]] JoinRules rules() const { return rules_; }
  [[nodiscard]] const Table& table() const { return storage_.table(); }
  [[nodiscard]] Queue queue_on(cudaStream_t stream) const { return {stream, queue_.resource}; }

  [[nodiscard]] std::size_t memory_bytes() const {
    return storage_.memory_bytes() + mark_words_.memory_bytes() + pattern_tables_.memory_bytes();
  }

  template <Column Probe, class Residual>
  std::unique_ptr<RowSource> probe(const Probe& keys, cudaStream_t stream, const Residual& residual, Waiting waiting,
                                   Mark* marks_by_position = nullptr) {
    const ProbeMeans means{queue_on(stream), device_, scratch_bytes_};
    DeviceColumn column(means.queue, column_.alike(keys));
    Verdicts verdicts{.rules = rules_, .build_marks = build_marks(), .marks_by_position = marks_by_position};
    std::vector<PatternPair> pairs;
    if (std::same_as<Residual, NoResidual> && all_fields(table().keys.column) == 1 && build_patterns_are_exact_) {
      // With one field and no residual, a null compares as unknown with any row at all.
      verdicts.unknown = {.null_rows = !build_patterns_.empty(),
                          .all_rows = std::count(build_patterns_.begin(), build_patterns_.end(), 1U) != 0};
    } else {
      pairs = pattern_pairs(means.queue, column.get(), waiting);
    }
    auto source = pairs.empty() ? gpu::make_pass(means, Finder<Table>{table()}, column.get(), verdicts, residual)
                                : three_valued(means, column.get(), verdicts, residual, pairs, waiting);
    return gpu::holding(std::move(column), std::move(source));
  }

  std::unique_ptr<RowSource> finish(cudaStream_t stream) {
    return std::make_unique<BuildRowSource<Table>>(queue_on(stream), table(), rules_, build_marks());
  }

 private:
  struct PatternPair {
    NullPattern probe;
    NullPattern build;
  };

  [[nodiscard]] BuildMarks build_marks() { return {{mark_words_.data()}}; }

  /// The pairs of patterns that have a null between them.
  template <class Probe>
  std::vector<PatternPair> pattern_pairs(const Queue& queue, const Probe& keys, Waiting waiting) const {
    std::vector<PatternPair> pairs;
    if (build_patterns_.empty()) return pairs;
    for (const NullPattern probe : gpu::null_patterns(queue, keys, waiting)) {
      for (const NullPattern build : build_patterns_) {
        if (unknown_columns(probe, build) != 0) pairs.push_back({probe, build});
      }
    }
    return pairs;
  }

  /// A semi join for each pair of patterns finds the unknown rows, and then the main pass gives the verdicts.
  template <class Probe, class Residual>
  std::unique_ptr<RowSource> three_valued(const ProbeMeans& means, const Probe& keys, Verdicts verdicts,
                                          const Residual& residual, const std::vector<PatternPair>& pairs,
                                          Waiting waiting) {
    auto unknown = means.queue.filled<std::uint32_t>(Bits::words_for(keys.size()), 0);
    verdicts.unknown.by_position = {unknown.data()};
    auto make = [this, means, keys, verdicts, residual, pairs, waiting](std::size_t i) {
      return i < pairs.size() ? find_unknown(means, keys, verdicts.unknown, residual, pairs[i], waiting)
                              : gpu::make_pass(means, Finder<Table>{table()}, keys, verdicts, residual);
    };
    return gpu::holding(std::move(unknown),
                        std::make_unique<SourceSequence<decltype(make)>>(pairs.size() + 1, std::move(make)));
  }

  template <class Probe, class Residual>
  std::unique_ptr<RowSource> find_unknown(const ProbeMeans& means, const Probe& keys, UnknownRows unknown,
                                          const Residual& residual, PatternPair patterns, Waiting waiting) {
    KeyReader<Keys, Policy> build_keys = table().keys;
    build_keys.pattern = patterns.build;
    build_keys.ignored = unknown_columns(patterns.probe, patterns.build);
    // Where no field is compared and there is no residual, one row is as good as all.
    const std::uint32_t list_rows = std::same_as<Residual, NoResidual> ? 1 : build_keys.size();
    auto pattern_table = waiting == Waiting::allowed
                             ? pattern_tables_.get(build_keys, list_rows)
                             : pattern_tables_.make(means.queue, build_keys, list_rows, waiting);
    const Verdicts verdicts{.rules = JoinRules(JoinKind::left_semi), .unknown = unknown, .finds_unknown = true};
    auto pass = gpu::make_pass(means, pattern_table->finder(), keys, verdicts, residual, patterns.probe);
    return gpu::holding(std::move(pattern_table), std::move(pass));
  }

  JoinRules rules_;
  Queue queue_;
  DeviceShape device_;
  std::size_t scratch_bytes_;
  DeviceColumn<Keys> column_;
  TableStorage<Keys, Policy> storage_;
  DeviceBuffer<std::uint32_t> mark_words_;
  std::vector<NullPattern> build_patterns_;  ///< Empty unless the kind is three-valued.
  bool build_patterns_are_exact_;
  PatternTables<Keys, Policy> pattern_tables_;
};

/// Calls `visit(column)`, with run-time columns packed into the narrowest key that holds them.
template <Column Keys, class Visit>
decltype(auto) visit_packed(const Keys& keys, Visit visit) {
  if constexpr (DescribedAtRunTime<Keys>) {
    const auto fields = detail::innermost(keys).fields();
    return visit_key_form(fields, [&]<class Key>(std::type_identity<Key>) -> decltype(auto) {
      return visit(detail::with_innermost(keys, RowColumn<Key>(fields)));
    });
  } else {
    return visit(keys);
  }
}

}  // namespace detail::gpu
}  // namespace joinery
