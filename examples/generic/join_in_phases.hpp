// One function that drives either table through count, scan and scatter, and then probes it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <joinery/concepts.hpp>

namespace joinery::examples {

// Host memory for the CPU table, and device memory for the GPU table.
template <JoinTable Table>
struct JoinBuffers {
  template <class T>
  using Span = typename Table::template Span<T>;

  Span<const typename Table::key_type> build_keys;
  Span<const typename Table::key_type> probe_keys;
  Span<std::uint32_t> probe_rows;
  Span<typename Table::payload_type> build_rows;
};

// Calls `consume(n)` whenever the first n entries of the two row buffers hold new pairs.
template <JoinTable Table, class Consume>
void join_in_phases(typename Table::Builder builder, const JoinBuffers<Table>& buffers, Consume consume) {
  constexpr std::size_t batch_rows = 4;  // an engine adds whatever its scan delivers
  const auto keys = buffers.build_keys;
  for (std::size_t first = 0; first < keys.size(); first += batch_rows) {
    builder.add(keys.subspan(first, std::min(batch_rows, keys.size() - first)));
  }
  builder.count();
  builder.scan();
  builder.scatter();
  const Table table = std::move(builder).finish();

  for (auto probe = table.probe(buffers.probe_keys); !probe.done();) {
    consume(probe.next(buffers.probe_rows, buffers.build_rows));
  }
}

}  // namespace joinery::examples
