// Where keys repeat, each probe row has a run of candidates. The runs are laid end to end and numbered, and blocks
// share those numbers evenly, whichever rows they come from. So a hot key costs no more than its pairs.
#pragma once

#include <cstdint>

#include <joinery/gpu/runtime/output.cuh>
#include <joinery/gpu/runtime/scan.cuh>
#include <joinery/gpu/table/layout.cuh>

namespace joinery::detail::gpu {

// The candidates of one piece of probe rows. Only the first number of each chunk of rows is kept, and a block works
// out the others when it gets there.
struct Candidates {
  static constexpr std::uint32_t chunk_rows = block_threads;

  Slots runs;
  std::uint32_t rows = 0;
  std::uint64_t* chunk_starts = nullptr;  // One more than there are chunks.
  bool keeps_unmatched = false;           // If so, an empty run counts as the one position no_row.
  std::uint32_t seen = 0;                 // The candidates of each run that earlier rounds have taken,
  std::uint32_t quota = no_row;           // and the most that this round takes.

  [[nodiscard]] __host__ __device__ std::uint32_t chunks() const { return narrow(divide_up(rows, chunk_rows)); }
  [[nodiscard]] __device__ std::uint64_t total() const { return chunk_starts[chunks()]; }

  [[nodiscard]] __device__ Run of_row(std::uint32_t row) const {
    if (row >= rows) return {};
    const Run run = load_run(runs, row);
    if (run.size() == 0) return keeps_unmatched ? Run{no_row, 0} : Run{};
    const std::uint32_t begin = run.begin + lesser(seen, run.size());
    return {begin, begin + lesser(quota, run.end - begin)};
  }
};

// A warp counts one chunk's candidates, after inspect(runs, row) has seen, and perhaps emptied, each of its runs.
template <class Inspect>
struct CountChunk {
  Candidates candidates;
  Inspect inspect;

  __device__ void operator()(std::uint32_t thread) const {
    const std::uint32_t chunk = thread / warp_threads;
    std::uint64_t count = 0;
    for (std::uint32_t i = lane_index(); i < Candidates::chunk_rows; i += warp_threads) {
      const std::uint32_t row = chunk * Candidates::chunk_rows + i;
      if (row < candidates.rows) inspect(candidates.runs, row);
      count += candidates.of_row(row).size();
    }
    count = gpu::warp_sum(count);
    if (lane_index() == 0) candidates.chunk_starts[chunk] = count;
  }
};

struct ReserveCandidates {
  Candidates candidates;
  Output output;

  __device__ void operator()(std::uint32_t /*thread*/) const { output.reserve(candidates.total()); }
};

template <class Inspect>
void number_candidates(const Queue& queue, const Candidates& candidates, const Inspect& inspect) {
  for_each(queue, std::uint64_t{candidates.chunks() + 1} * warp_threads, CountChunk<Inspect>{candidates, inspect});
  exclusive_scan(queue, candidates.chunk_starts, candidates.chunks() + 1);
}

// A block's share of an extent of candidates. Each chunk counts as work too, since a selective probe has many chunks
// with few candidates.
class CandidateShare {
 public:
  // In candidates. With this weight and shares of whole warps, an H100 writes long runs 1.3 times as fast as with 256.
  static constexpr std::uint64_t work_per_chunk = 2048;

  std::uint32_t first_chunk;
  Extent extent;

  __device__ CandidateShare(const Candidates& all, Extent whole) : all_(all) {
    const std::uint64_t first = work_before(whole.first);
    const std::uint64_t end = work_before(whole.end - 1) + 1;
    const std::uint64_t per_block = round_up(divide_up(end - first, gridDim.x), warp_threads);
    const std::uint64_t own_first = lesser(first + blockIdx.x * per_block, end);
    const std::uint64_t own_end = lesser(own_first + per_block, end);
    first_chunk = chunk_at(own_first);
    extent = {candidate_at(own_first, first_chunk), candidate_at(own_end, chunk_at(own_end))};
  }

 private:
  [[nodiscard]] __device__ std::uint64_t work_before(std::uint64_t candidate) const {
    return candidate + work_per_chunk * gpu::range_holding(candidate, all_.chunk_starts, 0, all_.chunks());
  }

  [[nodiscard]] __device__ std::uint32_t chunk_at(std::uint64_t work) const {
    const auto has_begun = [&](std::uint32_t chunk) {
      return all_.chunk_starts[chunk] + chunk * work_per_chunk <= work;
    };
    return detail::partition_point(1, all_.chunks(), has_begun) - 1;
  }

  [[nodiscard]] __device__ std::uint64_t candidate_at(std::uint64_t work, std::uint32_t chunk) const {
    return lesser(work - chunk * work_per_chunk, all_.chunk_starts[chunk + 1]);
  }

  const Candidates& all_;
};

// A thread's candidates: candidate i has the number first + 32 * i.
template <unsigned count>
struct ThreadCandidates {
  std::uint64_t first;
  std::uint32_t left;  // How many numbers from `first` on are to be visited.
  Array<std::uint32_t, count> probe_rows;
  Array<std::uint32_t, count> build_rows;

  [[nodiscard]] __device__ bool exists(unsigned i) const { return i * warp_threads < left; }
};

// The runs of one chunk that are not empty, in shared memory. Here candidates count from the first of an extent.
struct ChunkRuns {
  // A warp reads 32 ends at a time, so that many more follow the last.
  Array<std::uint32_t, Candidates::chunk_rows + warp_threads> ends;
  Array<std::uint32_t, Candidates::chunk_rows> shifts;  // From a candidate to its position in the table.
  Array<std::uint32_t, Candidates::chunk_rows> probe_rows;

