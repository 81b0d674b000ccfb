// The streamed build of the CPU table, a table's life, and the arguments that it refuses.
#include <cstdint>
#include <future>
#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "cpu/table_check.hpp"
#include "support/watched_resource.hpp"

namespace joinery::test::cpu {
namespace {

using NarrowTable = UnchainedTable<std::uint32_t>;
using Keys = std::vector<std::uint32_t>;
using NarrowOracle = TableOracle<std::uint32_t, std::uint32_t>;

static_assert(JoinTable<NarrowTable> && TableBuilder<NarrowTable::Builder>);
static_assert(std::is_trivially_copyable_v<NarrowTable::View> && std::is_nothrow_move_constructible_v<NarrowTable>);

// The last two start as one layout's keys and end as the other's.
std::vector<Bits> streams() {
  return {unique_keys(300),
          unique_keys(partitioned),
          repeated_keys(partitioned, 9),
          hot_key(partitioned, 55),
          sequence(partitioned, 0, 3, 2),
          shuffled(sequence(2 * partitioned, 0, 2)),
          joined(sequence(partitioned), unique_keys(2000)),
          joined(unique_keys(partitioned), sequence(2000))};
}

void check_table(const NarrowTable& table, const Bits& keys, Order order = Order::input) {
  NarrowOracle(narrowed<std::uint32_t>(keys), row_numbers(keys.size()), order)
      .check(table, narrowed<std::uint32_t>(thorough_probe(keys)));
}

// Calls add(batch, its first row) for batches of many sizes, 0 and 1 among them, from row `first` on.
template <class Key, class Add>
void in_batches(const std::vector<Key>& keys, std::size_t first, std::size_t end, const Add& add) {
  for (std::size_t rows = 0; first < end; first += rows, rows = (3 * rows + 1) % 5000) {
    add(std::span(keys).subspan(first, std::min(rows, end - first)), first);
  }
}

TEST_CASE("a sorted column keeps its layout when collectors share its scan, and repeats keep their order") {
  const bool has_repeat = GENERATE(false, true);
  constexpr std::size_t batch = 500;
  auto keys = generate(8 * batch, [](std::uint64_t row) { return static_cast<std::uint32_t>(row); });
  if (has_repeat) keys[2 * batch] = keys[2 * batch - 1];
  NarrowTable::Builder builder;
  const std::array collectors{builder.collector(), builder.collector()};
  for (const std::size_t index : {2U, 0U, 4U, 1U, 3U, 7U, 6U, 5U}) {
    collectors[index % 2].add(std::span(keys).subspan(index * batch, batch), RowNumbers{index * batch});
  }
  const NarrowTable table = std::move(builder).finish();
  std::vector<std::uint32_t> rows;
  table.for_each_match(keys[2 * batch], [&](std::uint32_t row) { rows.push_back(row); });
  CHECK(rows == (has_repeat ? std::vector<std::uint32_t>{1000, 999} : std::vector<std::uint32_t>{1000}));
  if (!has_repeat) CHECK_THAT(table.explain(), ContainsSubstring("no load"));
}

TEST_CASE("batches make the table that the whole column does", "[builder]") {
  for (const Bits& bits : streams()) {
    CAPTURE(bits.size(), bits.back());
    const Keys keys = narrowed<std::uint32_t>(bits);
    NarrowTable::Builder builder;
    in_batches(keys, 0, keys.size(), [&](auto batch, std::size_t) { builder.add(batch); });
    CHECK(builder.size() == keys.size());
    check_table(std::move(builder).finish(), bits);
  }
}

template <class Builder, class Key>
void collect_on_threads(Builder& builder, const std::vector<Key>& keys) {
  // The shares differ widely, and one is empty.
  const std::size_t ends[] = {0, keys.size() * 19 / 20, keys.size() * 19 / 20, keys.size() - 1, keys.size()};
  std::vector<std::future<void>> workers;
  for (std::size_t i = 1; i < std::size(ends); ++i) {
    workers.push_back(std::async(std::launch::async, [&, i] {
      const auto collector = builder.collector();
      in_batches(keys, ends[i - 1], ends[i],
                 [&](auto batch, std::size_t first) { collector.add(batch, RowNumbers{first}); });
    }));
  }
  for (auto& worker : workers) worker.get();
}

TEST_CASE("collectors on several threads make one table", "[builder][threads]") {
  ThreadPool pool(3);
  for (const Bits& bits : streams()) {
    CAPTURE(bits.size(), bits.back());
    NarrowTable::Builder builder({.executor = &pool});
    collect_on_threads(builder, narrowed<std::uint32_t>(bits));
    builder.count();
    builder.scan();
    builder.scatter();
    check_table(std::move(builder).finish(), bits, Order::any);
  }
}

TEST_CASE("rows added after any phase are in the table", "[builder]") {
  const auto phase =
      GENERATE(&NarrowTable::Builder::count, &NarrowTable::Builder::scan, &NarrowTable::Builder::scatter);
  const Bits bits = GENERATE(unique_keys(partitioned), sequence(3000));
  const Keys keys = narrowed<std::uint32_t>(bits);
  NarrowTable::Builder builder;
  builder.add(std::span(keys).first(2000));
  (builder.*phase)();
  (builder.*phase)();
  builder.add(std::span(keys).subspan(2000));
  check_table(std::move(builder).finish(), bits);
}

// Repeats a call with its first allocation refused, then its second, and so on until it succeeds.
template <class Call, class CheckUnchanged>
std::size_t repeat_until_granted(WatchedResource& memory, const Call& call, const CheckUnchanged& check_unchanged) {
  for (std::size_t granted = 0;; ++granted) {
    memory.refuse_after(granted);
    try {
      call();
      memory.grant_all();
      return granted;
    } catch (const AllocationError&) {
      check_unchanged();
    }
  }
}

TEST_CASE("a refused allocation loses no row and adds none, and the call can be repeated", "[builder][threads]") {
  const Bits bits = GENERATE(hot_key(partitioned, 20), sequence(2 * partitioned, 0, 3, 2));
  const Keys keys = narrowed<std::uint32_t>(bits);
  ThreadPool pool(2);
  WatchedResource memory;
  {
    NarrowTable::Builder builder({.memory = &memory, .executor = &pool});
    std::size_t refusals = 0;
    in_batches(keys, 0, keys.size(), [&](auto batch, std::size_t first) {
      refusals += repeat_until_granted(memory, [&] { builder.add(batch); }, [&] { REQUIRE(builder.size() == first); });
    });
    CHECK(refusals > 5);
    const auto finish = [&] { check_table(std::move(builder).finish(), bits); };
    CHECK(repeat_until_granted(memory, finish, [&] { REQUIRE(builder.size() == keys.size()); }) > 3);
  }
  CHECK(memory.held == 0);
}

TEST_CASE("null rows are numbered, and not stored", "[builder]") {
  const Keys keys{4, 5, 6};
  const std::vector<std::uint8_t> validity{0b101};
  NarrowTable::Builder builder;
  builder.add(KeyColumn(keys, validity.data()));
  builder.add(KeyColumn(keys, validity.data(), 3));
  builder.add(keys);
  NarrowOracle({4, 6, 4, 5, 6}, {0, 2, 6, 7, 8}, Order::input).check(std::move(builder).finish(), keys);
}

// Short and long, so that some lie in their tuples and some in the heap.
std::vector<std::string> as_strings(const Bits& keys) {
  return generate(keys.size(), [&](std::uint64_t row) {
    return std::string(keys[row] % 11, '-') + std::to_string(keys[row] >> 30);
  });
}

TEST_CASE("a table copies its strings, from a column and from collectors", "[builder][threads]") {
  const Bits bits =
      GENERATE(unique_keys(partitioned), repeated_keys(partitioned, 20'000), repeated_keys(partitioned, 50));
  const std::vector<std::string> probe = as_strings(thorough_probe(bits));
  const TableOracle<std::string, std::uint32_t> oracle(as_strings(bits), row_numbers(bits.size()), Order::any);
  ThreadPool pool(3);
  WatchedResource memory;
  const UnchainedTable<std::string> whole(as_strings(bits), {.memory = &memory, .executor = &pool});
  CHECK(whole.memory_bytes() == memory.held);
  oracle.check(whole, probe);

  UnchainedTable<std::string>::Builder builder({.executor = &pool});
  collect_on_threads(builder, as_strings(bits));
  const auto streamed = std::move(builder).finish();
  oracle.check(streamed, probe);
}

void check_empty(const NarrowTable& table) {
  const Keys probe{0, 1, 2};
  CHECK(table.size() + table.memory_bytes() + table.count(0) + table.count_matches(probe) == 0);
  CHECK_FALSE(table.may_contain(0));
  Keys rows(1);
  auto cursor = table.probe(probe);
  CHECK(cursor.next(rows, rows) == 0);
  CHECK(cursor.done());
}

TEST_CASE("a table without rows holds no memory and finds nothing", "[table]") {
  const std::vector<std::uint8_t> all_null{0};
  check_empty(NarrowTable(Keys{}));
  const Keys keys{0, 1};
  check_empty(NarrowTable(KeyColumn(keys, all_null.data())));
  check_empty(NarrowTable::Builder().finish());
}

TEST_CASE("views and cursors outlive a move of their table, which leaves it empty", "[table]") {
  const Bits bits = GENERATE(unique_keys(100), sequence(100));
  const Keys keys = narrowed<std::uint32_t>(bits);
  WatchedResource first_memory;
  WatchedResource last_memory;
  NarrowTable first(keys, {.memory = &first_memory, .seed = 5});
  const NarrowTable::View view = first.view();
  auto cursor = first.probe(keys);

  NarrowTable second(std::move(first));
  NarrowTable last(Keys{1, 2, 3}, {.memory = &last_memory});
  last = std::move(second);
  check_empty(first);   // NOLINT(bugprone-use-after-move)
  check_empty(second);  // NOLINT(bugprone-use-after-move)
  CHECK(last_memory.held == 0);
  check_table(last, bits);
  CHECK(view.contains(keys[42]));
  Keys rows(200);
  Keys payloads(200);
  CHECK(cursor.next(rows, payloads) == keys.size());
}

TEST_CASE("a collector outlives a move of its builder", "[builder]") {
  NarrowTable::Builder first;
  const auto collector = first.collector();
  NarrowTable::Builder second(std::move(first));
  collector.add(Keys{8, 9}, Keys{0, 1});
  check_table(std::move(second).finish(), {8, 9});
  CHECK_THROWS_WITH(first.count(), ContainsSubstring("moved from"));      // NOLINT(bugprone-use-after-move)
  CHECK_THROWS_WITH(second.add(Keys{1}), ContainsSubstring("finished"));  // NOLINT(bugprone-use-after-move)
}

TEST_CASE("a collector throws once its builder is finished", "[builder]") {
  NarrowTable::Builder builder;
  const auto collector = builder.collector();
  check_empty(std::move(builder).finish());
  CHECK_THROWS_WITH(collector.add(Keys{8}, Keys{0}), ContainsSubstring("builder is finished"));
}

TEST_CASE("a key's rows keep the order in which they were added, whichever collector took them", "[builder]") {
  NarrowTable::Builder builder;
  const std::vector collectors{builder.collector(), builder.collector()};
  for (std::uint32_t row = 0; row < 7; ++row) collectors[row % 3 % 2].add(Keys{5}, Keys{row});
  check_table(std::move(builder).finish(), Bits(7, 5));
}

TEST_CASE("selected rows keep their ids", "[builder]") {
  const Keys keys{4, 5, 6, 7};
  const Keys rows{3, 2};
  NarrowOracle({7, 6}, {3, 2}).check(NarrowTable(joinery::select(keys, rows)), keys);
  NarrowTable::Builder builder;
  builder.add(joinery::select(keys, rows));
  builder.add(joinery::select(keys, rows));
  NarrowOracle({7, 6, 7, 6}, {3, 2, 7, 6}).check(std::move(builder).finish(), keys);
}

TEST_CASE("any number of threads probe one table", "[table][threads]") {
  const Keys keys = narrowed<std::uint32_t>(sequence(3000, 0, 1'000'003, 3));
  const NarrowTable table(keys);
  const auto count = [&] { return table.count_matches(keys); };
  auto other = std::async(std::launch::async, count);
  CHECK(count() == 9000);
  CHECK(other.get() == 9000);
}

// More rows than a row id can name, in no memory.
struct Endless {
  using key_type = std::uint32_t;
  static std::size_t size() { return max_rows + 1; }
  static bool may_have_nulls() { return false; }
  static bool is_null(std::size_t /*row*/) { return false; }
  std::uint32_t operator[](std::size_t /*row*/) const { return 0; }
};

TEST_CASE("a table refuses bad arguments, and names the cause", "[table]") {
  const Keys keys{1, 2, 3};
  const NarrowTable table(keys);
  NarrowTable::Builder builder;
  Keys one(1);
  const Keys past_the_end{3};
  CHECK_THROWS_WITH(NarrowTable(keys, one), ContainsSubstring("the keys and the payloads differ in length: 3 and 1"));
  CHECK_THROWS_AS(builder.add(keys, one), std::invalid_argument);
  CHECK_THROWS_WITH(NarrowTable(keys, {.memory = nullptr}), ContainsSubstring("Options::memory is null"));
  CHECK_THROWS_WITH(NarrowTable::Builder({.memory = nullptr}), ContainsSubstring("Options::memory is null"));
  CHECK_THROWS_WITH(table.probe(keys).next({}, one), ContainsSubstring("an output buffer is empty"));
  CHECK_THROWS_WITH(table.probe(keys).next(one, {}), ContainsSubstring("an output buffer is empty"));
  CHECK_THROWS_WITH(NarrowTable(Endless{}), ContainsSubstring("too many build rows: 4294967296"));
  CHECK_THROWS_AS(builder.add(Endless{}), std::length_error);
  CHECK_THROWS_WITH(table.probe(Endless{}), ContainsSubstring("too many probe rows: 4294967296"));
  CHECK_THROWS_AS(table.count_matches(Endless{}), std::length_error);
  CHECK_THROWS_WITH(builder.collector().add(keys, RowNumbers{max_rows - 1}),
                    ContainsSubstring("do not fit the payload"));
  CHECK_THROWS_WITH(table.count_matches(joinery::select(keys, past_the_end)),
                    ContainsSubstring("past the end of its column"));
  CHECK(builder.size() == 0);
}

}  // namespace
}  // namespace joinery::test::cpu
