// Finding a sort key in its bucket. Every search takes logarithmic time, also beside a hot key.
//
// The functions take a table in global memory, or a part of one in shared memory: anything with the members of
// GlobalTable. If words are hashes, the caller goes on to compare the keys, so a lone candidate's sort key is not read.
#pragma once

#include <concepts>
#include <cstdint>

#include <joinery/gpu/table/layout.cuh>

namespace joinery::detail::gpu {

// Stands in for the build column where entries prove a match. Such a search is compiled once, for all key types.
struct NoWords {
  static constexpr unsigned reads_in_flight = 8;

  __device__ static std::uint64_t word(std::uint32_t /*row*/) { return 0; }
};

template <class Words>
struct GlobalTable {
  Csr csr;
  Words words;

  [[nodiscard]] __device__ bool entries_prove_match() const {
    return std::same_as<Words, NoWords> || csr.entries_prove_match();
  }
  [[nodiscard]] __device__ Run bucket(std::uint32_t index) const { return csr.bucket(index); }
  [[nodiscard]] __device__ std::uint32_t entry_at(std::uint32_t position) const { return csr.entry_at(position); }

  [[nodiscard]] __device__ std::uint64_t sort_key_of_row(std::uint32_t row) const {
    return csr.ordering.sort_key_of(words.word(row));
  }

  // For an entry that has the remainder of the sought sort key.
  [[nodiscard]] __device__ std::uint64_t sort_key_at(std::uint32_t position, std::uint64_t /*sought*/) const {
    return sort_key_of_row(csr.row_at(position));
  }
};

// Both give the partition point. They look at one end of the run first, which in most buckets settles it.
template <class IsBefore>
__device__ std::uint32_t partition_point_near_begin(Run run, const IsBefore& is_before) {
  if (run.size() == 0 || !is_before(run.begin)) return run.begin;
  return detail::partition_point(run.begin + 1, run.end, is_before);
}

template <class IsBefore>
__device__ std::uint32_t partition_point_near_end(Run run, const IsBefore& is_before) {
  if (run.size() == 0 || is_before(run.end - 1)) return run.end;
  return detail::partition_point(run.begin, run.end - 1, is_before);
}

// The first position in the bucket whose entry is not below `entry`. Few buckets have over four rows, and reading those
// without a branch keeps a warp's lanes together.
template <class Table>
__device__ std::uint32_t first_not_below(const Table& table, Run bucket, std::uint32_t entry) {
  constexpr std::uint32_t read_at_once = 4;
  const auto is_below = [&](std::uint32_t at) { return table.entry_at(at) < entry; };
  std::uint32_t below = 0;
#pragma unroll
  for (std::uint32_t i = 0; i < read_at_once; ++i) {
    below += (i < bucket.size() ? table.entry_at(bucket.begin + i) : no_row) < entry ? 1 : 0;
  }
  if (below < read_at_once) return bucket.begin + below;
  return detail::partition_point(bucket.begin + below, bucket.end, is_below);
}

// The positions of the rows with this sort key.
template <class Table>
__device__ Run find_run(const Table& table, std::uint64_t sort_key) {
  const Layout& layout = table.csr.layout;
  const Home home = layout.home_of(code_of(sort_key));
  Run run = table.bucket(home.bucket);
  run.begin =
      gpu::partition_point_near_begin(run, [&](std::uint32_t at) { return table.entry_at(at) < home.first_entry; });
  run.end = gpu::partition_point_near_end(
      run, [&](std::uint32_t at) { return layout.has_remainder_of(home, table.entry_at(at)); });
  if (table.entries_prove_match() || (table.csr.words_are_hashes && run.size() == 1)) return run;

  run.begin = gpu::partition_point_near_begin(
      run, [&](std::uint32_t at) { return table.sort_key_at(at, sort_key) < sort_key; });
  run.end =
      gpu::partition_point_near_end(run, [&](std::uint32_t at) { return table.sort_key_at(at, sort_key) <= sort_key; });
  return run;
}

// A row with this sort key, or no_row.
template <class Table>
__device__ std::uint32_t find_row(const Table& table, std::uint64_t sort_key) {
  const Layout& layout = table.csr.layout;
  const Home home = layout.home_of(code_of(sort_key));
  Run rest = table.bucket(home.bucket);
  rest.begin = gpu::first_not_below(table, rest, home.first_entry);
  const auto is_candidate = [&](std::uint32_t at) {
    return at != rest.end && layout.has_remainder_of(home, table.entry_at(at));
  };
  const auto row_at = [&](std::uint32_t at) { return table.entry_at(at) - home.first_entry; };
  if (!is_candidate(rest.begin)) return no_row;
  if (table.entries_prove_match() || (table.csr.words_are_hashes && !is_candidate(rest.begin + 1))) {
    return row_at(rest.begin);
  }

  // Gallop over the candidates, of which there are seldom more than two, and then bisect.
  std::uint32_t end = rest.end;
  for (std::uint32_t at = rest.begin, step = 1; rest.begin != end; step *= 2) {
    const std::uint64_t found = is_candidate(at) ? table.sort_key_at(at, sort_key) : ~std::uint64_t{0};
    if (found == sort_key && is_candidate(at)) return row_at(at);
    if (found < sort_key) {
      rest.begin = at + 1;
    } else {
      end = at;
    }
    at = rest.begin + lesser(step - 1, (end - rest.begin) / 2);
  }
  return no_row;
}

}  // namespace joinery::detail::gpu