  // All threads call it, and it ends with a barrier.
  __device__ void load(const Candidates& all, std::uint32_t chunk, Extent extent) {
    const std::uint32_t row = chunk * Candidates::chunk_rows + threadIdx.x;
    const Run run = all.of_row(row);

    // One sum counts both the candidates and, in its top bits, the runs.
    constexpr std::uint64_t one_run = std::uint64_t{1} << 48;
    std::uint64_t total = 0;
    const std::uint64_t before =
        gpu::exclusive_block_sum<block_threads>(run.size() != 0 ? one_run + run.size() : 0, total);
    if (run.size() != 0) {
      const std::uint64_t start = all.chunk_starts[chunk] + before % one_run;
      ends[before / one_run] = narrow(lesser(greater(start + run.size(), extent.first), extent.end) - extent.first);
      shifts[before / one_run] = run.begin + narrow(extent.first - start);
      probe_rows[before / one_run] = row;
    }
    if (threadIdx.x < warp_threads) ends[total / one_run + threadIdx.x] = no_row;
    __syncthreads();
  }

  // The run of a candidate, which is `run` or a later one. A whole warp calls it.
  [[nodiscard]] __device__ std::uint32_t run_holding(std::uint32_t candidate, std::uint32_t run) const {
    for (unsigned ended = all_lanes; ended == all_lanes; run += count_bits(ended)) {
      ended = __ballot_sync(all_lanes, ends[run + lane_index()] <= candidate);
    }
    return run;
  }

  // Reads the rows of a warp's candidates, which start with `first` in `first_run`.
  template <unsigned count>
  __device__ void read_rows(const Csr& table, std::uint32_t first, std::uint32_t first_run,
                            ThreadCandidates<count>& own) const {
    Array<std::uint32_t, count> positions;
    const auto locate = [&](unsigned i, std::uint32_t run) {
      positions[i] = row_or_none(own.exists(i), shifts[run] + first + i * warp_threads + lane_index());
      own.probe_rows[i] = probe_rows[run];
    };
    if (ends[first_run] >= first + count * warp_threads) {
#pragma unroll
      for (unsigned i = 0; i < count; ++i) locate(i, first_run);
    } else {
      RunWalk walk(first, first_run);
#pragma unroll
      for (unsigned i = 0; i < count; ++i) {
        const std::uint32_t run = walk.next(ends[walk.run() + lane_index()]);
        locate(i, own.exists(i) ? run : first_run);
      }
    }
#pragma unroll
    for (unsigned i = 0; i < count; ++i) {
      const bool has_row = positions[i] != no_row;
      own.build_rows[i] = row_or_none(has_row, table.row_at(has_row ? positions[i] : 0));
    }
  }
};

// Visits some of one chunk's candidates, fewer than 2^32. All threads of the block call it.
template <class Visit>
__device__ void visit_in_chunk(const Csr& table, const Candidates& all, std::uint32_t chunk, Extent extent,
                               const Visit& visit) {
  __shared__ ChunkRuns runs;
  runs.load(all, chunk, extent);

  constexpr unsigned count = Visit::candidates_per_thread;
  const std::uint32_t size = narrow(extent.size());
  std::uint32_t run = 0;
  for (std::uint32_t batch = 0; batch < size; batch += count * block_threads) {
    const std::uint32_t first = batch + first_row_in_block<count>();
    const std::uint32_t first_of_warp = first - lane_index();
    ThreadCandidates<count> own{extent.first + first, size - lesser(first, size), {}, {}};
    if (first_of_warp < size) {
      run = runs.run_holding(first_of_warp, run);
      runs.read_rows(table, first_of_warp, run, own);
    }
    visit(own);
  }
  __syncthreads();
}

template <class Visit>
__global__ void __launch_bounds__(block_threads)
    visit_candidates_kernel(const Csr table, const Candidates all, Extent extent, const Visit visit) {
  constexpr std::uint64_t most_at_once = 1 << 30;
  extent.end = lesser(extent.end, all.total());
  if (extent.first >= extent.end) return;

  const CandidateShare share(all, extent);
  std::uint32_t chunk = share.first_chunk;
  for (std::uint64_t next = share.extent.first; next < share.extent.end;) {
    while (all.chunk_starts[chunk + 1] <= next) ++chunk;
    const std::uint64_t end = lesser(lesser(share.extent.end, all.chunk_starts[chunk + 1]), next + most_at_once);
    gpu::visit_in_chunk(table, all, chunk, {next, end}, visit);
    next = end;
  }
}

// What a stage needs in order to visit candidates.
struct CandidateStage {
  Queue queue;
  std::uint64_t resident_threads;
  Csr table;
  Candidates candidates;
  Extent extent;  // May reach past the last candidate.

  // All threads of a block call visit(ThreadCandidates) together.
  template <class Visit>
  void for_each(const Visit& visit) const {
    // Each block has to search for its start, but more waves of them even out their ends. On an H100, long runs are
    // written 1.17 times as fast in 16 waves as in 4, and runs of ten 1.04 times as slowly.
    const std::uint64_t work = lesser<std::uint64_t>(extent.size(), std::uint64_t{1} << 40) +
                               candidates.chunks() * CandidateShare::work_per_chunk;
    const Grid grid{lesser(divide_up(work, 16 * block_threads), 16 * divide_up(resident_threads, block_threads))};
    launch(queue, visit_candidates_kernel<Visit>, grid, table, candidates, extent, visit);
  }
};

}  // namespace joinery::detail::gpu
