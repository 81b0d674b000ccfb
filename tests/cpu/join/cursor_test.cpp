// Things that programs plausibly do with the CPU's interfaces.
#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
#include <span>
#include <thread>
#include <type_traits>
#include <vector>

#include <joinery/joinery.hpp>

#include "cpu/table_check.hpp"
#include "support/watched_resource.hpp"

namespace joinery::test::cpu {
namespace {

using Table = UnchainedTable<std::uint64_t>;
using Rows = std::vector<std::uint32_t>;

struct Price {
  float amount;
  std::int32_t currency;
};
static_assert(JoinTable<UnchainedTable<std::uint64_t, Price>>);

// The rows that a cursor gives, and the calls that it takes.
struct Drained {
  std::size_t rows = 0;
  std::size_t calls = 0;
};

Drained drain(auto& cursor) {
  Rows probe_rows(1 << 16);
  Rows build_rows(1 << 16);
  Drained drained;
  for (; !cursor.done(); ++drained.calls) drained.rows += cursor.next(probe_rows, build_rows);
  return drained;
}

TEST_CASE("a result compares with a std::vector, and copies into one") {
  const JoinRows rows = join(JoinKind::inner, Bits{5, 7}, Bits{9, 7});
  const Rows copy = rows.probe_rows;
  CHECK(copy == Rows{1});
  CHECK(rows.build_rows == Rows{1});
  CHECK(Rows{0} != rows.build_rows);
  CHECK(rows.build_rows == rows.probe_rows);
}

TEST_CASE("a cursor keeps a temporary vector of keys alive") {
  const Bits build{1, 2, 3};
  const Table table(build);
  const JoinOperator semi(JoinKind::left_semi, build);
  auto pairs = table.probe(Bits(1000, 2));
  auto rows = semi.probe(Bits(1000, 3));
  const std::vector<Bits> reusing_freed_memory(4, Bits(1000, 9));
  CHECK(drain(pairs).rows == 1000);
  CHECK(drain(rows).rows == 1000);
}

TEST_CASE("an add after count() that moves the collected rows, but adds none, starts the phases anew") {
  const std::vector<double> nulls(10'000);
  const std::vector<std::uint8_t> none_valid(nulls.size() / 8);
  UnchainedTable<double>::Builder builder;
  std::vector<double> values(60'000);
  std::iota(values.begin(), values.end(), 0.5);
  builder.add(values);
  builder.count();
  builder.add(KeyColumn(nulls, none_valid.data()));
  const auto table = std::move(builder).finish();
  CHECK(table.size() == values.size());
  CHECK(table.count_matches(values) == values.size());
}

TEST_CASE("a semi join with a residual takes one candidate of a long run if that passes") {
  const JoinOperator semi(JoinKind::left_semi, Bits(200'000, 4));
  const Bits probe(10'240, 4);
  auto cursor = semi.probe(probe, [](std::uint32_t, std::uint32_t) { return true; });
  const Drained drained = drain(cursor);
  CHECK(drained.rows == probe.size());
  CHECK(drained.calls == 1);
}

TEST_CASE("a long run is marked over several calls") {
  const JoinOperator semi(JoinKind::right_semi, Bits(300'000, 4));
  CHECK(semi.probe(Bits{4, 4}).count() == 0);
  BuildRowCursor cursor = semi.finish();
  const Drained drained = drain(cursor);
  CHECK(drained.rows == 300'000);
  CHECK(drained.calls >= 2 * drained.rows / detail::work_per_call);
}

TEST_CASE("a cursor keeps a temporary table or operator alive, and map_table() a temporary's bytes") {
  const Bits keys = unique_keys(1000);
  auto pairs = Table(keys).probe(keys);
  auto rows = JoinOperator(JoinKind::left_semi, keys).probe(keys);
  const Table mapped = map_table<Table>(store_table(Table(keys)));
  const std::vector<Bits> reusing_freed_memory(4, Bits(5000, 9));
  CHECK(drain(pairs).rows + drain(rows).rows + mapped.count_matches(keys) == 3000);
}

TEST_CASE("a cursor may be moved or copied, before its first call and after it") {
  const Bits keys = sequence(6000, 0, 1, 2);
  const JoinOperator inner(JoinKind::inner, keys);
  std::optional<decltype(inner.probe(keys))> kept;
  kept.emplace(inner.probe(keys));
  Rows five(5);
  CHECK(kept->next(five, five) == 5);
  auto copy = *kept;
  CHECK(drain(copy).rows == 11'995);
  CHECK(kept->count() == 11'995);
}

TEST_CASE("a kind that ends with build rows refuses finish() beside an open cursor, and probe() after it") {
  const Bits keys{1, 2, 3};
  const JoinOperator anti(JoinKind::right_anti, keys);
  auto cursor = anti.probe(std::span(keys).first(2));
  CHECK_THROWS_WITH(anti.finish(), ContainsSubstring("finish() while a cursor is not done"));
  drain(cursor);
  CHECK(anti.finish().count() == 1);
  CHECK_THROWS_WITH(anti.probe(keys), ContainsSubstring("probe() after finish()"));
}

TEST_CASE("finish() refuses to give build rows after a cursor was dropped early") {
  const Bits keys{1, 2, 3};
  const JoinKind kind = GENERATE(JoinKind::right_anti, JoinKind::inner);
  const JoinOperator join(kind, keys);
  CHECK_FALSE(join.probe(keys).done());
  CHECK(join.can_finish() == (kind == JoinKind::inner));
  if (kind != JoinKind::inner) CHECK_THROWS_WITH(join.finish(), ContainsSubstring("dropped early"));
}

TEST_CASE("a cursor and its copies count as one for finish(), whichever of them end") {
  const Bits keys = sequence(6000);
  const JoinOperator join(JoinKind::right, keys);
  auto other = join.probe(keys);
  auto cursor = join.probe(keys);
  Rows five(5);
  if (GENERATE(false, true)) cursor.next(five, five);
  auto copy = cursor;
  auto assigned = join.probe(std::span(keys).first(0));
  assigned = copy;
  auto moved = std::move(copy);
  const auto never_drained = cursor;
  for (auto* const each : {&moved, &cursor, &assigned}) {
    drain(*each);
    CHECK_FALSE(join.can_finish());
  }
  auto copy_of_done = cursor;
  CHECK(copy_of_done.count() == 0);
  CHECK_THROWS_WITH(join.finish(), ContainsSubstring("not done"));

  SECTION("the other cursor ends") {
    drain(other);
    CHECK_FALSE(never_drained.done());
    CHECK(join.finish().count() == 0);
  }
  SECTION("the other cursor is overwritten") {
    other = cursor;
    drain(other);
    CHECK_THROWS_WITH(join.finish(), ContainsSubstring("dropped early"));
  }
}

TEST_CASE("a cursor is unchanged if its assignment is refused memory") {
  const Bits keys = sequence(6000);
  WatchedResource memory;
  const JoinOperator join(JoinKind::right, keys, {.memory = &memory});
  auto cursor = join.probe(keys);
  auto shorter = join.probe(std::span(keys).first(8));
  static_assert(std::is_nothrow_move_constructible_v<decltype(cursor)>);

  memory.refuse_after(0);
  CHECK_THROWS_AS(cursor = shorter, std::bad_alloc);
  CHECK(cursor.count() == 6000);
  CHECK(shorter.count() == 8);
  CHECK(join.can_finish());
}

TEST_CASE("copies of one cursor that two threads make at once count as one", "[threads]") {
  const Bits keys = sequence(100);
  const JoinOperator join(JoinKind::right, keys);
  auto other = join.probe(keys);
  const auto cursor = join.probe(keys);
  const auto drain_a_copy = [&cursor] { decltype(other)(cursor).count(); };
  std::thread thread(drain_a_copy);
  drain_a_copy();
  thread.join();

  CHECK_FALSE(join.can_finish());
  CHECK(other.count() == 100);
  CHECK(join.can_finish());
}

TEST_CASE("every kind gives its rows in the probe's order, also on several workers", "[threads]") {
  const Bits build = repeated_keys(9000, 6000);
  const Bits probe = probe_of(build, 40'000, 60);
  const auto residual = GENERATE(std::optional<std::less<>>(), std::optional(std::less<>()));
  ThreadPool pool(3);
  for (const JoinKind kind : {JoinKind::inner, JoinKind::left, JoinKind::full, JoinKind::left_semi, JoinKind::left_anti,
                              JoinKind::null_aware_anti}) {
    const JoinRows rows = join(kind, build, probe, residual, {.executor = &pool});
    CHECK(std::is_sorted(rows.probe_rows.begin(), rows.probe_rows.end()));
    CHECK(rows.build_rows == join(kind, build, probe, residual).build_rows);
    CHECK((rows.size() == join_size(kind, build, probe)) == !residual.has_value());
  }
}

TEST_CASE("a vector residual is called once for many pairs, with the ids of selected rows") {
  const Bits build = sequence(3000, 0, 1, 3);
  const Bits keys = sequence(2000);
  const Rows selected = narrowed<std::uint32_t>(sequence(1000, 0, 2));
  std::size_t calls = 0;
  const auto for_vectors = [&calls](std::span<const std::uint32_t> probe_rows,
                                    std::span<const std::uint32_t> build_rows, std::span<bool> passes) {
    ++calls;
    for (std::size_t i = 0; i < passes.size(); ++i) passes[i] = (probe_rows[i] + build_rows[i]) % 5 == 0;
  };
  const auto for_pairs = [](std::uint32_t probe_row, std::uint32_t build_row) {
    return (probe_row + build_row) % 5 == 0;
  };
  for (const JoinKind kind : {JoinKind::inner, JoinKind::full, JoinKind::left_semi, JoinKind::mark}) {
    calls = 0;
    const JoinRows rows = join(kind, build, joinery::select(keys, selected), for_vectors);
    const JoinRows expected = join(kind, build, joinery::select(keys, selected), for_pairs);
    CHECK((rows.probe_rows == expected.probe_rows && rows.build_rows == expected.build_rows &&
           rows.marks == expected.marks));
    CHECK((calls >= 1 && calls < 12));
  }
}

TEST_CASE("an output that cannot fit is refused before memory is filled") {
  const Bits build(200'000, 4);
  Bits probe = unique_keys(200'000);
  std::fill_n(probe.begin() + 1000, 100'000, 4);
  MemoryMeter meter;
  try {
    join(JoinKind::inner, build, probe, {.memory = &meter, .max_output_rows = 1'000'000});
    FAIL("no error");
  } catch (const OutputLimitError& error) {
    CHECK(error.rows() == 20'000'000'000);
  }
  CHECK(meter.peak_bytes() < 4'000'000);
  CHECK_THROWS_AS(join(JoinKind::inner, build, probe, std::less<>(), {.max_output_rows = 10'000}), OutputLimitError);

  std::vector<std::byte> arena(8'000'000);
  std::pmr::monotonic_buffer_resource small(arena.data(), arena.size(), std::pmr::null_memory_resource());
  CHECK_THROWS_WITH(join(JoinKind::inner, build, probe, {.memory = &small}), ContainsSubstring("160000000000"));
}

TEST_CASE("a join stops at whichever check it is cancelled, and leaks nothing") {
  const Bits keys = repeated_keys(20'000, 9000);
  std::size_t checks = 0;
  for (std::size_t allowed = 0; checks >= allowed; ++allowed) {
    checks = 0;
    const auto is_cancelled = [&] { return checks++ == allowed; };
    MemoryMeter meter;
    try {
      const JoinRows rows = join(JoinKind::left_semi, keys, keys, {.memory = &meter, .cancel = &is_cancelled});
      CHECK(rows.size() == keys.size());
      CHECK((checks == allowed && checks > 20));
      break;
    } catch (const Cancelled&) {
      CHECK(meter.live_bytes() == 0);
    }
  }
  const std::atomic<bool> flag = true;
  CHECK_THROWS_AS(Table(keys, {.cancel = &flag}), Cancelled);
}

}  // namespace
}  // namespace joinery::test::cpu
