// The hashers and the tags that both tables share.
#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include <joinery/core/hash_version_1.hpp>
#include <joinery/hash_policy.hpp>

#include "support/catch.hpp"
#include "support/crafted_keys.hpp"
#include "support/key_patterns.hpp"

namespace joinery::test {
namespace {

TEST_CASE("the tags are the 1,820 ways to set 4 of 16 bits, padded evenly to 2,048", "[hash]") {
  std::multiset<std::uint16_t> patterns;
  for (std::uint32_t index = 0; index < 1U << tag_index_bits; ++index) patterns.insert(tag_pattern(index));
  CHECK(patterns.size() == 2048);
  CHECK(std::set(patterns.begin(), patterns.end()).size() == 1820);
  CHECK(std::all_of(patterns.begin(), patterns.end(),
                    [&](std::uint16_t tag) { return std::popcount(tag) == 4 && patterns.count(tag) <= 2; }));
}

TEST_CASE("slots and buckets span their range in the order of the codes", "[hash]") {
  const std::uint64_t ones = ~std::uint64_t{0};
  CHECK(slot_of(ones, 0) == 0);
  CHECK(slot_of(ones, 32) == 0xffff'ffff);
  CHECK(slot_of(0xabcd'0000'ffff'ffff, 12) == 0xabc);
  CHECK(bucket_of(ones, 1) == 0);
  CHECK(bucket_of(0, 1000) == 0);
  CHECK(bucket_of(ones / 2 + 1, 1000) == 500);
  CHECK(bucket_of(ones, 0xffff'fffe) == 0xffff'fffd);
}

// Of 32 bytes that are all zero, all ones, and ascending.
TEST_CASE("CRC-32C gives the standard check values, by table and by instruction", "[hash]") {
  const auto step = GENERATE(&detail::crc32c_by_table, &detail::crc32c);
  const auto crc_of_32_bytes = [step](std::uint32_t word, std::uint32_t increment) {
    std::uint32_t crc = 0xffff'ffff;
    for (int i = 0; i < 8; ++i, word += increment) crc = step(crc, word);
    return ~crc;
  };
  CHECK(crc_of_32_bytes(0, 0) == 0x8a91'36aa);
  CHECK(crc_of_32_bytes(0xffff'ffff, 0) == 0x62a8'ab43);
  CHECK(crc_of_32_bytes(0x0302'0100, 0x0404'0404) == 0x46dd'794e);
}

template <class Hasher>
Bits sample_hashes() {
  const Hasher hash;
  return {hash(std::int32_t{-7}),
          hash(std::uint64_t{0x0123'4567'89ab'cdef}),
          hash(std::uint64_t{0x0123'4567'89ab'cdef}, 42),
          hash(1.5),
          hash(UInt128{3} << 100),
          hash(std::pair<std::int16_t, std::int32_t>{-1, 2}),
          hash(std::string_view("oak")),
          hash(std::string_view("a dovetail joint in seasoned English oak"), 42)};
}

// Stored tables, filters and partitions that other processes have made depend on these.
TEST_CASE("hashes never change", "[hash]") {
  CHECK(sample_hashes<detail::DefaultHasherVersion1>() ==
        Bits{0xa73d'3cf6'8001'6c16, 0x85be'1927'ea00'2db5, 0x8cc4'd639'd0ea'f287, 0xffca'7ba4'6a80'f384,
             0xb994'6729'cba0'4e06, 0x02e6'aaf1'800f'19a1, 0xd639'ce64'b862'43df, 0xfa16'e8df'704c'4fa1});
  CHECK(sample_hashes<Crc32cHasher>() == Bits{0x8aee'63d0'75e1'b862, 0x8a0e'0775'30a3'fa25, 0xd0a6'6c55'69b4'f394,
                                              0xde30'7be9'f2da'e867, 0xe07f'0fb0'cc45'e39e, 0x863f'3705'b644'02a5,
                                              0x0842'6b13'dd70'd6eb, 0x7ac1'6a93'4527'3f5f});
}

TEST_CASE("under any seed, the default hash determines a 64-bit key, and its code a 32-bit key", "[hash]") {
  const std::uint64_t seed = GENERATE(std::uint64_t{0}, std::uint64_t{1}, scatter(1), ~std::uint64_t{0});
  for (const std::uint64_t key : joined(unique_keys(20'000), sequence(1000, std::uint64_t{0} - 500))) {
    const std::uint32_t code = code_of(DefaultHasher{}(detail::low_half(key), seed));
    if (key_with_hash(DefaultHasher{}(key, seed), seed) != key) FAIL("the key " << key);
    if (key_with_code(code, 0, seed) != detail::low_half(key)) FAIL("the low half of " << key);
  }
  SUCCEED();
}

std::size_t most_with_one_code(std::size_t keys, const std::function<std::uint64_t(std::uint64_t)>& hash_of_key) {
  std::unordered_map<std::uint32_t, std::size_t> counts;
  std::size_t most = 0;
  for (std::uint64_t key = 0; key < keys; ++key) most = std::max(most, ++counts[code_of(hash_of_key(key))]);
  return most;
}

// Each family collides under every seed of version 1's hash.
TEST_CASE("keys that collide under one seed are spread by another", "[hash]") {
  const auto words = [](std::uint64_t id) {
    const std::uint64_t top = id % 32 << 27;
    return (top ^ top >> 16) << 32 | id / 32 % 32 << 27 | id / 1024 << 12;
  };
  const auto blocks = [](std::uint64_t mask) {
    return [mask](std::uint64_t id) { return detail::Words<4>{{mask, id, mask, 0 - id}}; };
  };
  const auto crowd = [](auto hasher, std::uint64_t seed, auto key_of) {
    return most_with_one_code(32 * 1024, [&](std::uint64_t id) { return hasher(key_of(id), seed); });
  };
  const std::uint64_t seed = GENERATE(scatter(1), scatter(2), scatter(3));
  CHECK(crowd(detail::DefaultHasherVersion1{}, seed, words) >= 8);
  CHECK(crowd(DefaultHasher{}, seed, words) <= 2);
  CHECK(crowd(detail::DefaultHasherVersion1{}, seed, blocks(0xbf58'476d'1ce4'e5b9)) >= 8);
  CHECK(crowd(DefaultHasher{}, 0, blocks(DefaultHasher::start(0).mask)) >= 8);
  CHECK(crowd(DefaultHasher{}, seed, blocks(DefaultHasher::start(0).mask)) <= 2);
}

// A directory of tags alone, at a fill of 2/3.
struct TagFilter {
  double one_false_positive_in;
  double empty_share;

  // Holds the first keys, and is probed with the next ones.
  TagFilter(unsigned slot_bits, const std::function<std::uint64_t(std::uint64_t)>& hash_of_key) {
    std::vector<std::uint16_t> tags(std::size_t{1} << slot_bits);
    const std::size_t keys = tags.size() * 2 / 3;
    const std::size_t probes = 300'000;
    for (std::size_t key = 0; key < keys; ++key) {
      const std::uint64_t hash = hash_of_key(key);
      tags[slot_of(hash, slot_bits)] |= tag_of(hash);
    }
    std::size_t passed = 0;
    for (std::size_t key = keys; key < keys + probes; ++key) {
      const std::uint64_t hash = hash_of_key(key);
      passed += tag_passes(tags[slot_of(hash, slot_bits)], tag_of(hash)) ? 1U : 0U;
    }
    one_false_positive_in = static_cast<double>(probes) / static_cast<double>(std::max<std::size_t>(passed, 1));
    empty_share = static_cast<double>(std::count(tags.begin(), tags.end(), 0)) / static_cast<double>(tags.size());
  }
};

constexpr double empty_share_at_random = 0.5134;  // e^(-2/3)

TEMPLATE_TEST_CASE("the tags let through 1 in 169 random keys", "[hash]", DefaultHasher, Crc32cHasher) {
  const TagFilter filter(18, [random = std::mt19937_64(1)](std::uint64_t) mutable { return TestType{}(random()); });
  CHECK(filter.one_false_positive_in == Approx(169).epsilon(0.07));
  CHECK(filter.empty_share == Approx(empty_share_at_random).epsilon(0.01));
}

TEMPLATE_TEST_CASE("the tags let through at most 1 in 150 of any ordinary keys", "[hash]", DefaultHasher,
                   Crc32cHasher) {
  const TestType hash;
  const auto narrow = [](std::uint64_t key) { return static_cast<std::uint32_t>(key); };
  const std::vector<std::pair<const char*, std::function<std::uint64_t(std::uint64_t)>>> patterns = {
      {"dense, 32 bits", [&](std::uint64_t i) { return hash(narrow(i)); }},
      {"dense, 64 bits", [&](std::uint64_t i) { return hash(i); }},
      {"8 in each 32", [&](std::uint64_t i) { return hash(i / 8 * 32 + i % 8); }},
      {"stride 1,000", [&](std::uint64_t i) { return hash(narrow(i * 1000)); }},
      {"stride 4,096", [&](std::uint64_t i) { return hash(i * 4096); }},
      {"high half", [&](std::uint64_t i) { return hash(i << 32); }},
      {"top bits", [&](std::uint64_t i) { return hash(i << 44); }},
      {"two fields", [&](std::uint64_t i) { return hash(std::pair(narrow(i / 1000), narrow(i % 1000))); }},
      {"two fields, one short", [&](std::uint64_t i) { return hash(std::pair(narrow(i / 7), narrow(i % 7))); }},
      {"two wide fields", [&](std::uint64_t i) { return hash(std::pair(i / 1000, i % 1000)); }},
      {"doubles", [&](std::uint64_t i) { return hash(static_cast<double>(i)); }},
      {"numbered strings", [&](std::uint64_t i) { return hash("Customer#" + std::to_string(i)); }},
  };
  for (const auto& [name, hash_of_key] : patterns) {
    for (const unsigned slot_bits : {15U, 19U}) {
      INFO(name << ", in slots of " << slot_bits << " bits");
      CHECK(TagFilter(slot_bits, hash_of_key).one_false_positive_in >= 150);
    }
  }
}

// Of a million keys in 1.5 million buckets, as the GPU table places them; a slot is a bucket among a power of two.
double empty_share(const std::function<std::uint64_t(std::uint32_t)>& hash_of_key) {
  std::vector<std::uint8_t> is_used(1'500'000);
  for (std::uint32_t key = 0; key < 1'000'000; ++key) is_used[bucket_of(hash_of_key(key), 1'500'000)] = 1;
  return static_cast<double>(std::count(is_used.begin(), is_used.end(), 0)) / 1'500'000;
}

TEMPLATE_TEST_CASE("equal and swapped fields fill the slots as random keys do", "[hash]",
                   (KeyPolicy<Composite<std::uint32_t, std::uint32_t>>),
                   (KeyPolicy<Composite<std::uint64_t, std::uint64_t>>),
                   (KeyPolicy<Composite<std::uint32_t, std::uint32_t>, Crc32cHasher>),
                   (KeyPolicy<Composite<std::uint32_t, std::uint32_t>, std::hash<std::uint32_t>>)) {
  const auto hash = []<class Key, class Hasher>(const KeyPolicy<Key, Hasher>& policy, std::uint32_t i,
                                                std::uint32_t j) { return policy.hash(Key{i, {j}}); };
  const auto at_random = Approx(empty_share_at_random).epsilon(0.01);
  CHECK(empty_share([&](std::uint32_t i) { return hash(TestType{}, i, i); }) == at_random);
  // A square holds (j, i) with each (i, j).
  CHECK(empty_share([&](std::uint32_t i) { return hash(TestType{}, i / 1000, i % 1000); }) == at_random);
}

TEST_CASE("a weak hasher is mixed, with the seed", "[hash]") {
  using Policy = KeyPolicy<int, std::hash<int>>;
  CHECK(empty_share([](std::uint32_t i) { return Policy{}.hash(static_cast<int>(i)); }) ==
        Approx(empty_share_at_random).epsilon(0.01));
  CHECK(Policy{{}, 1}.hash(5) != Policy{{}, 2}.hash(5));
}

}  // namespace
}  // namespace joinery::test
