// Every kind, on keys that take each way of matching.
#include "gpu/all_kinds.cuh"

namespace joinery::test::gpu {
namespace {

/// Leaves so few hashes that different keys share them.
struct CoarseHasher {
  __host__ __device__ std::uint64_t operator()(std::uint64_t key) const { return key % 5; }
};

TEST_CASE("every kind is right on unique and on repeated keys", "[gpu][kinds]") {
  const OneColumn keys(GENERATE(0, 60));
  keys.check_as(as<std::uint32_t>);
  keys.check_as(as<std::uint32_t>, Sparse{3});
  keys.check_as(as<std::uint64_t>);
}

TEST_CASE("every kind is right when different keys share a hash", "[gpu][kinds]") {
  OneColumn(GENERATE(0, 60)).check_as(as<std::uint64_t>, NoResidual{}, DeviceJoinOptions<CoarseHasher>{});
}

TEST_CASE("a residual that rarely passes takes a semi join through several rounds", "[gpu][kinds]") {
  OneColumn(2).check_as(as<std::uint32_t>, Sparse{97});
}

}  // namespace
}  // namespace joinery::test::gpu
