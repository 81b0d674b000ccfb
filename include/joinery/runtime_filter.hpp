// A filter of a join's build keys on the CPU, to push into the scan of its probe side.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>

#include <joinery/host/options.hpp>
#include <joinery/routing/filter_view.hpp>
#include <joinery/routing/hashed_batch.hpp>
#include <joinery/stored/envelope.hpp>

namespace joinery {

template <class Key, class Hasher>
class DeviceRuntimeFilter;

template <class Value>
struct KeyBounds {
  Value minimum;
  Value maximum;
};

// A blocked Bloom filter with the keys' bounds. filter_use() says which joins may apply it. Any number of
// threads may use the const members at once; to add from several, give each a filter and merge them.
template <class Key, class Hasher = DefaultHasher>
class RuntimeFilter {
 public:
  using View = RuntimeFilterView<Key, Hasher>;

 private:
  using Order = typename View::Order;
  using Value = typename Order::Value;
  using Batch = detail::HashedBatch<typename View::Policy>;

 public:
  explicit RuntimeFilter(FilterSize size, const Options& options = {}, const Hasher& hasher = {})
      : size_(size),
        options_(detail::checked(options)),
        policy_{hasher, options.seed},
        words_(detail::summary_words + size.blocks(), options.memory) {
    std::memset(words_.data(), 0, words_.bytes());
  }

  // Adds the keys that are not null. It does not allocate.
  template <KeysOf<Key> Keys = std::span<const Key>>
  void add(const Keys& keys) {
    const View filter = view();
    Batch::for_each(policy_, joinery::as_column(keys), [&](const Batch& batch) {
      detail::run_kernel(options_.instruction_set, [&](auto /*lanes*/) JOINERY_INLINE {
        KeyBits bits;
        detail::FilterSummary summary;
        batch.for_each_key([&, filter](std::size_t key, const auto& normal, std::uint64_t hash) JOINERY_INLINE {
          bits.set(key, filter.bits_of(hash));
          summary.include(detail::FilterSummary::of<Order>(normal));
        });
        detail::FilterWord* const blocks = mutable_blocks();
        detail::for_each_index(bits.blocks.data(), batch.size(),
                               [&](std::size_t key, std::uint32_t block)
                                   JOINERY_INLINE { blocks[block] |= bits.masks[key]; });
        include(summary);
      });
    });
  }

  // Adds the other's keys. Merging a filter twice changes nothing.
  void merge(const RuntimeFilter& other) {
    detail::check_mergeable(*this, other);
    include(other.view().summary());
    detail::FilterWord* const blocks = mutable_blocks();
    const detail::FilterWord* const others = other.view().blocks();
    for (std::size_t block = 0; block < size_.blocks(); ++block) blocks[block] |= others[block];
  }

  // Writes the ids of the rows that are not null and may match, in the column's order, and returns their
  // number. `rows` has room for the whole column. It does not allocate.
  template <KeysOf<Key> Keys = std::span<const Key>>
  std::size_t select(const Keys& keys, std::span<std::uint32_t> rows) const {
    const ColumnOf<Keys> column = joinery::as_column(keys);
    detail::check_row_count(column.size(), "probe");
    detail::require(rows.size() >= column.size(), "joinery: the selection vector is shorter than the keys");
    const View filter = view();
    std::size_t selected = 0;
    Batch::for_each(policy_, column, [&](const Batch& batch) {
      detail::Selection passing;
      const std::size_t count = select_keys(filter, batch, passing);
      for (std::size_t i = 0; i < count; ++i) rows[selected + i] = detail::row_id(column, batch.position(passing[i]));
      selected += count;
    });
    return selected;
  }

  bool may_contain(const Key& key) const { return view().may_contain(key); }
  bool may_overlap(const Value& low, const Value& high) const requires Order::exists {
    return view().may_overlap(low, high);
  }

