// Strings, and keys with a hasher, an equality or hashes of the user's.
#pragma once

#include <cstdint>
#include <string>

#include "suite/properties.hpp"

// NOLINTBEGIN(misc-definitions-in-headers): a program includes this once
namespace joinery::test::suite {

struct Part {
  std::int32_t id;
  std::int32_t note;
};

// The identity, as std::hash<int> is.
struct PartHasher {
  JOINERY_HOST_DEVICE std::uint32_t operator()(const Part& part) const { return static_cast<std::uint32_t>(part.id); }
  JOINERY_HOST_DEVICE bool equal(const Part& a, const Part& b) const { return a.id == b.id; }
};

// Claims to mix well, so that a test chooses the very hash. A mask of 0 makes it a constant.
struct MaskedHasher {
  using is_avalanching = void;
  std::uint64_t mask = 0;

  JOINERY_HOST_DEVICE std::uint64_t operator()(std::uint64_t key, std::uint64_t /*seed*/) const { return key & mask; }
};

using StringKey = OneColumn<ArrowStrings>;
using MaskedKey = HashedBy<OneColumn<Array<std::uint64_t>>, MaskedHasher>;

TEST_CASE("every kind is right on strings, in either spelling", "[suite]") {
  check_properties<StringKey>();
  check_properties<OneColumn<ArrowStrings, StringArray>>();
}

TEST_CASE("every kind is right on a user's type, by its hasher and equality", "[suite]") {
  check_properties<HashedBy<OneColumn<Array<Part, Family::part>>, PartHasher>>();
}

TEST_CASE("every kind is right under a poor hasher, a constant one included", "[suite]") {
  check_properties<MaskedKey>();
}

TEST_CASE("no hash is reserved", "[suite]") {
  const Side keys{{{0, -1, Int128{1} << 63, Int128{0xffff'ffff}, Int128{0xffff'ffff} << 32}}};
  check_answer<MaskedKey>({JoinKind::full}, keys, keys, {{0, 0}, {1, 1}, {2, 2}, {3, 3}, {4, 4}});
}

TEST_CASE("a sliced column joins as its copy does", "[suite]") {
  const Values build{"oak", null, "a name too long to keep in place", "", "elm"};
  const Values probe{"elm", "s", null, "a name too long to keep in place"};
  const Rows expected{{0, 4}, {1}, {2}, {3, 2}};
  check_answer<StringKey>({JoinKind::left}, {{build}}, {{probe}}, expected);
  check_answer<StringKey>({JoinKind::left}, {{build}, 5, 1500}, {{probe}, 5, 1500}, expected);
}

TEST_CASE("an empty string is not a null, and a zero byte does not end a string", "[suite]") {
  using std::string_literals::operator""s;
  const Side build{{{"", "a\0b"s, "a\0"s, null}}};
  const Side probe{{{null, "a", "a\0c"s, "\0"s, "a\0b"s, ""}}};
  check_answer<StringKey>({JoinKind::inner}, build, probe, {{4, 1}, {5, 0}});
}

}  // namespace joinery::test::suite
// NOLINTEND(misc-definitions-in-headers)
