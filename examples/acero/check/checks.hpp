// The checks that have files of their own, and what they share with the others.
#pragma once

#include <array>
#include <string_view>

#include "support.hpp"

namespace joinery_acero {

inline constexpr auto every_join_type = [] {
  using enum arrow::acero::JoinType;
  return std::array{INNER, LEFT_OUTER, RIGHT_OUTER, FULL_OUTER, LEFT_SEMI, LEFT_ANTI, RIGHT_SEMI, RIGHT_ANTI};
}();

inline arrow::Status expect_error(const arrow::Status& status, std::string_view text) {
  if (status.ToString().contains(text)) return arrow::Status::OK();
  return arrow::Status::Invalid("expected an error with '", text, "', but got: ", status.ToString());
}

arrow::Status check_filters();
arrow::Status check_filter_errors();
arrow::Status check_output_types();
arrow::Status check_dictionaries();

}  // namespace joinery_acero
