// A join's input as plain values, whatever the key's C++ type.
#pragma once

#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <joinery/core/key_types.hpp>

namespace joinery::test::suite {

using Row = std::uint32_t;

// A `part` is a key type of the user's: an integer, beside a note that its equality ignores.
enum class Family : std::uint8_t { signed_integer, unsigned_integer, floating, string, part };

struct Type {
  Family family;
  std::size_t width = 0;
  bool nulls_equal = false;
};

// Only the member that suits its column's type is set.
struct Value {
  bool is_null = false;
  Int128 integer = 0;
  double real = 0;
  std::string text;

  Value(std::nullopt_t /*null*/) : is_null(true) {}
  Value(Int128 number) : integer(number) {}
  Value(int number) : integer(number) {}
  Value(double number) : real(number) {}
  Value(std::string string) : text(std::move(string)) {}
  Value(const char* string) : text(string) {}
};

inline constexpr std::nullopt_t null = std::nullopt;

using Values = std::vector<Value>;

struct Side {
  std::vector<Values> columns;
  std::size_t bit_offset = 0;       // of row 0 in each validity bitmap
  std::size_t skipped_strings = 0;  // before row 0 in each buffer of strings

  std::size_t rows() const { return columns.front().size(); }
};

struct Input {
  std::vector<Type> types;
  Side build;
  Side probe;
  std::optional<std::vector<Row>> selection{};

  // The probe rows that take part, by position.
  std::vector<Row> probed_rows() const {
    if (selection) return *selection;
    std::vector<Row> rows(probe.rows());
    std::iota(rows.begin(), rows.end(), 0);
    return rows;
  }
};

// By default it passes every pair. A mask of n low bits passes one in 2^n.
struct Residual {
  Row mask = 0;
  Row remainder = 0;
  Row first_probe_row = 0;              // of the batch
  unsigned long long* calls = nullptr;  // on the CPU, for one thread only

  JOINERY_HOST_DEVICE bool operator()(Row probe_row, Row build_row) const {
#if defined(__CUDA_ARCH__)
    if (calls != nullptr) atomicAdd(calls, 1ULL);
#else
    if (calls != nullptr) ++*calls;
#endif
    return (((first_probe_row + probe_row) * 7 + build_row * 3) & mask) == remainder;
  }
};

inline constexpr Residual rejects_all{.mask = 0, .remainder = 1};

}  // namespace joinery::test::suite
