// The KeySource of any column. It peels off chunks, selections and the engine's hashes, and reads what is under them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <joinery/core/column_adaptors.hpp>
#include <joinery/cpu/keys/chunks.hpp>
#include <joinery/cpu/keys/runtime_keys.hpp>
#include <joinery/cpu/keys/typed_keys.hpp>

namespace joinery::detail {

template <class Key>
concept RuntimeKey = std::same_as<WithoutHash<Key>, RowKey>;

template <class Key>
const WithoutHash<Key>& without_hash(const Key& key) {
  if constexpr (is_instance<Key, Prehashed>) {
    return key.key;
  } else {
    return key;
  }
}

template <class Key, class Hasher>
using KeysFor = std::conditional_t<RuntimeKey<Key>, RuntimeKeys, TypedKeys<Key, Hasher>>;

// Reader is TypedKeys or RuntimeKeys.
template <class Reader, Column Keys>
class ColumnSource final : public KeySource {
 public:
  explicit ColumnSource(const Keys& keys) : keys_(keys) {}

  const Keys& column() const { return keys_; }
  std::size_t size() const override { return keys_.size(); }
  void read(std::size_t first, KeyBatch& batch) const override { append(keys_, {first, batch.wanted()}, batch); }
  MissingFields read_fields(std::size_t position, KeyBatch& batch) const override {
    return append_fields(keys_, position, batch);
  }

  bool read_dictionary([[maybe_unused]] RowList rows, [[maybe_unused]] KeyBatch& entries,
                       [[maybe_unused]] std::uint32_t* indices) const override {
    if constexpr (std::same_as<Keys, RuntimeColumns>) {
      return Reader::append_dictionary(keys_, rows, entries, indices);
    } else if constexpr (std::same_as<Keys, ChunkedColumn<RuntimeColumns>>) {
      const auto& chunk = keys_.chunk_of(rows.base);
      return rows.base + rows.count <= chunk.end &&
             Reader::append_dictionary(chunk.keys, {rows.base - chunk.begin(), rows.count}, entries, indices);
    }
    return false;
  }

  bool read_packed([[maybe_unused]] std::size_t first, [[maybe_unused]] const Packing& packing,
                   [[maybe_unused]] KeyBatch& words) const override {
    if constexpr (std::same_as<Keys, RuntimeColumns>) return Reader::append_packed(keys_, first, packing, words);
    return false;
  }

  void to_row_ids([[maybe_unused]] std::uint32_t* positions, [[maybe_unused]] std::size_t count) const override {
    if constexpr (Selects<Keys>) {
      const Keys keys = keys_;
      for (std::size_t i = 0; i < count; ++i) positions[i] = id_of(keys, positions[i]);
    }
  }

 private:
  // The rows have been read, so they need no second check.
  template <Column Part>
  static std::uint32_t id_of(const Part& keys, std::size_t position) {
    if constexpr (is_instance<Part, SelectedColumn>) {
      return id_of(keys.base(), keys.rows()[position]);
    } else {
      return detail::row_id(keys, position);
    }
  }

  template <Column Part>
  static void append(const Part& keys, RowList rows, KeyBatch& batch) {
    Reader::append(keys, rows, batch);
  }

  template <Column Base>
  static void append(const SelectedColumn<Base>& keys, RowList rows, KeyBatch& batch) {
    const std::size_t piece = rows.list == nullptr ? rows.count : 1;
    for (std::size_t done = 0; done < rows.count; done += piece) {
      const std::uint32_t* const list = keys.rows() + rows[done];
      check_indices(list, piece, keys.base().size(), ColumnFault::selected_row);
      append(keys.base(), {0, piece, list}, batch);
    }
  }

  template <Column Base>
  static void append(const PrehashedColumn<Base>& keys, RowList rows, KeyBatch& batch) {
    if (batch.form.hash_source == HashSource::engine) {
      for (std::size_t i = 0; i < rows.count; ++i) {
        batch.hashes[batch.size + i] = from_engine_hash(keys.hashes()[rows[i]]);
      }
    }
    append(keys.base(), rows, batch);
  }

  template <Column Base>
  static void append(const ChunkedColumn<Base>& keys, RowList rows, KeyBatch& batch) {
    while (rows.count != 0) {
      const Chunk<Base>& chunk = keys.chunk_of(rows[0]);
      std::size_t count = rows.list == nullptr ? std::min(rows.count, chunk.end - rows.base) : 1;
      while (count < rows.count && rows[count] - chunk.begin() < chunk.keys.size()) ++count;
      append(chunk.keys, {rows.base - chunk.begin(), count, rows.list}, batch);
      rows = rows.without_first(count);
    }
  }

  template <Column Part>
  static MissingFields append_fields(const Part& keys, std::size_t row, KeyBatch& batch) {
    if constexpr (is_instance<Part, SelectedColumn> || is_instance<Part, PrehashedColumn>) {
      return append_fields(keys.base(), keys.base_row(row), batch);
    } else if constexpr (is_instance<Part, ChunkedColumn>) {
      const auto& chunk = keys.chunk_of(row);
      return append_fields(chunk.keys, row - chunk.begin(), batch);
    } else {
      return Reader::append_fields(keys, row, batch);
    }
  }

  Keys keys_;
};

}  // namespace joinery::detail
