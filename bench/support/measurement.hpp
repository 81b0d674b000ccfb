// What a benchmark measures, and of whom.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace joinery::bench {

struct Workload {
  std::string name;  // short and without spaces, for filters: "C1"
  std::string description;
};

enum class Role {
  subject,   // Joinery
  peer,      // what one would use instead: a ratio is the fastest peer's time over a contender's
  baseline,  // Joinery too: times per row, from here to the next baseline, are shown as multiples of this one's
};

struct Contender {
  std::string name;
  Role role = Role::subject;
  std::string query = {};  // within a workload, all who answer the same query must give the same digest
};

// A join's output, reduced to something that does not depend on the order of its rows.
struct Digest {
  std::uint64_t rows = 0;
  std::uint64_t checksum = 0;

  bool operator==(const Digest&) const = default;
};

// One build and one probe, allocation included.
struct Measurement {
  double build_seconds = 0;
  double probe_seconds = 0;
  std::size_t build_rows = 0;
  std::size_t probe_rows = 0;
  std::size_t retained_bytes = 0;  // the finished table
  std::size_t peak_bytes = 0;      // the table and its scratch, at their largest
  Digest digest = {};

  double seconds() const { return build_seconds + probe_seconds; }
};

// The median round of one contender on one workload.
struct Result {
  Workload workload;
  Contender contender;
  Measurement measurement;
  std::size_t rounds = 0;
};

}  // namespace joinery::bench
