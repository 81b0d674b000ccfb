// The GPU table, and with it all else for joins on the GPU. It is an inner join that is built once:
// gpu/table/layout.cuh has the picture, gpu/table/build.cuh the build, and gpu/join/probe_pass.cuh the probe.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

#include <joinery/concepts.hpp>
#include <joinery/core/composite_column.hpp>
#include <joinery/gpu/table/view.cuh>
#include <joinery/join.cuh>
#include <joinery/join_operator.cuh>
#include <joinery/rubberband_builder.cuh>

namespace joinery {
namespace detail::gpu {

template <class Key>
using DefaultColumn = std::conditional_t<std::same_as<Key, StringRef>, StringColumn<>,
                                         std::conditional_t<std::same_as<Key, RowKey>, RuntimeColumns, KeyColumn<Key>>>;

}  // namespace detail::gpu

// A hash table from keys to their row numbers, in 4(K + 1 + N) bytes of device memory. `Keys` is the type of the build
// column.
//
// For as long as it or one of its cursors lives, it borrows the build keys, which must stay unchanged, and the stream
// that it was built on, where its memory is freed. Any number of threads and streams may use its const members at once.
template <class Key, class Hasher = DefaultHasher, Column Keys = detail::gpu::DefaultColumn<Key>>
class RubberbandTable {
  static_assert(std::same_as<Key, typename Keys::key_type>, "joinery: the build column does not hold this key type");
  using Side = detail::gpu::BuildSide<Keys, Hasher>;

 public:
  using key_type = Key;
  using payload_type = std::uint32_t;
  using column_type = Keys;
  using Options = RubberbandOptions<Hasher>;
  using View = RubberbandView<Key, Hasher, Keys>;
  using Builder = RubberbandBuilder<RubberbandTable>;
  template <class T>
  using Span = cuda::std::span<T>;

  // Waits for the stream, so the table is then ready on every stream.
  template <KeysOf<Key> Build>
  RubberbandTable(Build&& keys, Buckets buckets, cuda::stream_ref stream, const Options& options = {})
      : side_(build(detail::gpu::borrowed_column<Build>(keys, "build"), buckets, stream, options, true)) {}

  // Never waits, and so learns nothing about the keys: probes of this table take the general path.
  template <KeysOf<Key> Build>
  [[nodiscard]] static RubberbandTable build_async(Build&& keys, Buckets buckets, cuda::stream_ref stream,
                                                   const Options& options = {}) {
    return RubberbandTable(build(detail::gpu::borrowed_column<Build>(keys, "build"), buckets, stream, options, false));
  }

  RubberbandTable(RubberbandTable&&) noexcept = default;
  RubberbandTable& operator=(RubberbandTable&&) noexcept = default;

  // The memory that a table of this many rows will take. Needs no device.
  [[nodiscard]] static RubberbandFootprint footprint(std::size_t rows, Buckets buckets, const Options& options = {}) {
    detail::check_row_count(rows, "build");
    return detail::gpu::MemoryPlan(rows, buckets.count_for(rows), options.scratch_bytes).footprint();
  }

  // The rows that are not null; all rows after build_async().
  [[nodiscard]] std::size_t size() const { return side_ ? csr().stored_rows : 0; }
  [[nodiscard]] std::size_t bucket_count() const { return side_ ? csr().layout.buckets() : 0; }
  [[nodiscard]] std::size_t memory_bytes() const { return side_ ? side_->memory_bytes() : 0; }

  // The most that building and shrinking have held at once, the table included.
  [[nodiscard]] std::size_t peak_bytes() const { return side_ ? side_->storage.meter.peak_bytes() : 0; }

  // What the build has found out about the keys.
  [[nodiscard]] bool has_unique_keys() const { return !csr().may_repeat; }
  [[nodiscard]] bool maps_by_range() const { return csr().ordering.mapping == detail::gpu::Ordering::Mapping::range; }

  // How the table was built and has been probed so far, and why. Waits for the table's stream.
  [[nodiscard]] std::string explain() const { return side().explain(); }

  [[nodiscard]] View view() const& { return View(side().table()); }

  void view() const&& {
    static_assert(detail::never<Key>, "joinery: the view would outlive this temporary table. Give the table a name");
  }

  // The matching pairs of an inner join. The work starts with the cursor's first step.
  template <KeysOf<Key> Probe>
  [[nodiscard]] DeviceCursor probe(Probe&& keys, cuda::stream_ref stream) const {
    return {side().rules, stream, inner_join(detail::gpu::borrowed_column<Probe>(keys, "probe"), stream, true)};
  }

  template <KeysOf<Key> Probe>
  [[nodiscard]] DeviceCursor probe(Probe&& keys) const {
    return probe(std::forward<Probe>(keys), cuda::stream_ref(side().stream()));
  }

  // Enqueues the whole inner join, and never waits. The table must outlive that work in the order of its own stream.
  template <KeysOf<Key> Probe>
  void probe_async(Probe&& keys, const DeviceJoinOutput& output, cuda::stream_ref stream) const {
    detail::gpu::enqueue_into(output, side().rules, stream,
                              *inner_join(detail::gpu::borrowed_column<Probe>(keys, "probe"), stream, false));
  }

  // The number of matching pairs, which are not visited unless different keys share a hash. Waits.
  template <KeysOf<Key> Probe>
  [[nodiscard]] std::uint64_t count_matches(const Probe& keys, cuda::stream_ref stream) const {
    return probe(keys, stream).count();
  }

  // Merges neighbouring buckets until no more are left than asked for, and frees the difference. K is divided by a
  // whole number, so it may end up to half lower. The new offsets are allocated before the old ones are freed; if that
  // is refused the table is unchanged. Ends the life of views and cursors. Waits for the table's stream.
  void shrink(Buckets buckets) {
    shrink_async(buckets);
    detail::gpu::wait_for(side().stream());
  }

  void shrink_async(Buckets buckets) { side().shrink(buckets); }

 private:
  friend Builder;

  explicit RubberbandTable(std::shared_ptr<Side> side) : side_(std::move(side)) {}

  static std::shared_ptr<Side> build(const Keys& keys, Buckets buckets, cuda::stream_ref stream, const Options& options,
                                     bool may_wait) {
    return Side::built(JoinRules(JoinKind::inner), keys, buckets, stream.get(), options, may_wait);
  }

  [[nodiscard]] Side& side() const {
    if (!side_) throw std::logic_error("joinery: this table has been moved from");
    return *side_;
  }
  [[nodiscard]] const detail::gpu::Csr& csr() const { return side().storage.csr; }

  template <Column Probe>
  [[nodiscard]] auto inner_join(const Probe& keys, cuda::stream_ref stream, bool may_wait) const {
    return side().probe(side().queue_on(stream.get(), may_wait), keys, NoResidual{});
  }

  std::shared_ptr<Side> side_;
};

template <ColumnLike Keys>
RubberbandTable(const Keys&, Buckets, cuda::stream_ref) -> RubberbandTable<KeyOf<Keys>, DefaultHasher, ColumnOf<Keys>>;

template <ColumnLike Keys, class Hasher = DefaultHasher>
RubberbandTable(const Keys&, Buckets, cuda::stream_ref, const RubberbandOptions<Hasher>&)
    -> RubberbandTable<KeyOf<Keys>, Hasher, ColumnOf<Keys>>;

}  // namespace joinery
