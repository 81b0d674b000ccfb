// Runs TPC-H's Q3 and Q13 with Acero's join node and with Joinery's, compares the results, and times the joins.
#include <algorithm>
#include <charconv>
#include <chrono>
#include <print>
#include <span>
#include <string_view>

#include <arrow/scalar.h>
#include <arrow/util/thread_pool.h>

#include "queries.hpp"

namespace joinery_acero {
namespace {

using arrow::Result;
using arrow::Status;
using arrow::acero::Declaration;

constexpr const char* usage = R"(usage: acero_tpch FOLDER [--threads=N] [--rounds=N] [--delimiter=C]
  FOLDER         holds customer, orders and lineitem, each as .parquet or .csv
  --threads=N    time on 1, 2, 4 ... up to N threads (default: every core)
  --rounds=N     report the median of N rounds, or time nothing with 0 (default: 21)
  --delimiter=C  the character between the fields of a CSV file (default: a comma))";

struct Settings {
  std::string folder;
  int threads = arrow::GetCpuThreadPoolCapacity();
  int rounds = 21;
  char delimiter = ',';
};

bool parse_count(std::string_view text, int least, int& count) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  return error == std::errc{} && end == text.data() + text.size() && count >= least;
}

Result<Settings> parse_settings(std::span<char*> arguments) {
  Settings settings;
  for (const std::string_view argument : arguments) {
    const std::string_view value = argument.substr(argument.find('=') + 1);
    if (argument.starts_with("--threads=") && parse_count(value, 1, settings.threads)) continue;
    if (argument.starts_with("--rounds=") && parse_count(value, 0, settings.rounds)) continue;
    if (argument.starts_with("--delimiter=") && value.size() == 1) {
      settings.delimiter = value.front();
    } else if (!argument.starts_with('-') && settings.folder.empty()) {
      settings.folder = argument;
    } else {
      return Status::Invalid("cannot use the argument ", argument, '\n', usage);
    }
  }
  if (settings.folder.empty()) return Status::Invalid("no folder was named\n", usage);
  return settings;
}

Status print_first_rows(const char* title, const arrow::Table& table) {
  const std::int64_t rows = std::min<std::int64_t>(table.num_rows(), 10);
  std::println("{}: both nodes give the same {} rows", title, table.num_rows());
  for (const std::string& name : table.ColumnNames()) std::print("{:>16}", name);
  for (std::int64_t row = 0; row < rows; ++row) {
    std::println();
    for (const auto& column : table.columns()) {
      ARROW_ASSIGN_OR_RAISE(const auto value, column->GetScalar(row));
      std::print("{:>16}", value->ToString());
    }
  }
  std::println("\n");
  return Status::OK();
}

// From making the plan until all its output batches are in memory.
Result<double> milliseconds_of(const Declaration& plan) {
  const auto start = std::chrono::steady_clock::now();
  ARROW_ASSIGN_OR_RAISE(const auto output, arrow::acero::DeclarationToExecBatches(plan));
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

// The plans take turns, so that a change in the machine's load reaches all of them. The first round only warms up.
Result<std::vector<double>> median_milliseconds(const std::vector<Declaration>& plans, int rounds) {
  std::vector<std::vector<double>> times(plans.size());
  for (int round = 0; round <= rounds; ++round) {
    for (std::size_t i = 0; i < plans.size(); ++i) {
      ARROW_ASSIGN_OR_RAISE(const double time, milliseconds_of(plans[i]));
      if (round != 0) times[i].push_back(time);
    }
  }
  std::vector<double> medians;
  for (std::vector<double>& each : times) {
    std::ranges::sort(each);
    medians.push_back(each[each.size() / 2]);
  }
  return medians;
}

Status time_joins(const std::vector<Join>& joins, const Settings& settings) {
  std::println("\n{:<28}{:>8}{:>12}{:>16}{:>12}{:>8}", "Median milliseconds", "threads", "Acero", "without Bloom",
               "Joinery", "ratio");
  for (int threads = 1; threads <= settings.threads; threads *= 2) {
    ARROW_RETURN_NOT_OK(arrow::SetCpuThreadPoolCapacity(threads));
    for (const Join& join : joins) {
      Join unfiltered = join;
      unfiltered.options.disable_bloom_filter = true;
      const std::vector plans{join.plan(acero_node_name), unfiltered.plan(acero_node_name), join.plan(join_node_name)};
      ARROW_ASSIGN_OR_RAISE(const auto times, median_milliseconds(plans, settings.rounds));
      std::println("{:<28}{:8}{:12.2f}{:16.2f}{:12.2f}{:8.2f}", join.name, threads, times[0], times[1], times[2],
                   std::min(times[0], times[1]) / times[2]);
    }
  }
  return Status::OK();
}

Status run(std::span<char*> arguments) {
  ARROW_ASSIGN_OR_RAISE(const Settings settings, parse_settings(arguments));
  ARROW_ASSIGN_OR_RAISE(const Tables tables, read_tables(settings.folder, settings.delimiter));
  for (const auto& [title, query] : {std::pair{"Q3", &q3}, std::pair{"Q13", &q13}}) {
    ARROW_ASSIGN_OR_RAISE(const TablePointer result,
                          common_result(query(tables, acero_node_name), query(tables, join_node_name)));
    ARROW_RETURN_NOT_OK(print_first_rows(title, *result));
  }

  ARROW_ASSIGN_OR_RAISE(const std::vector<Join> joins, joins_of_queries(tables));
  for (const Join& join : joins) {
    ARROW_ASSIGN_OR_RAISE(const TablePointer result,
                          common_result(join.plan(acero_node_name), join.plan(join_node_name)));
    std::cout << join.name << ": both nodes give the same " << result->num_rows() << " rows from "
              << join.probe->num_rows() << " probe and " << join.build->num_rows() << " build rows\n";
  }
  return settings.rounds == 0 ? Status::OK() : time_joins(joins, settings);
}

}  // namespace
}  // namespace joinery_acero

int main(int argc, char** argv) {
  return joinery_acero::run_program([&] { return joinery_acero::run({argv + 1, argv + argc}); });
}
