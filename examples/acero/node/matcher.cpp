#include "matcher.hpp"

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>

#include <joinery/join_operator.hpp>

namespace joinery_acero {

struct Matcher::Operator : joinery::JoinOperator<joinery::RowKey> {
  using JoinOperator::JoinOperator;
};

Matcher::Matcher(joinery::JoinKind kind, const joinery::ArrowKeys& build, const joinery::Options& options,
                 std::size_t batch_rows)
    : operator_(std::make_unique<Operator>(kind, build, options)),
      rules_(kind),
      memory_(options.memory),
      batch_rows_(batch_rows) {}

Matcher::~Matcher() = default;

arrow::Status Matcher::drain(auto cursor, const Consumer& consume) const {
  using Rows = joinery::Vector<std::uint32_t>;
  while (!cursor.done()) {
    Rows probe_rows(rules_.writes_probe_rows() ? batch_rows_ : 0, memory_);
    Rows build_rows(rules_.writes_build_rows() ? batch_rows_ : 0, memory_);
    std::size_t size = 0;
    const auto rest = [&](Rows& rows) { return std::span(rows).subspan(std::min(size, rows.size())); };
    while (size < batch_rows_ && !cursor.done()) size += cursor.next(rest(probe_rows), rest(build_rows));
    if (size == 0) break;
    for (Rows* rows : {&probe_rows, &build_rows}) rows->resize(std::min(size, rows->size()));
    ARROW_RETURN_NOT_OK(consume({std::move(probe_rows), std::move(build_rows), {}}));
  }
  return arrow::Status::OK();
}

arrow::Status Matcher::probe(const joinery::ArrowKeys& keys, const Consumer& consume) const {
  return drain(operator_->probe(keys), consume);
}

arrow::Status Matcher::finish(const Consumer& consume) const { return drain(operator_->finish(), consume); }

}  // namespace joinery_acero
