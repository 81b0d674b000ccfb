// Where a table's parts lie among its bytes.
//
//   | Envelope | TableShape | directory | run starts | tuples | heap |
//
// The parts are the table's memory as it is: unchained/layout.hpp describes them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>

#include <joinery/stored/envelope.hpp>
#include <joinery/unchained/build/sizing.hpp>
#include <joinery/unchained/layout.hpp>

namespace joinery::detail {

// A Layout without its addresses. The fields that its mapping does not use are 0.
struct TableShape {
  std::uint32_t mapping = 0;
  std::uint32_t slot_bits = 0;
  std::uint32_t partition_bits = 0;
  std::uint32_t range_size = 0;
  std::uint64_t range_low = 0;
  std::uint64_t rows = 0;
  std::uint64_t keys = 0;
  std::uint64_t tuple_bytes = 0;
  std::uint64_t heap_bytes = 0;
  std::uint64_t reserved = 0;

  bool operator==(const TableShape&) const = default;

  static TableShape of(const Layout& layout) {
    if (layout.mapping == Mapping::empty) return {};
    TableShape shape{.mapping = static_cast<std::uint32_t>(layout.mapping),
                     .rows = layout.rows,
                     .keys = layout.keys,
                     .tuple_bytes = layout.tuple_bytes};
    if (layout.mapping == Mapping::hashed) {
      shape.slot_bits = layout.slots.slot_bits;
      shape.partition_bits = layout.slots.partition_bits;
      shape.heap_bytes = layout.heap_bytes;
    } else {
      shape.range_size = layout.range.size;
      shape.range_low = layout.range.low;
    }
    return shape;
  }

  Layout checked_layout() const {
    expect(mapping <= static_cast<std::uint32_t>(Mapping::by_range), "the mapping is unknown");
    Layout layout;
    layout.mapping = static_cast<Mapping>(mapping);
    if (layout.mapping == Mapping::hashed) {
      expect(slot_bits >= 1 && slot_bits <= most_slot_bits && partition_bits <= slot_bits,
             "the number of slots or of partitions is out of range");
      layout.slots = {slot_bits, partition_bits};
    }
    layout.range = {range_low, range_size};
    layout.rows = rows;
    layout.keys = keys;
    layout.tuple_bytes = tuple_bytes;
    layout.heap_bytes = heap_bytes;
    expect(of(layout) == *this, "the header sets a field that its mapping does not use");
    expect(rows <= max_rows && keys <= rows && (keys != 0 || layout.mapping == Mapping::empty),
           "the number of rows or of keys is out of range");
    return layout;
  }
};

static_assert(sizeof(TableShape) == 64 && std::has_unique_object_representations_v<TableShape>);

// The offset at which each part starts, and the last one ends.
struct Sections {
  static constexpr std::size_t directory = sizeof(Envelope) + sizeof(TableShape);
  std::size_t run_starts, tuples, heap, end;

  explicit Sections(const Layout& layout)
      : run_starts(directory + layout.words() * sizeof(std::uint64_t)),
        tuples(run_starts + (layout.mapping == Mapping::by_range && layout.has_runs() ? layout.keys + 1 : 0) *
                                sizeof(std::uint32_t)),
        heap(tuples + layout.tuple_bytes),
        end(heap + layout.heap_bytes) {}
};

// The sizes of a table whose parts fill these bytes exactly. It points at nothing yet.
inline Layout read_layout(std::span<const std::byte> bytes) {
  expect(bytes.size() >= Sections::directory, "they end within the table's header");
  TableShape shape;
  std::memcpy(static_cast<void*>(&shape), &bytes[sizeof(Envelope)], sizeof shape);
  const Layout layout = shape.checked_layout();
  expect(
      layout.tuple_bytes <= bytes.size() && layout.heap_bytes <= bytes.size() && Sections(layout).end == bytes.size(),
      "the sizes of the table's parts do not add up to its own");
  return layout;
}

}  // namespace joinery::detail
