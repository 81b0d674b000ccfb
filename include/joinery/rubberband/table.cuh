// The GPU table. layout.cuh has the picture.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include <cuda/std/span>
#include <cuda/stream_ref>

#include <joinery/core/columns.hpp>
#include <joinery/device/column.cuh>
#include <joinery/rubberband/builder.cuh>
#include <joinery/rubberband/cursor.cuh>
#include <joinery/rubberband/pass.cuh>
#include <joinery/rubberband/storage.cuh>

namespace joinery {

/// A hash table from keys to their row numbers, in 4(K + 1 + N) bytes of device memory.
///
/// It borrows the build keys, which must stay unchanged while it lives, and the stream that it was built on, where its
/// memory is freed. Any number of threads and streams may use its const members at once. `Keys` is the type of the
/// build column.
template <class Key, class Hasher = DefaultHasher,
          Column Keys = std::conditional_t<std::same_as<Key, StringRef>, StringColumn<>, KeyColumn<Key>>>
class RubberbandTable {
  static_assert(std::same_as<Key, typename Keys::key_type>, "joinery: the build column does not hold this key type");
  static_assert(!detail::Selects<Keys>, "joinery: select() applies to the probe side only");

  using Policy = KeyPolicy<Key, Hasher>;
  using Storage = detail::gpu::TableStorage<Keys, Policy>;

 public:
  using key_type = Key;
  using payload_type = std::uint32_t;
  using column_type = Keys;
  using Options = RubberbandOptions<Hasher>;
  using View = RubberbandView<Key, Hasher, Keys>;
  using Builder = RubberbandBuilder<RubberbandTable>;
  template <class T>
  using Span = cuda::std::span<T>;

  /// Waits for the stream, so the table is then ready on every stream.
  template <KeysOf<Key> BuildKeys>
  RubberbandTable(const BuildKeys& keys, Buckets buckets, cuda::stream_ref stream, const Options& options = {})
      : RubberbandTable(keys, stream, options, detail::gpu::Waiting::allowed) {
    storage().build(buckets);
  }

  /// Never waits, and so learns nothing about the keys: probes of this table take the general path.
  template <KeysOf<Key> BuildKeys>
  [[nodiscard]] static RubberbandTable build_async(const BuildKeys& keys, Buckets buckets, cuda::stream_ref stream,
                                                   const Options& options = {}) {
    RubberbandTable table(keys, stream, options, detail::gpu::Waiting::forbidden);
    table.storage().build(buckets);
    return table;
  }

  /// The memory that a table of this many rows will take. Needs no device.
  [[nodiscard]] static RubberbandFootprint footprint(std::size_t rows, Buckets buckets, const Options& options = {}) {
    detail::check_row_count(rows, "build");
    return detail::gpu::MemoryPlan(rows, buckets.count_for(rows), options.scratch_bytes).footprint;
  }

  /// The rows that are not null; all rows after build_async().
  [[nodiscard]] std::size_t size() const { return state_ ? csr().stored_rows : 0; }
  [[nodiscard]] std::size_t bucket_count() const { return state_ ? csr().layout.buckets : 0; }
  [[nodiscard]] std::size_t memory_bytes() const { return state_ ? storage().memory_bytes() : 0; }

  /// The most that building and shrinking have held at once, the table included.
  [[nodiscard]] std::size_t peak_bytes() const { return state_ ? storage().peak_bytes() : 0; }

  /// What the build has found out about the keys.
  [[nodiscard]] bool has_unique_keys() const { return csr().keys_are_unique; }
  [[nodiscard]] bool maps_by_range() const { return csr().ranking.by_range; }

  [[nodiscard]] View view() const { return View(csr()); }

  /// The matching pairs of an inner join. The work starts with the cursor's first step.
  template <KeysOf<Key> ProbeKeys>
  [[nodiscard]] DeviceCursor probe(const ProbeKeys& keys, cuda::stream_ref stream) const {
    return {JoinRules(JoinKind::inner), inner_join(keys, stream)};
  }

