// Building a table: count, scan, scatter.
//
//   count     the rows in each part of the table
//   scan      turns those counts into the parts' first positions
//   scatter   moves each row's entry into its part, and orders each bucket
//
// With tiles, a part is a range of buckets that fits shared memory. With atomics, each bucket is a part. A small table,
// and one whose keys ascend, is a single part, whose size is known: all of its work is then in the scatter.
//
// Before it counts, count() surveys the keys, to choose their sort keys and one of those methods.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>

#include <joinery/gpu/table/atomic_scatter.cuh>
#include <joinery/gpu/table/collisions.cuh>
#include <joinery/gpu/table/shared_scatter.cuh>
#include <joinery/gpu/table/storage.cuh>
#include <joinery/gpu/table/survey.cuh>

namespace joinery::detail::gpu {

// One block builds up to this many rows, in about the time of the launch. A survey of them would cost more.
inline constexpr std::uint32_t small_table_rows = 4096;

// Row i of ascending keys has entry i, and starts each bucket between its own and that of the row before it.
template <class Words>
struct ScatterAscendingRow {
  // One thread writes the offsets of a gap between keys.
  static constexpr std::uint64_t most_buckets_in_gap = 1024;

  GlobalTable<Words> table;
  BuildStatus* status;

  __device__ void operator()(std::uint32_t row) const {
    const Csr& csr = table.csr;
    const std::uint32_t code = code_at(row);
    const std::uint32_t previous_code = row != 0 ? code_at(row - 1) : 0;
    const Home home = csr.layout.home_of(code);
    csr.entries[row] = home.first_entry + row;
    const std::uint32_t first_started = row != 0 ? csr.layout.bucket_of(previous_code) + 1 : 0;
    for (std::uint32_t bucket = first_started; bucket <= home.bucket; ++bucket) csr.offsets[bucket] = row;
    if (row + 1 == csr.stored_rows) csr.offsets[home.bucket + 1] = csr.stored_rows;
    if (row != 0 && code == previous_code && status->repeats == 0) status->repeats = 1;
  }

  [[nodiscard]] __device__ std::uint32_t code_at(std::uint32_t row) const {
    return narrow(table.words.word(row) - table.csr.ordering.lowest);
  }
};

struct RepeatFirstValue {
  std::uint32_t* values;

  __device__ void operator()(std::uint32_t i) const { values[i + 1] = values[0]; }
};

struct FindLargestCount {
  using Summary = Largest;

  const std::uint32_t* counts;

  __device__ void operator()(std::uint32_t i, Largest& largest) const { largest.include(counts[i]); }
};

// Call each phase once, in order. One whose allocation is refused can be called again.
template <class Words>
class TableBuild {
 public:
  TableBuild(TableStorage& storage, const Words& words, std::uint64_t seed)
      : storage_(storage), queue_(storage.queue), csr_(storage.csr), words_(words), seed_(seed) {}

  void count() {
    const std::optional<Survey> survey = survey_keys();
    csr_ = Csr{.ordering = survey ? survey->ordering(words_.kind, seed_) : Ordering::of_any_word(words_.kind, seed_),
               .layout = {},
               .stored_rows = survey ? narrow(survey->words.value) : words_.size(),
               .words_are_hashes = words_.kind == WordKind::hash};
    choose_method(survey);
    const bool is_crowded = count_parts();
    if (!is_crowded) return;

    // The keys cluster within their range. Hashing them gives up their order, and spreads them.
    storage_.was_crowded_in_order = true;
    csr_.ordering.mapping = Ordering::Mapping::hashed_range;
    choose_method(survey);
    count_parts();
  }

  void scan() {
    if (storage_.method == BuildMethod::tiles) tiles_->scan();
    if (storage_.method == BuildMethod::atomics) exclusive_scan(queue_, csr_.offsets + 1, csr_.layout.buckets());
  }

  void scatter() {
    storage_.entries = queue_.allocate<std::uint32_t>(csr_.stored_rows);
    storage_.update_pointers();
    switch (storage_.method) {
      case BuildMethod::one_block:
        return scatter_in_one_block();
      case BuildMethod::one_pass:
        return scatter_in_one_pass();
      case BuildMethod::atomics:
        return scatter_with_atomics();
      case BuildMethod::tiles:
        return scatter_from_tiles();
    }
  }

