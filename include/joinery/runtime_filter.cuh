// A runtime filter in device memory, with the same bits as the CPU's.
#pragma once

#include <cstddef>
#include <cstdint>

#include <joinery/device/column.cuh>
#include <joinery/device/compact.cuh>
#include <joinery/device/fold.cuh>
#include <joinery/device/key_reader.cuh>
#include <joinery/runtime_filter.hpp>

namespace joinery {
namespace detail::gpu {

/// A FilterSummary as fold() takes it.
struct FoldedSummary {
  Largest least_complement, greatest, has_nan;

  template <class Step>
  __device__ void merge(const FoldedSummary& other, Step step) {
    step(least_complement, other.least_complement);
    step(greatest, other.greatest);
    step(has_nan, other.has_nan);
  }

  __device__ void include(const FilterSummary& other) {
    least_complement.include(other.least_complement);
    greatest.include(other.greatest);
    has_nan.include(other.has_nan);
  }
};

static_assert(sizeof(FoldedSummary) == sizeof(FilterSummary));

template <class View, Column Keys>
struct AddToFilter {
  using Summary = FoldedSummary;

  View filter;
  Keys column;
  FilterWord* blocks;

  __device__ void operator()(std::uint32_t position, Summary& summary) const {
    if (column.is_null(position)) return;
    const typename Keys::key_type key = column[position];
    gpu::require_device_functions(filter.policy(), key);
    summary.include(FilterSummary::of<typename View::Order>(View::Policy::normalize(key)));
    const FilterBits bits = filter.bits_of(filter.policy().hash(key));
    // Bits are never cleared, so a stale read only costs an atomic. The rows of a hot key need none.
    if (!bits.are_set_in(blocks)) atomicOr(blocks + bits.block, bits.mask);
  }
};

template <class View>
struct MergeFilter {
  using Summary = FoldedSummary;

  View other;
  FilterWord* blocks;

  __device__ void operator()(std::uint32_t block, Summary& summary) const {
    if (block == 0) summary.include(other.summary());
    atomicOr(blocks + block, other.blocks()[block]);
  }
};

template <class View, Column Keys>
struct PassingRows : ByIndex {
  View filter;
  Keys column;

  __device__ OutputRow decide(std::uint32_t position) const {
    if (column.is_null(position)) return {};
    const typename Keys::key_type key = column[position];
    gpu::require_device_functions(filter.policy(), key);
    return {detail::row_id(column, position), no_row, Mark::no, filter.may_contain(key)};
  }
};

}  // namespace detail::gpu

template <class Hasher = DefaultHasher>
struct DeviceFilterOptions {
  Hasher hasher{};
  std::uint64_t seed = 0;
  DeviceResource* resource = default_device_resource();
};

/// Each call is ordered on the stream that it is given, and ordering one stream after another is the caller's task.
/// Several streams may add and merge at once. The memory is freed on the constructor's stream, which outlives it.
template <class Key, class Hasher = DefaultHasher>
class DeviceRuntimeFilter {
 public:
  using View = RuntimeFilterView<Key, Hasher>;

  /// An empty filter. Never waits.
  DeviceRuntimeFilter(FilterSize size, cuda::stream_ref stream, const DeviceFilterOptions<Hasher>& options = {})
      : size_(size), policy_{options.hasher, options.seed}, resource_(options.resource) {
    detail::require(resource_ != nullptr, "joinery: the device resource is null");
    words_ = queue(stream).template filled<detail::FilterWord>(detail::summary_words + size.blocks(), 0);
  }

  /// A copy of a filter on the host. Waits for the stream.
  DeviceRuntimeFilter(const RuntimeFilter<Key, Hasher>& filter, cuda::stream_ref stream,
                      DeviceResource* resource = default_device_resource())
      : DeviceRuntimeFilter(filter.size(), stream, {filter.view().policy().hasher, filter.policy_.seed, resource}) {
    copy(filter.words_.data(), words_.data(), cudaMemcpyHostToDevice, stream);
  }

