// Joins a million customers with their ten million orders: on the CPU, and on the GPU if there is one.
#include <cstdio>
#include <exception>
#include <print>
#include <random>
#include <string>
#include <vector>

#include "timed_join.hpp"

int main() try {
  using namespace joinery::examples;

  std::mt19937_64 random(1);
  std::vector<Key> customer_ids(1'000'000);
  std::vector<Key> ordered_by(10'000'000);
  for (Key& id : customer_ids) id = static_cast<Key>(random());
  for (Key& id : ordered_by) id = customer_ids[random() % customer_ids.size()];
  std::println("Joining {} customers with {} orders, on random 64-bit keys", customer_ids.size(), ordered_by.size());

  print("CPU", join_on_cpu(customer_ids, ordered_by));
  if (const std::string reason = why_no_gpu(); !reason.empty()) {
    std::println("GPU: skipped, because {}", reason);
    return 0;
  }
  join_on_gpu(customer_ids, ordered_by);  // the first join also loads the kernels
  print("GPU", join_on_gpu(customer_ids, ordered_by));
  return 0;
} catch (const std::exception& error) {
  std::println(stderr, "quick_join: {}", error.what());
  return 1;
}
