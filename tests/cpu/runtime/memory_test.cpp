// How much memory the CPU table takes, where it takes it from, and what happens when it is refused.
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <new>
#include <string>
#include <vector>

#include "cpu/table_check.hpp"
#include "support/watched_resource.hpp"

namespace joinery::test::cpu {
namespace {

using Table = UnchainedTable<std::uint64_t>;

struct Workload {
  const char* name;
  std::function<Bits(std::size_t)> keys;
};

const std::vector<Workload> workloads = {
    {"unique", unique_keys},
    {"a few repeats", [](std::size_t rows) { return repeated_keys(rows, 5 * rows); }},
    {"two rows a key", [](std::size_t rows) { return repeated_keys(rows, rows / 2); }},
    {"ten rows a key", [](std::size_t rows) { return repeated_keys(rows, rows / 10); }},
    {"a hot key", [](std::size_t rows) { return hot_key(rows, 55); }},
    {"a key in every other row twice",
     [](std::size_t rows) { return joined(unique_keys(rows * 3 / 4), unique_keys(rows / 4)); }},
    {"a very hot key", [](std::size_t rows) { return hot_key(rows, 95); }},
    {"sorted", [](std::size_t rows) { return sequence(rows, 0, 4); }},
    {"shuffled, dense, two rows a key", [](std::size_t rows) { return shuffled(sequence(rows, 0, 1, 2)); }},
    {"shuffled, with wide gaps", [](std::size_t rows) { return shuffled(sequence(rows, 0, 15)); }},
};

// A tuple for each row, and a word for each of the slots that hold 1.125 times the rows.
std::size_t papers_bytes(std::size_t rows) { return 12 * rows + 8 * std::bit_ceil(rows + rows / 8); }

// What the paper's rule does not count: the ends of arrays and of partitions.
constexpr std::size_t fixed_bytes = 4096;

TEST_CASE(
    "a table is within 1.5 times the paper's, or the paper's if compact, and its build peaks within 1.3 times "
    "that, or 2.2 if streamed",
    "[memory]") {
  // The most rows for a size of directory, which leaves the least room.
  const std::size_t rows = 466'000;
  const bool is_compact = GENERATE(false, true);
  const std::size_t budget = is_compact ? papers_bytes(rows) : papers_bytes(rows) * 3 / 2;
  ThreadPool pool(2);
  for (const Workload& workload : workloads) {
    CAPTURE(workload.name, is_compact);
    const Bits keys = workload.keys(rows);
    MemoryMeter whole;
    CHECK(Table(keys, {.memory = &whole, .executor = &pool, .compact = is_compact}).memory_bytes() <=
          budget + fixed_bytes);
    CHECK(whole.peak_bytes() <= budget * 13 / 10);

    MemoryMeter streamed;
    Table::Builder builder({.memory = &streamed, .compact = is_compact});
    for (std::size_t first = 0; first < rows; first += 2000) builder.add(std::span(keys).subspan(first, 2000));
    const Table table = std::move(builder).finish();
    CHECK(table.memory_bytes() == streamed.live_bytes());
    CHECK(table.memory_bytes() <= budget + fixed_bytes);
    CHECK(streamed.peak_bytes() <= budget * 22 / 10);
  }
}

TEST_CASE("null rows take no memory", "[memory]") {
  const Bits keys = unique_keys(80'000);
  const std::vector<std::uint8_t> one_in_eight(keys.size() / 8, 1);
  CHECK(Table(KeyColumn(keys, one_in_eight.data())).memory_bytes() <=
        Table(unique_keys(10'000)).memory_bytes() + fixed_bytes);
}

// An integer and a string, with nulls in both, so that IN builds an index while it probes.
struct TwoColumns {
  Bits numbers;
  std::vector<std::string> strings;
  std::vector<std::uint8_t> validity;

  TwoColumns(std::size_t rows, std::size_t distinct)
      : numbers(repeated_keys(rows, distinct)),
        strings(generate(rows, [this](std::uint64_t row) { return std::to_string(numbers[row]); })),
        validity(
            generate(rows / 8 + 2, [](std::uint64_t byte) -> std::uint8_t { return byte % 5 == 0 ? 0xfe : 0xff; })) {}

  auto key() const { return columns(KeyColumn(numbers, validity.data()), KeyColumn(strings, validity.data(), 3)); }
};

// Each gives a number that depends on its whole result.
using Job = std::function<std::uint64_t(const Options&)>;

template <class Keys>
std::uint64_t checksum_of_join(JoinKind kind, const Keys& build, const Keys& probe, const Options& options) {
  const JoinRows rows = join(kind, build, probe, options);
  std::uint64_t sum = rows.size();
  for (const std::uint32_t row : rows.build_rows) sum += row;
  for (const Mark mark : rows.marks) sum += static_cast<std::uint64_t>(mark);
  return sum;
}

struct Jobs {
  Bits hashed = repeated_keys(partitioned, 10'000);
  Bits ranged = sequence(partitioned, 0, 1, 2);
  Bits probe = probe_of(hashed, 6000, 50);
  TwoColumns build_columns{1000, 600};
  TwoColumns probe_columns{500, 900};

  std::vector<Job> all() const {
    return {[this](const Options& options) { return checksum_of_join(JoinKind::full, hashed, probe, options); },
            [this](const Options& options) { return Table(ranged, options).count_matches(probe); },
            [this](const Options& options) {
              return checksum_of_join(JoinKind::mark, build_columns.key(), probe_columns.key(), options);
            }};
  }
};

TEST_CASE("whichever allocation is refused, with workers running, the error says so and nothing leaks",
          "[memory][threads]") {
  ThreadPool pool(3);
  const Jobs jobs;
  for (const Job& job : jobs.all()) {
    const std::uint64_t expected = job({});
    for (std::size_t granted = 0;; ++granted) {
      CAPTURE(granted);
      WatchedResource memory;
      memory.refuse_after(granted);
      try {
        const std::uint64_t result = job({.memory = &memory, .executor = &pool});
        REQUIRE(result == expected);
        REQUIRE((granted > 3 && !memory.has_refused() && memory.held == 0));
        break;
      } catch (const AllocationError& error) {
        REQUIRE_THAT(error.what(), ContainsSubstring("out of memory: cannot allocate"));
        REQUIRE(memory.held == 0);
      }
    }
  }
  CHECK(jobs.hashed == Jobs().hashed);
}

// Hands out addresses with bits above 47 where the processor ignores them.
class HighResource final : public std::pmr::memory_resource {
#if defined(__aarch64__)
  static constexpr std::uintptr_t high_bits = std::uintptr_t{0xb4} << 56;
#else
  static constexpr std::uintptr_t high_bits = 0;
#endif
  static void* toggled(void* block) {
    return reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(block) ^ high_bits);
  }

  void* do_allocate(std::size_t bytes, std::size_t alignment) override {
    return toggled(base_.allocate(bytes, alignment));
  }
  void do_deallocate(void* block, std::size_t bytes, std::size_t alignment) override {
    base_.deallocate(toggled(block), bytes, alignment);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  WatchedResource base_;
};

TEST_CASE("no address is stored, so high ones work and a table's bytes are the same wherever it lies", "[memory]") {
  HighResource high;
  const Jobs jobs;
  for (const Job& job : jobs.all()) CHECK(job({.memory = &high}) == job({}));

  const Jobs copy;
  using StringTable = UnchainedTable<KeyOf<decltype(copy.build_columns.key())>>;
  const StringTable here(jobs.build_columns.key());
  const StringTable there(copy.build_columns.key(), {.memory = &high});
  CHECK((store_table(here) == store_table(there)));
  CHECK((store_table(Table(jobs.hashed)) == store_table(Table(copy.hashed, {.memory = &high}))));
}

#if defined(__linux__)
// Whether any mapping that overlaps these bytes is advised to use huge pages.
bool is_advised(const void* memory, std::size_t bytes) {
  std::ifstream maps("/proc/self/smaps");
  bool overlaps = false;
  for (std::string line; std::getline(maps, line);) {
    std::size_t start = 0;
    std::size_t end = 0;
    if (std::sscanf(line.c_str(), "%zx-%zx", &start, &end) == 2) {
      overlaps = start < detail::address_of(memory) + bytes && detail::address_of(memory) < end;
    }
    if (overlaps && line.starts_with("VmFlags:") && line.contains(" hg")) return true;
  }
  return false;
}

TEST_CASE("an engine's own memory is not advised to use huge pages", "[memory]") {
  const std::size_t bytes = std::size_t{64} << 20;
  void* const region = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(region != MAP_FAILED);
  std::pmr::monotonic_buffer_resource memory(region, bytes, std::pmr::null_memory_resource());
  CHECK(Table(unique_keys(300'000), {.memory = &memory}).memory_bytes() > 2 * detail::huge_page);
  CHECK_FALSE(is_advised(region, bytes));
  munmap(region, bytes);
}
#endif

TEST_CASE("a cursor allocates nothing", "[memory]") {
  const Jobs jobs;
  WatchedResource memory;
  const JoinOperator full(JoinKind::full, jobs.hashed, {.memory = &memory});
  const JoinOperator strings(JoinKind::left, jobs.build_columns.key(), {.memory = &memory});
  const std::size_t before = memory.allocations;
  CHECK(full.probe(jobs.probe).count() > jobs.probe.size());
  CHECK(strings.probe(jobs.probe_columns.key()).count() >= jobs.probe_columns.numbers.size());
  CHECK(memory.allocations == before);
}

// The thread sanitizer brings an operator new of its own.
#if defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define JOINERY_TEST_KEEPS_NEW
#endif
#endif

#if !defined(JOINERY_TEST_KEEPS_NEW)
thread_local std::size_t global_allocations = 0;

// Runs the tasks itself, last first, as an executor may.
class SerialExecutor final : public Executor {
  std::size_t concurrency() const override { return 4; }
  void run(std::size_t count, const std::function<void(std::size_t)>& task) override {
    while (count != 0) task(--count);
  }
};

TEST_CASE("every byte comes from the caller's resource", "[memory]") {
  const Jobs jobs;
  SerialExecutor executor;
  std::vector<Job> all = jobs.all();
  all.emplace_back([&](const Options& options) {
    Table::Builder builder(options);
    builder.collector().add(jobs.hashed, RowNumbers{});
    return std::move(builder).finish().count_matches(jobs.probe);
  });
  for (const Job& job : all) {
    const std::uint64_t expected = job({});
    WatchedResource memory;
    WatchedResource unwanted;
    std::pmr::memory_resource* const usual = std::pmr::set_default_resource(&unwanted);
    const std::size_t before = global_allocations;
    const std::uint64_t result = job({.memory = &memory, .executor = &executor});
    const std::size_t after = global_allocations;
    std::pmr::set_default_resource(usual);
    CHECK(result == expected);
    CHECK(before != 0);
    CHECK(after == before);
    CHECK(unwanted.allocations == 0);
  }
}
#endif

}  // namespace
}  // namespace joinery::test::cpu

#if !defined(JOINERY_TEST_KEEPS_NEW)
[[gnu::noinline]] void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  ++joinery::test::cpu::global_allocations;
  return std::malloc(bytes);
}
[[gnu::noinline]] void* operator new(std::size_t bytes) {
  void* const block = operator new(bytes, std::nothrow);
  return block != nullptr ? block : throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* block) noexcept { std::free(block); }
[[gnu::noinline]] void operator delete(void* block, std::size_t /*bytes*/) noexcept { std::free(block); }
#endif
