// A whole join on the device, in one call.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include <cuda/stream_ref>

#include <joinery/join/device_state.cuh>
#include <joinery/rubberband/cursor.cuh>

namespace joinery {

/// A join's rows, in no fixed order. The buffers are freed on the join's stream.
struct DeviceJoinRows {
  DeviceBuffer<std::uint32_t> probe_rows;
  DeviceBuffer<std::uint32_t> build_rows;
  DeviceBuffer<Mark> marks;  ///< A mark join fills only these, one for each position in the probe column.
};

namespace detail::gpu {

template <class T>
concept NotOptions = !is_instance<T, DeviceJoinOptions>;

/// Calls `use(state, probe_column)` with a build side that lives for this call.
template <class Build, class Probe, class Hasher, class Use>
auto with_build_side(JoinKind kind, const Build& build, const Probe& probe, cuda::stream_ref stream,
                     const DeviceJoinOptions<Hasher>& options, Waiting waiting, Use use) {
  const JoinRules rules(kind);
  const auto probe_keys = gpu::checked_column(probe, "probe");
  return gpu::visit_packed(gpu::checked_column(build, "build"), [&]<class Keys>(const Keys& keys) {
    JoinState<Keys, Hasher> state(rules, keys, stream.get(), options, waiting, Batches::one);
    return use(state, probe_keys);
  });
}

/// Collects rows into buffers that are known to have room for them.
class RowCollector {
 public:
  RowCollector(const Queue& queue, JoinRules rules, std::uint64_t capacity) : queue_(queue), capacity_(capacity) {
    if (rules.writes_probe_rows()) rows_.probe_rows = queue.allocate<std::uint32_t>(capacity);
    if (rules.writes_build_rows()) rows_.build_rows = queue.allocate<std::uint32_t>(capacity);
  }

  void drain(std::unique_ptr<RowSource> source) {
    const auto rest = [this](DeviceBuffer<std::uint32_t>& column) {
      return column.empty() ? nullptr : column.data() + size_;
    };
    while (!source->done()) {
      size_ += source->step({rest(rows_.probe_rows), rest(rows_.build_rows), nullptr, capacity_ - size_});
    }
  }

  /// Each step has waited, so only a copy needs another wait.
  DeviceJoinRows take() && {
    rows_.probe_rows.truncate(size_);
    rows_.build_rows.truncate(size_);
    if (2 * size_ < capacity_) {
      fit(rows_.probe_rows);
      fit(rows_.build_rows);
      queue_.wait();
    }
    return std::move(rows_);
  }

 private:
  /// Moves a column to a buffer of its size.
  void fit(DeviceBuffer<std::uint32_t>& column) const {
    auto fitted = queue_.allocate<std::uint32_t>(column.size());
    queue_.copy(column.data(), column.size(), fitted.data());
    column = std::move(fitted);
  }

