// Probing the table where it lies: for tables within L2, for keys in order, and for selective probes.
//
// Each route has a kernel of its own. A thread first takes one look for each of its rows: in the filter, in the index,
// or at one entry of the bucket. A look has no branch, so all the thread's reads are in flight together. It settles
// most rows. The others are still open, and get a full search.
#pragma once

#include <concepts>
#include <cstdint>

#include <joinery/gpu/runtime/output.cuh>
#include <joinery/gpu/table/matches.cuh>
#include <joinery/gpu/table/shortcuts.cuh>
#include <joinery/gpu/table/storage.cuh>

namespace joinery::detail::gpu {

template <class Words>
class ThreadLookups {
 public:
  static constexpr unsigned rows = Words::reads_in_flight;
  using SortKey = std::conditional_t<std::same_as<Words, NoWords>, std::uint32_t, std::uint64_t>;

  Array<std::uint32_t, rows> matches;

  __device__ ThreadLookups(const GlobalTable<Words>& table, const ThreadSortKeys<SortKey, rows>& sort_keys)
      : table_(table), own_(sort_keys), is_open_(sort_keys.has_sort_key) {
#pragma unroll
    for (std::uint32_t& match : matches) match = no_row;
  }

  __device__ void look_in_filter(const CodeFilter& filter) {
    Array<AtomicWord, rows> words;
#pragma unroll
    for (unsigned i = 0; i < rows; ++i) words[i] = __ldg(filter.word_of(code(i)));
#pragma unroll
    for (unsigned i = 0; i < rows; ++i) is_open_.clear_if(i, !CodeFilter::passes(words[i], code(i)));
  }

  __device__ void look_in_index(const LineIndex& index) {
    Array<std::uint32_t, rows> codes;
    Array<LineIndex::Line, rows> lines;
#pragma unroll
    for (unsigned i = 0; i < rows; ++i) {
      codes[i] = is_open_[i] ? code(i) : 0;
      lines[i] = index.lines[index.layout.bucket_of(codes[i])];
    }
#pragma unroll
    for (unsigned i = 0; i < rows; ++i) {
      matches[i] = row_or_none(is_open_[i], index.row_in(lines[i], codes[i]));
      is_open_.clear_if(i, matches[i] == no_row && !lines[i].is_full());
    }
    accept_matches(table_.entries_prove_match() || table_.csr.ordering.has_32_bits());
  }

  // Looks where an even spread would put the code. That is exact for dense keys, and right for two in three others.
  __device__ void look_in_bucket() {
    const Layout& layout = table_.csr.layout;
    Array<std::uint32_t, rows> codes;
    Array<Run, rows> buckets;
#pragma unroll
    for (unsigned i = 0; i < rows; ++i) {
      codes[i] = is_open_[i] ? code(i) : 0;
      buckets[i] = table_.bucket(layout.bucket_of(codes[i]));
    }
#pragma unroll
    for (unsigned i = 0; i < rows; ++i) matches[i] = table_.entry_at(layout.expected_position(codes[i], buckets[i]));
#pragma unroll
    for (unsigned i = 0; i < rows; ++i) {
      const Home home = layout.home_of(codes[i]);
      const bool has_entry = is_open_[i] && buckets[i].size() != 0;
      const bool has_remainder = layout.has_remainder_of(home, matches[i]);
      const bool is_match = has_entry && has_remainder;
      matches[i] = is_match ? matches[i] - home.first_entry : no_row;
      is_open_.clear_if(i, !is_match && buckets[i].size() <= 1);
    }
    accept_matches(table_.entries_prove_match());
  }

