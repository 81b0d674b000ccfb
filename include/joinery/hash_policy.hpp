// The hashers, and what both tables read from a hash.
//
//    63                          32 31        21 20         0
//   +------------------------------+------------+------------+
//   | code: slot or bucket on top  | tag index  |            |
//   +------------------------------+------------+------------+
//
// A hash depends on the key and the seed alone: never on the device, the compiler or its flags.
#pragma once

#include <cstddef>
#include <cstdint>

#include <joinery/core/config.hpp>
#include <joinery/core/crc32c.hpp>
#include <joinery/core/key_types.hpp>

namespace joinery {
namespace detail {

inline constexpr std::uint64_t golden_ratio = 0x9e37'79b9'7f4a'7c15;

JOINERY_HOST_DEVICE constexpr std::uint32_t low_half(std::uint64_t word) { return static_cast<std::uint32_t>(word); }
JOINERY_HOST_DEVICE constexpr std::uint32_t high_half(std::uint64_t word) { return low_half(word >> 32); }
JOINERY_HOST_DEVICE constexpr std::uint64_t from_halves(std::uint32_t low, std::uint32_t high) {
  return std::uint64_t{high} << 32 | low;
}

// The two halves of the full product, xored. The factors are added so that a zero loses nothing.
JOINERY_HOST_DEVICE inline std::uint64_t fold_multiply(std::uint64_t a, std::uint64_t b) {
#if defined(__CUDA_ARCH__)
  return (__umul64hi(a, b) ^ (a * b)) + a + b;
#else
  const UInt128 product = UInt128{a} * b;
  return (static_cast<std::uint64_t>(product >> 64) ^ static_cast<std::uint64_t>(product)) + a + b;
#endif
}

// Turns a hasher's rules for a word and for bytes into one for every built-in key.
template <class Rules>
struct BuiltinHasher {
  using is_avalanching = void;

  JOINERY_ALLOW_HOST_TYPES
  template <class Key>
  requires Packable<Plain<Key>> || std::same_as<Plain<Key>, StringRef> JOINERY_HOST_DEVICE std::uint64_t operator()(
      const Key& key, std::uint64_t seed = 0) const {
    if constexpr (!Packable<Plain<Key>>) {
      return Rules::hash_bytes(detail::plain(key), seed);
    } else if constexpr (packed_size<Plain<Key>> <= 8) {
      return Rules::hash_word(detail::pack(detail::plain(key)), seed);
    } else {
      return Rules::hash_words(detail::pack(detail::plain(key)), seed);
    }
  }
};

}  // namespace detail

// Multiply and xorshift, in 32-bit steps: those are cheap on a GPU and in every vector unit.
struct DefaultHasher : detail::BuiltinHasher<DefaultHasher> {
  // Distinct keys of up to 32 bits have distinct codes, under every seed.
  using is_bijection = void;

  // Replaces a word's halves with its hash's. Lanes is uint32_t, or a vector of them.
  template <class Lanes>
  JOINERY_INLINE JOINERY_HOST_DEVICE static void hash_halves(Lanes& low, Lanes& high, std::uint64_t seed) {
    const std::uint64_t salt = seed * detail::golden_ratio;
    Lanes folded = high ^ detail::high_half(salt);
    folded = (folded ^ (folded >> 16)) * 0x85eb'ca6bU;
    folded ^= folded >> 15;
    Lanes code = (low ^ detail::low_half(salt)) + folded;
    code = (code ^ (code >> 16)) * 0x7feb'352dU;
    code = (code ^ (code >> 15)) * 0x846c'a68bU;
    high = code;
    low = (code ^ folded) * 0x9e37'79b1U;
  }

  JOINERY_HOST_DEVICE static std::uint64_t hash_word(std::uint64_t word, std::uint64_t seed) {
    std::uint32_t low = detail::low_half(word);
    std::uint32_t high = detail::high_half(word);
    hash_halves(low, high, seed);
    return detail::from_halves(low, high);
  }

  template <std::size_t count>
  JOINERY_HOST_DEVICE static std::uint64_t hash_words(const detail::Words<count>& key, std::uint64_t seed) {
    std::uint64_t state = start(seed);
    for (std::size_t i = 0; i < count; i += 2)
      state = absorb(state, key.words[i], i + 1 < count ? key.words[i + 1] : 0);
    return finish(state, 8 * count);
  }

  JOINERY_INLINE JOINERY_HOST_DEVICE static std::uint64_t hash_bytes(StringRef key, std::uint64_t seed) {
    std::uint64_t state = start(seed);
    if (key.size <= 16) {
      const detail::ShortString words = detail::load_short_string(key.data, key.size);
      return finish(absorb(state, words.head, words.tail), key.size);
    }
    const auto word = [key](std::size_t at) { return detail::load<std::uint64_t>(key.data + at); };
    for (std::size_t at = 0; at + 16 < key.size; at += 16) state = absorb(state, word(at), word(at + 8));
    return finish(absorb(state, word(key.size - 16), word(key.size - 8)), key.size);
  }

