// A build from a whole column, which it reads in place.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <utility>

#include <joinery/unchained/build/streamed_build.hpp>

namespace joinery::detail {

template <class Format, Column Keys>
TableMemory build_from_column(const BuildContext<Format>& context, const Keys& keys, Payloads payloads) {
  check_row_count(keys.size(), "build");
  if constexpr (std::same_as<typename Format::Normal, RowKey>) {
    // These keys have no bytes to borrow until they are encoded, so workers collect them first.
    StreamedBuild<Format> build(context);
    const std::size_t shares = std::min(context.workers(), ceil_div(keys.size(), piece_rows));
    for_each_item(context.options.executor, shares, [&](std::size_t share, std::size_t /*worker*/) {
      build.new_collection().add(keys, payloads, keys.size() * share / shares, keys.size() * (share + 1) / shares);
    });
    return build.finish();
  } else {
    const ColumnSource<Format, Keys> source(context.policy, keys, payloads, nullptr);
    MemoryMeter meter(context.options.memory);
    Vector<Piece<Format>> pieces(&meter);
    append_pieces(source, keys, pieces);
    Construction<Format> construction;
    construction.count(context.through(meter), pieces);
    construction.scan();
    construction.scatter();
    return std::move(construction).finish(meter);
  }
}

}  // namespace joinery::detail
