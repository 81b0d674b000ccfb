// Three-valued IN: finds the build rows that may compare as unknown with a probe row.
//
// Two rows compare as unknown if one has a null, and they are equal in every field where neither has. A table for each
// pair of null patterns would take exponential time and memory. The index instead hashes each field of each row, and
// sorts the rows by those hashes once for each field that the comparison can start at:
//
//               group 000     group 001  group 100   rows are grouped by their pattern of nulls
//   order 0   | 0 1 2 ...   | ...      | ...     |   and within each group, sorted by the fields in this sequence
//   order 1   | 1 2 0 ...   | ...      | ...     |
//   order 2   | 2 0 1 ...   | ...      | ...     |
//
// Whatever nulls a probe row has, each run of its other fields is a prefix in one of the orders. The rarest of those
// prefixes gives the candidates. Each device sorts the arrays in its own way, and both search them with this code.
#pragma once

#include <cstddef>
#include <cstdint>

#include <joinery/core/bisection.hpp>
#include <joinery/core/config.hpp>
#include <joinery/core/join_kind.hpp>

namespace joinery::detail {

JOINERY_HOST_DEVICE inline bool has_field(NullPattern pattern, std::uint32_t field) {
  return (pattern >> field & 1) != 0;
}

// The build rows with one pattern of nulls. They have the same positions in every order.
struct NullGroup {
  NullPattern pattern = 0;
  std::uint32_t begin = 0;
  std::uint32_t end = 0;
};

// Rows of the index that may compare as unknown with one probe row. They must still be compared with it, without the
// fields in `ignored`.
struct UnknownCandidates {
  const std::uint32_t* rows = nullptr;
  std::uint32_t size = 0;
  NullPattern ignored = 0;
};

// The steps that build an index, from the rows in any sequence. sort(field) sorts them stably by that field's hashes,
// and finish(order) sorts them stably by their patterns of nulls and keeps a copy as that order.
template <class Sort, class Finish>
void for_each_null_index_sort(std::uint32_t fields, const Sort& sort, const Finish& finish) {
  for (std::uint32_t field = fields; field-- > 0;) sort(field);
  finish(0U);
  for (std::uint32_t field = fields; field-- > 1;) {
    sort(field);
    finish(field);
  }
}

// Borrows its arrays.
struct NullIndex {
  std::uint32_t fields = 0;
  std::uint32_t rows = 0;
  const std::uint32_t* hashes = nullptr;  // for each row, one for each field; 0 for a null
  const std::uint32_t* orders = nullptr;  // for each field, all the rows

  // None if neither side has a null: such rows compare as yes or no, which the table decides.
  JOINERY_HOST_DEVICE UnknownCandidates candidates(const NullGroup& group, NullPattern probe_nulls,
                                                   const std::uint32_t* probe_hashes) const {
    const NullPattern ignored = unknown_columns(probe_nulls, group.pattern);
    if (ignored == 0) return {};

    // The group's own null fields are alike in all its rows, so only the probe row's other nulls break a prefix.
    const NullPattern wildcards = probe_nulls & ~group.pattern;
    UnknownCandidates fewest{orders + group.begin, group.end - group.begin, ignored};
    for (std::uint32_t field = 0; field < fields; ++field) {
      const bool follows_wildcard = has_field(wildcards, (field == 0 ? fields : field) - 1);
      const bool starts_run = wildcards == 0 ? field == 0 : follows_wildcard && !has_field(wildcards, field);
      if (!starts_run) continue;
      UnknownCandidates found{orders + std::size_t{field} * rows + group.begin, group.end - group.begin, ignored};
      keep_prefix(found, field, wildcards, probe_hashes);
      if (found.size < fewest.size) fewest = found;
      if (fewest.size <= few_candidates) break;
    }
    return fewest;
  }

  // A quick test of a candidate, before its keys are compared.
  JOINERY_HOST_DEVICE bool has_hashes(std::uint32_t row, const std::uint32_t* probe_hashes, NullPattern ignored) const {
    for (std::uint32_t field = 0; field < fields; ++field) {
      if (!has_field(ignored, field) && hash_of(row, field) != probe_hashes[field]) return false;
    }
    return true;
  }

 private:
  // Testing this many candidates costs less than another binary search.
  static constexpr std::uint32_t few_candidates = 16;

  JOINERY_HOST_DEVICE std::uint32_t hash_of(std::uint32_t row, std::uint32_t field) const {
    return hashes[std::size_t{row} * fields + field];
  }

  // Keeps the rows that agree with the probe row from this field up to the next wildcard.
  JOINERY_HOST_DEVICE void keep_prefix(UnknownCandidates& found, std::uint32_t field, NullPattern wildcards,
                                       const std::uint32_t* probe_hashes) const {
    for (std::uint32_t seen = 0; seen < fields && found.size != 0 && !has_field(wildcards, field); ++seen) {
      if (!has_field(found.ignored, field)) keep_equal(found, field, probe_hashes[field]);
      field = field + 1 == fields ? 0 : field + 1;
    }
  }

  // The rows are sorted by this field.
  JOINERY_HOST_DEVICE void keep_equal(UnknownCandidates& found, std::uint32_t field, std::uint32_t hash) const {
    const std::uint32_t smaller = count_below(found, field, hash);
    found.rows += smaller;
    found.size -= smaller;
    const bool has_any = found.size != 0 && hash_of(found.rows[0], field) == hash;
    found.size = has_any ? count_below(found, field, std::uint64_t{hash} + 1) : 0;
  }

  JOINERY_HOST_DEVICE std::uint32_t count_below(const UnknownCandidates& sorted, std::uint32_t field,
                                                std::uint64_t hash) const {
    return detail::partition_point(0, sorted.size,
                                   [&](std::uint32_t i) { return hash_of(sorted.rows[i], field) < hash; });
  }
};

}  // namespace joinery::detail
