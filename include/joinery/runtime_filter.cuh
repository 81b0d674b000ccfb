// A runtime filter in device memory, with the same bits as the CPU's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>

#include <joinery/gpu/join/filter.cuh>
#include <joinery/runtime_filter.hpp>

namespace joinery {

template <class Hasher = DefaultHasher>
struct DeviceFilterOptions {
  Hasher hasher{};
  std::uint64_t seed = 0;
  DeviceResource* resource = default_device_resource();
};

// Each call is ordered on the stream that it is given, and ordering one stream after another is the caller's task.
// Several streams may add and merge at once. The memory is freed on the constructor's stream, which outlives it.
template <class Key, class Hasher = DefaultHasher>
class DeviceRuntimeFilter {
 public:
  using View = RuntimeFilterView<Key, Hasher>;

  // An empty filter. Never waits.
  DeviceRuntimeFilter(FilterSize size, cuda::stream_ref stream, const DeviceFilterOptions<Hasher>& options = {})
      : size_(size),
        policy_{options.hasher, options.seed},
        resource_(options.resource),
        words_(queue(stream).template filled<detail::FilterWord>(word_count() + 1, 0)) {}

  // A copy of a filter on the host. Waits for the stream.
  DeviceRuntimeFilter(const RuntimeFilter<Key, Hasher>& filter, cuda::stream_ref stream,
                      DeviceResource* resource = default_device_resource())
      : DeviceRuntimeFilter(filter.size(), stream, {filter.view().policy().hasher, filter.policy_.seed, resource}) {
    is_version_1_ = filter.view().is_version_1();
    types_->known = filter.types_;
    copy(filter.words_.data(), words_.data(), cudaMemcpyHostToDevice, stream);
  }

  // A copy on the host, for its bounds or its bytes. It keeps this filter's seed. Waits for the stream.
  [[nodiscard]] RuntimeFilter<Key, Hasher> to_host(cuda::stream_ref stream, Options options = {}) const {
    options.seed = view().policy().seed;
    detail::require_none(queue(stream).read(fault()));
    RuntimeFilter<Key, Hasher> filter(size_, options, policy_.hasher);
    filter.is_version_1_ = is_version_1_;
    filter.types_ = known_types();
    copy(words_.data(), filter.words_.data(), cudaMemcpyDeviceToHost, stream);
    return filter;
  }

  // Adds the keys that are not null. If the column is malformed, each later selection or copy reports that.
  template <KeysOf<Key> Keys>
  void add_async(Keys&& keys, cuda::stream_ref stream) {
    namespace gpu = detail::gpu;
    const gpu::DeviceColumn column(queue(stream), gpu::borrowed_column<Keys>(keys, "build"));
    include_types(joinery::as_column(keys));
    update(stream, column.get().size(),
           gpu::AddToFilter<View, ColumnOf<Keys>>{view(), column.get(), blocks(), fault()});
  }

  void merge_async(const DeviceRuntimeFilter& other, cuda::stream_ref stream) {
    detail::check_mergeable(*this, other);
    include_types(other.known_types());
    update(stream, size_.blocks(), detail::gpu::MergeFilter<View>{other.view(), blocks()});
    detail::gpu::for_each(queue(stream), 1, detail::gpu::PassOnFault{other.fault(), fault()});
  }

  template <class Other = void>
  void merge_async(const DeviceRuntimeFilter&& /*other*/, cuda::stream_ref /*stream*/) {
    static_assert(detail::never<Other>,
                  "joinery: the merge would outlive this temporary filter. Give the filter a name");
  }

  // Writes the ids of the rows that are not null and may match, in order within each block of them. `status` is device
  // memory, and gets their number and whether they overflowed `rows`.
  template <KeysOf<Key> Keys>
  void select_async(Keys&& keys, cuda::std::span<std::uint32_t> rows, DeviceJoinStatus* status,
                    cuda::stream_ref stream) const {
    namespace gpu = detail::gpu;
    detail::require(status != nullptr, "joinery: the status is null");
    const View filter = view();
    const gpu::DeviceColumn column(queue(stream), gpu::borrowed_column<Keys>(keys, "probe"));
    check_types(joinery::as_column(keys));
    queue(stream).fill(status, 1, 0);
    queue(stream).copy(fault(), 1, &status->fault);
    gpu::select_rows(queue(stream), {0, column.get().size()},
                     gpu::PassingRows<View, ColumnOf<Keys>>{filter, column.get(), &status->fault},
                     {.probe_rows = rows.data(), .capacity = rows.size(), .status = status});
  }

  // The same rows in a new buffer, which has room for the whole column. Waits for the stream.
  template <KeysOf<Key> Keys>
  [[nodiscard]] DeviceBuffer<std::uint32_t> select(const Keys& keys, cuda::stream_ref stream) const {
    DeviceBuffer<std::uint32_t> rows(detail::gpu::checked_column(keys, "probe").size(), stream, resource_);
    DeviceBuffer<DeviceJoinStatus> status(1, stream, resource_);
    select_async(keys, rows.span(), status.data(), stream);
    const DeviceJoinStatus result = queue(stream).read(status.data());
    result.throw_if_failed();
    rows.truncate(result.count);
    return rows;
  }

  // For kernels.
  [[nodiscard]] View view() const& {
    detail::check_not_moved_from(words_.data());
    return {words_.data(), size_, policy_, is_version_1_};
  }

  void view() const&& {
    static_assert(detail::never<Key>, "joinery: the view would outlive this temporary filter. Give the filter a name");
  }

  [[nodiscard]] FilterSize size() const { return size_; }
  [[nodiscard]] std::size_t memory_bytes() const { return words_.memory_bytes(); }

 private:
  struct SharedTypes {
    std::mutex mutex;
    detail::KnownTypes<Key> known;
  };

  void include_types(const auto& keys_or_types) {
    detail::check_not_moved_from(words_.data());
    const std::scoped_lock lock(types_->mutex);
    types_->known.include(keys_or_types);
  }

  void check_types(const auto& keys) const {
    const std::scoped_lock lock(types_->mutex);
    types_->known.check(keys);
  }

  [[nodiscard]] detail::KnownTypes<Key> known_types() const {
    const std::scoped_lock lock(types_->mutex);
    return types_->known;
  }

  [[nodiscard]] detail::gpu::Queue queue(cuda::stream_ref stream) const { return {stream.get(), resource_}; }
  [[nodiscard]] std::size_t word_count() const { return detail::summary_words + size_.blocks(); }
  [[nodiscard]] detail::FilterWord* blocks() { return words_.data() + detail::summary_words; }

  // The word after the blocks.
  [[nodiscard]] ColumnFault* fault() const {
    return reinterpret_cast<ColumnFault*>(const_cast<detail::FilterWord*>(words_.data()) + word_count());
  }

  template <class Body>
  void update(cuda::stream_ref stream, std::size_t size, const Body& body) {
    detail::gpu::reduce_into(queue(stream), detail::gpu::narrow(size), body,
                             reinterpret_cast<detail::gpu::ReducedFilterSummary*>(words_.data()));
  }

  void copy(const detail::FilterWord* from, detail::FilterWord* to, cudaMemcpyKind kind,
            cuda::stream_ref stream) const {
    detail::gpu::copy_pageable(to, from, word_count() * sizeof(detail::FilterWord), kind, stream.get());
  }

  FilterSize size_;
  typename View::Policy policy_;
  DeviceResource* resource_;
  DeviceBuffer<detail::FilterWord> words_;
  bool is_version_1_ = false;
  std::unique_ptr<SharedTypes> types_ = std::make_unique<SharedTypes>();
};

}  // namespace joinery
