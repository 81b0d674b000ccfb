// What the two programs share.
#pragma once

#include <iostream>
#include <memory>
#include <utility>
#include <vector>

#include <arrow/acero/exec_plan.h>
#include <arrow/acero/options.h>
#include <arrow/compute/api_vector.h>
#include <arrow/compute/initialize.h>
#include <arrow/table.h>

#include "node/join_node.hpp"

namespace joinery_acero {

using TablePointer = std::shared_ptr<arrow::Table>;

inline constexpr const char* acero_node_name = "hashjoin";

// Acero makes a task of each batch of a source. These are the largest that it does not slice again.
inline arrow::acero::Declaration scan(TablePointer table) {
  return {"table_source",
          arrow::acero::TableSourceNodeOptions(std::move(table), arrow::acero::ExecPlan::kMaxBatchSize)};
}

inline arrow::Result<TablePointer> sorted(const TablePointer& table) {
  std::vector<arrow::compute::SortKey> keys;
  for (int column = 0; column < table->num_columns(); ++column) keys.emplace_back(column);
  ARROW_ASSIGN_OR_RAISE(const TablePointer whole, table->CombineChunks());
  ARROW_ASSIGN_OR_RAISE(const auto order, arrow::compute::SortIndices(whole, arrow::compute::SortOptions(keys)));
  ARROW_ASSIGN_OR_RAISE(const arrow::Datum rows, arrow::compute::Take(whole, order));
  return rows.table();
}

// Runs two plans, and returns the rows of the second if both give the same ones, in any order.
inline arrow::Result<TablePointer> common_result(const arrow::acero::Declaration& with_acero,
                                                 const arrow::acero::Declaration& with_joinery) {
  ARROW_ASSIGN_OR_RAISE(const TablePointer expected, arrow::acero::DeclarationToTable(with_acero));
  ARROW_ASSIGN_OR_RAISE(TablePointer actual, arrow::acero::DeclarationToTable(with_joinery));
  ARROW_RETURN_NOT_OK(actual->ValidateFull());
  ARROW_ASSIGN_OR_RAISE(const TablePointer expected_rows, sorted(expected));
  ARROW_ASSIGN_OR_RAISE(const TablePointer actual_rows, sorted(actual));
  if (expected_rows->Equals(*actual_rows)) return actual;
  return arrow::Status::Invalid("the nodes disagree. Acero gives ", expected->num_rows(), " rows:\n",
                                expected_rows->ToString(), "Joinery gives ", actual->num_rows(), ":\n",
                                actual_rows->ToString());
}

// Sets up Acero with the node, and turns a program's status into its exit code.
template <class Program>
int run_program(const Program& program) {
  arrow::Status status = arrow::compute::Initialize() & register_join_node();
  if (status.ok()) status = program();
  if (!status.ok()) std::cerr << "error: " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}

}  // namespace joinery_acero
