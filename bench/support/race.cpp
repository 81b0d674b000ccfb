#include "support/race.hpp"

#include <algorithm>
#include <chrono>
#include <exception>
#include <iostream>
#include <stdexcept>

#include <benchmark/benchmark.h>

#include "support/reporter.hpp"

namespace joinery::bench {
namespace {

constexpr std::size_t usual_rounds = 3;
// A brief join repeats for this long, so that its median is steady.
constexpr double least_seconds = 0.1;
// A slow peer that is this far behind the fastest cannot decide a ratio, and gets one round.
constexpr double far_behind = 1.5;

bool passes(const std::vector<std::string>& filter, const std::string& name) {
  return filter.empty() || std::ranges::contains(filter, name);
}

void require_known(const std::vector<std::string>& filter, const std::vector<std::string>& known) {
  for (const std::string& name : filter) {
    if (!std::ranges::contains(known, name)) {
      throw std::invalid_argument("nothing is named " + name + "; try --benchmark_list_tests");
    }
  }
}

void publish(const Result& result, benchmark::State& state) {
  const Measurement& measurement = result.measurement;
  state.SetIterationTime(measurement.seconds());
  state.SetLabel(result.workload.description);
  state.counters["is_peer"] = result.contender.role == Role::peer ? 1 : 0;
  state.counters["rounds"] = static_cast<double>(result.rounds);
  state.counters["build_ms"] = measurement.build_seconds * 1e3;
  state.counters["probe_ms"] = measurement.probe_seconds * 1e3;
  state.counters["build_rows"] = static_cast<double>(measurement.build_rows);
  state.counters["probe_rows"] = static_cast<double>(measurement.probe_rows);
  state.counters["output_rows"] = static_cast<double>(measurement.digest.rows);
  state.counters["retained_bytes"] = static_cast<double>(measurement.retained_bytes);
  state.counters["peak_bytes"] = static_cast<double>(measurement.peak_bytes);
}

}  // namespace

int Race::main(int argc, char** argv, const std::function<void(Race&)>& enter) {
  try {
    benchmark::Initialize(&argc, argv, print_usage);  // removes the options that it knows
    Race race(parse_settings({argv + 1, argv + argc}));
    enter(race);
    race.run();
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}

bool Race::is_selected(const Workload& workload) const { return passes(settings_.workloads, workload.name); }

void Race::add(const Workload& workload, const Contender& contender, Round round) {
  known_workloads_.push_back(workload.name);
  known_contenders_.push_back(contender.name);
  if (!is_selected(workload) || !passes(settings_.contenders, contender.name)) return;

  const std::string name = workload.name + '/' + contender.name;
  auto body = [this, name, workload, contender, round = std::move(round)](benchmark::State& state) {
    try {
      while (state.KeepRunning()) publish(record(workload, contender, round), state);
    } catch (const std::exception& error) {
      failures_.push_back(name + ": " + error.what());
      state.SkipWithError(error.what());
    }
  };
  benchmark::RegisterBenchmark(name.c_str(), body)->Iterations(1)->UseManualTime()->Unit(benchmark::kMillisecond);
}

void Race::run() {
  if (!settings_.write_keys.empty()) return;
  require_known(settings_.workloads, known_workloads_);
  require_known(settings_.contenders, known_contenders_);
  Reporter reporter(results_);
  if (benchmark::RunSpecifiedBenchmarks(&reporter) == 0) {
    throw std::invalid_argument("the filters leave nothing to run");
  }
  benchmark::Shutdown();
  if (failures_.empty()) return;
  std::string message = "some contenders failed";
  for (const std::string& failure : failures_) message += "\n  " + failure;
  throw std::runtime_error(message);
}

const Result& Race::record(const Workload& workload, const Contender& contender, const Round& round) {
  std::vector<Measurement> rounds{round()};
  const auto start = std::chrono::steady_clock::now();  // after the first round, which may have made the input
  const auto seconds_spent = [&] {
    return std::chrono::duration<double>(decltype(start)::clock::now() - start).count();
  };
  while (wants_another_round(workload, contender, rounds, seconds_spent())) {
    rounds.push_back(round());
    if (rounds.back().digest != rounds.front().digest) throw std::runtime_error("its output differs between rounds");
  }
  check_agreement(workload, contender, rounds.front().digest);
  std::ranges::sort(rounds, {}, &Measurement::seconds);
  results_.push_back({workload, contender, rounds[rounds.size() / 2], rounds.size()});
  return results_.back();
}

bool Race::wants_another_round(const Workload& workload, const Contender& contender,
                               const std::vector<Measurement>& rounds, double seconds_spent) const {
  if (settings_.rounds != 0) return rounds.size() < settings_.rounds;
  const double first = rounds.front().seconds();
  if (contender.role == Role::peer && first > least_seconds) {
    const Result* const fastest = fastest_peer(results_, workload);
    if (fastest != nullptr && first > far_behind * fastest->measurement.seconds()) return false;
  }
  return rounds.size() < usual_rounds || seconds_spent < least_seconds;
}

void Race::check_agreement(const Workload& workload, const Contender& contender, const Digest& digest) const {
  const auto describe = [](const Digest& of) {
    return std::to_string(of.rows) + " rows with checksum " + std::to_string(of.checksum);
  };
  for (const Result& earlier : results_) {
    if (earlier.workload.name != workload.name || earlier.contender.query != contender.query) continue;
    if (earlier.measurement.digest == digest) continue;
    throw std::runtime_error("it gave " + describe(digest) + ", but " + earlier.contender.name + " gave " +
                             describe(earlier.measurement.digest));
  }
}

}  // namespace joinery::bench
