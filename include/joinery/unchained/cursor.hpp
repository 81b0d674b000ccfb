// The resumable probe of an UnchainedTable.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include <joinery/core/column_adaptors.hpp>
#include <joinery/core/errors.hpp>
#include <joinery/host/keep_alive.hpp>
#include <joinery/unchained/match_stream.hpp>

namespace joinery {

// Borrows the table's contents and the probe keys. One thread at a time may use it.
template <class Format, class Payload, Column Keys>
class UnchainedCursor {
 public:
  UnchainedCursor(const detail::SearchedTable<Format>& table, const Options& options, const Keys& keys,
                  detail::KeptAlive owner)
      : owner_(std::move(owner)), keys_(keys), stream_(table, options, {0, keys.size()}, true) {
    detail::check_row_count(keys.size(), "probe");
  }

  bool done() const { return !stream_.has_pairs() && !stream_.has_batches(); }

  // Writes pairs to the front of both buffers and returns their number, which may be 0 before the
  // probe is done. The rest of the buffers is left unspecified.
  std::size_t next(std::span<std::uint32_t> probe_rows, std::span<Payload> payloads) {
    const std::size_t room = std::min(probe_rows.size(), payloads.size());
    detail::check_output_size(room);
    std::size_t written = 0;
    for (std::size_t work = 0; written < room && work < detail::work_per_call && !done(); work += detail::batch_rows) {
      if (!stream_.has_pairs()) {
        // A refused allocation must not lose what is already written.
        if (written != 0 && stream_.allocates_next()) break;
        stream_.advance(keys_);
      }
      if (stream_.has_pairs()) written += stream_.write_pairs(&probe_rows[written], &payloads[written], room - written);
    }
    detail::positions_to_row_ids(keys_, probe_rows.data(), written);
    return written;
  }

 private:
  detail::KeptAlive owner_;
  Keys keys_;
  detail::MatchStream<Format> stream_;
};

}  // namespace joinery
