// Rows in temporary files, which vanish when they are closed.
#pragma once

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <memory_resource>
#include <span>
#include <system_error>

#include <joinery/joinery.hpp>

namespace spilling {

using Key = std::int64_t;
using Value = std::uint64_t;

struct Rows {
  Rows(std::size_t count, std::pmr::memory_resource* memory) : keys(count, memory), values(count, memory) {}

  joinery::Vector<Key> keys;
  joinery::Vector<Value> values;
};

template <class T>
class ColumnFile {
 public:
  ColumnFile() : file_(std::tmpfile()) {
    // A stream's own buffer would lie outside the budget.
    check(file_ != nullptr && std::setvbuf(file_.get(), nullptr, _IONBF, 0) == 0);
  }

  void write(std::size_t first, std::span<const T> values) {
    seek(first);
    check(std::fwrite(values.data(), sizeof(T), values.size(), file_.get()) == values.size());
  }

  void read(std::size_t first, std::span<T> values) const {
    seek(first);
    check(std::fread(values.data(), sizeof(T), values.size(), file_.get()) == values.size());
  }

 private:
  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  static void check(bool succeeded) {
    if (!succeeded) throw std::system_error(errno, std::generic_category(), "cannot use a temporary file");
  }

  void seek(std::size_t row) const {
    check(std::fseek(file_.get(), static_cast<long>(row * sizeof(T)), SEEK_SET) == 0);
  }

  std::unique_ptr<std::FILE, Close> file_;
};

class SpillFile {
 public:
  std::size_t size() const { return size_; }

  void append(const Rows& rows) {
    if (rows.keys.empty()) return;
    keys_.write(size_, rows.keys);
    values_.write(size_, rows.values);
    size_ += rows.keys.size();
  }

  // Up to `count` rows, from a row that exists.
  Rows read(std::size_t first, std::size_t count, std::pmr::memory_resource* memory) const {
    Rows rows(std::min(count, size_ - first), memory);
    keys_.read(first, rows.keys);
    values_.read(first, rows.values);
    return rows;
  }

 private:
  ColumnFile<Key> keys_;
  ColumnFile<Value> values_;
  std::size_t size_ = 0;
};

}  // namespace spilling
