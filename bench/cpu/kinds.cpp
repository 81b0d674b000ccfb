// Every join kind, and nullable keys, through join and through the operator, relative to the plain inner join.
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <joinery/joinery.hpp>

#include "cpu/common/keys.hpp"
#include "cpu/ours/joins.hpp"
#include "support/race.hpp"

namespace joinery::bench {
namespace {

struct Query {
  const char* name;
  JoinKind kind;
  bool has_nulls = false;
};

constexpr std::array queries{
    Query{"inner", JoinKind::inner},
    Query{"left", JoinKind::left},
    Query{"right", JoinKind::right},
    Query{"full", JoinKind::full},
    Query{"left_semi", JoinKind::left_semi},
    Query{"left_anti", JoinKind::left_anti},
    Query{"right_semi", JoinKind::right_semi},
    Query{"right_anti", JoinKind::right_anti},
    Query{"null_aware_anti", JoinKind::null_aware_anti},
    Query{"mark", JoinKind::mark},
    Query{"single", JoinKind::single},
    Query{"nullable_inner", JoinKind::inner, true},
    Query{"nullable_full", JoinKind::full, true},
    Query{"nullable_mark", JoinKind::mark, true},
};

using Bitmap = std::vector<std::uint8_t>;
using Column64 = KeyColumn<std::uint64_t>;

// One row in eight is null, at random.
Bitmap random_validity(std::size_t rows) {
  Bitmap bitmap((rows + 7) / 8);
  for (std::size_t i = 0; i < bitmap.size(); ++i) {
    const std::uint64_t random = scrambled(rows + i);
    bitmap[i] = static_cast<std::uint8_t>(random | random >> 8 | random >> 16);
  }
  return bitmap;
}

struct NullableKeys {
  Keys64 keys;
  Bitmap build_validity = random_validity(keys.build.size());
  Bitmap probe_validity = random_validity(keys.probe.size());

  Column64 build(const Query& query) const { return {keys.build, query.has_nulls ? build_validity.data() : nullptr}; }
  Column64 probe(const Query& query) const { return {keys.probe, query.has_nulls ? probe_validity.data() : nullptr}; }
};

void enter(Race& race, const std::string& name, std::size_t build_rows, std::size_t probe_rows) {
  const Workload workload{name, "unique 64-bit keys, half hit"};
  const auto input = race.input([=, &settings = race.settings()] {
    return NullableKeys{random_keys(settings.scaled(build_rows), settings.scaled(probe_rows), 2)};
  });
  const auto add_queries = [&](const std::string& interface, auto measure_query) {
    for (const Query& query : queries) {
      const Role role = &query == &queries.front() ? Role::baseline : Role::subject;
      race.add(workload, {interface + '.' + query.name, role, query.name},
               [=] { return measure_query(query.kind, input().build(query), input().probe(query)); });
    }
  };
  add_queries("join", [](auto... arguments) { return measure_join(arguments...); });
  add_queries("operator", [](auto... arguments) { return measure_operator(arguments...); });
}

void enter_all(Race& race) {
  enter(race, "small", 10'000, 4'000'000);
  enter(race, "large", 4'000'000, 16'000'000);
}

}  // namespace
}  // namespace joinery::bench

int main(int argc, char** argv) { return joinery::bench::Race::main(argc, argv, joinery::bench::enter_all); }
