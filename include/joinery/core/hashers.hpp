// The library's hashers. A hash depends on the key and the seed alone: never on the device, the compiler or its flags.
#pragma once

#include <cstddef>
#include <cstdint>

#include <joinery/core/config.hpp>
#include <joinery/core/crc32c.hpp>
#include <joinery/core/hash_bits.hpp>
#include <joinery/core/key_types.hpp>

namespace joinery {
namespace detail {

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
    requires Packable<Plain<Key>> || std::same_as<Plain<Key>, StringRef>
  JOINERY_HOST_DEVICE std::uint64_t operator()(const Key& key, std::uint64_t seed = 0) const {
    if constexpr (!Packable<Plain<Key>>) {
      return Rules::hash_bytes(detail::plain(key), seed);
    } else if constexpr (packed_size<Plain<Key>> <= 8) {
      return Rules::hash_word(detail::pack(detail::plain(key)), seed);
    } else {
      return Rules::hash_words(detail::pack(detail::plain(key)), seed);
    }
  }
};

// Hashes wide keys and strings 16 bytes at a time. `mask` is xored with the first word of each block.
struct BlockHash {
  std::uint64_t state;
  std::uint64_t mask;

  JOINERY_HOST_DEVICE void absorb(std::uint64_t first, std::uint64_t second) {
    state = fold_multiply(first ^ mask, second ^ state);
  }

  template <std::size_t count>
  JOINERY_HOST_DEVICE std::uint64_t of_words(const Words<count>& key) {
    for (std::size_t i = 0; i < count; i += 2) absorb(key.words[i], i + 1 < count ? key.words[i + 1] : 0);
    return finish(8 * count);
  }

  JOINERY_INLINE JOINERY_HOST_DEVICE std::uint64_t of_bytes(StringRef key) {
    if (key.size <= 16) {
      const ShortString words = load_short_string(key.data, key.size);
      absorb(words.head, words.tail);
    } else {
      absorb_long(key);
    }
    return finish(key.size);
  }

  // For 16 bytes or more. The last block overlaps the one before it.
  JOINERY_INLINE JOINERY_HOST_DEVICE void absorb_long(StringRef key) {
    const auto word = [key](std::size_t at) { return load<std::uint64_t>(key.data + at); };
    for (std::size_t at = 0; at + 16 < key.size; at += 16) absorb(word(at), word(at + 8));
    absorb(word(key.size - 16), word(key.size - 8));
  }

 private:
  JOINERY_HOST_DEVICE std::uint64_t finish(std::size_t size) const {
    return fold_multiply(state, 0x94d0'49bb'1331'11eb + 2 * size);
  }
};

// The default hash of a word under one seed. The seed chooses multipliers as well as a salt: keys that differ only
// in their top bits stay alike through any fixed multiplier, and could be made to collide under every salt.
struct WordHash {
  static constexpr std::uint32_t first_multiplier = 0x7feb'352d;
  static constexpr std::uint32_t tag_multiplier = 0x9e37'79b1;

  std::uint32_t salt;
  std::uint32_t second_multiplier;  // odd
  std::uint64_t high_multiplier;

  JOINERY_HOST_DEVICE constexpr explicit WordHash(std::uint64_t seed)
      : salt(low_half(seed * golden_ratio)),
        second_multiplier(0x846c'a68bU ^ high_half(seed * golden_ratio) << 1),
        high_multiplier(0xa3c5'9ac3'41d6'4e6d ^ seed * golden_ratio) {}

  // Every step can be undone, given the high half, and the hash's own low half gives that back.
  JOINERY_HOST_DEVICE constexpr std::uint64_t operator()(std::uint64_t word) const {
    std::uint32_t code = (low_half(word) ^ salt) + high_half((word >> 32) * high_multiplier);
    code = (code ^ (code >> 16)) * first_multiplier;
    code = (code ^ (code >> 15)) * second_multiplier;
    return from_halves((code ^ high_half(word)) * tag_multiplier, code);
  }
};

}  // namespace detail

// Multiply and xorshift. Words take 32-bit steps, which are cheap on a GPU and in every vector unit. Which keys
// collide depends on the seed, so keys cannot be crafted against one that is unknown.
struct DefaultHasher : detail::BuiltinHasher<DefaultHasher> {
  // Under every seed, distinct keys of up to 32 bits have distinct codes, and those of up to 64 distinct hashes.
  using is_bijection = void;

  JOINERY_HOST_DEVICE static std::uint64_t hash_word(std::uint64_t word, std::uint64_t seed) {
    return detail::WordHash(seed)(word);
  }

  template <std::size_t count>
  JOINERY_HOST_DEVICE static std::uint64_t hash_words(const detail::Words<count>& key, std::uint64_t seed) {
    return start(seed).of_words(key);
  }

  JOINERY_INLINE JOINERY_HOST_DEVICE static std::uint64_t hash_bytes(StringRef key, std::uint64_t seed) {
    return start(seed).of_bytes(key);
  }

  // The mask depends on the seed too, because a word that equals it zeroes a factor and makes its block linear.
  JOINERY_HOST_DEVICE static detail::BlockHash start(std::uint64_t seed) {
    return {(seed + 1) * detail::golden_ratio, (seed ^ 0x2d35'8dcc'aa6c'78a5) * 0xbf58'476d'1ce4'e5b9};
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

namespace detail {

template <class Hasher>
concept LibraryHasher = std::is_base_of_v<BuiltinHasher<Hasher>, Hasher>;

}  // namespace detail
}  // namespace joinery
