// Says in plain text what a table is like, and why.
#pragma once

#include <cstddef>
#include <string>

#include <joinery/cpu/table/search_lines.hpp>

namespace joinery::detail {

[[gnu::cold]] inline std::string explain_range(const Layout& layout) {
  const bool has_values = layout.has(Part::values);
  const char* const route =
      layout.has(Part::directory)
          ? (has_values ? "a rank from the directory, then a value"
                        : "a rank from the directory; the keys came in order")
          : (has_values ? "one load from an array of values" : "no load; the keys came in order, without gaps");
  return format("layout: by range, since the keys fill %.1f%% of a range of %u\nprobe: %s\n",
                100.0 * layout.keys / layout.range_size, layout.range_size, route);
}

[[gnu::cold]] inline std::string explain_hashed(const Layout& layout, const KeyForm& form) {
  const std::size_t lines = layout.bytes(Part::lines) / sizeof(Line);
  const bool is_compact = layout.kind == LayoutKind::compact;
  std::string text =
      format("layout: %s, since the keys fill no range; %zu lines %.0f%% full, %u slots, at most %u keys in one\n",
             is_compact ? "compact" : "home lines", lines,
             100.0 * layout.keys / static_cast<double>(lines * Line::tuples(form.has_records() ? 4 : form.word_bytes)),
             layout.slots, layout.statistics.longest_slot);
  const char* const source = layout.hash_source == HashSource::engine   ? "the engine's"
                             : layout.hash_source == HashSource::hasher ? "the hasher's"
                                                                        : "the library's";
  text += format(
      layout.retries == 0 ? "hash: %s\n" : "hash: %s, under a new seed, since the slots were crowded (retries: %u)\n",
      source, layout.retries);
  if (is_compact) return text + "probe: tags and pointer from the directory, then a line\n";
  text += format("probe: the home line, then the directory for %.1f%% of the keys",
                 100.0 * layout.statistics.overflowed_keys / layout.keys);
  const std::size_t sixteenths = tags_first_below_sixteenths(layout);
  return text +
         (sixteenths == 0 ? "\n" : format("; tags first where under %zu%% of a batch hits\n", 100 * sixteenths / 16));
}

[[gnu::cold]] inline std::string explain(const Layout& layout, const KeyForm& form) {
  if (layout.kind == LayoutKind::empty) return "layout: empty\n";
  std::size_t bytes = 0;
  for (const std::size_t part : layout.part_bytes) bytes += part;
  std::string text =
      format("rows: %u, with %u distinct keys as %s of %zu bytes; longest run %u\n", layout.rows, layout.keys,
             form.has_records() ? "records" : "words", form.has_records() ? form.record.key_bytes() : form.word_bytes,
             std::max(layout.statistics.longest_run, 1U));
  if (layout.has(Part::packing)) text += "keys: packed into words, since their values are narrow\n";
  text +=
      layout.kind == LayoutKind::by_range ? explain_range(layout) : explain_hashed(layout, layout.mapped_form(form));
  return text + format("bytes: %zu, or %.1f a row%s\n", bytes, static_cast<double>(bytes) / layout.rows,
                       layout.has_payload_array != 0 ? "; payloads are kept apart" : "");
}

}  // namespace joinery::detail
