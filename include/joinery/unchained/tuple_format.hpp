// The bytes of a tuple, for one key policy and one size of payload. layout.hpp has the picture.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <joinery/core/key_policy.hpp>
#include <joinery/unchained/stored_key.hpp>

namespace joinery::detail {

template <class Normal>
inline constexpr bool is_words = Word<Normal>;
template <std::size_t count>
inline constexpr bool is_words<Words<count>> = true;

// A tuple starts with its lead, which is all that a search compares. The lead of a fixed-width key
// is the key. Any other key leads with its hash, and is itself compared only once that has matched.
template <class KeyPolicyType, std::size_t payload_bytes>
struct TupleFormat {
  using Policy = KeyPolicyType;
  using Normal = typename Policy::Normal;
  using Storage = KeyStorage<Normal>;
  using Stored = typename Storage::Stored;

  static_assert(sizeof(Normal) <= 1024, "joinery: a key type has at most 1,024 bytes; join longer keys as strings");

  static constexpr bool key_leads = [] {
    if constexpr (is_words<Normal> && Policy::hashes_normal) return !Policy::has_own_equality;
    return false;
  }();
  using Lead = std::conditional_t<key_leads, Normal, std::uint64_t>;

  static constexpr std::size_t lead_size = sizeof(Lead);
  static constexpr std::size_t stored_size = key_leads ? 0 : sizeof(Stored);
  static constexpr std::size_t key_size = lead_size + stored_size;
  static constexpr std::size_t payload_size = payload_bytes;
  static constexpr std::size_t tuple_size = key_size + payload_size;

  template <class Spelling>
  JOINERY_INLINE static Lead lead_of(const Policy& policy, const Spelling& key) {
    if constexpr (key_leads) {
      return Policy::normalize(key);
    } else {
      return policy.hash(key);
    }
  }

  JOINERY_INLINE static std::uint64_t hash_of(const Policy& policy, const Lead& lead) {
    if constexpr (key_leads) {
      return policy.hash_normal(lead);
    } else {
      return lead;
    }
  }

  // Whether the stored key that follows an equal lead is this key.
  JOINERY_INLINE static bool confirms(const Policy& policy, const std::byte* stored, std::uintptr_t heap,
                                      const Normal& key) {
    if constexpr (key_leads) {
      return true;
    } else if constexpr (std::same_as<Normal, RowKey>) {
      return Storage::encodes(StoredString::view_at(stored, heap), key);
    } else if constexpr (std::same_as<Normal, StringRef>) {
      return policy.equal(StoredString::view_at(stored, heap), key);
    } else {
      return policy.equal(Storage::view(load<Stored>(stored), heap), key);
    }
  }

  // The same for two stored keys that have no heap yet.
  static bool confirms(const Policy& policy, const std::byte* stored, const std::byte* other) {
    if constexpr (key_leads) {
      return true;
    } else if constexpr (std::same_as<Normal, RowKey>) {
      return StoredString::view_at(stored, 0) == StoredString::view_at(other, 0);
    } else {
      return confirms(policy, stored, 0, Storage::view(load<Stored>(other), 0));
    }
  }
};

}  // namespace joinery::detail