  /// A copy on the host, for its bounds or its bytes. It keeps this filter's seed. Waits for the stream.
  [[nodiscard]] RuntimeFilter<Key, Hasher> to_host(cuda::stream_ref stream, Options options = {}) const {
    options.seed = view().policy().seed;
    RuntimeFilter<Key, Hasher> filter(size_, options, policy_.hasher);
    copy(words_.data(), filter.words_.data(), cudaMemcpyDeviceToHost, stream);
    return filter;
  }

  /// Adds the keys that are not null.
  template <KeysOf<Key> Keys>
  void add_async(const Keys& keys, cuda::stream_ref stream) {
    const detail::gpu::DeviceColumn column(queue(stream), detail::gpu::checked_column(keys, "build"));
    update(stream, column.get().size(), detail::gpu::AddToFilter<View, ColumnOf<Keys>>{view(), column.get(), blocks()});
  }

  void merge_async(const DeviceRuntimeFilter& other, cuda::stream_ref stream) {
    detail::check_mergeable(*this, other);
    update(stream, size_.blocks(), detail::gpu::MergeFilter<View>{other.view(), blocks()});
  }

  /// Writes the ids of the rows that are not null and may match, in no fixed order. `status` is device memory, and
  /// gets their number and whether they overflowed `rows`.
  template <KeysOf<Key> Keys>
  void select_async(const Keys& keys, cuda::std::span<std::uint32_t> rows, DeviceJoinStatus* status,
                    cuda::stream_ref stream) const {
    namespace gpu = detail::gpu;
    detail::require(status != nullptr, "joinery: the status is null");
    const gpu::DeviceColumn column(queue(stream), gpu::checked_column(keys, "probe"));
    queue(stream).fill(status, 1, 0);
    gpu::compact(queue(stream), {0, column.get().size()},
                 gpu::PassingRows<View, ColumnOf<Keys>>{{}, view(), column.get()},
                 {.probe_rows = rows.data(), .capacity = rows.size(), .status = status, .is_ample = false});
  }

  /// The same rows in a new buffer, which has room for the whole column. Waits for the stream.
  template <KeysOf<Key> Keys>
  [[nodiscard]] DeviceBuffer<std::uint32_t> select(const Keys& keys, cuda::stream_ref stream) const {
    DeviceBuffer<std::uint32_t> rows(detail::gpu::checked_column(keys, "probe").size(), stream, resource_);
    DeviceBuffer<DeviceJoinStatus> status(1, stream, resource_);
    select_async(keys, rows.span(), status.data(), stream);
    rows.truncate(queue(stream).read(status.data()).count);
    return rows;
  }

  /// For kernels.
  [[nodiscard]] View view() const {
    detail::check_not_moved_from(words_.data());
    return {words_.data(), size_, policy_};
  }
  [[nodiscard]] FilterSize size() const { return size_; }
  [[nodiscard]] std::size_t memory_bytes() const { return words_.memory_bytes(); }

 private:
  [[nodiscard]] detail::gpu::Queue queue(cuda::stream_ref stream) const { return {stream.get(), resource_}; }
  detail::FilterWord* blocks() { return words_.data() + detail::summary_words; }

  template <class Body>
  void update(cuda::stream_ref stream, std::size_t size, const Body& body) {
    detail::gpu::fold_into(queue(stream), detail::gpu::narrow(size), body,
                           reinterpret_cast<detail::gpu::FoldedSummary*>(words_.data()));
  }

  void copy(const detail::FilterWord* from, detail::FilterWord* to, cudaMemcpyKind kind,
            cuda::stream_ref stream) const {
    detail::gpu::check(cudaMemcpyAsync(to, from, memory_bytes(), kind, stream.get()), "copying a filter");
    queue(stream).wait();
  }

  FilterSize size_;
  typename View::Policy policy_;
  DeviceResource* resource_;
  DeviceBuffer<detail::FilterWord> words_;
};

}  // namespace joinery
