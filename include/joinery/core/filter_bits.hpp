// The bits of a runtime filter, which the CPU and the GPU set and test alike.
//
//   | ~least ordinal | greatest ordinal | has NaN | block | block | ...        64 bits each
//
// A key sets 3 bits in each half of one block, so a test is one load and an insertion one OR.
// Zero bytes are an empty filter. Merging takes the larger of each summary word, and ORs the blocks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>

#include <joinery/core/exact_lookup.hpp>
#include <joinery/core/hash_version_1.hpp>
#include <joinery/core/join_kind.hpp>
#include <joinery/core/key_order.hpp>
#include <joinery/core/key_policy.hpp>

namespace joinery {

// What a join may do with a probe row that a filter of its build keys has rejected.
enum class FilterUse : std::uint8_t {
  drop_rejected,    // it is not in the result
  bypass_rejected,  // it is in the result as a row without a match
  none,             // nulls on either side may make it unknown, so only the join can tell
};

JOINERY_HOST_DEVICE inline FilterUse filter_use(JoinKind kind) {
  const JoinRules rules(kind);
  if (rules.is_three_valued()) return FilterUse::none;
  return rules.keeps_probe_row(Mark::no) ? FilterUse::bypass_rejected : FilterUse::drop_rejected;
}

// Filters that are to be merged need the same size, so choose it for the keys of all of them.
class FilterSize {
 public:
  static FilterSize for_keys(std::size_t distinct_keys, double bits_per_key = 16) {
    detail::require(bits_per_key > 0 && bits_per_key <= 64, "joinery: bits_per_key must be above 0 and at most 64");
    return FilterSize(__builtin_ceil(static_cast<double>(distinct_keys) * bits_per_key / 64));
  }

  // Rounds down to whole blocks of 8 bytes, and up to one.
  static FilterSize of_bytes(std::size_t bytes) { return FilterSize(__builtin_floor(static_cast<double>(bytes) / 8)); }

  std::uint32_t blocks() const { return blocks_; }

 private:
  explicit FilterSize(double blocks) {
    if (blocks > 0x8000'0000) throw std::length_error("joinery: a runtime filter has at most 16 GiB");
    if (blocks > 1) blocks_ = static_cast<std::uint32_t>(blocks);
  }

  std::uint32_t blocks_ = 1;
};

namespace detail {

using FilterWord = unsigned long long;  // the type of CUDA's atomics

// Above every level of a partitioner.
inline constexpr std::uint64_t filter_purpose = std::uint64_t{1} << 32;

struct FilterBits {
  std::uint32_t block;
  FilterWord mask;

  JOINERY_HOST_DEVICE static FilterBits of(std::uint64_t key_hash, std::uint32_t blocks) {
    const std::uint64_t hash = rehash(key_hash, filter_purpose);
    const auto three_bits = [](std::uint32_t indices) {
      return 1U << indices % 32 | 1U << (indices >> 5) % 32 | 1U << (indices >> 10) % 32;
    };
    return {bucket_of(hash, blocks), from_halves(three_bits(low_half(hash)), three_bits(low_half(hash) >> 15))};
  }

  JOINERY_HOST_DEVICE bool are_set_in(const FilterWord* blocks) const { return (mask & ~blocks[block]) == 0; }
};

inline constexpr std::size_t summary_words = 3;

// NaN is kept apart from the bounds, which scans compare with IEEE's operators.
struct FilterSummary {
  FilterWord least_complement = 0;
  FilterWord greatest = 0;
  FilterWord has_nan = 0;

  template <class Order>
  JOINERY_HOST_DEVICE static FilterSummary of(const typename Order::Normal& key) {
    if (Order::is_nan(key)) return {0, 0, 1};
    return {~Order::ordinal(key), Order::ordinal(key), 0};
  }

  JOINERY_HOST_DEVICE void include(const FilterSummary& other) {
    least_complement = other.least_complement > least_complement ? other.least_complement : least_complement;
    greatest = other.greatest > greatest ? other.greatest : greatest;
    has_nan |= other.has_nan;
  }

  JOINERY_HOST_DEVICE FilterWord least() const { return ~least_complement; }
  JOINERY_HOST_DEVICE bool has_bounds() const { return least() <= greatest; }

  template <class Order>
  JOINERY_HOST_DEVICE bool admits(const typename Order::Normal& key) const {
    const std::uint64_t ordinal = Order::ordinal(key);
    const bool is_within = (least() <= ordinal) & (ordinal <= greatest);
    return Order::is_nan(key) ? has_nan != 0 : is_within;
  }
};

static_assert(sizeof(FilterSummary) == summary_words * sizeof(FilterWord));

}  // namespace detail

// Trivially copyable if the hasher is. Valid as long as its filter's contents live, also after a move,
// and on the side where those are: the host or the device.
template <class Key, class Hasher = DefaultHasher>
class RuntimeFilterView {
 public:
  using Policy = KeyPolicy<Key, Hasher>;
  using Order = detail::KeyOrder<Key, Hasher>;