  // Gives the table its K. If it may, it waits, and learns whether keys repeat.
  void finish() {
    free_tiles();
    if (csr_.layout.buckets() != storage_.plan.buckets()) {
      storage_.change_layout(words_, layout_for(storage_.plan.buckets()));
    }
    csr_.may_collide = csr_.words_are_hashes;
    if (queue_.may_wait) {
      const BuildStatus status = status_->read();
      require_none(status.fault);
      csr_.may_repeat = status.repeats != 0;
      csr_.may_collide = status.collides != 0;
    } else if (!std::same_as<Words, ArrayWords>) {
      storage_.fault = queue_.allocate<ColumnFault>(1);
      queue_.copy(&status()->fault, 1, storage_.fault.data());
    }
    status_.reset();
    if (!csr_.may_collide) return;
    if constexpr (!std::same_as<Words, ArrayWords>) {
      for_each(queue_, csr_.stored_rows, ExposeCollision<Words>{{csr_, words_}});
    }
    if (queue_.may_wait) queue_.wait();
  }

  // What count() has counted and scan() has summed, on the device. Empty for a single part.
  [[nodiscard]] cuda::std::span<const std::uint32_t> part_counts() const {
    if (storage_.method == BuildMethod::tiles) return {tiles_->get().part_starts, tiles_->get().parts.count};
    return {csr_.offsets + 1, storage_.method == BuildMethod::atomics ? csr_.layout.buckets() : 0};
  }

 private:
  [[nodiscard]] std::optional<Survey> survey_keys() const {
    const bool could_map_by_range = words_.kind != WordKind::hash && words_.size() > small_table_rows;
    if (!queue_.may_wait || !(could_map_by_range || words_.may_lack_words())) return std::nullopt;
    return gpu::survey_of(queue_, words_);
  }

  [[nodiscard]] Layout layout_for(std::uint32_t buckets) const {
    return Layout::spreading(csr_.ordering.code_count(), words_.size(), buckets);
  }

  void choose_method(const std::optional<Survey>& survey) {
    const MemoryPlan& plan = storage_.plan;
    const bool has_bucket_for_each_code = plan.buckets() >= csr_.ordering.code_count();
    const auto choose = [&](BuildMethod method, std::uint32_t buckets) {
      storage_.method = method;
      csr_.layout = layout_for(has_bucket_for_each_code ? std::min(plan.buckets(), buckets) : buckets);
    };
    const bool ascends = csr_.ordering.mapping == Ordering::Mapping::range && survey->ascends();
    const std::size_t bytes = Buckets::table_bytes(csr_.stored_rows, plan.buckets_with_atomics());

    if (words_.size() <= small_table_rows &&
        bytes <= std::min<std::size_t>(dynamic_shared_bytes(storage_.device), 40 << 10)) {
      choose(BuildMethod::one_block, plan.buckets_with_atomics());
    } else if (ascends && csr_.stored_rows == words_.size() && has_short_gaps(*survey)) {
      choose(BuildMethod::one_pass, plan.buckets());
    } else if (ascends || bytes <= cached_bytes(storage_.device) || !plan.buckets_with_tiles()) {
      choose(BuildMethod::atomics, plan.buckets_with_atomics());
    } else {
      choose(BuildMethod::tiles, *plan.buckets_with_tiles());
    }
  }

  [[nodiscard]] bool has_short_gaps(const Survey& survey) const {
    const std::uint64_t codes_per_bucket = layout_for(storage_.plan.buckets()).codes_per_bucket();
    return survey.widest_gap.value / codes_per_bucket <= ScatterAscendingRow<Words>::most_buckets_in_gap;
  }

  // Returns whether keys that are mapped by range have crowded together.
  bool count_parts() {
    free_tiles();
    storage_.offsets = {};
    status_.emplace(queue_, storage_.method == BuildMethod::one_block);
    storage_.offsets = queue_.allocate<std::uint32_t>(std::size_t{csr_.layout.buckets()} + 1);
    storage_.update_pointers();
    const bool maps_by_range = csr_.ordering.mapping == Ordering::Mapping::range;

    if (storage_.method == BuildMethod::atomics) {
      queue_.fill(csr_.offsets, storage_.offsets.size(), 0);
      advance_cursors_of_column(CursorPass::count);
      return maps_by_range && csr_.layout.codes_per_bucket() > 1 && status_->read().is_crowded != 0;
    }
    if (storage_.method != BuildMethod::tiles) return false;

    order_tiles();
    if (!queue_.may_wait) return false;
    const Tiles& tiles = tiles_->get();
    const std::uint64_t largest = reduce(queue_, tiles.parts.count, FindLargestCount{tiles.part_starts}).value;
    may_have_crowded_parts_ = tiles.parts.room == 0 || largest > tiles.parts.room;
    return maps_by_range && may_have_crowded_parts_ && largest > 2 * divide_up(csr_.stored_rows, tiles.parts.count);
  }

