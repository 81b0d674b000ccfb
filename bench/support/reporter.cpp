#include "support/reporter.hpp"

#include <algorithm>
#include <cmath>
#include <iostream>
#include <map>
#include <print>
#include <string>

namespace joinery::bench {
namespace {

double per_row(double amount, std::size_t rows) { return amount / static_cast<double>(std::max<std::size_t>(rows, 1)); }

double seconds_per_row(const Measurement& of) { return per_row(of.seconds(), of.build_rows + of.probe_rows); }

double speed_up(const Result& result, const Result& over) {
  return over.measurement.seconds() / result.measurement.seconds();
}

// Milliseconds, with more decimals for the briefest joins.
void print_time(double seconds) {
  const double milliseconds = seconds * 1e3;
  std::print(" {:10.{}f}", milliseconds, milliseconds >= 1 || milliseconds == 0 ? 2 : 5);
}

void print_measurement(const Result& result) {
  const Measurement& of = result.measurement;
  std::print("  {:<26}", result.contender.name);
  print_time(of.build_seconds);
  print_time(of.probe_seconds);
  print_time(of.seconds());
  std::print(" {:8.2f} {:7.1f} {:7.1f} {:11} {:6}", seconds_per_row(of) * 1e9,
             per_row(static_cast<double>(of.retained_bytes), of.build_rows),
             per_row(static_cast<double>(of.peak_bytes), of.build_rows), of.digest.rows, result.rounds);
}

void print_multiples(const Measurement& of, const Measurement& baseline) {
  const auto print = [](double time, double baseline_time) {
    if (time > 0 && baseline_time > 0) {
      std::print(" {:7.2f}", time / baseline_time);
    } else {
      std::print(" {:>7}", "-");  // a one-call join has no phases
    }
  };
  const bool has_phases = of.build_seconds > 0 && baseline.build_seconds > 0;
  print(per_row(of.build_seconds, of.build_rows), per_row(baseline.build_seconds, baseline.build_rows));
  print(has_phases ? per_row(of.probe_seconds, of.probe_rows) : 0,
        per_row(baseline.probe_seconds, baseline.probe_rows));
  print(seconds_per_row(of), seconds_per_row(baseline));
}

void print_workload(std::span<const Result> results) {
  const Result& first = results.front();
  const Result* const peer = fastest_peer(results, first.workload);
  const auto is_baseline = [](const Result& result) { return result.contender.role == Role::baseline; };
  auto baseline = std::ranges::find_if(results, is_baseline);

  std::println("\n{}: {} ({} x {} rows)", first.workload.name, first.workload.description, first.measurement.build_rows,
               first.measurement.probe_rows);
  std::print("  {:<26} {:>10} {:>10} {:>10} {:>8} {:>7} {:>7} {:>11} {:>6}", "", "build ms", "probe ms", "total ms",
             "ns/row", "B/row", "peak", "output rows", "rounds");
  if (peer != nullptr) std::print(" {:>7}", "ratio");
  if (baseline != results.end()) std::print(" {:>7} {:>7} {:>7}", "x build", "x probe", "x total");
  std::println();
  for (auto result = results.begin(); result != results.end(); ++result) {
    if (is_baseline(*result)) baseline = result;
    print_measurement(*result);
    if (peer != nullptr) std::print(" {:7.2f}", speed_up(*result, *peer));
    if (baseline != results.end()) print_multiples(result->measurement, baseline->measurement);
    std::println();
  }
}

class Ratios {
 public:
  void add(double ratio, const Workload& workload) { ratios_.emplace(ratio, workload.name); }

  void print(const std::string& name) const {
    double log_sum = 0;
    for (const auto& [ratio, workload] : ratios_) log_sum += std::log(ratio);
    const auto& [lowest, lowest_on] = *ratios_.begin();
    const auto& [highest, highest_on] = *ratios_.rbegin();
    std::println("  {:<48} {:6.2f} over {}, from {:.2f} ({}) to {:.2f} ({})", name,
                 std::exp(log_sum / static_cast<double>(ratios_.size())), ratios_.size(), lowest, lowest_on, highest,
                 highest_on);
  }

 private:
  std::multimap<double, std::string> ratios_;
};

void print_geometric_means(std::span<const Result> results) {
  std::map<std::string, Ratios> against_fastest;
  std::map<std::string, Ratios> against_each;
  for (const Result& ours : results) {
    const Result* const fastest = fastest_peer(results, ours.workload);
    if (ours.contender.role == Role::peer || fastest == nullptr) continue;
    against_fastest[ours.contender.name + " against the fastest peer"].add(speed_up(ours, *fastest), ours.workload);
    for (const Result& peer : results) {
      if (peer.contender.role != Role::peer || peer.workload.name != ours.workload.name) continue;
      against_each[ours.contender.name + " against " + peer.contender.name].add(speed_up(ours, peer), ours.workload);
    }
  }
  if (against_fastest.empty()) return;
  std::println("\nGeometric means of the ratios");
  for (const auto& [name, ratios] : against_fastest) ratios.print(name);
  for (const auto& [name, ratios] : against_each) ratios.print(name);
}

}  // namespace

const Result* fastest_peer(std::span<const Result> results, const Workload& workload) {
  const Result* fastest = nullptr;
  for (const Result& result : results) {
    if (result.contender.role != Role::peer || result.workload.name != workload.name) continue;
    if (fastest == nullptr || result.measurement.seconds() < fastest->measurement.seconds()) fastest = &result;
  }
  return fastest;
}

bool Reporter::ReportContext(const Context& context) {
  PrintBasicContext(&std::cout, context);
  std::println(
      "\nns/row: per row of both inputs.  B/row, peak: bytes per build row, retained and at most.\n"
      "ratio: the fastest peer's time over this one.  x: time per row, as a multiple of the baseline's.");
  return true;
}

// A workload's ratios are known only once the next workload has begun.
void Reporter::ReportRuns(const std::vector<Run>& /*runs*/) {
  if (printed_ < results_.size() && results_[printed_].workload.name != results_.back().workload.name) {
    print_until(results_.size() - 1);
  }
}

void Reporter::Finalize() {
  print_until(results_.size());
  print_geometric_means(results_);
}

void Reporter::print_until(std::size_t end) {
  if (printed_ == end) return;
  print_workload(std::span(results_).subspan(printed_, end - printed_));
  printed_ = end;
  std::cout.flush();
}

}  // namespace joinery::bench
