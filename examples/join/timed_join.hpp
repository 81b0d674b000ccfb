// An inner join that counts its pairs and times itself, on either device.
#pragma once

#include <chrono>
#include <cinttypes>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <span>
#include <string>

namespace joinery::examples {

using Key = std::int64_t;
using Clock = std::chrono::steady_clock;

struct Summary {
  std::uint64_t pairs = 0;
  std::chrono::duration<double, std::milli> time{};  // build and probe
  std::size_t table_rows = 0;
  std::size_t table_bytes = 0;
};

Summary join_on_cpu(std::span<const Key> build, std::span<const Key> probe);

// Empty if there is a GPU to join on.
std::string why_no_gpu();

// Copying the keys to the device is not timed.
Summary join_on_gpu(std::span<const Key> build, std::span<const Key> probe);

inline void print(const char* device, const Summary& summary) {
  std::printf("%s: %" PRIu64 " pairs in %.2f ms", device, summary.pairs, summary.time.count());
  if (summary.table_rows != 0) {
    const double bytes_per_row = static_cast<double>(summary.table_bytes) / static_cast<double>(summary.table_rows);
    std::printf(", with a table of %.1f bytes per build row", bytes_per_row);
  }
  std::printf("\n");
}

}  // namespace joinery::examples
