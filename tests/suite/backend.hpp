// What the suite asks of a table. Key types are erased here, so that only these calls compile once for each.
// cpu/backend.hpp and gpu/backend.cuh define what this file declares; a test file includes one of them first.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include <joinery/core/join_kind.hpp>

#include "suite/input.hpp"

namespace joinery::test::suite {

struct PlacedSide;

// What must not change a join's answer. Each table reads its own part.
struct Tuning {
  std::uint64_t seed = 0;
  std::uint64_t hash_mask = ~std::uint64_t{0};  // for MaskedHasher

  std::size_t workers = 1;
  unsigned instruction_set = 2;

  double buckets_per_row = 1.05;
  bool has_little_scratch = false;
};

struct Request {
  JoinKind kind;
  std::optional<Residual> residual{};
  Tuning tuning{};
};

// On the host. Those that the kind does not write are empty.
struct OutputColumns {
  std::vector<Row> probe_rows;
  std::vector<Row> build_rows;
  std::vector<Mark> marks;
};

// The lengths of the buffers that a cursor is given.
struct BufferSizes {
  std::size_t probe_rows, build_rows, marks;
};

class Cursor {
 public:
  virtual ~Cursor() = default;
  virtual bool done() const = 0;
  virtual OutputColumns next() = 0;
};

class Operator {
 public:
  virtual ~Operator() = default;
  virtual std::unique_ptr<Cursor> probe(const PlacedSide& batch, std::optional<Residual> residual, BufferSizes) = 0;
  virtual std::unique_ptr<Cursor> finish(BufferSizes) = 0;
};

// The three ways to ask for a join, for one shape of key.
class Joiner {
 public:
  virtual ~Joiner() = default;
  virtual OutputColumns join(const Request&, const PlacedSide& build, const PlacedSide& probe) const = 0;
  virtual std::uint64_t join_size(const Request&, const PlacedSide& build, const PlacedSide& probe) const = 0;
  virtual std::unique_ptr<Operator> make_operator(const Request&, const PlacedSide& build) const = 0;
};

// Shapes are in shapes.hpp.
template <class Shape>
const Joiner& joiner();

// A copy in the table's memory, of exactly this size, so that a sanitizer sees any overrun.
inline std::shared_ptr<void> copy_in(const void* bytes, std::size_t size);
inline unsigned long long read_counter(const unsigned long long* placed);

// The most candidates that one call of next() may judge.
inline std::size_t most_work_per_step();

// Calls use(residual), with NoResidual where there is none: the library takes other paths for that type.
template <class Use>
auto with_residual(const std::optional<Residual>& residual, const Use& use) {
  return residual ? use(*residual) : use(NoResidual{});
}

}  // namespace joinery::test::suite
