// The CPU's join table. cpu/table/layout.hpp describes its memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <utility>

#include <joinery/concepts.hpp>
#include <joinery/cpu/join/probe.hpp>
#include <joinery/cpu/table/explain.hpp>
#include <joinery/cpu/table/footprint.hpp>
#include <joinery/unchained_builder.hpp>
#include <joinery/unchained_view.hpp>

namespace joinery {

// The pairs of an inner join, in the probe's order. It borrows the table's contents and the probe keys. One thread at
// a time may use it.
template <class Key, class Payload, class Hasher, Column Keys>
class UnchainedCursor {
 public:
  UnchainedCursor(const detail::Lookups<Key, Payload, Hasher>& table, const Options& options, const Keys& keys,
                  detail::KeptAlive owned_table, detail::KeptAlive owned_keys)
      : owned_table_(std::move(owned_table)),
        owned_keys_(std::move(owned_keys)),
        table_(table),
        options_(options),
        keys_(KeyTraits::probe_source(table.layout(), keys)),
        probe_(0, keys_.size()) {}

  bool done() const { return probe_.done(); }

  // Writes pairs to the front of both buffers and returns their number, which may be 0 before the
  // probe is done. The rest of the buffers is left unspecified.
  std::size_t next(std::span<std::uint32_t> probe_rows, std::span<Payload> payloads) {
    const std::size_t room = std::min(probe_rows.size(), payloads.size());
    const detail::BuildSide side = build_side();
    std::size_t written = 0;
    if (std::same_as<Payload, std::uint32_t> && table_.layout().has_payload_array == 0) {
      written = fill(side, probe_rows, {reinterpret_cast<std::uint32_t*>(payloads.data()), room});
    } else {
      std::array<std::uint32_t, 2 * detail::batch_rows> values;
      for (std::size_t count = values.size(); count == values.size() && (written < room || room == 0);
           written += count) {
        count =
            fill(side, probe_rows.subspan(written), std::span(values).first(std::min(values.size(), room - written)));
        read_payloads(values.data(), count, payloads.data() + written);
      }
    }
    keys_.to_row_ids(probe_rows.data(), written);
    return written;
  }

  // Counts the pairs that are left, without expanding runs, and is then done.
  std::uint64_t count() { return probe_.count({build_side(), keys_}); }

 private:
  using KeyTraits = detail::KeyTraits<Key, Hasher>;

  detail::BuildSide build_side() const {
    return {{&table_.layout(), KeyTraits::form_of(table_.layout(), table_.hasher()), &options_}, KeyTraits::search()};
  }

  std::size_t fill(const detail::BuildSide& side, std::span<std::uint32_t> probe_rows,
                   std::span<std::uint32_t> values) {
    detail::Output output(side.rules, probe_rows, values, {});
    probe_.fill({side, keys_}, output);
    return output.size;
  }

  void read_payloads(const std::uint32_t* values, std::size_t count, void* payloads) const {
    if (table_.layout().has_payload_array == 0) {
      std::memcpy(payloads, values, count * sizeof *values);
      return;
    }
    const detail::StridedInput from{table_.layout().get(detail::Part::payloads), sizeof(Payload)};
    const detail::StridedOutput to{detail::bytes_of(payloads), sizeof(Payload)};
    detail::for_each_prefetched(
        count,
        [=](std::size_t i) {
          detail::prefetch(from[values[i]]);
          detail::prefetch(from[values[i]], sizeof(Payload) - 1);
        },
        [=](std::size_t i) { std::memcpy(to[i], from[values[i]], sizeof(Payload)); });
  }

  detail::KeptAlive owned_table_;
  detail::KeptAlive owned_keys_;
  detail::Lookups<Key, Payload, Hasher> table_;
  Options options_;
  typename KeyTraits::template Source<Keys> keys_;
  detail::Probe probe_;
};

// Immutable once built, so any number of threads may probe it at once. It copies what it is given,
// string bytes included, and leaves out the rows whose key is null. The lookups of one key are the view's.
template <class Key, class Payload = std::uint32_t, class Hasher = DefaultHasher>
class UnchainedTable : public detail::Lookups<Key, Payload, Hasher> {
  using KeyTraits = detail::KeyTraits<Key, Hasher>;

 public:
  using key_type = Key;
  using payload_type = Payload;
  using hasher_type = Hasher;
  using View = UnchainedView<Key, Payload, Hasher>;
  using Builder = UnchainedBuilder<Key, Payload, Hasher>;
  template <class T>
  using Span = std::span<T>;
  template <class Keys>
  using Cursor = UnchainedCursor<Key, Payload, Hasher, ColumnOf<Keys>>;

  template <KeysOf<Key> Keys = std::span<const Key>>
  UnchainedTable(const Keys& keys, std::span<const Payload> payloads, const Options& options = {},
                 const Hasher& hasher = {})
      : UnchainedTable(build(keys, options, hasher, payloads), options, hasher) {}

