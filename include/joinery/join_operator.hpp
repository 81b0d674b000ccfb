// A join of any kind on the CPU, which an engine feeds batch by batch from any number of threads.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>

#include <joinery/cpu/join/join_state.hpp>
#include <joinery/cpu/join/residual.hpp>

namespace joinery {

// The output for one probe batch, in the batch's order. It borrows the batch and its operator's contents.
template <class Key, class Hasher, Column Keys, class Residual>
class JoinCursor {
  using Source = typename detail::KeyTraits<Key, Hasher>::template Source<Keys>;

 public:
  JoinCursor(const std::shared_ptr<const detail::JoinState>& state, const Keys& keys, Residual residual,
             detail::KeptAlive owned_state, detail::KeptAlive owned_keys)
      : owned_state_(std::move(owned_state)),
        owned_keys_(std::move(owned_keys)),
        state_(state.get()),
        keys_(detail::KeyTraits<Key, Hasher>::probe_source(*state->side().layout, keys)),
        residual_(std::move(residual)),
        batch_(state->open_batches(), state->side().options->memory),
        probe_(0, keys_.size()) {
    if (probe_.done()) batch_.close();
  }

  JoinCursor(const JoinCursor&) = default;
  JoinCursor(JoinCursor&&) = default;             // NOLINT(performance-noexcept-move-constructor): the residual decides
  JoinCursor& operator=(JoinCursor&&) = default;  // NOLINT(performance-noexcept-move-constructor)

  // Copying may allocate. If that is refused, this cursor is unchanged.
  JoinCursor& operator=(const JoinCursor& other)
    requires std::movable<Source> && std::movable<Residual>
  {
    if (this != &other) *this = JoinCursor(other);
    return *this;
  }

  bool done() const { return probe_.done(); }

  // Writes rows to the front of the buffers that the kind uses, and returns their number. The other
  // buffers may be empty. It does a bounded amount of work, so it may return 0 before it is done.
  std::size_t next(std::span<std::uint32_t> probe_rows, std::span<std::uint32_t> build_rows,
                   std::span<Mark> marks = {}) {
    detail::Output output(state_->side().rules, probe_rows, build_rows, marks);
    run([&](const detail::ProbeContext& context) { probe_.fill(context, output); });
    if (output.probe_rows != nullptr) keys_.to_row_ids(output.probe_rows, output.size);
    return output.size;
  }

  // Counts the rows that are left, without writing them, and is then done.
  std::uint64_t count() {
    std::uint64_t rows = 0;
    run([&](const detail::ProbeContext& context) { rows = probe_.count(context); });
    return rows;
  }

 private:
  template <class Step>
  void run(const Step& step) {
    try {
      detail::with_residual(residual_,
                            [&](const detail::ResidualRef* residual) { step({state_->side(), keys_, residual}); });
    } catch (...) {
      batch_.close();  // its batch is to be probed again
      throw;
    }
    if (probe_.done()) batch_.close();
  }

  detail::KeptAlive owned_state_;
  detail::KeptAlive owned_keys_;
  const detail::JoinState* state_;
  Source keys_;
  Residual residual_;
  detail::OpenBatch batch_;
  detail::Probe probe_;
};

// The rows that a right, full, right semi or right anti join ends with. For the other kinds it is done from the start.
class BuildRowCursor {
 public:
  explicit BuildRowCursor(const std::shared_ptr<const detail::JoinState>& state)
      : state_(state), rules_(state->side().rules), rows_(state->marked_rows()) {}

  bool done() const { return rows_.done(); }

  // As JoinCursor::next().
  std::size_t next(std::span<std::uint32_t> probe_rows, std::span<std::uint32_t> build_rows,
                   std::span<Mark> marks = {}) {
    detail::Output output(rules_, probe_rows, build_rows, marks);
    rows_.fill(output);
    return output.size;
  }

  // Counts the rows that are left, and is then done.
  std::uint64_t count() { return rows_.count(rules_); }

 private:
  std::shared_ptr<const detail::JoinState> state_;
  JoinRules rules_;
  detail::MarkedRows rows_;
};

// Key is RowKey for run-time columns. The operator copies all that it needs of the build keys.
template <class Key, class Hasher = DefaultHasher>
class JoinOperator {
  using State = detail::TypedJoinState<Key, Hasher>;

 public:
  template <class Keys, class Residual>
  using Cursor = JoinCursor<Key, Hasher, ColumnOf<Keys>, Residual>;

  template <KeysOf<Key> Keys>
  JoinOperator(JoinKind kind, const Keys& build, const Options& options = {}, const Hasher& hasher = {})
      : state_(std::allocate_shared<State>(detail::Allocator<State>(detail::checked(options).memory), kind, build,
                                           options, hasher)) {}

  // A move keeps the cursors valid.
  JoinOperator(JoinOperator&&) noexcept = default;
  JoinOperator& operator=(JoinOperator&&) noexcept = default;
  ~JoinOperator() = default;

  // Probe rows are numbered within their batch. Any number of threads may probe at once. The cursor borrows the batch,
  // or takes over a temporary vector. Only that allocates.
  template <KeysOf<Key> Keys, ResidualPredicate Residual = NoResidual>
  [[nodiscard]] Cursor<Keys, Residual> probe(Keys&& batch, Residual residual = {}) const& {
    return open(std::forward<Keys>(batch), residual, nullptr);
  }

  // The cursor keeps the contents of a temporary operator.
  template <KeysOf<Key> Keys, ResidualPredicate Residual = NoResidual>
  [[nodiscard]] Cursor<Keys, Residual> probe(Keys&& batch, Residual residual = {}) const&& {
    return open(std::forward<Keys>(batch), residual, state());
  }

  // False for a kind that ends with build rows, while a cursor is not done or if one was dropped before it was.
  bool can_finish() const { return state()->open_batches() == nullptr || state_->open_batches()->can_finish(); }

  // The build rows that the kind ends with. It throws unless can_finish(). If there are such rows, probe() throws
  // afterwards.
  BuildRowCursor finish() const {
    if (state()->open_batches() != nullptr) state_->open_batches()->finish();
    return BuildRowCursor(state_);
  }

  // All that it keeps: the table, the marks of matched build rows, and what IN and NOT IN have needed so far.
  std::size_t memory_bytes() const { return state()->memory_bytes(); }

  // What UnchainedTable::explain() says, and what the kind keeps beside the table.
  std::string explain() const { return state()->explain(); }

 private:
  const std::shared_ptr<const detail::JoinState>& state() const {
    if (!state_) throw std::logic_error("joinery: this operator has been moved from");
    return state_;
  }

  template <class Keys, class Residual>
  Cursor<Keys, Residual> open(Keys&& batch, Residual& residual, const detail::KeptAlive& owned_state) const {
    return detail::with_lasting_keys(std::forward<Keys>(batch), state()->side().options->memory,
                                     [&](const auto& keys, detail::KeptAlive owned_keys) {
                                       return Cursor<Keys, Residual>(state_, detail::host_column(keys),
                                                                     std::move(residual), owned_state,
                                                                     std::move(owned_keys));
                                     });
  }

  std::shared_ptr<const detail::JoinState> state_;
};

template <ColumnLike Keys, class Hasher = DefaultHasher>
JoinOperator(JoinKind, const Keys&, const Options& = {}, const Hasher& = {}) -> JoinOperator<KeyOf<Keys>, Hasher>;

}  // namespace joinery
