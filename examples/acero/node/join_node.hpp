// A hash join node for Acero, built on Joinery.
#pragma once

#include <arrow/status.h>

namespace joinery_acero {

// Stands in for "hashjoin" in a Declaration, and takes the same HashJoinNodeOptions. The right input is the build side.
inline constexpr const char* join_node_name = "joinery_hashjoin";

// Call it once, before making a plan.
arrow::Status register_join_node();

}  // namespace joinery_acero
