#include "support/settings.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <sstream>
#include <stdexcept>

namespace joinery::bench {
namespace {

template <class Number>
Number parse_positive(const std::string& name, const std::string& value) {
  Number number{};
  const char* const last = value.data() + value.size();
  const auto [end, error] = std::from_chars(value.data(), last, number);
  if (error != std::errc{} || end != last || !std::isfinite(number) || number <= 0) {
    throw std::invalid_argument(name + " takes a positive number, not \"" + value + '"');
  }
  return number;
}

std::vector<std::string> parse_list(const std::string& value) {
  std::vector<std::string> names;
  std::istringstream stream(value);
  for (std::string name; std::getline(stream, name, ',');) names.push_back(name);
  return names;
}

void apply_option(Settings& settings, const std::string& name, const std::string& value) {
  if (name == "--scale") {
    settings.scale = parse_positive<double>(name, value);
  } else if (name == "--rounds") {
    settings.rounds = parse_positive<std::size_t>(name, value);
  } else if (name == "--threads") {
    settings.threads = parse_positive<std::size_t>(name, value);
  } else if (name == "--workloads") {
    settings.workloads = parse_list(value);
  } else if (name == "--contenders") {
    settings.contenders = parse_list(value);
  } else if (name == "--build-keys") {
    settings.build_keys = value;
  } else if (name == "--probe-keys") {
    settings.probe_keys = value;
  } else if (name == "--graph") {
    settings.graph = value;
  } else if (name == "--write-keys") {
    settings.write_keys = value;
  } else {
    throw std::invalid_argument("unknown option " + name + "; --help lists the options");
  }
}

}  // namespace

std::size_t Settings::scaled(std::size_t rows) const {
  return std::max<std::size_t>(1, static_cast<std::size_t>(std::llround(static_cast<double>(rows) * scale)));
}

Settings parse_settings(std::span<char* const> arguments) {
  Settings settings;
  for (const std::string argument : arguments) {
    const std::size_t equals = argument.find('=');
    if (equals == std::string::npos) throw std::invalid_argument(argument + " is not of the form --option=value");
    apply_option(settings, argument.substr(0, equals), argument.substr(equals + 1));
  }
  if (settings.build_keys.empty() != settings.probe_keys.empty()) {
    throw std::invalid_argument("--build-keys and --probe-keys go together");
  }
  return settings;
}

void print_usage() {
  std::puts(
      "Options:\n"
      "  --workloads=A,B         run only these workloads\n"
      "  --contenders=A,B        run only these contenders\n"
      "  --scale=FACTOR          multiply the row counts of generated workloads\n"
      "  --rounds=N              report the median of exactly N rounds\n"
      "  --threads=N             the workers that Joinery gets, where a benchmark is parallel\n"
      "  --benchmark_list_tests  list the names, as workload/contender\n"
      "  --benchmark_out=FILE    also write the results as JSON\n"
      "For the races against peers:\n"
      "  --build-keys=FILE --probe-keys=FILE\n"
      "                          join two files of one integer per line, and no generated workload\n"
      "  --graph=FILE            add the two-hop join of a graph: a header line, then from,to lines\n"
      "  --write-keys=FOLDER     write the CPU workloads as key files, and time nothing\n"
      "Google Benchmark's other --benchmark_* options work too.");
}

}  // namespace joinery::bench
