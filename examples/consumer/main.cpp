#include <algorithm>
#include <cstdint>
#include <iostream>
#include <vector>

#include <joinery/joinery.hpp>

int main() {
  const std::vector<std::int64_t> customers{1, 2, 3};
  const std::vector<std::int64_t> orders{3, 1, 4, 1};

  const auto rows = joinery::join(joinery::JoinKind::left, customers, orders);
  const auto unmatched = std::ranges::count(rows.build_rows, joinery::no_row);
  std::cout << rows.probe_rows.size() << " rows, " << unmatched << " without a customer\n";
}
