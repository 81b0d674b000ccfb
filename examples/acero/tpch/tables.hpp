// Reads the columns of TPC-H that Q3 and Q13 use.
#pragma once

#include <filesystem>

#include "support.hpp"

namespace joinery_acero {

struct Tables {
  TablePointer customer;
  TablePointer orders;
  TablePointer lineitem;
};

// Each table is NAME.parquet or NAME.csv in the folder.
arrow::Result<Tables> read_tables(const std::filesystem::path& folder, char csv_delimiter);

}  // namespace joinery_acero
