// A built UnchainedTable as bytes, to broadcast or to map, and then to probe without a rebuild.
//
// `name` stands for what the library cannot describe: a key type or hasher of your own, or the types of
// run-time columns. Loading needs the name that storing was given.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

#include <joinery/stored/sections.hpp>
#include <joinery/stored/structure.hpp>
#include <joinery/unchained_table.hpp>

namespace joinery {

// Whether a payload, or a key type of your own, has neither padding nor addresses. The compiler cannot
// tell for a struct that holds floats: specialise this for it.
template <class T>
inline constexpr bool is_storable =
    (std::has_unique_object_representations_v<T> && !std::is_pointer_v<T>) || detail::Float<T>;

// What map_table() needs of its bytes' address.
inline constexpr std::size_t stored_alignment = alignof(std::uint64_t);

namespace detail {

template <class Table>
using HasherOfTable = decltype(Table::Format::Policy::hasher);

// Sets the bytes of a stored key that its fields cover.
template <class Stored>
void mark_fields(const Stored& field, const void* key, std::byte* mask) {
  if constexpr (is_instance<Stored, Composite>) {
    detail::mark_fields(field.first, key, mask);
    if constexpr (requires { field.rest; }) detail::mark_fields(field.rest, key, mask);
  } else {
    static_assert(is_storable<Stored>, "joinery: this key type may hold padding or addresses; see is_storable");
    const auto offset = reinterpret_cast<const std::byte*>(&field) - static_cast<const std::byte*>(key);
    std::memset(mask + offset, 0xff, sizeof field);
  }
}

// A compiler need not copy the padding between a composite's fields, so it may hold anything.
template <class Format>
void clear_key_padding(const Layout& layout, std::byte* tuples) {
  if constexpr (!Format::key_leads) {
    const typename Format::Stored key{};
    std::array<std::byte, sizeof key> mask{};
    detail::mark_fields(key, &key, mask.data());
    if (std::find(mask.begin(), mask.end(), std::byte{0}) == mask.end()) return;
    Entries<Format>{layout.tuples}.for_each({layout.directory, layout.words()}, [&](std::uint64_t pointer) {
      for (std::size_t at = 0; at < mask.size(); ++at) tuples[offset_of(pointer) + Format::lead_size + at] &= mask[at];
    });
  }
}

// `place` gives the layout its addresses.
template <class Table, class Hasher, class Place>
Table open_table(std::span<const std::byte> bytes, const Options& options, std::string_view name, const Hasher& hasher,
                 const Place& place) {
  using Key = typename Table::key_type;
  using Format = typename Table::Format;
  Options own = checked(options);
  own.seed = Envelope::open<Key>(bytes, table_magic, hasher, Format::payload_size, name).seed;
  TableMemory memory;
  memory.layout = read_layout(bytes);
  place(memory, Sections(memory.layout));
  Table table(BuildContext<Format>{{hasher, own.seed}, own}, std::move(memory));
  check_structure<Key>(table.searched(), own.memory);
  return table;
}

}  // namespace detail

template <class Key, class Payload, class Hasher>
std::size_t stored_size(const UnchainedTable<Key, Payload, Hasher>& table) {
  return detail::Sections(table.searched().layout).end;
}

// Fills `bytes`, which are exactly stored_size(table) at any alignment. It does not allocate.
template <class Key, class Payload, class Hasher>
void store_table_into(const UnchainedTable<Key, Payload, Hasher>& table, std::span<std::byte> bytes,
                      std::string_view name = {}) {
  static_assert(is_storable<Payload>, "joinery: this payload may hold padding or addresses; see is_storable");
  using Table = UnchainedTable<Key, Payload, Hasher>;
  const auto& [layout, policy] = table.searched();
  const detail::Envelope envelope = detail::Envelope::of(detail::table_magic, policy, sizeof(Payload), name);
  const detail::Sections at(layout);
  detail::check_same_length(at.end, bytes.size(), "the stored table and the buffer for it");

  const auto write = [bytes](const void* part, std::size_t begin, std::size_t end) {
    if (begin != end) std::memcpy(&bytes[begin], part, end - begin);
  };
  detail::store(&bytes[sizeof envelope], detail::TableShape::of(layout));
  write(layout.directory, detail::Sections::directory, at.run_starts);
  write(layout.run_starts, at.run_starts, at.tuples);
  write(layout.tuples, at.tuples, at.heap);
  write(layout.heap, at.heap, at.end);
  detail::clear_key_padding<typename Table::Format>(layout, bytes.data() + at.tuples);
  envelope.seal(bytes);
}

// The same in memory from the table's resource.
template <class Key, class Payload, class Hasher>
Vector<std::byte> store_table(const UnchainedTable<Key, Payload, Hasher>& table, std::string_view name = {}) {
  Vector<std::byte> bytes(joinery::stored_size(table), table.options().memory);
  joinery::store_table_into(table, bytes, name);
  return bytes;
}

// A table that borrows the bytes, which must outlive it, its views and its cursors, and not change.
// It reads all of them to check them, and throws FormatError. The seed is theirs, not the options'.
template <class Table>
Table map_table(std::span<const std::byte> bytes, const Options& options = {}, std::string_view name = {},
                const detail::HasherOfTable<Table>& hasher = {}) {
  detail::require(reinterpret_cast<std::uintptr_t>(bytes.data()) % stored_alignment == 0,
                  "joinery: map_table() needs bytes that are aligned to 8; load_table() takes any");
  return detail::open_table<Table>(bytes, options, name, hasher, [bytes](auto& memory, const detail::Sections& at) {
    memory.layout.directory = reinterpret_cast<const std::uint64_t*>(bytes.data() + detail::Sections::directory);
    memory.layout.run_starts = reinterpret_cast<const std::uint32_t*>(bytes.data() + at.run_starts);
    memory.layout.tuples = bytes.data() + at.tuples;
    memory.layout.heap = bytes.data() + at.heap;
  });
}

// The same with a copy, in memory from the options' resource, of bytes at any alignment.
template <class Table>
Table load_table(std::span<const std::byte> bytes, const Options& options = {}, std::string_view name = {},
                 const detail::HasherOfTable<Table>& hasher = {}) {
  const auto copy = [&]<class T>(detail::Buffer<T>& buffer, std::size_t begin, std::size_t end) {
    buffer = detail::Buffer<T>((end - begin) / sizeof(T), options.memory);
    if (begin != end) std::memcpy(buffer.data(), &bytes[begin], end - begin);
  };
  return detail::open_table<Table>(bytes, options, name, hasher, [&](auto& memory, const detail::Sections& at) {
    copy(memory.directory, detail::Sections::directory, at.run_starts);
    copy(memory.run_starts, at.run_starts, at.tuples);
    copy(memory.tuples, at.tuples, at.heap);
    copy(memory.heap, at.heap, at.end);
    memory.point_layout_at_buffers();
  });
}

}  // namespace joinery
