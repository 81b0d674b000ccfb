// The command-line options that all benchmarks take.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace joinery::bench {

struct Settings {
  double scale = 1;
  std::size_t rounds = 0;               // 0: as many as each contender needs
  std::size_t threads = 0;              // 0: the benchmark's own default
  std::vector<std::string> workloads;   // empty: all
  std::vector<std::string> contenders;  // empty: all
  std::string build_keys;
  std::string probe_keys;
  std::string graph;
  std::string write_keys;

  // `rows` times the scale, and at least 1.
  std::size_t scaled(std::size_t rows) const;
};

// Throws std::invalid_argument for an unknown option or a bad value.
Settings parse_settings(std::span<char* const> arguments);

void print_usage();

}  // namespace joinery::bench
