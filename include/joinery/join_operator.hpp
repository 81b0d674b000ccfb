// A join of any kind on the CPU, which an engine feeds batch by batch from any number of threads.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <utility>
#include <variant>

#include <joinery/join/build_row_cursor.hpp>
#include <joinery/join/prepared_join.hpp>
#include <joinery/join/probe_side.hpp>

namespace joinery {

// Says whether a pair of rows with equal keys matches.
template <class Residual>
concept ResidualPredicate =
    std::copy_constructible<Residual> && std::predicate<Residual&, std::uint32_t, std::uint32_t>;

// The output for one probe batch. It borrows the batch and its operator's contents.
template <class Key, class Hasher, Column Keys, class Residual>
class JoinCursor {
 public:
  template <class Side, Column Formed>
  JoinCursor(const Side& side, const Formed& keys, const Residual& residual, detail::KeptAlive owner)
      : owner_(std::move(owner)),
        probe_(std::in_place_type<Probe<typename Side::key_type>>, side, keys, detail::RowSpan{0, keys.size()},
               residual) {}

  bool done() const {
    return !failed_ && std::visit([](const auto& probe) { return probe.done(); }, probe_);
  }

  // Writes rows to the front of the buffers that the kind uses, and returns their number. The other
  // buffers may be empty. It does a bounded amount of work, so it may return 0 before it is done.
  std::size_t next(std::span<std::uint32_t> probe_rows, std::span<std::uint32_t> build_rows,
                   std::span<Mark> marks = {}) {
    const JoinRules rules = std::visit([](const auto& probe) { return probe.rules(); }, probe_);
    detail::Output output(rules, probe_rows, build_rows, marks);
    return run([&](auto& probe) {
      probe.fill(output);
      detail::positions_to_row_ids(probe.keys(), output.probe_rows, output.size);
      return output.size;
    });
  }

  // Counts the rows that are left, without writing them, and is then done.
  std::uint64_t count() {
    return run([](auto& probe) { return probe.count(); });
  }

 private:
  template <class Form>
  using Probe = detail::ProbeSide<detail::BuildSide<Form, Hasher>,
                                  decltype(detail::in_form<Form>(std::declval<Keys>())), Residual>;

  // An exception loses the rows of its call, so the cursor must not seem to complete afterwards.
  template <class Step>
  auto run(const Step& step) {
    if (std::exchange(failed_, true)) throw std::logic_error("joinery: this cursor has failed; probe its batch again");
    const auto result = std::visit(step, probe_);
    failed_ = false;
    return result;
  }

  detail::KeptAlive owner_;
  typename detail::PerForm<Key, Probe>::type probe_;
  bool failed_ = false;
};

// Key is RowKey for run-time columns. The operator copies the build keys, except that NOT IN and IN
// over several columns read them again: for those, the build column must outlive it.
template <class Key, class Hasher = DefaultHasher>
class JoinOperator {
 public:
  template <KeysOf<Key> Keys>
  JoinOperator(JoinKind kind, const Keys& build, const Options& options = {}, const Hasher& hasher = {})
      : join_(kind, joinery::as_column(build), options, hasher) {}

  // A move keeps the cursors valid.
  JoinOperator(JoinOperator&&) noexcept = default;
  JoinOperator& operator=(JoinOperator&&) noexcept = default;
  ~JoinOperator() = default;

  // Probe rows are numbered within their batch. Any number of threads may probe at once.
  template <KeysOf<Key> Keys, ResidualPredicate Residual = NoResidual>
  JoinCursor<Key, Hasher, ColumnOf<Keys>, Residual> probe(const Keys& batch, Residual residual = {}) const {
    return open(joinery::as_column(batch), residual, nullptr);
  }

  // The cursor takes over a temporary vector.
  template <detail::TemporaryOwner Keys, ResidualPredicate Residual = NoResidual>
  requires KeysOf<Keys, Key> JoinCursor<Key, Hasher, ColumnOf<Keys>, Residual> probe(Keys&& batch,
                                                                                     Residual residual = {})
  const {
    const auto owned = detail::keep_alive(std::forward<Keys>(batch), join_.memory());
    return open(joinery::as_column(*owned), residual, owned);
  }

  // The build rows that the kind ends with. Every probe must be done, and happen before this.
  BuildRowCursor finish() const {
    return join_.visit([](const auto& side) { return BuildRowCursor(side.rules, side.marks, side.rows); });
  }

  // The table, and a bit or two for each build row if the kind ends with them.
  std::size_t memory_bytes() const {
    return join_.visit([](const auto& side) { return side.table.memory_bytes() + side.marks.bytes(); });
  }

 private:
  template <Column Keys, class Residual>
  JoinCursor<Key, Hasher, Keys, Residual> open(const Keys& batch, const Residual& residual,
                                               const detail::KeptAlive& owner) const {
    return join_.visit(batch, [&](const auto& side, const auto& keys) {
      return JoinCursor<Key, Hasher, Keys, Residual>(side, keys, residual, owner);
    });
  }

  detail::PreparedJoin<Key, Hasher> join_;
};

template <ColumnLike Keys, class Hasher = DefaultHasher>
JoinOperator(JoinKind, const Keys&, const Options& = {}, const Hasher& = {}) -> JoinOperator<KeyOf<Keys>, Hasher>;

}  // namespace joinery
