// Prints a table for each workload, and then the geometric means of the ratios.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include <benchmark/benchmark.h>

#include "support/measurement.hpp"

namespace joinery::bench {

// Null if no peer has run the workload.
const Result* fastest_peer(std::span<const Result> results, const Workload& workload);

class Reporter final : public benchmark::BenchmarkReporter {
 public:
  // `results` grows while the benchmarks run.
  explicit Reporter(const std::vector<Result>& results) : results_(results) {}

  bool ReportContext(const Context& context) override;
  void ReportRuns(const std::vector<Run>& /*runs*/) override;
  void Finalize() override;

 private:
  void print_until(std::size_t end);

  const std::vector<Result>& results_;
  std::size_t printed_ = 0;
};

}  // namespace joinery::bench
