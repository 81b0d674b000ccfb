// For contenders that produce their pairs one by one, or run by run.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "cpu/common/output.hpp"

namespace joinery::bench {

// Fills the output and hands it on when full. It lives in the probe's own frame, so its count stays in a register.
class PairWriter {
 public:
  explicit PairWriter(Output& output) : output_(output) {}
  PairWriter(const PairWriter&) = delete;
  PairWriter& operator=(const PairWriter&) = delete;
  ~PairWriter() { output_.consume(count_); }

  void add(std::size_t probe_row, Row build_row) {
    output_.probe_rows[count_] = static_cast<Row>(probe_row);
    output_.build_rows[count_] = build_row;
    advance(1);
  }

  // `build_rows` must be readable for `short_run` rows, however few of them count.
  void add_run(Row probe_row, const Row* build_rows, std::size_t length) {
    if (length <= short_run && count_ + short_run < Output::capacity) {
      // A fixed width, so that no branch depends on a short run's length.
      std::fill_n(&output_.probe_rows[count_], short_run, probe_row);
      std::memcpy(&output_.build_rows[count_], build_rows, short_run * sizeof(Row));
      count_ += length;
      return;
    }
    while (length != 0) {
      const std::size_t taken = std::min(length, Output::capacity - count_);
      std::fill_n(&output_.probe_rows[count_], taken, probe_row);
      std::copy_n(build_rows, taken, &output_.build_rows[count_]);
      advance(taken);
      build_rows += taken;
      length -= taken;
    }
  }

  static constexpr std::size_t short_run = 16;

 private:
  void advance(std::size_t rows) {
    count_ += rows;
    if (count_ != Output::capacity) return;
    output_.consume(count_);
    count_ = 0;
  }

  Output& output_;
  std::size_t count_ = 0;
};

}  // namespace joinery::bench
