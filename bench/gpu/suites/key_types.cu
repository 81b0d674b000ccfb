// The same inner join with its keys spelled in each type, so that all must give the same pairs.
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include "gpu/common/keys.cuh"
#include "gpu/suites/any_join.cuh"
#include "gpu/suites/suites.cuh"

namespace joinery::bench {
namespace {

using Source = DeviceBuffer<Key32>;

template <class T>
DeviceBuffer<T> converted(const Source& keys, T factor = 1) {
  return tabulate<T>(keys.size(),
                     [factor, key = keys.data()] __device__(Row i) { return static_cast<T>(key[i]) * factor; });
}

constexpr std::size_t string_bytes = 16;

// "key-" and twelve hexadecimal digits, as letters.
DeviceBuffer<char> spelled(const Source& keys) {
  return tabulate<char>(keys.size() * string_bytes, [key = keys.data()] __device__(Row i) {
    const std::size_t place = i % string_bytes;
    return place < 4 ? "key-"[place] : static_cast<char>('a' + (Key64{key[i / string_bytes]} >> 4 * (place - 4) & 15));
  });
}

DeviceBuffer<std::uint32_t> string_offsets(std::size_t rows) {
  if (rows * string_bytes > no_row) throw std::invalid_argument("--scale is too large for 32-bit string offsets");
  return tabulate<std::uint32_t>(rows + 1, [] __device__(Row i) { return i * string_bytes; });
}

// Each of these holds one side's keys in one type, and gives them as a column.

// Keys of more than 32 bits are spread out, so that they need their width.
template <class T>
struct Numbers {
  explicit Numbers(const Source& keys)
      : values(converted<T>(keys, sizeof(T) == 4 ? T{1} : static_cast<T>(0x10'0001))) {}
  KeyColumn<T> column() const { return values.span(); }

  DeviceBuffer<T> values;
};

// The bitmap is read, but holds no null.
struct Nullable {
  explicit Nullable(const Source& keys)
      : values(keys.span()), validity(unmetered().filled<std::uint8_t>(gpu::divide_up(keys.size(), 8), 0xff)) {}
  KeyColumn<Key32> column() const { return {values, validity.data()}; }

  cuda::std::span<const Key32> values;
  DeviceBuffer<std::uint8_t> validity;
};

struct NullsEqual : Nullable {
  using Nullable::Nullable;
  auto column() const { return nulls_equal(Nullable::column()); }
};

struct Strings {
  explicit Strings(const Source& keys) : offsets(string_offsets(keys.size())), bytes(spelled(keys)) {}
  StringColumn<std::uint32_t> column() const { return {offsets.span(), bytes.span()}; }

  DeviceBuffer<std::uint32_t> offsets;
  DeviceBuffer<char> bytes;
};

struct TwoColumns {
  explicit TwoColumns(const Source& keys) : first(keys.span()), second(converted<Key32>(keys, 7)) {}
  auto column() const { return columns(first, second.span()); }

  cuda::std::span<const Key32> first;
  DeviceBuffer<Key32> second;
};

struct TwoRuntimeColumns : TwoColumns {
  using TwoColumns::TwoColumns;
  RuntimeColumns column() const { return RuntimeColumns(fields); }

  std::vector<AnyColumn> fields = {any_column(first), any_column(second.span())};
};

template <class Side>
Measurement measure_as(Interface through, const Keys32& keys) {
  const Side build(keys.build);
  const Side probe(keys.probe);
  return measure_through(through, JoinKind::inner, build.column(), probe.column());
}

struct KeyType {
  const char* name;
  Measurement (*measure)(Interface, const Keys32&);
  Role role = Role::subject;
};

}  // namespace

void enter_key_types(Race& race) {
  const std::vector<KeyType> types = {
      {"int32", measure_as<Numbers<Key32>>, Role::baseline},
      {"nullable_int32", measure_as<Nullable>},
      {"nulls_equal_int32", measure_as<NullsEqual>},
      {"int64", measure_as<Numbers<Key64>>},
      {"double", measure_as<Numbers<double>>},
      {"int128", measure_as<Numbers<Int128>>},
      {"string16", measure_as<Strings>},
      {"two_int32", measure_as<TwoColumns>},
      {"runtime_two_int32", measure_as<TwoRuntimeColumns>},
  };
  for (const Size& size : sizes) {
    const std::size_t rows = race.settings().scaled(size.build_rows);
    const auto keys = race.input([=] { return random_keys(rows, probe_rows_per_build_row * rows, 2); });
    for (const Interface through : interfaces) {
      for (const KeyType& type : types) {
        race.add({size.name, "unique keys, half hit"}, {contender_name(through, type.name), type.role},
                 warmed_up([=] { return type.measure(through, keys()); }));
      }
    }
  }
}

}  // namespace joinery::bench
