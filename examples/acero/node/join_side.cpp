#include "join_side.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include <arrow/array.h>
#include <arrow/array/concatenate.h>
#include <arrow/c/bridge.h>
#include <arrow/compute/api_vector.h>

#include <joinery/arrow/output.hpp>

namespace joinery_acero {
namespace {

arrow::Result<std::vector<int>> find_columns(const arrow::Schema& schema, const std::vector<arrow::FieldRef>& fields) {
  std::vector<int> columns;
  for (const arrow::FieldRef& field : fields) {
    ARROW_ASSIGN_OR_RAISE(const arrow::FieldPath path, field.FindOne(schema));
    if (path.indices().size() != 1) return arrow::Status::NotImplemented("a nested field: ", field.ToString());
    columns.push_back(path[0]);
  }
  return columns;
}

// So it is where every probe row has one partner, as a foreign key has.
bool is_range(const joinery::Vector<std::uint32_t>& rows) {
  if (rows.back() == joinery::no_row || std::size_t{rows.back()} + 1 != rows.front() + rows.size()) return false;
  return std::ranges::adjacent_find(rows, [](std::uint32_t a, std::uint32_t b) { return b != a + 1; }) == rows.end();
}

}  // namespace

arrow::Result<JoinSide> JoinSide::make(std::shared_ptr<arrow::Schema> schema, const std::vector<arrow::FieldRef>& keys,
                                       const std::vector<arrow::acero::JoinKeyCmp>& comparisons,
                                       const std::vector<arrow::FieldRef>* output) {
  if (keys.empty() || keys.size() != comparisons.size()) {
    return arrow::Status::Invalid("a join needs a key or more, and as many on each side as it has comparisons");
  }
  JoinSide side;
  ARROW_ASSIGN_OR_RAISE(side.key_columns_, find_columns(*schema, keys));
  arrow::FieldVector key_fields;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const joinery::ArrowField field(i);
    side.key_fields_.push_back(comparisons[i] == arrow::acero::JoinKeyCmp::IS ? field.nulls_equal() : field);
    key_fields.push_back(schema->field(side.key_columns_[i]));
  }
  side.key_schema_ = arrow::schema(std::move(key_fields));
  if (output != nullptr) {
    ARROW_ASSIGN_OR_RAISE(side.output_columns_, find_columns(*schema, *output));
  } else {
    side.output_columns_.resize(schema->fields().size());
    std::iota(side.output_columns_.begin(), side.output_columns_.end(), 0);
  }
  side.schema_ = std::move(schema);
  return side;
}

arrow::FieldVector JoinSide::output_fields(const JoinSide& other, const std::string& suffix) const {
  arrow::FieldVector fields;
  for (const int column : output_columns_) {
    const std::string& name = schema_->field(column)->name();
    const bool clashes = std::ranges::any_of(other.output_columns_,
                                             [&](int each) { return other.schema_->field(each)->name() == name; });
    fields.push_back(arrow::field(clashes ? name + suffix : name, schema_->field(column)->type()));
  }
  return fields;
}

arrow::Result<ExportedKeys> JoinSide::export_keys(const arrow::RecordBatchVector& batches,
                                                  std::pmr::memory_resource* memory) const {
  arrow::RecordBatchVector key_batches;
  for (const auto& batch : batches) {
    ARROW_ASSIGN_OR_RAISE(key_batches.emplace_back(), batch->SelectColumns(key_columns_));
  }
  ARROW_ASSIGN_OR_RAISE(auto reader, arrow::RecordBatchReader::Make(std::move(key_batches), key_schema_));
  ArrowArrayStream stream;
  ARROW_RETURN_NOT_OK(arrow::ExportRecordBatchReader(std::move(reader), &stream));
  const std::unique_ptr<ArrowArrayStream, void (*)(ArrowArrayStream*)> release_stream(&stream, stream.release);

  joinery::ArrowBatches exported(stream, joinery::ArrowBatches::all, memory);
  joinery::ArrowKeys keys(exported, key_fields_, memory);
  return ExportedKeys{std::move(exported), std::move(keys)};
}

arrow::Result<arrow::ArrayVector> JoinSide::output_columns(const arrow::RecordBatchVector& batches,
                                                           arrow::MemoryPool* pool) const {
  arrow::ArrayVector columns;
  for (const int column : output_columns_) {
    arrow::ArrayVector chunks;
    for (const auto& batch : batches) chunks.push_back(batch->column(column));
    ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), chunks.empty()
                                                      ? arrow::MakeEmptyArray(schema_->field(column)->type(), pool)
                                                  : chunks.size() == 1 ? chunks.front()
                                                                       : arrow::Concatenate(chunks, pool));
  }
  return columns;
}

arrow::Status take_rows(const arrow::ArrayVector& columns, joinery::Vector<std::uint32_t> rows,
                        arrow::compute::ExecContext* context, std::vector<arrow::Datum>& output) {
  if (columns.empty()) return arrow::Status::OK();
  const auto size = static_cast<std::int64_t>(rows.size());
  if (is_range(rows)) {
    for (const auto& column : columns) output.emplace_back(column->Slice(rows.front(), size));
    return arrow::Status::OK();
  }

  ArrowSchema schema;
  ArrowArray array;
  joinery::to_arrow(std::move(rows), schema, array);
  ARROW_ASSIGN_OR_RAISE(const auto indices, arrow::ImportArray(&array, &schema));
  for (const auto& column : columns) {
    ARROW_ASSIGN_OR_RAISE(
        output.emplace_back(),
        indices->null_count() == size
            ? arrow::MakeArrayOfNull(column->type(), size, context->memory_pool())
            : arrow::compute::Take(*column, *indices, arrow::compute::TakeOptions::NoBoundsCheck(), context));
  }
  return arrow::Status::OK();
}

}  // namespace joinery_acero
