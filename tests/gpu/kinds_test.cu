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

#if defined(JOINERY_CUDA_EMULATED)

TEST_CASE("every kind is right on each route, and in pieces", "[gpu][kinds]") {
  // On this device the probe is long enough to be sampled, and the table does not fit the cache.
  const cuda_host::ScopedDevice small_device({.multiprocessors = 1, .l2_bytes = 4 << 10});
  const int probe_values = GENERATE(700, 20'000);  // Partitioned, or filtered.
  const Values build(700, 600, 1);
  const Values probe(8300, probe_values, 2);
  const auto build_keys = build.upload_as(as<std::uint32_t>);
  const auto probe_keys = probe.upload_as(as<std::uint32_t>);
  const KeyColumn build_column(build_keys, build.validity.data());
  const KeyColumn probe_column(probe_keys, probe.validity.data());
  const auto compare = [&](Row p, Row b) { return compare_values(probe.values[p], build.values[b]); };
  const DeviceJoinOptions<> options{.scratch_bytes = 150 << 10};
  if (GENERATE(false, true)) {
    check_all_kinds(build_column, probe_column, compare, Sparse{2}, options);
  } else {
    check_all_kinds(build_column, probe_column, compare, NoResidual{}, options);
  }
}

#endif

}  // namespace
}  // namespace joinery::test::gpu
