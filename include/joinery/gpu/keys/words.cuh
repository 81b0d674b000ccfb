// Reading a column's keys as 64-bit words, which is all that the table's kernels know of a key.
//
// A key of up to 64 bits is its own word, so equal words prove equal keys. Any other key's word is its hash, and a
// match must be confirmed by comparing the keys.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <type_traits>

#include <joinery/core/key_order.hpp>
#include <joinery/core/key_policy.hpp>
#include <joinery/gpu/keys/column.cuh>

namespace joinery::detail::gpu {

enum class WordKind : std::uint8_t { key32, key64, hash };

// A row has no word if it can match nothing: it is null or malformed, or its key does not equal itself.
struct OptionalWord {
  std::uint64_t word = 0;
  bool is_present = false;
};

constexpr std::uint64_t sign_bit(bool is_signed, WordKind kind) {
  return is_signed ? sign_bit_of(kind == WordKind::key32 ? 4 : 8) : 0;
}

// An array of 32-bit or 64-bit integers. All such key types share one copy of each kernel.
struct ArrayWords {
  static constexpr unsigned reads_in_flight = 4;

  const void* values = nullptr;
  Validity validity;
  std::uint32_t rows = 0;
  WordKind kind = WordKind::key32;
  std::uint64_t flipped_bit = 0;

  [[nodiscard]] std::uint32_t size() const { return rows; }
  [[nodiscard]] bool may_lack_words() const { return validity.bits != nullptr; }
  [[nodiscard]] std::optional<ArrayWords> as_array() const { return *this; }

  [[nodiscard]] __device__ OptionalWord read(std::uint32_t row, ColumnFault* /*fault*/) const {
    return {word(row), !validity.is_null(row)};
  }

  [[nodiscard]] __device__ std::uint64_t word(std::uint32_t row) const {
    const std::uint64_t value = kind == WordKind::key32 ? __ldg(static_cast<const std::uint32_t*>(values) + row)
                                                        : __ldg(static_cast<const std::uint64_t*>(values) + row);
    return value ^ flipped_bit;
  }

  // Asked only about rows with equal words.
  [[nodiscard]] __device__ static bool have_equal_keys(std::uint32_t /*row*/, std::uint32_t /*other*/) { return true; }
};

// The code for a hash or a comparison is long, and a build has many calls, so these are not inlined. They are
// static so that, under -rdc, they keep to the registers that the calling kernel may use.
template <class Policy, class Key>
[[gnu::noinline]] static __device__ OptionalWord hash_as_word(const Policy policy, const Key key) {
  return {policy.hash(key), policy.can_match(Policy::normalize(key))};
}

template <class Policy, class Key>
[[gnu::noinline]] static __device__ bool are_equal_keys(const Policy policy, const Key a, const Key b) {
  return policy.equal(Policy::normalize(a), Policy::normalize(b));
}

// How keys of one type become words. Both sides of a join use the build side's.
template <class Key, class Hasher>
struct KeyToWord {
  using Policy = KeyPolicy<Key, Hasher>;
  static_assert(std::is_trivially_copy_constructible_v<Policy>, "joinery: on the device, a hasher is copied as bytes");
  static constexpr bool may_hash = !Policy::is_word;

  Policy policy;
  WordKind kind = may_hash ? WordKind::hash : sizeof(typename Policy::Normal) == 4 ? WordKind::key32 : WordKind::key64;
  std::uint64_t flipped_bit = sign_bit(Policy::is_integer && std::is_signed_v<Key>, kind);

  template <Column Keys>
  KeyToWord(const Policy& key_policy, const DeviceColumn<Keys>& /*build*/) : policy(key_policy) {}

  [[nodiscard]] __device__ OptionalWord operator()(const Key& key) const {
    gpu::require_device_functions(policy, key);
    if constexpr (may_hash) {
      return gpu::hash_as_word(policy, key);
    } else {
      return {Policy::normalize(key) ^ flipped_bit, true};
    }
  }
};

template <class Keys, class Hasher>
concept IntegerArray = is_instance<Keys, KeyColumn> && KeyPolicy<typename Keys::key_type, Hasher>::is_integer &&
                       (sizeof(typename Keys::key_type) >= 4);

// Reads any column, one row at a time.
template <Column Keys, class Hasher>
struct RowWords {
  using Key = typename Keys::key_type;
  using ToWord = KeyToWord<Key, Hasher>;
  static constexpr unsigned reads_in_flight = ToWord::may_hash ? 1 : 4;

  Keys column;
  ToWord to_word;
  WordKind kind = to_word.kind;

  RowWords(const DeviceColumn<Keys>& keys, const ToWord& key_to_word) : column(keys.get()), to_word(key_to_word) {}

  [[nodiscard]] std::uint32_t size() const { return narrow(column.size()); }
  [[nodiscard]] bool may_lack_words() const { return column.may_have_nulls() || !ToWord::Policy::compares_bytes; }

  [[nodiscard]] std::optional<ArrayWords> as_array() const {
    if constexpr (IntegerArray<Keys, Hasher>) {
      return ArrayWords{column.keys(), column.validity(), size(), kind, to_word.flipped_bit};
    } else {
      return std::nullopt;
    }
  }

  // Writes to `*fault` if the row is malformed.
  [[nodiscard]] __device__ OptionalWord read(std::uint32_t row, ColumnFault* fault) const {
    if (!gpu::is_well_formed(column, row, fault) || column.is_null(row)) return {};
    return to_word(column[row]);
  }

  // For a row that is known to have one.
  [[nodiscard]] __device__ std::uint64_t word(std::uint32_t row) const { return to_word(column[row]).word; }

  // For a key with the row's word.
  [[nodiscard]] __device__ bool has_key(std::uint32_t row, const Key& key) const {
    if constexpr (ToWord::may_hash) {
      return kind != WordKind::hash ||
             gpu::are_equal_keys<typename ToWord::Policy, Key>(to_word.policy, column[row], key);
    } else {
      return true;
    }
  }

  [[nodiscard]] __device__ bool have_equal_keys(std::uint32_t row, std::uint32_t other) const {
    return has_key(row, column[other]);
  }
};

// runtime_words.cuh specialises this.
template <Column Keys, class Hasher>
struct ColumnWords : RowWords<Keys, Hasher> {
  using RowWords<Keys, Hasher>::RowWords;
};

// The reader that kernels are compiled for.
template <Column Keys, class Hasher>
auto kernel_words(const ColumnWords<Keys, Hasher>& words) {
  if constexpr (IntegerArray<Keys, Hasher>) {
    return *words.as_array();
  } else {
    return words;
  }
}

}  // namespace joinery::detail::gpu
