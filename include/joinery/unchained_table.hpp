// The CPU's join table. unchained/layout.hpp describes its memory.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include <joinery/concepts.hpp>
#include <joinery/core/column_adaptors.hpp>
#include <joinery/core/composite_column.hpp>
#include <joinery/unchained/build/column_build.hpp>
#include <joinery/unchained/build/footprint.hpp>
#include <joinery/unchained/builder.hpp>
#include <joinery/unchained/cursor.hpp>
#include <joinery/unchained/view.hpp>

namespace joinery {

// Immutable once built, so any number of threads may probe it at once. It copies what it is given,
// string bytes included, and leaves out the rows whose key is null. The lookups of one key are the view's.
template <class Key, class Payload = std::uint32_t, class Hasher = DefaultHasher>
class UnchainedTable : public UnchainedView<Key, Payload, Hasher> {
 public:
  using key_type = Key;
  using payload_type = Payload;
  using View = UnchainedView<Key, Payload, Hasher>;
  using Builder = UnchainedBuilder<Key, Payload, Hasher>;
  using Format = typename View::Format;
  template <class T>
  using Span = std::span<T>;

  template <KeysOf<Key> Keys = std::span<const Key>>
  UnchainedTable(const Keys& keys, std::span<const Payload> payloads, const Options& options = {},
                 const Hasher& hasher = {})
      : UnchainedTable({{hasher, options.seed}, detail::checked(options)}, joinery::as_column(keys), payloads,
                       Checked{}) {}

  // Each row's payload is its number.
  template <KeysOf<Key> Keys>
  requires detail::RowNumber<Payload>
  explicit UnchainedTable(const Keys& keys, const Options& options, const Hasher& hasher = {})
      : UnchainedTable({{hasher, options.seed}, detail::checked(options)}, joinery::as_column(keys), RowNumbers{},
                       Checked{}) {}

  template <KeysOf<Key> Keys>
  requires detail::RowNumber<Payload>
  explicit UnchainedTable(const Keys& keys) : UnchainedTable(keys, Options{}) {}

  // Takes over a finished layout. Buffers that `memory` does not hold are borrowed.
  UnchainedTable(const detail::BuildContext<Format>& context, detail::TableMemory memory)
      : View({memory.layout, context.policy}), options_(context.options), memory_(std::move(memory)) {}

  // Leaves `other` empty. Its views and cursors stay valid.
  UnchainedTable(UnchainedTable&& other) noexcept
      : View(other.view()), options_(other.options_), memory_(std::move(other.memory_)) {
    other.table_.layout = {};
  }

  UnchainedTable& operator=(UnchainedTable&& other) noexcept {
    this->table_.policy = other.table_.policy;
    this->table_.layout = std::exchange(other.table_.layout, {});
    options_ = other.options_;
    memory_ = std::move(other.memory_);
    return *this;
  }

  ~UnchainedTable() = default;

  View view() const { return *this; }
  const Options& options() const { return options_; }
  std::size_t memory_bytes() const { return memory_.bytes(); }

  // The most that the build held at once, the table included.
  std::size_t peak_bytes() const { return std::max(memory_.peak_bytes, memory_bytes()); }

  // What a build of so many rows needs at most. `string_bytes` is the total length of their strings.
  static Footprint footprint(std::size_t rows, std::size_t string_bytes = 0, std::size_t workers = 1) {
    return detail::footprint_of<Format>(rows, string_bytes, std::max<std::size_t>(workers, 1));
  }

  // The cursor borrows the keys, or takes over a temporary vector. A very long probe may allocate: see Options.
  template <KeysOf<Key> Keys = std::span<const Key>>
  UnchainedCursor<Format, Payload, ColumnOf<Keys>> probe(const Keys& keys) const {
    return {this->table_, options_, joinery::as_column(keys), nullptr};
  }

  template <detail::TemporaryOwner Keys>
  requires KeysOf<Keys, Key> UnchainedCursor<Format, Payload, ColumnOf<Keys>> probe(Keys&& keys)
  const {
    const auto owned = detail::keep_alive(std::forward<Keys>(keys), options_.memory);
    return {this->table_, options_, joinery::as_column(*owned), owned};
  }

  // The number of pairs that probe() would give. It does not expand runs.
  template <KeysOf<Key> Keys = std::span<const Key>>
  std::uint64_t count_matches(const Keys& keys) const {
    const ColumnOf<Keys> column = joinery::as_column(keys);
    detail::check_row_count(column.size(), "probe");
    std::uint64_t pairs = 0;
    for (detail::MatchStream<Format> stream(this->table_, options_, {0, column.size()}, false); stream.has_batches();) {
      stream.advance(column);
      pairs += stream.skip_pairs();
    }
    return pairs;
  }

 private:
  struct Checked {};

  template <Column Keys, class Payloads>
  UnchainedTable(const detail::BuildContext<Format>& context, const Keys& keys, Payloads payloads, Checked /*tag*/)
      : UnchainedTable(context, detail::build_from_column(context, keys,
                                                          detail::checked_payloads<Payload>(keys.size(), payloads))) {}

  Options options_;
  detail::TableMemory memory_;
};

}  // namespace joinery
