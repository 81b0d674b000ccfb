// A filter of a join's build keys on the CPU, to push into the scan of its probe side.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>

#include <joinery/core/filter_bits.hpp>
#include <joinery/core/known_types.hpp>
#include <joinery/cpu/join/hashed_rows.hpp>
#include <joinery/cpu/runtime/options.hpp>
#include <joinery/cpu/stored/envelope.hpp>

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
  using Policy = typename View::Policy;

 public:
  explicit RuntimeFilter(FilterSize size, const Options& options = {}, const Hasher& hasher = {})
      : size_(size),
        options_(detail::checked(options)),
        policy_{hasher, options.seed},
        words_(detail::Buffer<detail::FilterWord>::zeroed(detail::summary_words + size.blocks(), options.memory)) {}

  // Adds the keys that are not null. It does not allocate.
  template <KeysOf<Key> Keys = std::span<const Key>>
  void add(const Keys& keys) {
    const View filter = view();
    const ColumnOf<Keys> column = detail::host_column(keys);
    types_.include(column);
    detail::FilterSummary summary;
    const auto hash = [filter, &summary](const KeyOf<Keys>& key) {
      summary.include(detail::FilterSummary::of<Order>(Policy::normalize(key)));
      return filter.hash(key);
    };
    detail::for_each_hashed_batch(column, hash, [&, blocks = mutable_blocks()](const detail::HashedRows& rows) {
      bits_of(rows).for_each(blocks, [&rows, blocks](std::size_t i, detail::FilterBits bits) JOINERY_INLINE {
        blocks[bits.block] |= rows.nulls.contains(i) ? 0 : bits.mask;
      });
      include(summary);
    });
  }

  // Adds the other's keys. Merging a filter twice changes nothing.
  void merge(const RuntimeFilter& other) {
    detail::check_mergeable(*this, other);
    types_.include(other.types_);
    include(other.view().summary());
    detail::FilterWord* const blocks = mutable_blocks();
    const detail::FilterWord* const others = other.view().blocks();
    for (std::size_t block = 0; block < size_.blocks(); ++block) blocks[block] |= others[block];
  }

  // Writes the ids of the rows that are not null and may match, in the column's order, and returns their
  // number. `rows` has room for the whole column. It does not allocate.
  template <KeysOf<Key> Keys = std::span<const Key>>
  std::size_t select(const Keys& keys, std::span<std::uint32_t> rows) const {
    const ColumnOf<Keys> column = detail::host_column(keys);
    detail::check_row_count(column.size(), "probe");
    types_.check(column);
    detail::require(rows.size() >= column.size(), "joinery: the selection vector is shorter than the keys");
    const View filter = view();
    std::size_t selected = 0;
    const auto hash = [filter](const KeyOf<Keys>& key) { return filter.hash(key); };
    detail::for_each_hashed_batch(column, hash, [&](const detail::HashedRows& batch) {
      detail::BatchArray<std::uint32_t> has_bits;
      bits_of(batch).for_each(filter.blocks(),
                              [&has_bits, blocks = filter.blocks()](std::size_t i, detail::FilterBits bits)
                                  JOINERY_INLINE { has_bits[i] = bits.are_set_in(blocks) ? 1 : 0; });
      batch.nulls.for_each([&has_bits](std::size_t i) { has_bits[i] = 0; });
      detail::BatchArray<std::uint32_t> positions;
      const std::size_t count = detail::select_rows(options_.instruction_set, has_bits.data(), batch.size, {1, true},
                                                    detail::low_half(batch.first), positions.data(), has_bits.data());
      const detail::FilterSummary summary = filter.summary();
      for (const std::uint32_t position : std::span(positions).first(count)) {
        if (!Order::exists || summary.admits<Order>(Policy::normalize(column[position]))) {
          rows[selected++] = detail::row_id(column, position);
        }
      }
    });
    return selected;
  }

  template <class Argument = Key>
  bool may_contain(const Argument& key) const {
    return view().may_contain(key);
  }

  template <class Low = Value, class High = Value>
  bool may_overlap(const Low& low, const High& high) const
    requires Order::exists
  {
    return view().may_overlap(low, high);
  }

  // Of the keys other than NaN, if there are any. A zero is given as -0.0 below and +0.0 above.
  std::optional<KeyBounds<Value>> bounds() const
    requires Order::is_exact
  {
    const detail::FilterSummary summary = view().summary();
    if (!summary.has_bounds()) return std::nullopt;
    KeyBounds<Value> found{Order::value(summary.least()), Order::value(summary.greatest)};
    if constexpr (detail::Float<Value>) {
      if (found.minimum == 0) found.minimum = -found.minimum;
    }
    return found;
  }
  bool has_nan() const { return view().summary().has_nan != 0; }

  View view() const& {
    detail::check_not_moved_from(words_.data());
    return {words_.data(), size_, policy_, is_version_1_};
  }

  template <class Self = RuntimeFilter>
  View view() const&& {
    detail::check_borrowable<Self>();
    return view();
  }

  FilterSize size() const { return size_; }
  std::size_t memory_bytes() const { return words_.bytes(); }

  // `name` stands for what the library cannot describe: a key type or hasher of your own.
  Vector<std::byte> to_bytes(std::string_view name = {}) const {
    const detail::Envelope envelope =
        detail::Envelope::of<Key>(detail::filter_magic, view().policy(), 0, name, is_version_1_ ? 1 : format_version);
    Vector<std::byte> bytes(sizeof envelope + words_.bytes(), options_.memory);
    std::memcpy(bytes.data() + sizeof envelope, words_.data(), words_.bytes());
    envelope.seal(bytes);
    return bytes;
  }

  // Copies the bytes, at any alignment, and takes its seed from them. Throws FormatError.
  static RuntimeFilter from_bytes(std::span<const std::byte> bytes, Options options = {}, std::string_view name = {},
                                  const Hasher& hasher = {}) {
    const detail::Envelope envelope = detail::Envelope::open<Key>(bytes, detail::filter_magic, hasher, 0, name);
    options.seed = envelope.seed;
    const std::span<const std::byte> words = bytes.subspan(sizeof(detail::Envelope));
    constexpr std::size_t summary_bytes = sizeof(detail::FilterSummary);
    detail::expect(words.size() > summary_bytes && words.size() % sizeof(detail::FilterWord) == 0,
                   "the filter is not a whole number of blocks");
    RuntimeFilter filter(FilterSize::of_bytes(words.size() - summary_bytes), options, hasher);
    std::memcpy(filter.words_.data(), words.data(), words.size());
    filter.is_version_1_ = envelope.version == 1;
    return filter;
  }

 private:
  friend DeviceRuntimeFilter<Key, Hasher>;

  detail::FilterWord* mutable_blocks() { return words_.data() + detail::summary_words; }

  void include(detail::FilterSummary summary) {
    summary.include(view().summary());
    detail::store(words_.data(), summary);
  }

  detail::BatchBits bits_of(const detail::HashedRows& rows) const {
    return {options_.instruction_set, rows, size_.blocks()};
  }

  FilterSize size_;
  Options options_;
  Policy policy_;
  bool is_version_1_ = false;
  detail::KnownTypes<Key> types_;
  detail::Buffer<detail::FilterWord> words_;
};

}  // namespace joinery
