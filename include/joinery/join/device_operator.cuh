// Any kind of join on the device, fed batch by batch.
#pragma once

#include <cstddef>
#include <memory>
#include <stdexcept>
#include <type_traits>
#include <utility>
#include <variant>

#include <cuda/stream_ref>

#include <joinery/join/device_state.cuh>
#include <joinery/rubberband/cursor.cuh>

namespace joinery {
namespace detail::gpu {

template <class Keys, class Hasher, class... Forms>
using PackedStates = std::variant<std::unique_ptr<
    JoinState<decltype(detail::with_innermost(std::declval<Keys>(), std::declval<RowColumn<Forms>>())), Hasher>>...>;

/// The state for each column that visit_packed() can give.
template <class Keys, class Hasher>
struct AnyJoinState {
  using type = std::variant<std::unique_ptr<JoinState<Keys, Hasher>>>;
};

template <DescribedAtRunTime Keys, class Hasher>
struct AnyJoinState<Keys, Hasher> {
  using type = PackedStates<Keys, Hasher, std::uint32_t, std::uint64_t, Words<2>, RowKey>;
};

}  // namespace detail::gpu

/// Build once, probe any number of batches, and finish. Any number of threads and streams may probe at once.
/// It borrows the build keys and the stream that it was made on, and must outlive its cursors; it may be moved.
template <Column Keys, class Hasher = DefaultHasher>
class DeviceJoinOperator {
  using Key = typename Keys::key_type;
  using Waiting = detail::gpu::Waiting;
  using State = typename detail::gpu::AnyJoinState<Keys, Hasher>::type;

 public:
  /// Waits for the stream, so the operator is then ready on every stream.
  template <KeysOf<Key> Build>
  DeviceJoinOperator(JoinKind kind, const Build& build, cuda::stream_ref stream,
                     const DeviceJoinOptions<Hasher>& options = {})
      : rules_(kind),
        state_(detail::gpu::visit_packed(
            Keys(detail::gpu::checked_column(build, "build")), [&]<class Packed>(const Packed& keys) -> State {
              return std::make_unique<detail::gpu::JoinState<Packed, Hasher>>(
                  rules_, keys, stream.get(), options, Waiting::allowed, detail::gpu::Batches::many);
            })) {}

  /// The table, the marks of matched build rows, and the tables kept for patterns of nulls.
  [[nodiscard]] std::size_t memory_bytes() const {
    return visit([](const auto& state) { return state.memory_bytes(); });
  }

  /// The rows that this batch gives; probe rows are numbered within it. The residual is called in kernels as
  /// `bool(probe_row, build_row)`, perhaps more than once for a pair. A three-valued join of nullable keys may wait
  /// here.
  template <KeysOf<Key> Probe, class Residual = NoResidual>
  [[nodiscard]] DeviceCursor probe(const Probe& batch, cuda::stream_ref stream, const Residual& residual = {}) const {
    return {rules_, probe_source(batch, stream, residual, Waiting::allowed)};
  }

  /// The build rows that the kind ends with, if any. Call it when every probe is done.
  [[nodiscard]] DeviceCursor finish(cuda::stream_ref stream) const { return {rules_, finish_source(stream)}; }

  /// Enqueues all of probe()'s work, and never waits. The operator must outlive that work in its own stream's order.
  template <KeysOf<Key> Probe, class Residual = NoResidual>
  void probe_async(const Probe& batch, const DeviceJoinOutput& output, cuda::stream_ref stream,
                   const Residual& residual = {}) const {
    detail::gpu::enqueue_into(output, rules_, stream, *probe_source(batch, stream, residual, Waiting::forbidden));
  }

  /// Enqueues all of finish()'s work, and never waits. The stream must be ordered after every probe.
  void finish_async(const DeviceJoinOutput& output, cuda::stream_ref stream) const {
    detail::gpu::enqueue_into(output, rules_, stream, *finish_source(stream));
  }

 private:
  template <class Visit>
  decltype(auto) visit(Visit visit_state) const {
    const auto dereference = [&](const auto& state) {
      if (!state) throw std::logic_error("joinery: this operator has been moved from");
      return visit_state(*state);
    };
    return std::visit(dereference, state_);
  }

  template <class Probe, class Residual>
  std::unique_ptr<detail::gpu::RowSource> probe_source(const Probe& batch, cuda::stream_ref stream,
                                                       const Residual& residual, Waiting waiting) const {
    const auto keys = detail::gpu::checked_column(batch, "probe");
    return visit([&](auto& state) { return state.probe(keys, stream.get(), residual, waiting); });
  }

  std::unique_ptr<detail::gpu::RowSource> finish_source(cuda::stream_ref stream) const {
    return visit([&](auto& state) { return state.finish(stream.get()); });
  }

  JoinRules rules_;
  State state_;
};

template <ColumnLike Build>
DeviceJoinOperator(JoinKind, const Build&, cuda::stream_ref) -> DeviceJoinOperator<ColumnOf<Build>>;

template <ColumnLike Build, class Hasher = DefaultHasher>
DeviceJoinOperator(JoinKind, const Build&, cuda::stream_ref, const DeviceJoinOptions<Hasher>&)
    -> DeviceJoinOperator<ColumnOf<Build>, Hasher>;

}  // namespace joinery
