// What generic code may ask of either table.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace joinery {

// A probe that stops when the output is full, and resumes. next() may return 0 before done().
template <class Cursor, class RowBuffer, class PayloadBuffer>
concept ProbeCursor = requires(Cursor cursor, RowBuffer probe_rows, PayloadBuffer payloads) {
  { cursor.done() } -> std::same_as<bool>;
  { cursor.next(probe_rows, payloads) } -> std::same_as<std::size_t>;
};

namespace detail {

// A batch is keys alone where the payloads can be row numbers, and else keys with their payloads.
template <class Builder, class Table, class Keys = typename Table::template Span<const typename Table::key_type>,
          class Payloads = typename Table::template Span<const typename Table::payload_type>>
concept TakesBatches = requires(Builder builder, Keys keys) { builder.add(keys); } ||
                       requires(Builder builder, Keys keys, Payloads payloads) { builder.add(keys, payloads); };

}  // namespace detail

// Takes batches, then orders them in three phases.
template <class Builder>
concept TableBuilder =
    std::movable<Builder> && detail::TakesBatches<Builder, typename Builder::table_type> && requires(Builder builder) {
      builder.count();
      builder.scan();
      builder.scatter();
      { std::move(builder).finish() } -> std::same_as<typename Builder::table_type>;
    };

// Table::Span<T> is the span over the memory that the table works in, the host's or the device's.
template <class Table>
concept JoinTable = std::movable<Table> && TableBuilder<typename Table::Builder> &&
                    requires(const Table& table, typename Table::template Span<const typename Table::key_type> keys) {
                      { table.size() } -> std::same_as<std::size_t>;
                      { table.memory_bytes() } -> std::same_as<std::size_t>;
                      {
                        table.probe(keys)
                      } -> ProbeCursor<typename Table::template Span<std::uint32_t>,
                                       typename Table::template Span<typename Table::payload_type>>;
                    };

}  // namespace joinery
