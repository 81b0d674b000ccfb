// Storing and loading, and what the loader says of bytes that are foreign, damaged or malformed.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "support/catch.hpp"
#include "support/stored_samples.hpp"
#include "support/watched_resource.hpp"

namespace joinery::test::stored {
namespace {

using detail::Part;
using detail::TableHeader;
using IntegerTable = Integers::Table;
using StringTable = Strings::Table;

// A sample's bytes, to damage in one chosen way behind a right checksum.
template <class Form>
struct Forgery {
  Bytes bytes;
  detail::Layout layout = detail::read_table(bytes, nullptr).layout;

  explicit Forgery(const Sample<Form>& sample) : bytes(sample.table_bytes()) {}

  std::size_t at(Part part, std::size_t offset = 0) const {
    return static_cast<std::size_t>(layout.get(part) - bytes.data()) + offset;
  }

  template <class T>
  std::string error_with(std::size_t offset, T value) const {
    Bytes changed = bytes;
    detail::store(&changed[offset], value);
    repair_checksum(changed);
    try {
      load_table<typename Form::Table>(changed, {}, Form::name);
    } catch (const FormatError& error) {
      return error.what();
    }
    return "no error";
  }

  // The first line that has at least two keys of 8 bytes, and a free place.
  std::size_t busy_line() const {
    std::size_t line = 0;
    while (layout.lines()[line].cells[11] >= detail::overflowed || layout.lines()[line].cells[14] != no_row) ++line;
    return line;
  }
};

TEST_CASE("a stored table of each layout joins as the built one does", "[stored]") {
  for_each_sample([]<class Form>(const Sample<Form>& sample) {
    using Table = typename Form::Table;
    INFO(sample.name);
    const Bytes bytes = sample.table_bytes();
    const auto mapped = map_table<Table>(bytes, {}, Form::name);
    CHECK(sample.probed_pairs(mapped) == sample.expected_pairs());
    CHECK(mapped.memory_bytes() == 0);
    CHECK(mapped.options().seed == 42);

    Bytes shifted(stored_size(mapped) + 1);
    const std::span<std::byte> unaligned = std::span(shifted).subspan(1);
    store_table_into(mapped, unaligned, Form::name);
    CHECK_THROWS_WITH(map_table<Table>(unaligned), ContainsSubstring("aligned"));
    CHECK_THROWS_WITH(store_table_into(mapped, shifted, Form::name), ContainsSubstring("differ in length"));
    const auto loaded = load_table<Table>(unaligned, {}, Form::name);
    std::fill(shifted.begin(), shifted.end(), std::byte{0});
    CHECK(sample.probed_pairs(loaded) == sample.expected_pairs());
    CHECK(std::ranges::equal(store_table(loaded, Form::name), bytes));

    WatchedResource dirty;
    CHECK((Sample<Form>{"", sample.ids, {.memory = &dirty, .seed = 42}}.table_bytes() == bytes));
  });
}

template <class Table>
void check_round_trip(const std::vector<typename Table::key_type>& keys, bool is_compact = false) {
  WatchedResource dirty;
  ThreadPool pool(3);
  const auto bytes = store_table(Table(keys, {.memory = &dirty, .executor = &pool, .compact = is_compact}));
  const Table built(keys, {.compact = is_compact});
  CHECK((bytes == store_table(built)));
  const Table table = map_table<Table>(bytes);
  std::vector<std::uint64_t> counts(2);
  pool.run(2, [&](std::size_t task) { counts[task] = table.count_matches(keys); });
  CHECK(counts == std::vector(2, built.count_matches(keys)));
}

TEST_CASE("large tables load, and their bytes owe nothing to the memory or the workers that built them",
          "[stored][threads]") {
  const Ids ids = cycle(70'000, GENERATE(70'000, 50'000, 9'000, 50));
  check_round_trip<IntegerTable>(keys_of(ids, sparse));
  check_round_trip<IntegerTable>(keys_of(ids, sparse), true);
  check_round_trip<IntegerTable>(keys_of(ids, [](std::int64_t id) { return id * 7 % 70'001 * 3; }));
  check_round_trip<StringTable>(keys_of(ids, text));
}

TEST_CASE("a table of only null rows can be stored", "[stored]") {
  const Ids keys(8);
  const std::uint8_t none_valid = 0;
  const auto table = load_table<IntegerTable>(store_table(IntegerTable(KeyColumn(keys, &none_valid))));
  CHECK(table.size() + table.count_matches(keys) == 0);
}

TEST_CASE("a stored table of run-time columns knows their types", "[stored]") {
  const auto table = load_table<RuntimeInteger::Table>(Sample<RuntimeInteger>{"", {5, 6}}.table_bytes(), {}, "int32");
  const Ids wider{sparse(5), sparse(6) + (std::int64_t{1} << 32)};
  const std::vector<StringRef> strings{{"5", 1}};
  CHECK(table.count_matches(std::vector{any_column(wider)}) == 1);
  CHECK_THROWS_WITH(table.count_matches(std::vector{any_column(strings)}), ContainsSubstring("int32"));
}

TEST_CASE("loading takes its memory from the caller, and leaks none if refused", "[stored]") {
  const Bytes bytes = strings().table_bytes();
  for (std::size_t allowed = 0;; ++allowed) {
    WatchedResource memory;
    memory.refuse_after(allowed);
    try {
      const auto table = load_table<StringTable>(bytes, {.memory = &memory});
      CHECK(allowed >= 3);
      CHECK(memory.held == table.memory_bytes());
      break;
    } catch (const AllocationError&) {
      CHECK(memory.held == 0);
    }
  }
}

TEST_CASE("a hasher of one's own needs a name, and must hash as it did", "[stored]") {
  using Table = MixedUnderOwnHasher::Table;
  const Bytes bytes = Sample<MixedUnderOwnHasher>{"", cycle(20, 15)}.table_bytes();
  CHECK_THROWS_WITH(store_table(map_table<Table>(bytes, {}, "mixed 1")), ContainsSubstring("need a name"));
  CHECK_THROWS_WITH(map_table<Table>(bytes, {}, "mixed 2"), ContainsSubstring(R"(is "mixed 1", not "mixed 2")"));
  CHECK_THROWS_WITH(map_table<Table>(bytes, {}, "mixed 1", {8}), ContainsSubstring("does not have the hash"));
}

TEST_CASE("a packed key is spelled out again for its hasher", "[stored]") {
  using Key = std::tuple<std::int8_t, bool, float, std::pair<Int128, std::uint16_t>>;
  const Key key{-3, true, 1.5F, {-Int128{9}, 65'535}};
  CHECK((detail::spell_as<Key>(KeyPolicy<Key>::normalize(key)) == key));
}

TEST_CASE("foreign bytes get an error that says what they are", "[stored]") {
  const Bytes bytes = hashed_unique().table_bytes();
  CHECK_THROWS_WITH(load_table<StringTable>(bytes), ContainsSubstring(R"(key type is "int64", not "string")"));
  CHECK_THROWS_WITH(load_table<UnchainedTable<std::uint64_t>>(bytes), ContainsSubstring(R"("int64", not "uint64")"));
  CHECK_THROWS_WITH((load_table<UnchainedTable<std::int64_t, double>>(bytes)), ContainsSubstring("size is 4, not 8"));
  CHECK_THROWS_WITH((load_table<UnchainedTable<std::int64_t, std::uint32_t, Crc32cHasher>>(bytes)),
                    ContainsSubstring(R"(hasher is "default", not "crc32c")"));
  CHECK_THROWS_WITH(load_table<IntegerTable>(hashed_unique().filter_bytes()), ContainsSubstring("not a stored table"));

  const Forgery forgery(hashed_unique());
  CHECK_THAT(forgery.error_with(offsetof(detail::Envelope, version), 3U),
             ContainsSubstring("version is 3, not 1 to 2"));
  CHECK_THAT(forgery.error_with(offsetof(detail::Envelope, seed), 43U), ContainsSubstring("other hashes"));
}

TEST_CASE("every truncation, extension and damaged byte is refused", "[stored]") {
  Bytes bytes = strings().table_bytes();
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    REQUIRE_THROWS_WITH(load_table<StringTable>(std::span(bytes).first(size)), ContainsSubstring("truncated"));
  }
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    bytes[at] ^= std::byte{1} << at % 8;
    REQUIRE_THROWS_AS(map_table<StringTable>(bytes), FormatError);
    bytes[at] ^= std::byte{1} << at % 8;
  }
  bytes.emplace_back();
  CHECK_THROWS_WITH(load_table<StringTable>(bytes), ContainsSubstring("too long"));
}

TEST_CASE("behind a right checksum, a changed byte is refused, or every way to probe gives the same", "[stored]") {
  for_each_sample([]<class Form>(const Sample<Form>& sample) {
    const Bytes original = sample.table_bytes();
    for (std::size_t at = sizeof(detail::Envelope); at < original.size();
         at += at < detail::Sections::header_bytes ? 1 : 3) {
      Bytes bytes = original;
      bytes[at] ^= std::byte{1} << at / 8 % 8;
      repair_checksum(bytes);
      INFO(sample.name << ", byte " << at);
      try {
        const auto table = map_table<typename Form::Table>(bytes, {}, Form::name);
        const bool agree = sample.probed_pairs(table) == sample.looked_up_pairs(table);
        REQUIRE(agree);
      } catch (const FormatError&) {
        continue;
      } catch (const std::invalid_argument& error) {  // a run-time column's type has become another
        REQUIRE_THAT(error.what(), ContainsSubstring("key column"));
      }
    }
  });
}

TEST_CASE("a malformed header is named", "[stored]") {
  const Forgery table(hashed_unique());
  const auto error = [&](std::size_t field, auto value) {
    return table.error_with(sizeof(detail::Envelope) + field, value);
  };
  CHECK_THAT(error(offsetof(TableHeader, kind), 4U), ContainsSubstring("layout is unknown"));
  CHECK_THAT(error(offsetof(TableHeader, hash_source), 0U), ContainsSubstring("source of the hashes"));
  CHECK_THAT(error(offsetof(TableHeader, slots), 32U), ContainsSubstring("number of slots"));
  CHECK_THAT(error(offsetof(TableHeader, tag_slots), 1U), ContainsSubstring("number of tags"));
  CHECK_THAT(error(offsetof(TableHeader, first_run), 5U), ContainsSubstring("out of range"));
  CHECK_THAT(error(offsetof(TableHeader, rows), 25U), ContainsSubstring("than stated"));
  CHECK_THAT(error(offsetof(TableHeader, part_bytes), ~std::uint64_t{0}), ContainsSubstring("do not add up"));
}

TEST_CASE("malformed slots and lines are named", "[stored]") {
  const Forgery table(hashed_unique());
  const std::size_t index = table.busy_line();
  const std::size_t word = table.at(Part::directory, 8 * index);
  const auto cell = [&](std::size_t i) { return table.at(Part::lines, sizeof(detail::Line) * index + 4 * i); };
  CHECK_THAT(table.error_with(word, std::uint16_t{0}), ContainsSubstring("tags lack"));
  CHECK_THAT(table.error_with(word + 8, detail::directory_entry(1 << 20)), ContainsSubstring("descend"));
  CHECK_THAT(table.error_with(cell(0), 12'345U), ContainsSubstring("another slot"));
  CHECK_THAT(table.error_with(cell(4), 1U), ContainsSubstring("a free place"));
  CHECK_THAT(table.error_with(cell(15), 0U), ContainsSubstring("what it lacks"));

  detail::Line twice = table.layout.lines()[index];
  detail::Line::put(twice.cells + 1, twice.word<std::uint64_t>(0), 1);
  CHECK_THAT(table.error_with(cell(0), twice), ContainsSubstring("stored twice"));
}

TEST_CASE("malformed ranks, runs and strings are named", "[stored]") {
  const Forgery range(range_with_ranks());
  const std::size_t last = range.at(Part::directory, range.layout.bytes(Part::directory) - 8);
  CHECK_THAT(range.error_with(range.at(Part::directory, 8 + 2), 99U), ContainsSubstring("rank"));
  CHECK_THAT(range.error_with(last, std::uint16_t{0x8000}), ContainsSubstring("outside the range"));
  CHECK_THAT(range.error_with(range.at(Part::run_starts, 4), 0U), ContainsSubstring("do not ascend"));
  CHECK_THAT(range.error_with(range.at(Part::values), 1000U), ContainsSubstring("names no run"));

  const Forgery string(Sample<Strings>{"one", {4}});
  CHECK_THAT(string.error_with(string.at(Part::records), 99U), ContainsSubstring("heap"));
  CHECK_THAT(string.error_with(string.at(Part::records, 8), ~std::uint64_t{0}), ContainsSubstring("heap"));
  CHECK_THAT(string.error_with(string.at(Part::heap), 't'), ContainsSubstring("does not have the hash"));
}

}  // namespace
}  // namespace joinery::test::stored
