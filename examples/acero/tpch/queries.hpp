// TPC-H's Q3 and Q13 with the specification's default parameters, as plans around either join node.
#pragma once

#include <string>
#include <vector>

#include "tables.hpp"

namespace joinery_acero {

// One join of a query, with its inputs filtered, projected and in memory.
struct Join {
  std::string name;
  TablePointer probe;
  TablePointer build;
  arrow::acero::HashJoinNodeOptions options;

  arrow::acero::Declaration plan(const char* node) const { return {node, {scan(probe), scan(build)}, options}; }
};

arrow::acero::Declaration q3(const Tables& tables, const char* node);
arrow::acero::Declaration q13(const Tables& tables, const char* node);

arrow::Result<std::vector<Join>> joins_of_queries(const Tables& tables);

}  // namespace joinery_acero
