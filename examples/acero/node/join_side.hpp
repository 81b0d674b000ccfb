// The columns of one input of the join: its keys on their way to Joinery, and its output on the way back.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <arrow/acero/options.h>
#include <arrow/record_batch.h>

#include <joinery/arrow/keys.hpp>

namespace joinery_acero {

// Joinery's view of some batches' keys, with the exported structs that keep their buffers alive.
struct ExportedKeys {
  joinery::ArrowBatches batches;
  joinery::ArrowKeys keys;
};

class JoinSide {
 public:
  // `output` is null for all columns.
  static arrow::Result<JoinSide> make(std::shared_ptr<arrow::Schema> schema, const std::vector<arrow::FieldRef>& keys,
                                      const std::vector<arrow::acero::JoinKeyCmp>& comparisons,
                                      const std::vector<arrow::FieldRef>* output);

  const std::shared_ptr<arrow::Schema>& schema() const { return schema_; }

  // A field gets the suffix if the other side has one of its name.
  arrow::FieldVector output_fields(const JoinSide& other, const std::string& suffix) const;

  arrow::Result<ExportedKeys> export_keys(const arrow::RecordBatchVector& batches,
                                          std::pmr::memory_resource* memory) const;

  // The output columns of the batches, each as one array.
  arrow::Result<arrow::ArrayVector> output_columns(const arrow::RecordBatchVector& batches,
                                                   arrow::MemoryPool* pool) const;

 private:
  std::shared_ptr<arrow::Schema> schema_;
  std::shared_ptr<arrow::Schema> key_schema_;
  std::vector<int> key_columns_;
  std::vector<joinery::ArrowField> key_fields_;
  std::vector<int> output_columns_;
};

// Appends the listed rows of each column to `output`, with null for no_row.
arrow::Status take_rows(const arrow::ArrayVector& columns, joinery::Vector<std::uint32_t> rows,
                        arrow::compute::ExecContext* context, std::vector<arrow::Datum>& output);

}  // namespace joinery_acero
