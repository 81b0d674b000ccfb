// Builds an UnchainedTable from batches, on one thread or on many.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <utility>

#include <joinery/cpu/table/key_traits.hpp>
#include <joinery/cpu/table/streamed_build.hpp>

namespace joinery {

template <class Key, class Payload, class Hasher>
class UnchainedTable;

// A call that throws has no effect on the rows collected so far, and can be repeated.
template <class Key, class Payload, class Hasher = DefaultHasher>
class UnchainedBuilder {
  using KeyTraits = detail::KeyTraits<Key, Hasher>;

  struct State {
    State(const Options& options, const Hasher& own_hasher)
        : hasher(own_hasher),
          build(KeyTraits::first_form(hasher), KeyTraits::record_work(), sizeof(Payload), options) {}

    Hasher hasher;
    detail::StreamedBuild<KeyTraits::is_runtime> build;
  };

 public:
  using table_type = UnchainedTable<Key, Payload, Hasher>;

  // One worker's way to add rows. Once its builder is finished, it throws.
  class Collector {
   public:
    // Copies the rows whose keys are not null.
    template <KeysOf<Key> Keys = std::span<const Key>>
    void add(const Keys& keys, std::span<const Payload> payloads) const {
      add_rows(*state_, *collection_, keys, payloads);
    }

    template <KeysOf<Key> Keys>
    void add(const Keys& keys, RowNumbers numbers) const
      requires detail::RowNumber<Payload>
    {
      add_rows(*state_, *collection_, keys, numbers, std::type_identity<Payload>{});
    }

    // A collector that was moved from would have no builder, so a move copies.
    Collector(const Collector&) = default;
    Collector& operator=(const Collector&) = default;
    ~Collector() = default;

   private:
    friend UnchainedBuilder;
    explicit Collector(const std::shared_ptr<State>& state)
        : state_(state), collection_(&state->build.new_collection()) {}

    std::shared_ptr<State> state_;
    detail::Collection* collection_;
  };

  explicit UnchainedBuilder(const Options& options = {}, const Hasher& hasher = {})
      : state_(
            std::allocate_shared<State>(detail::Allocator<State>(detail::checked(options).memory), options, hasher)) {}

  UnchainedBuilder(UnchainedBuilder&&) noexcept = default;
  UnchainedBuilder& operator=(UnchainedBuilder&&) noexcept = default;
  ~UnchainedBuilder() = default;

  // Any thread may call this, and add through its collector, while others do.
  Collector collector() { return Collector(state()); }

  // The rest is for one thread at a time.
  template <KeysOf<Key> Keys = std::span<const Key>>
  void add(const Keys& keys, std::span<const Payload> payloads) {
    add_rows(*state(), own_collection(), keys, payloads);
    rows_added_ += detail::id_limit(joinery::as_column(keys));
  }

  // Each row's payload is its number among all the rows given to add(). Under select(), all of the column's rows count.
  template <KeysOf<Key> Keys>
  void add(const Keys& keys)
    requires detail::RowNumber<Payload>
  {
    add_rows(*state(), own_collection(), keys, RowNumbers{rows_added_}, std::type_identity<Payload>{});
    rows_added_ += detail::id_limit(joinery::as_column(keys));
  }

  // The rows collected so far. From here on, no collector may be adding.
  std::size_t size() const { return state()->build.size(); }

  // The phases run on the options' executor. Each first runs any earlier one that is still due.
  void count() { state()->build.advance_to(detail::Build::Phase::counted); }      // each partition's keys and runs
  void scan() { state()->build.advance_to(detail::Build::Phase::scanned); }       // gives each partition its places
  void scatter() { state()->build.advance_to(detail::Build::Phase::scattered); }  // moves its keys and runs there

  table_type finish() && {
    State& last = *state();
    table_type table(last.build.finish(), last.build.options(), last.hasher);
    state_.reset();
    return table;
  }

 private:
  template <class Keys, class... Payloads>
  static void add_rows(State& state, detail::Collection& collection, const Keys& keys, Payloads... payloads) {
    const typename KeyTraits::template Source<Keys> source(detail::host_column(keys));
    const detail::ColumnPayloads checked(source, payloads...);
    if constexpr (KeyTraits::is_runtime) {
      detail::for_each_field_list(
          source.column(), [&](std::span<const AnyColumn> fields) { state.build.include_types(collection, fields); });
    }
    state.build.add(collection, source, checked);
  }

  const std::shared_ptr<State>& state() const {
    if (!state_) throw std::logic_error("joinery: this builder is finished, or has been moved from");
    return state_;
  }

  detail::Collection& own_collection() {
    if (own_collection_ == nullptr) own_collection_ = &state()->build.new_collection();
    return *own_collection_;
  }

  std::shared_ptr<State> state_;
  detail::Collection* own_collection_ = nullptr;
  std::uint64_t rows_added_ = 0;
};

}  // namespace joinery
