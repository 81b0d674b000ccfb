// The least time in which this device could do a join, from rates measured in the same run.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/measurement.hpp"

namespace joinery::bench {

// Any join reads both key columns, and writes a row id for each build row and 8 bytes for each pair. Unless its probe
// keys ascend, it also makes one random read for each, at best from the cache. The floor is the longer of the two.
class FloorReport {
 public:
  struct Rates {
    double streamed_bytes;
    double cached_reads;
    double uncached_reads;
  };

  // The first call measures the device's rates.
  void add_round(const Workload& workload, const Measurement& round, std::size_t key_bytes, bool probe_ascends);

  // The floor of each workload, as a share of its median round.
  void print();

 private:
  struct Times {
    double floor = 0;
    std::vector<double> rounds;
  };

  std::optional<Rates> per_second_;
  std::map<std::string, Times> workloads_;
};

}  // namespace joinery::bench
