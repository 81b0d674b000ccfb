// The result of a whole join, and how several workers append to it.
#pragma once

#include <algorithm>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <shared_mutex>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <joinery/host/executor.hpp>
#include <joinery/host/memory.hpp>
#include <joinery/join/output.hpp>

namespace joinery {

// A Vector that also compares with a plain std::vector, and copies into one.
template <class T>
struct ResultVector : Vector<T> {
  using Vector<T>::Vector;
  ResultVector(Vector<T> values) : Vector<T>(std::move(values)) {}  // NOLINT(*-explicit-constructor)

  operator std::vector<T>() const { return {this->begin(), this->end()}; }  // NOLINT(*-explicit-constructor)

  template <class Allocator>
  requires std::same_as<Allocator, std::allocator<T>>
  friend bool operator==(const ResultVector& a, const std::vector<T, Allocator>& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }
};

// A vector that the kind does not fill is empty.
struct JoinRows {
  ResultVector<std::uint32_t> probe_rows;
  ResultVector<std::uint32_t> build_rows;
  ResultVector<Mark> marks;  // one for each position in the probe column

  std::size_t size() const { return std::max({probe_rows.size(), build_rows.size(), marks.size()}); }
};

namespace detail {

class SharedRows {
 public:
  SharedRows(const JoinRules& rules, std::uint64_t expected_rows, std::pmr::memory_resource* memory)
      : rules_(rules), rows_{Vector<std::uint32_t>(memory), Vector<std::uint32_t>(memory), Vector<Mark>(memory)} {
    if (rules.writes_marks()) {
      rows_.marks.resize(expected_rows);
    } else {
      reallocate(expected_rows, 0);
    }
  }

  // Before any append, for rows that are expected.
  void fault_in_rows(Executor* executor, std::size_t rows) {
    for (ResultVector<std::uint32_t>* column : {&rows_.probe_rows, &rows_.build_rows}) {
      fault_in(executor, column->data(), std::min(rows, column->size()) * sizeof(std::uint32_t));
    }
  }

  // Thread-safe. For a mark join the probe rows are positions.
  void append(const Output& output) {
    if (output.size == 0) return;
    if (rules_.writes_marks()) {
      return for_each_index(output.probe_rows, output.size,
                            [from = output.marks, to = rows_.marks.data()](std::size_t i, std::uint32_t position) {
                              to[position] = from[i];
                            });
    }
    const std::size_t start = size_.fetch_add(output.size, std::memory_order_relaxed);
    std::shared_lock lock(mutex_);
    if (start + output.size > capacity_) {
      lock.unlock();
      grow_to(start + output.size);
      lock.lock();
    }
    if (output.probe_rows != nullptr) std::copy_n(output.probe_rows, output.size, &rows_.probe_rows[start]);
    if (output.build_rows != nullptr) std::copy_n(output.build_rows, output.size, &rows_.build_rows[start]);
  }

  JoinRows finish() && {
    const std::size_t size = size_;
    if (size < capacity_ / 2) reallocate(size, size);
    if (!rows_.probe_rows.empty()) rows_.probe_rows.resize(size);
    if (!rows_.build_rows.empty()) rows_.build_rows.resize(size);
    return std::move(rows_);
  }

 private:
  void grow_to(std::size_t rows) {
    const std::lock_guard lock(mutex_);
    if (rows > capacity_) reallocate(std::max(rows, 2 * capacity_), capacity_);
  }

  void reallocate(std::size_t capacity, std::size_t kept) {
    const auto move_column = [&](Vector<std::uint32_t>& column) {
      if (capacity > column.max_size())
        throw std::length_error("joinery: the join gives " + std::to_string(capacity) + " rows");
      Vector<std::uint32_t> moved(capacity, column.get_allocator());
      std::copy_n(column.data(), kept, moved.data());
      column = std::move(moved);
    };
    if (rules_.writes_probe_rows()) move_column(rows_.probe_rows);
    if (rules_.writes_build_rows()) move_column(rows_.build_rows);
    capacity_ = capacity;
  }

  JoinRules rules_;
  JoinRows rows_;
  std::shared_mutex mutex_;  // shared to copy rows in, and exclusive to move them
  std::size_t capacity_ = 0;
  std::atomic<std::size_t> size_ = 0;
};

}  // namespace detail
}  // namespace joinery