  Queue queue_;
  std::uint64_t capacity_;
  std::uint64_t size_ = 0;
  DeviceJoinRows rows_;
};

template <class State, class Probe, class Residual>
DeviceJoinRows collect_marks(State& state, const Probe& keys, cudaStream_t stream, const Residual& residual) {
  DeviceJoinRows rows;
  rows.marks = state.queue_on(stream).template allocate<Mark>(keys.size());
  count_rows(*state.probe(keys, stream, residual, Waiting::allowed, rows.marks.data()));
  return rows;
}

/// Most joins have a cheap bound on their size. The others are run twice, first only to count.
template <class State, class Probe, class Residual>
DeviceJoinRows collect_rows(State& state, const Probe& keys, cudaStream_t stream, const Residual& residual) {
  const JoinRules rules = state.rules();
  const auto start = [&] { return state.probe(keys, stream, residual, Waiting::allowed); };
  std::unique_ptr<RowSource> source = start();

  std::optional<std::uint64_t> from_probe = rules.writes_probe_rows() ? keys.size() : 0;
  if (rules.emits_pairs() && !rules.forbids_second_match() && !state.table().keys_are_unique) {
    from_probe = source->size_if_known();
  }
  if (!from_probe) {
    from_probe = count_rows(*source);
    source = start();
  }

  const std::uint64_t from_build = rules.tracks_build_rows() ? state.table().keys.size() : 0;
  RowCollector collector(state.queue_on(stream), rules, *from_probe + from_build);
  collector.drain(std::move(source));
  collector.drain(state.finish(stream));
  return std::move(collector).take();
}

/// Enqueues a whole join, counting at the output's status from zero.
template <class Build, class Probe, class Residual, class Hasher>
void enqueue_join(JoinKind kind, const Build& build, const Probe& probe, const Output& output, cuda::stream_ref stream,
                  const Residual& residual, const DeviceJoinOptions<Hasher>& options) {
  clear_status(stream, output.status);
  gpu::with_build_side(kind, build, probe, stream, options, Waiting::forbidden, [&](auto& state, const auto& keys) {
    state.probe(keys, stream.get(), residual, Waiting::forbidden)->enqueue_all(output);
    state.finish(stream.get())->enqueue_all(output);
  });
}

}  // namespace detail::gpu

// In each function below the columns are in device memory, and the probe side is the left. The residual is called in
// kernels as `bool(probe_row, build_row)`, perhaps more than once for a pair.

/// The rows of a join. Waits for the stream. A single join throws CardinalityError on a second match.
template <ColumnLike Build, KeysOf<KeyOf<Build>> Probe, detail::gpu::NotOptions Residual, class Hasher = DefaultHasher>
DeviceJoinRows join(JoinKind kind, const Build& build, const Probe& probe, cuda::stream_ref stream,
                    const Residual& residual, const DeviceJoinOptions<Hasher>& options = {}) {
  const auto collect = [&](auto& state, const auto& keys) {
    return state.rules().writes_marks() ? detail::gpu::collect_marks(state, keys, stream.get(), residual)
                                        : detail::gpu::collect_rows(state, keys, stream.get(), residual);
  };
  return detail::gpu::with_build_side(kind, build, probe, stream, options, detail::gpu::Waiting::allowed, collect);
}

template <ColumnLike Build, KeysOf<KeyOf<Build>> Probe, class Hasher = DefaultHasher>
DeviceJoinRows join(JoinKind kind, const Build& build, const Probe& probe, cuda::stream_ref stream,
                    const DeviceJoinOptions<Hasher>& options = {}) {
  return joinery::join(kind, build, probe, stream, NoResidual{}, options);
}

/// The number of rows that join() would give, without writing them. Waits for the stream.
template <ColumnLike Build, KeysOf<KeyOf<Build>> Probe, detail::gpu::NotOptions Residual, class Hasher = DefaultHasher>
std::uint64_t join_size(JoinKind kind, const Build& build, const Probe& probe, cuda::stream_ref stream,
                        const Residual& residual, const DeviceJoinOptions<Hasher>& options = {}) {
  const auto count = [&](auto& state, const auto& keys) {
    const std::uint64_t from_probe =
        detail::gpu::count_rows(*state.probe(keys, stream.get(), residual, detail::gpu::Waiting::allowed));
    return from_probe + detail::gpu::count_rows(*state.finish(stream.get()));
  };
  return detail::gpu::with_build_side(kind, build, probe, stream, options, detail::gpu::Waiting::allowed, count);
}

template <ColumnLike Build, KeysOf<KeyOf<Build>> Probe, class Hasher = DefaultHasher>
std::uint64_t join_size(JoinKind kind, const Build& build, const Probe& probe, cuda::stream_ref stream,
                        const DeviceJoinOptions<Hasher>& options = {}) {
  return joinery::join_size(kind, build, probe, stream, NoResidual{}, options);
}

/// Enqueues a join into a fixed output, and never waits. A mark join writes probe rows beside their marks.
template <ColumnLike Build, KeysOf<KeyOf<Build>> Probe, class Residual = NoResidual, class Hasher = DefaultHasher>
void join_async(JoinKind kind, const Build& build, const Probe& probe, const DeviceJoinOutput& output,
                cuda::stream_ref stream, const Residual& residual = {}, const DeviceJoinOptions<Hasher>& options = {}) {
  static_assert(detail::gpu::NotOptions<Residual>, "joinery: pass NoResidual{} before the options");
  detail::gpu::enqueue_join(kind, build, probe, detail::gpu::output_for(JoinRules(kind), output), stream, residual,
                            options);
}

/// Enqueues join_size() into `status->count`, and never waits.
template <ColumnLike Build, KeysOf<KeyOf<Build>> Probe, class Residual = NoResidual, class Hasher = DefaultHasher>
void join_size_async(JoinKind kind, const Build& build, const Probe& probe, DeviceJoinStatus* status,
                     cuda::stream_ref stream, const Residual& residual = {},
                     const DeviceJoinOptions<Hasher>& options = {}) {
  static_assert(detail::gpu::NotOptions<Residual>, "joinery: pass NoResidual{} before the options");
  detail::gpu::enqueue_join(kind, build, probe, {.status = status}, stream, residual, options);
}

}  // namespace joinery
