// The one way to build a table: count, scan, scatter.
//
// Each phase sees how evenly the keys are spread. If they crowd, whatever the cause, the build starts again: by hash
// instead of by range, then under seeds that no one can foresee, and then without the engine's or the user's hashes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include <joinery/cpu/runtime/memory_meter.hpp>
#include <joinery/cpu/table/packing.hpp>
#include <joinery/cpu/table/scatter.hpp>

namespace joinery::detail {

// The table's own seed differs from the one that the engine's partitions of the same keys may have been hashed with.
inline std::uint64_t first_hash_seed(std::uint64_t seed) { return rehash(seed, 0x7ab1e); }

// It borrows the sources and the form's hasher and types. After a phase has thrown, it can only be destroyed.
class Build {
 public:
  enum class Phase : std::uint8_t { none, counted, scanned, scattered };

  // All memory comes through the meter, and the table outlives it.
  Build(const KeySource& keys, const KeyForm& form, const PayloadSource& payloads, const Options& options,
        MemoryMeter& meter)
      : keys_(keys),
        payloads_(payloads),
        form_(form),
        options_(options),
        meter_(meter),
        seed_(first_hash_seed(options.seed)) {
    check_row_count(keys.size(), "build");
    options_.memory = &meter;
  }

  [[gnu::noinline]] void advance_to(Phase wanted) {
    while (phase_ < wanted) {
      run_next_phase();
      if (attempt_->is_crowded) start_again();
    }
  }

  // What the phases have found so far.
  const Counts& counts() const { return attempt_->counts; }
  const PrefixSums& sums() const { return attempt_->sums; }

  [[gnu::noinline]] TableMemory finish() {
    advance_to(Phase::scattered);
    TableMemory table = std::move(attempt_->table);
    table.layout.hash_source = attempt_->input.form.hash_source;
    if (table.layout.kind != LayoutKind::empty) table.adopt(Part::packing, std::move(attempt_->packed.packing));
    attempt_.reset();
    table.layout.hash_seed = seed_;
    table.layout.retries = retries_;
    table.layout.encodes_as_version_1 = form_.encodes_as_version_1 ? 1 : 0;
    table.adopt(Part::types, copy_types(form_.types, &meter_));
    table.peak_bytes = meter_.peak_bytes();
    for (Block& block : table.blocks) block.release_to(meter_.upstream());
    return table;
  }

 private:
  struct Attempt {
    explicit Attempt(const Build& build)
        : packed(build.keys_, build.form_, build.options_),
          input(is_packed() ? packed : build.keys_, is_packed() ? packed_form : build.form_, build.payloads_,
                build.options_, build.seed_) {}

    bool is_packed() const { return packed.packing.size() != 0; }

    PackedKeys packed;
    Input input;
    Counts counts;
    PrefixSums sums;
    TableMemory table;
    bool is_crowded = false;
  };

  void run_next_phase() {
    if (phase_ == Phase::none) {
      count(attempt_.emplace(*this));
      phase_ = Phase::counted;
    } else if (phase_ == Phase::counted) {
      scan(*attempt_);
      phase_ = Phase::scanned;
    } else {
      scatter(*attempt_);
      phase_ = Phase::scattered;
    }
  }

  void count(Attempt& attempt) const {
    if (keys_.size() == 0) return;
    Counter(attempt.input, strategy_, attempt.counts).run();
    attempt.is_crowded = attempt.counts.is_crowded;
  }

  void scan(Attempt& attempt) const {
    if (attempt.counts.rows == 0) return;
    Scanner(attempt.input, strategy_, attempt.counts, attempt.sums, attempt.table).run();
    attempt.is_crowded = attempt.sums.is_crowded;
  }

  void scatter(Attempt& attempt) const {
    if (attempt.counts.rows == 0) return;
    Scatterer scatterer(attempt.input, attempt.counts, attempt.sums, attempt.table);
    scatterer.run();
    attempt.is_crowded = scatterer.is_crowded() && !strategy_.accepts_crowding;
    if (!attempt.is_crowded) scatterer.hand_over_copies();
  }

  [[gnu::cold]] void start_again() {
    constexpr std::uint32_t most_retries = 4;
    const bool was_range = attempt_->counts.layout_kind == LayoutKind::by_range;
    phase_ = Phase::none;
    strategy_.tries_range = false;
    if (was_range) return;
    seed_ = unpredictable_seed();
    strategy_.has_secret_seed = true;
    strategy_.accepts_crowding = ++retries_ == most_retries;
    form_.use_next_hash_source();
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

  const KeySource& keys_;
  const PayloadSource& payloads_;
  KeyForm form_;
  Options options_;
  MemoryMeter& meter_;

  Strategy strategy_;
  std::uint64_t seed_;
  std::uint32_t retries_ = 0;
  Phase phase_ = Phase::none;
  std::optional<Attempt> attempt_;
};

}  // namespace joinery::detail
