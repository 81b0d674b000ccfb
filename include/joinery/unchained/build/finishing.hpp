// What is left to do in a hashed table once every partition is ordered.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <span>

#include <joinery/unchained/build/pieces.hpp>
#include <joinery/unchained/layout.hpp>

namespace joinery::detail {

inline std::span<std::uint64_t> partition_words(const TableMemory& table, std::size_t partition) {
  const std::size_t words = table.layout.slots.words_per_partition();
  return {table.directory.data() + partition * words, words};
}

// Gives each partition a stretch of a new buffer, of bytes_of(partition), and calls fill(partition, offset).
template <class BytesOf, class Fill>
void repack(const Options& options, std::size_t partitions, std::size_t padding, Buffer<std::byte>& buffer,
            const BytesOf& bytes_of, const Fill& fill) {
  Vector<std::size_t> starts(partitions + 1, 0, options.memory);
  for_each_item(options.executor, partitions,
                [&](std::size_t partition, std::size_t) { starts[partition + 1] = bytes_of(partition); });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  buffer = Buffer<std::byte>(starts.back() + padding, options.memory);
  fault_in(options.executor, buffer.data(), buffer.bytes());
  for_each_item(options.executor, partitions,
                [&](std::size_t partition, std::size_t) { fill(partition, starts[partition]); });
}

// Closes the gaps that repeated keys leave at the ends of partitions.
template <class Format>
void compact_tuples(const Options& options, TableMemory& table) {
  const auto first_byte = [&](std::size_t partition) {
    return offset_of(pointer_of(partition_words(table, partition).front()));
  };
  const auto bytes_of = [&](std::size_t partition) {
    return offset_of(pointer_of(partition_words(table, partition).back())) - first_byte(partition);
  };
  Buffer<std::byte> compacted;
  repack(options, table.layout.slots.partitions(), tuple_padding<Format>, compacted, bytes_of,
         [&](std::size_t partition, std::size_t offset) {
           std::memcpy(&compacted[offset], &table.tuples[first_byte(partition)], bytes_of(partition));
           const std::uint64_t step = word_step(first_byte(partition) - offset);
           for (std::uint64_t& word : partition_words(table, partition)) word -= step;
         });
  table.tuples = std::move(compacted);
}

// Copies the long strings that the distinct keys borrow into a heap of the table's own.
template <class Format>
void adopt_strings(const Options& options, TableMemory& table) {
  using Stored = typename Format::Stored;
  const Entries<Format> entries{table.tuples.data()};
  const auto stored_key = [&](std::uint64_t pointer) { return &table.tuples[offset_of(pointer) + Format::lead_size]; };
  const auto visit_strings = [&](std::uint64_t pointer, const auto& visit) {
    auto stored = load<Stored>(stored_key(pointer));
    Format::Storage::for_each_long_string(stored, visit);
    return stored;
  };
  const auto bytes_of = [&](std::size_t partition) {
    std::size_t bytes = 0;
    entries.for_each(partition_words(table, partition), [&](std::uint64_t pointer) {
      visit_strings(pointer, [&](const StoredString& string) { bytes += string.size(); });
    });
    return bytes;
  };
  repack(options, table.layout.slots.partitions(), 0, table.heap, bytes_of,
         [&](std::size_t partition, std::size_t offset) {
           if (table.heap.size() == 0) return;
           BatchArray<std::uint64_t> pending;
           std::size_t count = 0;
           const auto move_pending = [&] {
             for (std::size_t i = 0; i < count; ++i) {
               store(stored_key(pending[i]), visit_strings(pending[i], [&](StoredString& string) {
                       string.move_to(&table.heap[offset], reinterpret_cast<std::uintptr_t>(table.heap.data()));
                       offset += string.size();
                     }));
             }
             count = 0;
           };
           // The strings lie in input order, which is random here, so a few are fetched before any is copied.
           entries.for_each(partition_words(table, partition), [&](std::uint64_t pointer) {
             visit_strings(pointer, [](const StoredString& string) { prefetch(nullptr, string.offset()); });
             pending[count++] = pointer;
             if (count == 32) move_pending();
           });
           move_pending();
         });
}

// Fills the padding after the tuples. A search of unique keys compares up to two tuples past a
// slot's start, so the padding repeats a real one: zeros would pass for the key 0.
template <class Format>
void write_padding(const Layout& layout, const std::byte* tuples, std::byte* padding) {
  std::memset(padding, 0, tuple_padding<Format>);
  if constexpr (Format::payload_size <= sizeof(std::uint64_t)) {
    if (layout.mapping != Mapping::hashed || layout.has_runs() || !Format::key_leads) return;
    std::memcpy(padding, tuples, Format::tuple_size);
    std::memcpy(padding + Format::tuple_size, tuples, Format::tuple_size);
  }
}

template <class Format>
void pad_tuples(TableMemory& table, std::size_t used_bytes) {
  write_padding<Format>(table.layout, table.tuples.data(), table.tuples.data() + used_bytes);
}

}  // namespace joinery::detail
