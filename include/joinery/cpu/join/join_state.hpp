// All that a join keeps of its build rows: the table, and what its kind needs beside it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include <joinery/cpu/join/open_batches.hpp>
#include <joinery/cpu/join/probe.hpp>
#include <joinery/cpu/table/explain.hpp>
#include <joinery/cpu/table/key_traits.hpp>

namespace joinery::detail {

// It points into itself, and so cannot move.
class JoinState {
 public:
  JoinState(const JoinState&) = delete;
  JoinState& operator=(const JoinState&) = delete;

  const BuildSide& side() const { return side_; }
  std::size_t memory_bytes() const { return table_.bytes() + marks_.bytes() + (nulls_ ? nulls_->bytes() : 0); }
  MarkedRows marked_rows() const {
    return {table_.layout, side_.marks, side_.rows, side_.rules, options_.instruction_set};
  }

  [[gnu::cold]] std::string explain() const {
    std::string text = detail::explain(table_.layout, side_.form);
    if (side_.marks != nullptr) text += format("marks of matched build rows: %zu bytes\n", marks_.bytes());
    if (nulls_) text += format("kept for nulls: %zu bytes\n", nulls_->bytes());
    return text;
  }

  // Null for a kind that does not end with build rows.
  OpenBatches* open_batches() const { return side_.marks != nullptr ? &open_batches_ : nullptr; }

 protected:
  // build(options) gives the table. Taking a function spares a move of it, which small builds would feel.
  [[gnu::noinline]] JoinState(JoinRules rules, const Options& options, FunctionRef<TableMemory(const Options&)> build)
      : options_(checked(options)), table_(build(options_)), side_{{&table_.layout, {}, &options_}, nullptr, rules} {}
  [[gnu::noinline]] ~JoinState() = default;

  [[gnu::noinline]] void prepare(const KeyForm& form, SearchColumn search, std::size_t rows) {
    side_.form = form;
    side_.search = search;
    side_.rows = rows;
    if (side_.rules.tracks_build_rows()) {
      marks_ = BuildMarks(rows + table_.layout.runs(), options_.memory);
      side_.marks = &marks_;
    }
    if (side_.rules.is_three_valued() && rows != 0) side_.nulls = &nulls_.emplace(rows, side_.form, options_);
  }

  Options options_;
  TableMemory table_;
  std::optional<NullRows> nulls_;

 private:
  BuildSide side_;
  BuildMarks marks_;
  mutable OpenBatches open_batches_;
};

template <class Key, class Hasher>
class TypedJoinState final : public JoinState {
  using KeyTraits = detail::KeyTraits<Key, Hasher>;

 public:
  template <ColumnLike Keys>
  TypedJoinState(JoinKind kind, const Keys& keys, const Options& options, const Hasher& hasher)
      : TypedJoinState(JoinRules(kind), typename KeyTraits::template Source<Keys>(detail::host_column(keys)), options,
                       hasher) {
    static_assert(!Selects<ColumnOf<Keys>>, "joinery: select() is for the probe side");
  }

 private:
  template <class Source>
  TypedJoinState(JoinRules rules, const Source& source, const Options& options, const Hasher& hasher)
      : JoinState(rules, options,
                  [&](const Options& checked_options) {
                    const ColumnPayloads rows(source, RowNumbers{}, std::type_identity<std::uint32_t>{});
                    return KeyTraits::build(source, rows, checked_options, hasher);
                  }),
        hasher_(hasher) {
    prepare(KeyTraits::form_of(table_.layout, hasher_), KeyTraits::search(), source.size());
    if (!nulls_) return;
    if constexpr (KeyTraits::is_runtime || is_instance<Plain<WithoutHash<Key>>, Composite>) {
      nulls_->read_fields(source);
    } else {
      nulls_->read_one_field(source);
    }
  }

  Hasher hasher_;
};

}  // namespace joinery::detail
