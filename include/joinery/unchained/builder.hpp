// Builds an UnchainedTable from batches, on one thread or on many.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <stdexcept>
#include <utility>

#include <joinery/unchained/build/streamed_build.hpp>
#include <joinery/unchained/view.hpp>

namespace joinery {

// Payloads that are the rows' numbers, counted from `first`. Null rows are counted too.
using RowNumbers = detail::RowNumbers;

template <class Key, class Payload, class Hasher>
class UnchainedTable;

namespace detail {

template <class Payload>
concept RowNumber = std::integral<Payload> &&(sizeof(Payload) == 4 || sizeof(Payload) == 8);

template <class Payload>
Payloads checked_payloads(std::size_t rows, std::span<const Payload> payloads) {
  check_row_count(rows, "build");
  check_same_length(rows, payloads.size(), "the keys and the payloads");
  return {payloads.data(), {}};
}

template <RowNumber Payload>
Payloads checked_payloads(std::size_t rows, RowNumbers numbers) {
  check_row_count(rows, "build");
  constexpr auto limit = static_cast<std::uint64_t>(std::numeric_limits<Payload>::max());
  if (numbers.first > limit || rows > limit - numbers.first) {
    throw std::length_error("joinery: too many build rows: their numbers do not fit the payload type");
  }
  return {nullptr, numbers};
}

}  // namespace detail

// A call that throws has no effect on the rows collected so far, and can be repeated.
template <class Key, class Payload, class Hasher = DefaultHasher>
class UnchainedBuilder {
  using Format = typename UnchainedView<Key, Payload, Hasher>::Format;
  using Build = detail::StreamedBuild<Format>;

 public:
  using table_type = UnchainedTable<Key, Payload, Hasher>;

  // One worker's way to add rows. Valid until the builder is finished or destroyed, also after a move.
  class Collector {
   public:
    // Copies the rows whose keys are not null.
    template <KeysOf<Key> Keys = std::span<const Key>>
    void add(const Keys& keys, std::span<const Payload> payloads) const {
      add_rows(joinery::as_column(keys), payloads);
    }

    template <KeysOf<Key> Keys>
    void add(const Keys& keys, RowNumbers numbers) const requires detail::RowNumber<Payload> {
      add_rows(joinery::as_column(keys), numbers);
    }

   private:
    friend UnchainedBuilder;
    explicit Collector(detail::Collection<Format>& collection) : collection_(&collection) {}

    void add_rows(const Column auto& column, auto payloads) const {
      const detail::Payloads checked = detail::checked_payloads<Payload>(column.size(), payloads);
      detail::check_row_count(collection_->size() + column.size(), "build");
      collection_->add(column, checked, 0, column.size());
    }

    detail::Collection<Format>* collection_;
  };

  explicit UnchainedBuilder(const Options& options = {}, const Hasher& hasher = {})
      : build_(std::allocate_shared<Build>(
            detail::Allocator<Build>(detail::checked(options).memory),
            detail::BuildContext<Format>{{hasher, options.seed}, detail::checked(options)})) {}

  UnchainedBuilder(UnchainedBuilder&&) noexcept = default;
  UnchainedBuilder& operator=(UnchainedBuilder&&) noexcept = default;
  ~UnchainedBuilder() = default;

  // Any thread may call this, and add through its collector, while others do.
  Collector collector() { return Collector(build().new_collection()); }

  // The rest is for one thread at a time.
  template <KeysOf<Key> Keys = std::span<const Key>>
  void add(const Keys& keys, std::span<const Payload> payloads) {
    Collector(build().own()).add(keys, payloads);
    rows_added_ += payloads.size();
  }

  // Each row's payload is its number among all the rows given to add().
  template <KeysOf<Key> Keys>
  void add(const Keys& keys) requires detail::RowNumber<Payload> {
    Collector(build().own()).add(keys, RowNumbers{rows_added_});
    rows_added_ += joinery::as_column(keys).size();
  }

  // The rows collected so far. From here on, no collector may be adding.
  std::size_t size() const { return build().size(); }

  // The phases run on the options' executor. Each first runs any earlier one that is still due.
  void count() { build().advance_to(Build::Phase::counted); }      // the rows of each partition
  void scan() { build().advance_to(Build::Phase::scanned); }       // gives each partition its place
  void scatter() { build().advance_to(Build::Phase::scattered); }  // moves the rows there, ordered by slot

  table_type finish() && {
    table_type table(build().context(), build().finish());
    build_.reset();
    return table;
  }

 private:
  Build& build() const {
    if (!build_) throw std::logic_error("joinery: this builder is finished, or has been moved from");
    return *build_;
  }

  std::shared_ptr<Build> build_;  // never shared; it is the one smart pointer that takes an allocator
  std::uint64_t rows_added_ = 0;
};

}  // namespace joinery
