// Reads a batch of a probe column, and gives each row its value in a table, or no_row.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include <joinery/cpu/table/search.hpp>

namespace joinery::detail {

inline void fill_no_row(std::uint32_t* rows, std::size_t count) { std::memset(rows, 0xff, count * sizeof no_row); }

struct SearchedTable {
  const Layout* layout;
  KeyForm form;
  const Options* options;
};

// For up to a batch of consecutive rows. Returns how many it has searched, which is fewer where records are long.
// `unmatchable` may be null.
using SearchColumn = std::size_t (*)(const SearchedTable& table, const KeySource& keys, RowList rows,
                                     std::uint32_t* values, RowSet* unmatchable);

template <Search search>
[[gnu::noinline]] std::size_t search_column(const SearchedTable& table, const KeySource& keys, RowList rows,
                                            std::uint32_t* values, RowSet* unmatchable) {
  KeyBatch batch(table.form, rows.count, table.options->memory);
  keys.read(rows.base, batch);
  if (unmatchable != nullptr) *unmatchable = batch.unmatchable;
  if (table.layout->kind == LayoutKind::empty) {
    fill_no_row(values, batch.size);
  } else {
    search(table.options->instruction_set, *table.layout, batch, values);
  }
  return batch.size;
}

// These two return whether they apply. Packing the columns directly is 1.6 times as fast as making records first.
[[gnu::noinline]] inline bool search_packed_columns(const SearchedTable& table, const KeySource& keys, RowList rows,
                                                    std::uint32_t* values) {
  if (!table.layout->has(Part::packing)) return false;
  const InstructionSet set = table.options->instruction_set;
  KeyBatch words(packed_form, rows.count, table.options->memory);
  if (!keys.read_packed(rows.base, {set, table.form.types, table.layout->packing()}, words)) return false;
  search_words<std::uint64_t, false>(set, *table.layout, words, values);
  return true;
}

// Searches each entry of a short dictionary once, which is 2 to 4 times as fast as searching each row.
[[gnu::noinline]] inline bool search_dictionary(const SearchedTable& table, const KeySource& keys, RowList rows,
                                                std::uint32_t* values) {
  KeyBatch entries(table.form, rows.count, table.options->memory);
  BatchArray<std::uint32_t> indices;
  if (!keys.read_dictionary(rows, entries, indices.data())) return false;
  BatchArray<std::uint32_t> entry_values;
  search_any_keys(table.options->instruction_set, *table.layout, entries, entry_values.data());
  entry_values[entries.size] = no_row;
  gather(entry_values.data(), indices.data(), rows.count, values);
  return true;
}

inline std::size_t search_runtime_columns(const SearchedTable& table, const KeySource& keys, RowList rows,
                                          std::uint32_t* values, RowSet* unmatchable) {
  if (unmatchable == nullptr && table.layout->kind != LayoutKind::empty) {
    if (search_packed_columns(table, keys, rows, values)) return rows.count;
    if (search_dictionary(table, keys, rows, values)) return rows.count;
  }
  return search_column<search_any_keys>(table, keys, rows, values, unmatchable);
}

}  // namespace joinery::detail