  // Each row's payload is its number, or under select(), its id.
  template <KeysOf<Key> Keys>
    requires detail::RowNumber<Payload>
  explicit UnchainedTable(const Keys& keys, const Options& options, const Hasher& hasher = {})
      : UnchainedTable(build(keys, options, hasher, RowNumbers{}, std::type_identity<Payload>{}), options, hasher) {}

  template <KeysOf<Key> Keys>
    requires detail::RowNumber<Payload>
  explicit UnchainedTable(const Keys& keys) : UnchainedTable(keys, Options{}) {}

  // Takes over a finished layout. The parts that `memory` does not hold are borrowed.
  UnchainedTable(detail::TableMemory&& memory, const Options& options, const Hasher& hasher)
      : detail::Lookups<Key, Payload, Hasher>(memory.layout, hasher),
        options_(detail::checked(options)),
        memory_(std::move(memory)) {}

  // Leaves `other` empty. Its views and cursors stay valid.
  UnchainedTable(UnchainedTable&& other) noexcept
      : detail::Lookups<Key, Payload, Hasher>(std::exchange(other.layout_, {}), other.hasher_),
        options_(other.options_),
        memory_(std::move(other.memory_)) {}

  UnchainedTable& operator=(UnchainedTable&& other) noexcept {
    this->layout_ = std::exchange(other.layout_, {});
    this->hash_ = other.hash_;
    this->hasher_ = other.hasher_;
    options_ = other.options_;
    memory_ = std::move(other.memory_);
    return *this;
  }

  ~UnchainedTable() = default;

  View view() const& { return *this; }

  template <class Self = UnchainedTable>
  View view() const&& {
    detail::check_borrowable<Self>();
    return view();
  }

  const Options& options() const { return options_; }
  std::size_t memory_bytes() const { return memory_.bytes(); }

  // The most that the build held at once, the table included.
  std::size_t peak_bytes() const { return std::max(memory_.peak_bytes, memory_bytes()); }

  // Which layout and route were chosen and why, with fill, longest run and bytes, in a few lines.
  std::string explain() const {
    return detail::explain(this->layout_, KeyTraits::form_of(this->layout_, this->hasher_));
  }

  // What a build of so many rows needs at most. `string_bytes` is the total length of their strings. For
  // run-time columns, add twice a key's width for each row, where a string is 16 bytes wide.
  static Footprint footprint(std::size_t rows, std::size_t string_bytes = 0, std::size_t workers = 1) {
    return detail::footprint_of(KeyTraits::budget(rows, sizeof(Payload)), string_bytes,
                                std::max<std::size_t>(workers, 1));
  }

  // The cursor borrows the keys, or takes over a temporary vector of them. Only that allocates.
  template <KeysOf<Key> Keys = detail::BracedKeys<Key>>
  [[nodiscard]] Cursor<Keys> probe(Keys&& keys) const& {
    return open(std::forward<Keys>(keys), nullptr);
  }

  // It takes over a temporary table too.
  template <KeysOf<Key> Keys = detail::BracedKeys<Key>>
  [[nodiscard]] Cursor<Keys> probe(Keys&& keys) && {
    const auto owned = detail::keep_alive(std::move(*this), options_.memory);
    return owned->open(std::forward<Keys>(keys), owned);
  }

  template <KeysOf<Key> Keys = detail::BracedKeys<Key>>
  [[nodiscard]] Cursor<Keys> probe(Keys&& keys) const&& {
    static_assert(detail::never<Keys>,
                  "joinery: this would borrow from a const temporary; give the table a name first");
    return probe(keys);
  }

  // The number of pairs that probe() would give. It does not expand runs.
  template <KeysOf<Key> Keys = std::span<const Key>>
  std::uint64_t count_matches(const Keys& keys) const {
    return probe(keys).count();
  }

 private:
  template <class Keys, class... Payloads>
  static detail::TableMemory build(const Keys& keys, const Options& options, const Hasher& hasher,
                                   Payloads... payloads) {
    const typename KeyTraits::template Source<Keys> source(detail::host_column(keys));
    return KeyTraits::build(source, detail::ColumnPayloads(source, payloads...), detail::checked(options), hasher);
  }

  template <class Keys>
  Cursor<Keys> open(Keys&& keys, const detail::KeptAlive& owned_table) const {
    return detail::with_lasting_keys(
        std::forward<Keys>(keys), options_.memory, [&](const auto& lasting, detail::KeptAlive owned_keys) {
          return Cursor<Keys>(*this, options_, detail::host_column(lasting), owned_table, std::move(owned_keys));
        });
  }

  Options options_;
  detail::TableMemory memory_;
};

}  // namespace joinery