  RuntimeFilterView(const detail::FilterWord* words, FilterSize size, const Policy& policy, bool is_version_1 = false)
      : words_(words), block_count_(size.blocks()), is_version_1_(is_version_1), policy_(policy) {}

  // True for every key that was added, and for few others.
  JOINERY_ALLOW_HOST_TYPES
  JOINERY_HOST_DEVICE bool may_contain(const Key& key) const {
    return summary().template admits<Order>(Policy::normalize(key)) && bits_of(hash(key)).are_set_in(blocks());
  }

  JOINERY_ALLOW_HOST_TYPES
  template <detail::OtherNumbersThan<Key> Argument>
  JOINERY_HOST_DEVICE bool may_contain(const Argument& argument) const {
    Key key{};
    return detail::convert_exactly(argument, key) && may_contain(key);
  }

  // False if no added key lies in [low, high], as for a row group with these statistics. Statistics
  // leave out NaN, so a filter that holds one overlaps everything.
  JOINERY_ALLOW_HOST_TYPES
  JOINERY_HOST_DEVICE bool may_overlap(const typename Order::Value& low, const typename Order::Value& high) const
    requires Order::exists
  {
    return overlaps(&low, &high);
  }

  // A bound that the key type cannot hold is taken to exclude nothing.
  template <detail::Number Low, detail::Number High>
    requires Order::exists && detail::Number<typename Order::Value>
  JOINERY_HOST_DEVICE bool may_overlap(Low low, High high) const {
    using Value = typename Order::Value;
    Value first{};
    Value last{};
    const bool has_first = detail::convert_exactly(low, first);
    const bool has_last = detail::convert_exactly(high, last);
    return overlaps<Value>(has_first ? &first : nullptr, has_last ? &last : nullptr);
  }

  // The rest is for the filters themselves.
  JOINERY_ALLOW_HOST_TYPES
  template <class Spelling>
  JOINERY_HOST_DEVICE std::uint64_t hash(const Spelling& key) const {
    return is_version_1_ ? detail::hash_in_version_1<Key>(policy_.hasher, policy_.seed, key) : policy_.hash(key);
  }

  JOINERY_HOST_DEVICE bool is_version_1() const { return is_version_1_; }
  JOINERY_HOST_DEVICE const Policy& policy() const { return policy_; }
  JOINERY_HOST_DEVICE detail::FilterSummary summary() const { return {words_[0], words_[1], words_[2]}; }
  JOINERY_HOST_DEVICE const detail::FilterWord* blocks() const { return words_ + detail::summary_words; }
  JOINERY_HOST_DEVICE detail::FilterBits bits_of(std::uint64_t hash) const {
    return detail::FilterBits::of(hash, block_count_);
  }

 private:
  JOINERY_ALLOW_HOST_TYPES
  template <class Value>
  JOINERY_HOST_DEVICE bool overlaps(const Value* low, const Value* high) const {
    using Bounds = KeyPolicy<Value, Hasher>;
    const detail::FilterSummary held = summary();
    const bool is_low_nan = low != nullptr && Order::is_nan(Bounds::normalize(*low));
    const bool is_high_nan = high != nullptr && Order::is_nan(Bounds::normalize(*high));
    if (held.has_nan != 0 || is_low_nan || is_high_nan) return true;
    return held.has_bounds() && (low == nullptr || Order::ordinal(Bounds::normalize(*low)) <= held.greatest) &&
           (high == nullptr || held.least() <= Order::ordinal(Bounds::normalize(*high)));
  }

  const detail::FilterWord* words_;
  std::uint32_t block_count_;
  bool is_version_1_;  // its bits were set by the hashes of that stored format
  Policy policy_;
};

namespace detail {

inline void check_not_moved_from(const FilterWord* words) {
  if (words == nullptr) throw std::logic_error("joinery: this filter has been moved from");
}

template <class Filter>
void check_mergeable(const Filter& into, const Filter& other) {
  require(into.size().blocks() == other.size().blocks(), "joinery: filters of different sizes cannot be merged");
  require(into.view().policy().seed == other.view().policy().seed,
          "joinery: filters with different seeds cannot be merged");
  require(into.view().is_version_1() == other.view().is_version_1(),
          "joinery: a filter from bytes of format version 1 can be merged only with another such");
}

}  // namespace detail
}  // namespace joinery