  void order_tiles() {
    const std::uint32_t rows = words_.size();
    const TilePlan plan(plan_parts(csr_, build_part_bytes, storage_.device), storage_.device);
    slots_ = queue_.allocate<std::uint32_t>(2 * std::size_t{rows});
    const Slots slots{slots_.data(), slots_.data() + rows};
    tiles_.emplace(queue_, plan, rows, slots);
    if (const std::optional<ArrayWords> array = words_.as_array()) {
      tiles_->count(SortKeySource::of_array(*array, 0, rows, csr_.ordering));
    } else if constexpr (!std::same_as<Words, ArrayWords>) {
      auto has_sort_key = queue_.allocate<std::uint32_t>(bitmap_words(rows));
      tiles_->count(gpu::write_sort_keys(queue_, words_, csr_.ordering, {0, rows}, {slots.front}, has_sort_key.data(),
                                         &status()->fault));
    }
  }

  void scatter_in_one_block() {
    const Grid grid{1, block_threads, Buckets::table_bytes(csr_.stored_rows, csr_.layout.buckets())};
    launch(queue_, build_small_table_kernel<Words>, grid, csr_, rows_of_column(small_table_rows), status());
  }

  void scatter_in_one_pass() {
    for_each(queue_, csr_.stored_rows, ScatterAscendingRow<Words>{{csr_, words_}, status()});
    close_unused_buckets();
  }

  void scatter_with_atomics() {
    auto huge_buckets = allocate_huge_buckets();
    advance_cursors_of_column(CursorPass::scatter);
    const Parts whole_table{1, csr_.used_buckets(), csr_.used_buckets(), 0, {}};
    gpu::order_buckets(queue_, csr_, words_, {whole_table}, huge_buckets, status());
  }

  void scatter_from_tiles() {
    auto huge_buckets = allocate_huge_buckets();
    const Tiles& tiles = tiles_->get();
    const Grid for_each_part{tiles.parts.count, part_threads, dynamic_shared_bytes(storage_.device)};
    launch(queue_, build_parts_kernel<Words>, for_each_part, csr_, words_, tiles, status());

    if (may_have_crowded_parts_) {
      const PartSharing sharing(tiles, divide_up(tiles.rows, tiles.parts.count));
      const Grid for_each_share{sharing.blocks(tiles), part_threads};
      launch(queue_, advance_crowded_parts_kernel<>, for_each_share, csr_, tiles, sharing, CursorPass::count, status());
      launch(queue_, scan_crowded_parts_kernel<>, {tiles.parts.count, part_threads}, csr_, tiles);
      launch(queue_, advance_crowded_parts_kernel<>, for_each_share, csr_, tiles, sharing, CursorPass::scatter,
             status());
      gpu::order_buckets(queue_, csr_, words_, {tiles.parts, tiles.part_starts}, huge_buckets, status());
    }
    close_unused_buckets();
  }

  void advance_cursors_of_column(CursorPass pass) {
    // Twice the buckets that a block adds up, so that a hot key is sure to be among them.
    constexpr std::uint32_t rows_per_block = 2 * BucketTotals::size;
    const Grid grid{divide_up(words_.size(), rows_per_block)};
    launch(queue_, advance_column_kernel<Words>, grid, csr_, rows_of_column(rows_per_block), pass, status());
  }

  void close_unused_buckets() {
    const std::uint32_t used = csr_.used_buckets();
    for_each(queue_, csr_.layout.buckets() - used, RepeatFirstValue{csr_.offsets + used});
  }

  [[nodiscard]] RowsOfColumn<Words> rows_of_column(std::uint32_t rows_per_block) {
    return {words_, csr_.ordering, words_.size(), rows_per_block, &status()->fault};
  }

  [[nodiscard]] DeviceBuffer<HugeBucket> allocate_huge_buckets() const {
    return queue_.allocate<HugeBucket>(csr_.stored_rows / HugeBucket::fewest_rows);
  }

  void free_tiles() {
    tiles_.reset();
    slots_ = {};
  }

  [[nodiscard]] BuildStatus* status() { return status_->for_kernels(); }

  TableStorage& storage_;
  const Queue& queue_;
  Csr& csr_;
  Words words_;
  std::uint64_t seed_;

  std::optional<DeviceResult<BuildStatus>> status_;
  DeviceBuffer<std::uint32_t> slots_;
  std::optional<TiledColumn> tiles_;
  bool may_have_crowded_parts_ = true;
};

}  // namespace joinery::detail::gpu
