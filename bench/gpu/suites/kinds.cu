// Joins of 32-bit keys through each interface: every kind beside the inner join, and the latency of a small one.
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

#include "gpu/contenders.cuh"
#include "gpu/suites/any_join.cuh"
#include "gpu/suites/suites.cuh"

namespace joinery::bench {
namespace {

// In the order of JoinKind.
constexpr std::array kind_names = {"inner",      "left",       "right",           "full", "left_semi", "left_anti",
                                   "right_semi", "right_anti", "null_aware_anti", "mark", "single"};
static_assert(kind_names.size() == static_cast<std::size_t>(JoinKind::single) + 1);

struct NullableKeys {
  Keys32 keys;
  DeviceBuffer<std::uint8_t> build_validity = {};
  DeviceBuffer<std::uint8_t> probe_validity = {};

  KeyColumn<Key32> build() const { return {keys.build.span(), build_validity.data()}; }
  KeyColumn<Key32> probe() const { return {keys.probe.span(), probe_validity.data()}; }
};

template <class Input>
Race::Round round_through(Interface through, JoinKind kind, Input input) {
  return warmed_up([=] { return measure_through(through, kind, input().build(), input().probe()); });
}

template <class Input>
void enter_each_kind(Race& race, const Workload& workload, bool build_is_unique, Input input) {
  for (const Interface through : interfaces) {
    for (std::size_t i = 0; i < kind_names.size(); ++i) {
      const auto kind = static_cast<JoinKind>(i);
      const char* const name = kind_names[i];
      if (kind == JoinKind::single && !build_is_unique) continue;
      const Role role = kind == JoinKind::inner ? Role::baseline : Role::subject;
      race.add(workload, {contender_name(through, name), role, name}, round_through(through, kind, input));
    }
  }
}

// The only wait is the one that fetches the count.
Measurement measure_async(const Keys32& keys) {
  OutputBuffers output(output_capacity(keys));
  auto status = unmetered().allocate<DeviceJoinStatus>(1);
  const auto run = [&](std::nullptr_t /*table*/, Meter& meter) {
    join_async(
        JoinKind::inner, keys.build.span(), keys.probe.span(),
        {.probe_rows = output.probe_rows.span(), .build_rows = output.build_rows.span(), .status = status.data()},
        stream(), NoResidual{}, DeviceJoinOptions<>{.resource = &meter});
    return unmetered().read(status.data()).count;
  };
  return measure(keys.build.size(), keys.probe.size(), output, [](Meter&) { return nullptr; }, run);
}

}  // namespace

void enter_kinds(Race& race) {
  for (const Size& size : sizes) {
    const std::size_t build_rows = race.settings().scaled(size.build_rows);
    const std::size_t probe_rows = probe_rows_per_build_row * build_rows;
    const std::string suffix = std::string("_") + size.name;
    enter_each_kind(race, {"unique" + suffix, "unique keys, half hit"}, true,
                    race.input([=] { return NullableKeys{random_keys(build_rows, probe_rows, 2)}; }));
    enter_each_kind(race, {"nullable" + suffix, "the same, with one row in ten null"}, true, race.input([=] {
      return NullableKeys{random_keys(build_rows, probe_rows, 2), validity_bitmap(build_rows),
                          validity_bitmap(probe_rows)};
    }));
    enter_each_kind(race, {"repeated" + suffix, "about 2 rows per key"}, false, race.input([=] {
      return NullableKeys{repeated_keys(build_rows, probe_rows, build_rows / 2 + 1)};
    }));
  }
}

void enter_latency(Race& race) {
  const Workload workload{"1Kx1K", "the fixed cost of a join"};
  const auto input = race.input([] { return NullableKeys{random_keys(1'000, 1'000)}; });
  race.add(workload, {"joinery"}, warmed_up([=] { return measure_joinery(input().keys, {}); }));
  for (const Interface through : interfaces) {
    race.add(workload, {contender_name(through, "inner")}, round_through(through, JoinKind::inner, input));
  }
  race.add(workload, {"join_async"}, warmed_up([=] { return measure_async(input().keys); }));
  race.add(workload, {"open_addressing", Role::peer}, warmed_up([=] { return measure_baseline(input().keys); }));
}

}  // namespace joinery::bench