  // Of the keys other than NaN, if there are any. A zero is given as -0.0 below and +0.0 above.
  std::optional<KeyBounds<Value>> bounds() const requires Order::is_exact {
    const detail::FilterSummary summary = view().summary();
    if (!summary.has_bounds()) return std::nullopt;
    KeyBounds<Value> found{Order::value(summary.least()), Order::value(summary.greatest)};
    if constexpr (detail::Float<Value>) {
      if (found.minimum == 0) found.minimum = -found.minimum;
    }
    return found;
  }
  bool has_nan() const { return view().summary().has_nan != 0; }

  View view() const {
    detail::check_not_moved_from(words_.data());
    return {words_.data(), size_, policy_};
  }
  FilterSize size() const { return size_; }
  std::size_t memory_bytes() const { return words_.bytes(); }

  // `name` stands for what the library cannot describe: a key type or hasher of your own, or run-time columns.
  Vector<std::byte> to_bytes(std::string_view name = {}) const {
    const detail::Envelope envelope = detail::Envelope::of<Key>(detail::filter_magic, view().policy(), 0, name);
    Vector<std::byte> bytes(sizeof envelope + words_.bytes(), options_.memory);
    std::memcpy(bytes.data() + sizeof envelope, words_.data(), words_.bytes());
    envelope.seal(bytes);
    return bytes;
  }

  // Copies the bytes, at any alignment, and takes its seed from them. Throws FormatError.
  static RuntimeFilter from_bytes(std::span<const std::byte> bytes, Options options = {}, std::string_view name = {},
                                  const Hasher& hasher = {}) {
    options.seed = detail::Envelope::open<Key>(bytes, detail::filter_magic, hasher, 0, name).seed;
    const std::span<const std::byte> words = bytes.subspan(sizeof(detail::Envelope));
    constexpr std::size_t summary_bytes = sizeof(detail::FilterSummary);
    detail::expect(words.size() > summary_bytes && words.size() % sizeof(detail::FilterWord) == 0,
                   "the filter is not a whole number of blocks");
    RuntimeFilter filter(FilterSize::of_bytes(words.size() - summary_bytes), options, hasher);
    std::memcpy(filter.words_.data(), words.data(), words.size());
    return filter;
  }

 private:
  friend DeviceRuntimeFilter<Key, Hasher>;

  // Hashing is vector code, and a loop of nothing but accesses then keeps many cache misses in flight.
  struct KeyBits {
    detail::BatchArray<std::uint32_t> blocks;
    detail::BatchArray<detail::FilterWord> masks;

    JOINERY_INLINE void set(std::size_t key, detail::FilterBits bits) {
      blocks[key] = bits.block;
      masks[key] = bits.mask;
    }
  };

  detail::FilterWord* mutable_blocks() { return words_.data() + detail::summary_words; }

  void include(detail::FilterSummary summary) {
    summary.include(view().summary());
    detail::store(words_.data(), summary);
  }

  std::size_t select_keys(const View& filter, const Batch& batch, detail::Selection& passing) const {
    detail::Flags passes;
    detail::run_kernel(options_.instruction_set, [&](auto /*lanes*/) JOINERY_INLINE {
      KeyBits bits;
      detail::BatchArray<std::uint32_t> is_admitted;
      batch.for_each_key([&, filter, summary = filter.summary()](std::size_t key, const auto& normal,
                                                                 std::uint64_t hash) JOINERY_INLINE {
        bits.set(key, filter.bits_of(hash));
        is_admitted[key] = summary.template admits<Order>(normal) ? 1 : 0;
      });
      const detail::FilterWord* const blocks = filter.blocks();
      const std::size_t count = batch.size();
      JOINERY_UNROLL(4)
      for (std::size_t key = 0; key < count; ++key) {
        const bool is_set = detail::FilterBits{bits.blocks[key], bits.masks[key]}.are_set_in(blocks);
        passes[key] = static_cast<std::uint8_t>(is_admitted[key] & std::uint32_t{is_set});
      }
    });
    return detail::select_flags(passes, batch.size(), true, passing);
  }

  FilterSize size_;
  Options options_;
  typename View::Policy policy_;
  detail::Buffer<detail::FilterWord> words_;
};

}  // namespace joinery
