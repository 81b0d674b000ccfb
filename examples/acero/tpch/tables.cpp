#include "tables.hpp"

#include <parquet/arrow/reader.h>
#include <parquet/metadata.h>
#include <string>

#include <arrow/compute/api_scalar.h>
#include <arrow/compute/cast.h>
#include <arrow/csv/api.h>
#include <arrow/io/file.h>

namespace joinery_acero {
namespace {

using arrow::Result;
using arrow::Status;
using File = std::shared_ptr<arrow::io::ReadableFile>;

Result<TablePointer> read_parquet(const File& file, const arrow::Schema& schema) {
  ARROW_ASSIGN_OR_RAISE(const auto reader, parquet::arrow::OpenFile(file, arrow::default_memory_pool()));
  std::vector<int> columns;
  for (const std::string& name : schema.field_names()) {
    columns.push_back(reader->parquet_reader()->metadata()->schema()->ColumnIndex(name));
    if (columns.back() < 0) return Status::Invalid("there is no column ", name);
  }
  return reader->ReadTable(columns);
}

Result<TablePointer> read_csv(const File& file, const arrow::Schema& schema, char delimiter) {
  auto read = arrow::csv::ReadOptions::Defaults();
  read.use_threads = false;  // only then do Arrow's errors name the row
  auto parse = arrow::csv::ParseOptions::Defaults();
  parse.delimiter = delimiter;
  parse.newlines_in_values = true;
  auto convert = arrow::csv::ConvertOptions::Defaults();
  convert.include_columns = schema.field_names();
  for (const auto& field : schema.fields()) convert.column_types[field->name()] = field->type();

  Result<TablePointer> table = [&]() -> Result<TablePointer> {
    ARROW_ASSIGN_OR_RAISE(const auto reader,
                          arrow::csv::TableReader::Make(arrow::io::default_io_context(), file, read, parse, convert));
    return reader->Read();
  }();
  if (table.ok()) return table;
  return Status::Invalid(table.status().message(),
                         "\nExpected: UTF-8, TPC-H's column names in lower case on the first ", "line, '", delimiter,
                         "' between fields (see --delimiter), numbers as 1234.56, dates as 1995-03-15.");
}

// TPC-H has no nulls, so one is a damaged row. Its strings may be padded, as SQL's CHAR columns are.
Result<TablePointer> conform(const arrow::Table& table, const std::shared_ptr<arrow::Schema>& schema) {
  arrow::ChunkedArrayVector columns;
  for (const auto& field : schema->fields()) {
    ARROW_ASSIGN_OR_RAISE(arrow::Datum column,
                          arrow::compute::Cast(table.GetColumnByName(field->name()), field->type()));
    if (column.null_count() != 0) {
      return Status::Invalid(field->name(), " has no value in ", column.null_count(), " of ", column.length(),
                             " rows; fill them in or remove them");
    }
    if (field->type()->id() == arrow::Type::STRING) {
      ARROW_ASSIGN_OR_RAISE(column, arrow::compute::CallFunction("utf8_trim_whitespace", {column}));
    }
    columns.push_back(column.chunked_array());
  }
  return arrow::Table::Make(schema, std::move(columns));
}

Result<TablePointer> read_file(const std::filesystem::path& path, const std::shared_ptr<arrow::Schema>& schema,
                               char delimiter) {
  ARROW_ASSIGN_OR_RAISE(const File file, arrow::io::ReadableFile::Open(path.string()));
  ARROW_ASSIGN_OR_RAISE(const TablePointer table,
                        path.extension() == ".csv" ? read_csv(file, *schema, delimiter) : read_parquet(file, *schema));
  return conform(*table, schema);
}

Result<TablePointer> read_table(const std::filesystem::path& stem, arrow::FieldVector fields, char delimiter) {
  const std::string parquet = stem.string() + ".parquet";
  const std::string csv = stem.string() + ".csv";
  std::error_code ignored;
  const bool has_csv = std::filesystem::exists(csv, ignored);
  if (has_csv == std::filesystem::exists(parquet, ignored)) {
    return Status::Invalid("expected one of ", parquet, " and ", csv, ", but found ", has_csv ? "both" : "neither");
  }
  const std::string& path = has_csv ? csv : parquet;
  Result<TablePointer> table = read_file(path, arrow::schema(std::move(fields)), delimiter);
  return table.ok() ? table : Status::Invalid(path, ": ", table.status().message());
}

}  // namespace

Result<Tables> read_tables(const std::filesystem::path& folder, char csv_delimiter) {
  using arrow::field;
  const auto& key = arrow::int64();
  const auto money = arrow::decimal128(15, 2);
  const arrow::FieldVector customer{field("c_custkey", key), field("c_mktsegment", arrow::utf8())};
  const arrow::FieldVector orders{field("o_orderkey", key), field("o_custkey", key),
                                  field("o_orderdate", arrow::date32()), field("o_shippriority", arrow::int32()),
                                  field("o_comment", arrow::utf8())};
  const arrow::FieldVector lineitem{field("l_orderkey", key), field("l_extendedprice", money),
                                    field("l_discount", money), field("l_shipdate", arrow::date32())};
  Tables tables;
  ARROW_ASSIGN_OR_RAISE(tables.customer, read_table(folder / "customer", customer, csv_delimiter));
  ARROW_ASSIGN_OR_RAISE(tables.orders, read_table(folder / "orders", orders, csv_delimiter));
  ARROW_ASSIGN_OR_RAISE(tables.lineitem, read_table(folder / "lineitem", lineitem, csv_delimiter));
  return tables;
}

}  // namespace joinery_acero