 private:
  JOINERY_HOST_DEVICE static std::uint64_t start(std::uint64_t seed) { return (seed + 1) * detail::golden_ratio; }
  JOINERY_HOST_DEVICE static std::uint64_t absorb(std::uint64_t state, std::uint64_t first, std::uint64_t second) {
    return detail::fold_multiply(first ^ 0xbf58'476d'1ce4'e5b9, second ^ state);
  }
  JOINERY_HOST_DEVICE static std::uint64_t finish(std::uint64_t state, std::size_t size) {
    return detail::fold_multiply(state, 0x94d0'49bb'1331'11eb + 2 * size);
  }
};

// CRC-32C and a finishing multiply. A CRC is linear in its input, so tags read straight from one
// let twice as many dense keys through the filter.
struct Crc32cHasher : detail::BuiltinHasher<Crc32cHasher> {
  JOINERY_HOST_DEVICE static std::uint64_t hash_word(std::uint32_t word, std::uint64_t seed) {
    return detail::crc32c(detail::low_half(seed) ^ detail::high_half(seed), word) * finisher;
  }

  // Keeping the CRC of the first half beside the CRC of both keeps all 64 bits of the key.
  JOINERY_HOST_DEVICE static std::uint64_t hash_word(std::uint64_t word, std::uint64_t seed) {
    const std::uint32_t of_first = detail::crc32c(detail::low_half(seed), detail::low_half(word));
    const std::uint32_t of_both = detail::crc32c(of_first ^ detail::high_half(seed), detail::high_half(word));
    return detail::from_halves(of_both, of_first) * finisher;
  }

  template <std::size_t count>
  JOINERY_HOST_DEVICE static std::uint64_t hash_words(const detail::Words<count>& key, std::uint64_t seed) {
    for (const std::uint64_t word : key.words) seed = hash_word(word, seed);
    return seed;
  }

  JOINERY_HOST_DEVICE static std::uint64_t hash_bytes(StringRef key, std::uint64_t seed) {
    std::uint64_t state = hash_word(std::uint64_t{key.size}, seed);
    std::size_t at = 0;
    for (; at + 16 < key.size; at += 8) state = hash_word(detail::load<std::uint64_t>(key.data + at), state);
    const detail::ShortString last = detail::load_short_string(key.data + at, key.size - at);
    return hash_word(last.tail, hash_word(last.head, state));
  }

 private:
  static constexpr std::uint64_t finisher = 0x2545'f491'4f6c'dd1d;
};

// The part of a hash that places a key.
JOINERY_HOST_DEVICE constexpr std::uint32_t code_of(std::uint64_t hash) { return detail::high_half(hash); }

// Turns a code, or a vector of them, into its slot among 2^slot_bits.
template <class Codes>
JOINERY_INLINE JOINERY_HOST_DEVICE constexpr void code_to_slot(Codes& codes, unsigned slot_bits) {
  codes >>= 32 - slot_bits;
}

// The slot among 2^slot_bits, where slot_bits is at most 32.
JOINERY_HOST_DEVICE constexpr std::uint32_t slot_of(std::uint64_t hash, unsigned slot_bits) {
  std::uint64_t slot = code_of(hash);
  code_to_slot(slot, slot_bits);
  return detail::low_half(slot);
}

// The bucket among any number of them. Buckets keep the order of the codes.
JOINERY_HOST_DEVICE constexpr std::uint32_t bucket_of(std::uint64_t hash, std::uint32_t buckets) {
  return detail::high_half(std::uint64_t{code_of(hash)} * buckets);
}

inline constexpr unsigned tag_index_bits = 11;

namespace detail {

// The 1,820 ways to set 4 of 16 bits, padded to 2,048 with every eighth of them.
struct TagPatterns {
  std::uint16_t patterns[1U << tag_index_bits]{};  // NOLINT(modernize-avoid-c-arrays): kernels read it

  JOINERY_HOST_DEVICE constexpr TagPatterns() {
    std::size_t count = 0;
    for (unsigned bits = 0b1111; bits <= 0xffff;) {
      patterns[count++] = static_cast<std::uint16_t>(bits);
      // The next larger number with as many set bits.
      const unsigned lowest = bits & (0 - bits);
      const unsigned carried = bits + lowest;
      bits = carried | ((bits ^ carried) / lowest >> 2);
    }
    for (std::size_t i = 0; count < (1U << tag_index_bits); ++i) patterns[count++] = patterns[8 * i];
  }
};

}  // namespace detail

// The tag at an index below 2^tag_index_bits.
JOINERY_HOST_DEVICE inline std::uint16_t tag_pattern(std::uint32_t index) {
  static constexpr detail::TagPatterns table{};  // Without the braces, nvcc leaves the device's copy all zeros.
  return table.patterns[index];
}

// The 4 bits that a key sets in its slot's 16.
JOINERY_HOST_DEVICE inline std::uint16_t tag_of(std::uint64_t hash) {
  return tag_pattern(detail::low_half(hash) >> (32 - tag_index_bits));
}

// Whether a slot whose tags are the low 16 bits of `tags` may hold a key with this tag.
JOINERY_HOST_DEVICE constexpr bool tag_passes(std::uint64_t tags, std::uint16_t tag) { return (tag & ~tags) == 0; }

// A hash independent of the given one, for a purpose that must not skew a table: a partition, a filter.
JOINERY_HOST_DEVICE constexpr std::uint64_t rehash(std::uint64_t hash, std::uint64_t purpose) {
  hash += (purpose + 1) * detail::golden_ratio;
  hash = (hash ^ (hash >> 30)) * 0xbf58'476d'1ce4'e5b9;
  hash = (hash ^ (hash >> 27)) * 0x94d0'49bb'1331'11eb;
  return hash ^ (hash >> 31);
}

}  // namespace joinery
