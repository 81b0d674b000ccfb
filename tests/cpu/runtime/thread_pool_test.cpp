// The ready executor, and how the library shares work through any executor.
#include <atomic>
#include <cstddef>
#include <future>
#include <latch>
#include <map>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <vector>

#include <joinery/joinery.hpp>

#include "support/catch.hpp"

namespace joinery::test::cpu {
namespace {

TEST_CASE("a pool runs each task once, and returns when all have run", "[pool][threads]") {
  const std::size_t workers = GENERATE(1U, 2U, 7U);
  ThreadPool pool(workers);
  CHECK(pool.concurrency() == workers);
  for (const std::size_t count : {0U, 1U, 3U, 500U}) {
    std::vector<int> calls(count);
    pool.run(count, [&](std::size_t task) { ++calls[task]; });
    CHECK(calls == std::vector(count, 1));
  }
}

TEST_CASE("a pool runs as many tasks at once as it has workers, the caller among them", "[pool][threads]") {
  ThreadPool pool(4);
  std::latch all_started(4);
  std::vector<std::thread::id> threads(4);
  pool.run(4, [&](std::size_t task) {
    all_started.arrive_and_wait();
    threads[task] = std::this_thread::get_id();
  });
  CHECK(std::count(threads.begin(), threads.end(), std::this_thread::get_id()) == 1);
}

TEST_CASE("several threads may call run() at once, and so may tasks", "[pool][threads]") {
  ThreadPool pool(3);
  std::atomic<int> calls = 0;
  const auto nested = [&] { pool.run(10, [&](std::size_t) { pool.run(10, [&](std::size_t) { ++calls; }); }); };
  auto other = std::async(std::launch::async, nested);
  nested();
  other.get();
  CHECK(calls == 200);
}

TEST_CASE("a pool needs a worker", "[pool]") {
  CHECK_THROWS_WITH(ThreadPool(0), ContainsSubstring("at least one worker"));
}

TEST_CASE("an item's exception reaches the caller, and the pool goes on", "[pool][threads]") {
  ThreadPool pool(3);
  const auto fail = [](std::size_t item, detail::Scratch& /*scratch*/) {
    if (item >= 5) throw std::runtime_error("from an item");
  };
  CHECK_THROWS_WITH(detail::for_each_item(&pool, 100, fail), "from an item");
  std::mutex mutex;
  std::map<const detail::Scratch*, std::size_t> items_of_worker;
  detail::for_each_item(&pool, 100, [&](std::size_t, detail::Scratch& scratch) {
    const std::lock_guard lock(mutex);
    ++items_of_worker[&scratch];
  });
  std::size_t items = 0;
  for (const auto& [scratch, count] : items_of_worker) items += count;
  CHECK((items == 100 && items_of_worker.size() <= 3));
}

}  // namespace
}  // namespace joinery::test::cpu