  template <KeysOf<Key> ProbeKeys>
  [[nodiscard]] DeviceCursor probe(const ProbeKeys& keys) const {
    return probe(keys, cuda::stream_ref(state().queue.stream));
  }

  /// Enqueues the whole inner join, and never waits. The table must outlive that work in the order of its own stream.
  template <KeysOf<Key> ProbeKeys>
  void probe_async(const ProbeKeys& keys, const DeviceJoinOutput& output, cuda::stream_ref stream) const {
    detail::gpu::enqueue_into(output, JoinRules(JoinKind::inner), stream, *inner_join(keys, stream));
  }

  /// The number of matching pairs, which are not visited unless different keys share a hash. Waits.
  template <KeysOf<Key> ProbeKeys>
  [[nodiscard]] std::uint64_t count_matches(const ProbeKeys& keys, cuda::stream_ref stream) const {
    return probe(keys, stream).count();
  }

  /// Merges neighbouring buckets until no more are left than asked for, and frees the difference. K is divided by a
  /// whole number, so it may end up to half lower. The new offsets are allocated before the old ones are freed; if that
  /// is refused the table is unchanged. Ends the life of views and cursors. Waits for the table's stream.
  void shrink(Buckets buckets) {
    shrink_async(buckets);
    state().queue.wait();
  }

  void shrink_async(Buckets buckets) { storage().shrink(buckets.count_for(csr().keys.size())); }

 private:
  friend Builder;

  struct State {
    State(const detail::gpu::Queue& on, const Keys& keys, const Options& options, detail::gpu::Waiting waiting)
        : queue(on),
          column(on, keys),
          storage(on, {column.get(), Policy{options.hasher, options.seed}}, options.scratch_bytes, waiting) {}

    detail::gpu::Queue queue;
    detail::gpu::DeviceColumn<Keys> column;
    Storage storage;
  };

  /// A table that is yet to be built.
  template <class BuildKeys>
  RubberbandTable(const BuildKeys& keys, cuda::stream_ref stream, const Options& options, detail::gpu::Waiting waiting)
      : state_(
            std::make_unique<State>(detail::gpu::Queue{stream.get(), detail::gpu::checked_resource(options.resource)},
                                    detail::gpu::checked_column(keys, "build"), options, waiting)) {}

  [[nodiscard]] State& state() const {
    if (!state_) throw std::logic_error("joinery: this table has been moved from");
    return *state_;
  }
  [[nodiscard]] Storage& storage() const { return state().storage; }
  [[nodiscard]] const typename Storage::Table& csr() const { return storage().table(); }

  template <class ProbeKeys>
  [[nodiscard]] std::unique_ptr<detail::gpu::RowSource> inner_join(const ProbeKeys& keys,
                                                                   cuda::stream_ref stream) const {
    const detail::gpu::ProbeMeans means{{stream.get(), state().queue.resource},
                                        detail::gpu::DeviceShape::current(),
                                        storage().plan().footprint.probe_scratch_bytes};
    detail::gpu::DeviceColumn probe(means.queue, state().column.alike(detail::gpu::checked_column(keys, "probe")));
    auto pass = detail::gpu::make_pass(means, detail::gpu::Finder<typename Storage::Table>{csr()}, probe.get(),
                                       {JoinRules(JoinKind::inner)}, NoResidual{});
    return detail::gpu::holding(std::move(probe), std::move(pass));
  }

  std::unique_ptr<State> state_;
};

template <ColumnLike Keys>
RubberbandTable(const Keys&, Buckets, cuda::stream_ref) -> RubberbandTable<KeyOf<Keys>, DefaultHasher, ColumnOf<Keys>>;

template <ColumnLike Keys, class Hasher = DefaultHasher>
RubberbandTable(const Keys&, Buckets, cuda::stream_ref, const RubberbandOptions<Hasher>&)
    -> RubberbandTable<KeyOf<Keys>, Hasher, ColumnOf<Keys>>;

}  // namespace joinery
