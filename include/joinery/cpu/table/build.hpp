// The one way to build a table: count, scan, scatter.
//
// Each phase sees how evenly the keys are spread. If they crowd, whatever the cause, the build starts again: by hash
// instead of by range, then under seeds that no one can foresee, and then without the engine's or the user's hashes.
#pragma once

#include <cstddef>
#include <cstdint>

#include <joinery/cpu/runtime/memory_meter.hpp>
#include <joinery/cpu/table/scatter.hpp>

namespace joinery::detail {

// The table's own seed differs from the one that the engine's partitions of the same keys may have been hashed with.
inline std::uint64_t first_hash_seed(std::uint64_t seed) { return rehash(seed, 0x7ab1e); }

// It borrows the sources and the form's hasher and types. After a phase has thrown, it can only be destroyed.
class Build {
 public:
  enum class Phase : std::uint8_t { none, counted, scanned, scattered };

  // All memory comes through the meter, and the table outlives it. Keys that are words need no RecordWork.
  [[gnu::noinline]] Build(const KeySource& keys, const KeyForm& form, const RecordWork* record_work,
                          const PayloadSource& payloads, const Options& options, MemoryMeter& meter)
      : options_(metered(options, meter)),
        meter_(meter),
        input_(keys, form, record_work, payloads, options_),
        seed_(first_hash_seed(options.seed)) {}
  Build(const Build&) = delete;
  Build& operator=(const Build&) = delete;
  [[gnu::noinline]] ~Build() = default;

  [[gnu::noinline]] void advance_to(Phase wanted) {
    while (phase_ < wanted) {
      const bool is_crowded = run_next_phase();
      if (is_crowded) start_again();
    }
  }

  // What the phases have found so far.
  const Counts& counts() const { return counts_; }
  const PrefixSums& sums() const { return sums_; }

  [[gnu::noinline]] TableMemory finish() {
    advance_to(Phase::scattered);
    Layout& layout = table_.layout;
    layout.hash_source = input_.form.hash_source;
    layout.hash_seed = seed_;
    layout.retries = retries_;
    layout.encodes_as_version_1 = input_.key_form.encodes_as_version_1 ? 1 : 0;
    if (layout.kind != LayoutKind::empty) table_.adopt(Part::packing, std::move(input_.packing));
    table_.adopt(Part::types, copy_types(input_.key_form.types, &meter_));
    table_.peak_bytes = meter_.peak_bytes();
    for (Block& block : table_.blocks) block.release_to(meter_.upstream());
    return std::move(table_);
  }

 private:
  static Options metered(Options options, MemoryMeter& meter) {
    options.memory = &meter;
    return options;
  }

  // This and the three phases return whether the keys have crowded.
  bool run_next_phase() {
    if (phase_ == Phase::none) return count();
    return phase_ == Phase::counted ? scan() : scatter();
  }

  bool count() {
    phase_ = Phase::counted;
    if (input_.size == 0) return false;
    input_.start(seed_);
    Counter(input_, strategy_, counts_).run();
    return counts_.is_crowded;
  }

  bool scan() {
    phase_ = Phase::scanned;
    if (counts_.rows == 0) return false;
    Scanner(input_, strategy_, counts_, sums_, table_).run();
    return sums_.is_crowded;
  }

  bool scatter() {
    phase_ = Phase::scattered;
    if (counts_.rows == 0) return false;
    Scatterer scatterer(input_, counts_, sums_, table_);
    scatterer.run();
    if (scatterer.is_crowded() && !strategy_.accepts_crowding) return true;
    scatterer.hand_over_copies();
    return false;
  }

  [[gnu::cold]] void start_again() {
    constexpr std::uint32_t most_retries = 4;
    phase_ = Phase::none;
    counts_ = {};
    sums_ = {};
    table_ = {};
    strategy_.tries_range = false;
    if (input_.is_range) return;
    seed_ = unpredictable_seed();
    strategy_.has_secret_seed = true;
    strategy_.accepts_crowding = ++retries_ == most_retries;
    input_.form.use_next_hash_source();
  }

  // Member by member, so that the padding holds zeros in a stored table.
  static Block copy_types(std::span<const FieldType> types, std::pmr::memory_resource* memory) {
    Buffer<FieldType> copies = Buffer<FieldType>::zeroed(types.size(), memory);
    for (std::size_t i = 0; i < types.size(); ++i) {
      ValueType& type = copies[i].type;
      type.kind = types[i].type.kind;
      type.is_signed = types[i].type.is_signed;
      type.width = types[i].type.width;
      type.scale = types[i].type.scale;
      type.qualifier = types[i].type.qualifier;
      copies[i].nulls_equal = types[i].nulls_equal;
      copies[i].name = types[i].name;
    }
    return copies;
  }

  Options options_;
  MemoryMeter& meter_;
  Input input_;

  // Of the present attempt.
  Strategy strategy_;
  std::uint64_t seed_;
  std::uint32_t retries_ = 0;
  Phase phase_ = Phase::none;
  Counts counts_;
  PrefixSums sums_;
  TableMemory table_;
};

}  // namespace joinery::detail
