// Run-time columns whose types differ, in every interface that takes them.
#include <array>
#include <cstdint>
#include <functional>
#include <pthread.h>
#include <string>
#include <string_view>
#include <vector>

#include <joinery/joinery.hpp>

#include "support/catch.hpp"
#include "support/key_patterns.hpp"

namespace joinery::test::cpu {
namespace {

using Rows = std::vector<std::uint32_t>;
using Fields = std::vector<AnyColumn>;
using Strings = std::vector<StringRef>;
using RowTable = UnchainedTable<RowKey>;

const std::vector<std::int32_t> narrow{-1, -2, 3};
const std::vector<std::int64_t> wide{4'294'967'295, 3, -1, -2, std::int64_t{1} << 40};

Strings strings_of(const std::vector<std::string_view>& texts) {
  return generate(texts.size(), [&](std::uint64_t i) { return StringRef{texts[i].data(), texts[i].size()}; });
}

template <class Keys>
Rows payloads_for(const RowTable& table, const Keys& keys) {
  Rows rows(20);
  Rows payloads(20);
  payloads.resize(table.probe(keys).next(rows, payloads));
  return payloads;
}

TEST_CASE("a table compares integers of two widths by value, in batches and one at a time") {
  const Fields narrow_key{any_column(narrow)};
  const Fields wide_key{any_column(wide)};
  const RowTable table(narrow_key);
  CHECK(payloads_for(table, wide_key) == Rows{2, 0, 1});
  CHECK(payloads_for(RowTable(wide_key), narrow_key) == Rows{2, 3, 1});
  for (std::size_t row = 0; row < wide.size(); ++row) {
    CHECK(table.contains(as_column(wide_key)[row]) == (row >= 1 && row <= 3));
  }
}

TEST_CASE("a builder and chunks widen their types to hold every batch") {
  const Fields narrow_key{any_column(narrow)};
  const Fields wide_key{any_column(wide)};
  RowTable::Builder builder;
  builder.add(narrow_key);
  builder.add(wide_key);
  Chunks<RuntimeColumns> chunks;
  chunks.add(narrow_key);
  chunks.add(wide_key);
  const Rows expected{3, 2, 4, 0, 5, 1, 6, 7};
  const RowTable built = std::move(builder).finish();
  CHECK(payloads_for(built, wide_key) == expected);
  CHECK(payloads_for(RowTable(chunks), wide_key) == expected);
}

TEST_CASE("a builder keeps its binary keys when a later batch has another width") {
  const auto first = generate(5000, [](std::uint64_t row) { return std::array{row, row}; });
  const std::string second(20, 'y');
  const Fields first_key{AnyColumn({ValueType::Kind::binary, true, 16}, first.data(), first.size())};
  const Fields second_key{AnyColumn({ValueType::Kind::binary, true, 20}, second.data(), 1)};
  RowTable::Builder builder;
  builder.add(first_key);
  builder.add(second_key);
  const RowTable built = std::move(builder).finish();
  CHECK(built.count_matches(first_key) == first.size());
}

TEST_CASE("chunks of ever finer units are held in one type") {
  const std::array<std::int64_t, 4> one_second{1, 1000, 1'000'000, 1'000'000'000};
  const auto keys = generate(4, [&](std::uint64_t i) {
    return Fields{AnyColumn({ValueType::Kind::timestamp, true, 8, static_cast<int>(3 * i)}, &one_second[i], 1)};
  });
  Chunks<RuntimeColumns> chunks;
  for (const Fields& key : keys) chunks.add(key);
  CHECK(join_size(JoinKind::inner, chunks, chunks) == 16);
}

TEST_CASE("a chunk of another type is refused wherever it lies among many") {
  const std::size_t odd_one = GENERATE(0U, 1U, 57U, 99U);
  const Strings texts = strings_of({"a"});
  const Fields number_key{any_column(narrow)};
  const Fields text_key{any_column(texts)};
  Chunks<RuntimeColumns> chunks;
  for (std::size_t i = 0; i < 100; ++i) chunks.add(i == odd_one ? text_key : number_key);
  CHECK_THROWS_AS(RowTable(number_key).count_matches(chunks), std::invalid_argument);
}

TEST_CASE("wide columns that are packed into a word match only within the build's bounds") {
  constexpr std::int64_t greatest = std::numeric_limits<std::int64_t>::max();
  const std::vector<std::int64_t> first{-5, 0, 900, 7};
  const std::vector<std::int64_t> second{1, 2, 3, 4};
  const RowTable table(Fields{any_column(first), any_column(second)});
  REQUIRE_THAT(table.explain(), ContainsSubstring("packed"));

  // The second to fourth rows would alias a key if their offsets were cut off or carried over.
  const std::vector<std::int64_t> probe_first{900, -5 + 1024, greatest - 4, -1, 0, 7};
  const std::vector<std::int64_t> probe_second{3, 1, 1, 6, 2, 4};
  const std::array<std::uint8_t, 1> fifth_is_null{0b10'1111};
  const Fields probe{any_column(probe_first), any_column(KeyColumn(probe_second, fifth_is_null.data()))};
  CHECK(payloads_for(table, probe) == Rows{2, 3});
  const Rows backwards{5, 4, 3, 2, 1, 0};
  CHECK(payloads_for(table, Fields{probe[0].through(backwards), probe[1].through(backwards)}) == Rows{3, 2});
}

TEST_CASE("a filter refuses the columns that a join would") {
  const Fields one{any_column(narrow)};
  const Fields two{any_column(narrow), any_column(narrow)};
  RuntimeFilter<RowKey> filter(FilterSize::for_keys(3));
  RuntimeFilter<RowKey> merged(FilterSize::for_keys(3));
  filter.add(one);
  merged.merge(filter);
  Rows rows(5);
  CHECK(merged.select(Fields{any_column(wide)}, rows) >= 3);
  CHECK_THROWS_WITH(merged.select(two, rows), ContainsSubstring("but 2 in the probe"));
  CHECK_THROWS_WITH(filter.add(two), ContainsSubstring("but 2 in later keys"));
}

template <class AnyTable>
concept ProbesBracedValues = requires(const AnyTable& table, int key) { table.probe({{key, key, key}}); };

TEST_CASE("a table neither narrows nor borrows what only stands for its keys") {
  enum Wide : std::int64_t { five = 5, beyond = (std::int64_t{1} << 32) + 5 };
  const std::vector<int> keys{5, 6};
  const UnchainedTable<int> table(keys);
  const std::int64_t number = beyond;
  CHECK(table.contains(five));
  CHECK_FALSE(table.contains(beyond));
  CHECK_FALSE(table.contains(std::cref(number)));
  CHECK(table.probe({keys.data(), 1}).count() == 1);
  STATIC_REQUIRE_FALSE(ProbesBracedValues<UnchainedTable<int>>);
}

TEST_CASE("a builder converts the strings and equal nulls that it has collected, when another column widens") {
  const Strings strings = strings_of({"a string too long to lie in its record", "b", "c", "d", "e"});
  const std::uint8_t validity = 0b11101;
  const auto key_of = [&](const auto& numbers) {
    return Fields{any_column(nulls_equal(KeyColumn(numbers, &validity))),
                  any_column(std::span(strings).first(numbers.size()))};
  };
  RowTable::Builder builder;
  builder.add(key_of(narrow));
  builder.add(key_of(wide));
  const RowTable built = std::move(builder).finish();
  CHECK(payloads_for(built, key_of(narrow)) == Rows{0, 1, 4, 2});
}

TEST_CASE("columns that have no common meaning are refused, whenever they meet") {
  const Strings strings = strings_of({"3"});
  const Fields numbers{any_column(narrow)};
  const Fields others = GENERATE_REF(Fields{any_column(strings)}, Fields{any_column(nulls_equal(narrow))},
                                     Fields{any_column(narrow), any_column(narrow)});
  CHECK_THROWS_AS(RowTable(numbers).count_matches(others), std::invalid_argument);
  CHECK_THROWS_AS(RowTable(numbers).contains(as_column(others)[0]), std::invalid_argument);
  RowTable::Builder builder;
  builder.add(numbers);
  CHECK_THROWS_WITH(builder.add(others), ContainsSubstring("a later batch"));
  const RowTable built = std::move(builder).finish();
  CHECK(built.count_matches(numbers) == 3);
}

TEST_CASE("a value that the build's type cannot hold is no against a value, and unknown against a null") {
  const std::vector<std::int32_t> firsts{7, 0};
  const std::vector<std::int32_t> seconds{1, 2};
  const std::uint8_t second_is_null = 0b01;
  const Fields build{any_column(KeyColumn(firsts, &second_is_null)), any_column(seconds)};
  const std::vector<std::int64_t> large(3, (std::int64_t{1} << 32) + 7);
  const std::vector<std::int64_t> others{1, 2, 0};
  const std::uint8_t third_is_null = 0b011;
  const Fields probe{any_column(large), any_column(KeyColumn(others, &third_is_null))};
  CHECK(join(JoinKind::mark, build, probe).marks == std::vector{Mark::no, Mark::unknown, Mark::unknown});

  const Fields without_nulls{any_column(firsts), any_column(seconds)};
  CHECK(join(JoinKind::mark, without_nulls, probe).marks == std::vector(3, Mark::no));
  CHECK(join(JoinKind::mark, std::span(without_nulls).first(1), std::span(probe).first(1)).marks ==
        std::vector(3, Mark::no));
}

TEST_CASE("equal nulls cost no record where the build has none, and a null then has no match") {
  const Bits keys = joined(unique_keys(1000), {0});
  const Bits zeros(2);
  const std::uint8_t second_is_null = 0b01;
  const Fields build{any_column(nulls_equal(keys))};
  const Fields probe{any_column(nulls_equal(KeyColumn(zeros, &second_is_null)))};
  CHECK_THAT(RowTable(build).explain(), ContainsSubstring("packed into words"));
  CHECK(join(JoinKind::mark, build, probe).marks == std::vector{Mark::yes, Mark::no});
}

TEST_CASE("a short dictionary or a constant gives the rows that its values would") {
  const Strings build = strings_of({"b", "a string too long to lie in its record", "b", ""});
  const Strings entries = strings_of({"", "absent", "b", "null", "a string too long to lie in its record"});
  const std::uint8_t entry_validity = 0b10111;
  const Rows indices = narrowed<std::uint32_t>(generate(5000, [](std::uint64_t row) { return scatter(row) % 5; }));
  const std::vector<std::uint8_t> row_validity(indices.size() / 8, GENERATE(as<std::uint8_t>{}, 0xff, 0x7f));
  const Strings values = generate(indices.size(), [&](std::uint64_t row) { return entries[indices[row]]; });
  std::vector<std::uint8_t> validity = row_validity;
  for (std::size_t row = 0; row < indices.size(); ++row) {
    validity[row / 8] &= static_cast<std::uint8_t>(~((indices[row] == 3 ? 1U : 0U) << row % 8));
  }

  const std::uint8_t last_is_null = 0b0111;
  Fields key{any_column(KeyColumn(build, &last_is_null))};
  Fields plain{any_column(KeyColumn(values, validity.data()))};
  Fields indexed{any_column(KeyColumn(entries, &entry_validity)).through(indices)};
  indexed[0].row_validity = {row_validity.data()};
  key[0].nulls_equal = plain[0].nulls_equal = indexed[0].nulls_equal = GENERATE(false, true);
  for (const JoinKind kind : {JoinKind::full, JoinKind::mark}) {
    const JoinRows rows = join(kind, key, indexed);
    const JoinRows expected = join(kind, key, plain);
    CHECK((rows.probe_rows == expected.probe_rows && rows.build_rows == expected.build_rows &&
           rows.marks == expected.marks));
  }
  Fields constant{any_column(build).repeated(3000)};
  constant[0].nulls_equal = key[0].nulls_equal;
  CHECK(join_size(JoinKind::inner, key, constant) == 6000);
}

TEST_CASE("the engine's hashes need not agree under two equal nulls") {
  const Strings keys = strings_of({"a", "b"});
  const std::uint8_t second_is_null = 0b01;
  const auto column = nulls_equal(KeyColumn(keys, &second_is_null));
  const Bits build_hashes{1, 2};
  const Bits probe_hashes{1, 3};
  CHECK(join_size(JoinKind::inner, with_hashes(column, build_hashes), with_hashes(column, probe_hashes)) == 2);
  const Fields fields{any_column(column)};
  CHECK(join_size(JoinKind::inner, with_hashes(fields, build_hashes), with_hashes(fields, probe_hashes)) == 2);
}

// The manual's figure is for optimised code. Sanitizers pad every array.
#if defined(JOINERY_TEST_IS_SANITIZED)
constexpr std::size_t stated_stack = std::size_t{1} << 20;
#else
constexpr std::size_t stated_stack = std::size_t{256} << 10;
#endif

TEST_CASE("the longest keys need no more than the stated stack") {
  const std::string longest(1024, 'a');
  const Strings strings = strings_of({longest, "b", "c"});
  const std::uint8_t validity = 0b101;
  std::vector<std::uint64_t> sizes;
  std::function<void()> joins = [&] {
    for (const Fields& key : {Fields(max_key_columns, any_column(KeyColumn(strings, &validity))),
                              Fields(2, any_column(KeyColumn(std::span(wide).subspan(1, 3), &validity)))}) {
      sizes.push_back(join(JoinKind::null_aware_anti, key, key, std::less<>()).size() +
                      join(JoinKind::full, key, key, std::less_equal<>()).size());
    }
  };
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stated_stack);
  const auto run = [](void* function) -> void* { return (*static_cast<std::function<void()>*>(function))(), nullptr; };
  REQUIRE(pthread_create(&thread, &attributes, run, &joins) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  CHECK(sizes == std::vector<std::uint64_t>{5, 5});
}

}  // namespace
}  // namespace joinery::test::cpu
