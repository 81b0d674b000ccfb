// Finds the distinct keys among some rows, and which of them each row has.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include <joinery/unchained/build/pieces.hpp>

namespace joinery::detail {

template <class Format>
class Groups {
  using Lead = typename Format::Lead;

 public:
  struct Group {
    std::array<std::byte, Format::key_size> key;
    std::uint64_t hash;
    std::uint64_t rows;
  };

  // Both vectors hold their old and their new elements while they grow.
  static constexpr std::size_t most_bytes_per_group = 3 * (sizeof(Group) + 6 * sizeof(std::uint32_t));

  explicit Groups(std::pmr::memory_resource* memory) : groups_(memory), cells_(memory) {}

  std::span<Group> groups() { return groups_; }

  // Writes each row's group to `ids`. Gives up, and returns false, once there are over `limit` groups.
  bool collect(const BuildContext<Format>& context, Pieces<Format> pieces, std::uint32_t* ids, std::size_t limit) {
    // The partitions of one build are alike, so the last one's size is a good start.
    const std::size_t expected = groups_.size();
    groups_.clear();
    make_room(expected);
    RowReader<Format> reader(pieces);
    for (Rows<Format> rows = reader.next(); rows.size != 0 && groups_.size() <= limit; rows = reader.next()) {
      if ((groups_.size() + rows.size) * 2 > cells_.size() || groups_.size() * cells_per_group > cells_.size()) {
        make_room(groups_.size() + rows.size / 2);
      }
      assign_ids(context, rows, ids);
      ids += rows.size;
    }
    return groups_.size() <= limit;
  }

 private:
  static constexpr std::uint32_t empty = no_row;
  static constexpr std::size_t cells_per_group = 4;

  // The code's top bits are the same throughout a partition, so cells go by the other half.
  std::size_t home(std::uint32_t low_half_of_hash) const {
    return std::uint64_t{low_half_of_hash} * cells_.size() >> 32;
  }

  void make_room(std::size_t groups) {
    cells_.assign(std::clamp<std::size_t>(std::bit_ceil(groups * cells_per_group), 16, std::size_t{1} << 32), empty);
    for (std::size_t id = 0; id < groups_.size(); ++id) {
      std::size_t cell = home(low_half(groups_[id].hash));
      while (cells_[cell] != empty) cell = (cell + 1) & (cells_.size() - 1);
      cells_[cell] = low_half(id);
    }
  }

  static bool holds(const BuildContext<Format>& context, const Group& group, const Rows<Format>& rows,
                    std::size_t row) {
    return load<Lead>(group.key.data()) == rows.lead(row) &&
           Format::confirms(context.policy, group.key.data() + sizeof(Lead), rows.rest(row));
  }

  void assign_ids(const BuildContext<Format>& context, const Rows<Format> rows, std::uint32_t* ids) {
    const Hashes hashes = hash_rows(context, rows, {}, true);
    Selection unknown;
    std::size_t unknown_count = rows.size;
    if (Format::key_leads && !groups_.empty()) {
      unknown_count = recognise(rows, hashes, ids, unknown);
    } else {
      select_all(rows.size, unknown);
    }
    for (std::size_t i = 0; i < unknown_count; ++i)
      ids[unknown[i]] = find_or_add(context, rows, unknown[i], hashes.low_halves[unknown[i]]);
    for_each_index(ids, rows.size, [groups = groups_.data()](std::size_t, std::uint32_t id) { ++groups[id].rows; });
  }

  // Settles, without a branch, the rows whose group is in its home cell. Lists the others.
  std::size_t recognise(const Rows<Format> rows, const Hashes& hashes, std::uint32_t* ids, Selection& unknown) const {
    const Group* const groups = groups_.data();
    const std::uint32_t* const cells = cells_.data();
    const std::uint32_t last = low_half(groups_.size() - 1);
    const auto shift = static_cast<unsigned>(32 - std::countr_zero(cells_.size()));
    Flags differs;
    JOINERY_UNROLL(4)
    for (std::size_t row = 0; row < rows.size; ++row) {
      const std::uint32_t id = std::min(cells[hashes.low_halves[row] >> shift], last);
      differs[row] = !(load<Lead>(groups[id].key.data()) == rows.lead(row));
      ids[row] = id;
    }
    return select_flags(differs, rows.size, true, unknown);
  }

  std::uint32_t find_or_add(const BuildContext<Format>& context, const Rows<Format>& rows, std::size_t row,
                            std::uint32_t low_half_of_hash) {
    std::size_t cell = home(low_half_of_hash);
    for (; cells_[cell] != empty; cell = (cell + 1) & (cells_.size() - 1)) {
      if (holds(context, groups_[cells_[cell]], rows, row)) return cells_[cell];
    }
    Group& group = groups_.emplace_back();
    store(group.key.data(), rows.lead(row));
    std::memcpy(group.key.data() + sizeof(Lead), rows.rest(row), Format::stored_size);
    group.hash = Format::hash_of(context.policy, rows.lead(row));
    group.rows = 0;
    return cells_[cell] = low_half(groups_.size() - 1);
  }

  Vector<Group> groups_;
  Vector<std::uint32_t> cells_;  // open addressing over the groups
};

}  // namespace joinery::detail