  // Each lane takes its own next open row, so a warp makes only as many searches as its busiest lane.
  __device__ void search_open_rows() {
    for (unsigned open = is_open_.words[0]; open != 0; open &= open - 1) {
      const unsigned next = lowest_bit(open);
      SortKey sort_key = 0;
#pragma unroll
      for (unsigned i = 0; i < rows; ++i) sort_key = i == next ? own_.sort_keys[i] : sort_key;
      const std::uint32_t row = gpu::find_row(table_, whole_sort_key(sort_key));
#pragma unroll
      for (unsigned i = 0; i < rows; ++i) matches[i] = i == next ? row : matches[i];
    }
  }

 private:
  [[nodiscard]] __device__ std::uint32_t code(unsigned i) const { return code_of(whole_sort_key(own_.sort_keys[i])); }

  // Closes the rows for which the look has found the right sort key.
  __device__ void accept_matches(bool remainders_prove_match) {
#pragma unroll
    for (unsigned i = 0; i < rows; ++i) {
      if (matches[i] == no_row) continue;
      is_open_.clear_if(
          i, remainders_prove_match || table_.sort_key_of_row(matches[i]) == whole_sort_key(own_.sort_keys[i]));
    }
  }

  const GlobalTable<Words>& table_;
  const ThreadSortKeys<SortKey, rows>& own_;
  RowFlags<rows> is_open_;
};

// Finds a build row for each probe row in the extent, and hands a thread's rows to writer.write().
template <Route route, class Words, class Writer>
__global__ void __launch_bounds__(block_threads)
    find_rows_kernel(const GlobalTable<Words> table, const Shortcuts shortcuts, const SortKeySource source,
                     const Extent extent, const Writer writer) {
  using Lookups = ThreadLookups<Words>;
  constexpr unsigned rows = Lookups::rows;
  const std::uint32_t first = narrow(extent.first) + blockIdx.x * block_threads * rows + first_row_in_block<rows>();
  const auto own = source.load<typename Lookups::SortKey, rows, warp_threads>(first, narrow(extent.end));

  Lookups lookups(table, own);
  if constexpr (route == Route::filtered) {
    lookups.look_in_filter(shortcuts.filter);
  } else if constexpr (route == Route::indexed) {
    lookups.look_in_index(shortcuts.index);
  } else if constexpr (rows > 1) {
    lookups.look_in_bucket();
  }
  lookups.search_open_rows();
  writer.template write<block_threads>(MatchesInRegisters<rows>{first, narrow(extent.end), lookups.matches},
                                       AnyBlockOrder{});
}

template <class Words, class Writer>
void find_rows_directly(const Queue& queue, const GlobalTable<Words>& table, const Shortcuts& shortcuts,
                        const SortKeySource& source, Extent extent, const Writer& writer) {
  const auto run = [&]<class Read>(const GlobalTable<Read>& searched) {
    const auto kernel = shortcuts.filter.words != nullptr  ? find_rows_kernel<Route::filtered, Read, Writer>
                        : shortcuts.index.lines != nullptr ? find_rows_kernel<Route::indexed, Read, Writer>
                                                           : find_rows_kernel<Route::direct, Read, Writer>;
    const Grid grid{divide_up(extent.size(), block_threads * Read::reads_in_flight)};
    launch(queue, kernel, grid, searched, shortcuts, source, extent, writer);
  };
  if (table.csr.entries_prove_match()) {
    run(GlobalTable<NoWords>{table.csr, {}});
  } else {
    run(table);
  }
}

// Finds each probe row's run. `runs` may be the source's own slots.
template <class Words>
struct FindRun {
  GlobalTable<Words> table;
  CodeFilter filter;
  SortKeySource source;
  Slots runs;

  __device__ void operator()(std::uint32_t row) const {
    const auto own = source.load<std::uint64_t, 1, warp_threads>(row, source.size);
    const std::uint32_t code = code_of(own.sort_keys[0]);
    const bool may_match =
        own.has_sort_key[0] && (filter.words == nullptr || CodeFilter::passes(*filter.word_of(code), code));
    store_run(runs, row, may_match ? gpu::find_run(table, own.sort_keys[0]) : Run{});
  }
};

}  // namespace joinery::detail::gpu
