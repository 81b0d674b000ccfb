// What the build and the probe compute from a vector of leads.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <joinery/host/lanes.hpp>
#include <joinery/unchained/key_batch.hpp>
#include <joinery/unchained/layout.hpp>

namespace joinery::detail {

// The halves of the hashes of the leads from index `first`.
template <class L, class Format>
JOINERY_INLINE inline void hash_leads(const typename Format::Policy& policy, const std::byte* leads, std::size_t first,
                                      typename L::Vector& low_halves, typename L::Vector& codes) {
  using Lead = typename Format::Lead;
  if constexpr (!Format::key_leads) {
    L::template load_halves<Lead>(low_halves, codes, leads + first * sizeof(Lead));
  } else if constexpr (Word<Lead> && std::same_as<decltype(policy.hasher), DefaultHasher>) {
    L::template load_halves<Lead>(low_halves, codes, leads + first * sizeof(Lead));
    DefaultHasher::hash_halves(low_halves, codes, policy.seed);
  } else {
    JOINERY_UNROLL(16)
    for (std::size_t lane = 0; lane < L::width; ++lane) {
      const std::uint64_t hash = policy.hash_normal(Leads<Lead>::at(leads, first + lane));
      low_halves[lane] = low_half(hash);
      codes[lane] = high_half(hash);
    }
  }
}

// A batch's hashes, in the parts that are used. Hashing has a loop of its own because its steps have
// long latencies, which only other keys' steps can fill.
struct Hashes {
  BatchArray<std::uint32_t> words;       // each key's word in a directory with these slots
  BatchArray<std::uint32_t> low_halves;  // set only if asked for

  template <class Format>
  Hashes(InstructionSet set, const typename Format::Policy& policy, std::type_identity<Format> /*format*/,
         const std::byte* leads, std::size_t count, HashedSlots slots, bool with_low_halves) {
    run_kernel(set, [=, this]<class L>(L) JOINERY_INLINE {
      const auto hash_all = [=, this](auto stores_low_halves) JOINERY_INLINE {
        for (std::size_t first = 0; first < round_up(count, lanes); first += L::width) {
          typename L::Vector low;
          typename L::Vector codes;
          hash_leads<L, Format>(policy, leads, first, low, codes);
          slots.code_to_word_index(codes);
          L::store(&words[first], codes);
          if constexpr (decltype(stores_low_halves)::value) L::store(&low_halves[first], low);
        }
      };
      with_low_halves ? hash_all(std::true_type{}) : hash_all(std::false_type{});
    });
  }

  JOINERY_INLINE std::uint16_t tag(std::size_t key) const { return tag_of(low_halves[key]); }
};

// KeyRange::offset() for the keys from index `first`.
template <class L, Word Lead>
JOINERY_INLINE inline void offset_leads(KeyRange range, const std::byte* leads, std::size_t first,
                                        typename L::Vector& offsets) {
  using Vector = typename L::Vector;
  Vector low;
  Vector high;
  L::template load_halves<Lead>(low, high, leads + first * sizeof(Lead));
  const Vector size = Vector{} + range.size;
  offsets = low - low_half(range.low);
  if constexpr (sizeof(Lead) == 8) {
    const Vector expected_high = Vector{} + high_half(range.low);
    const Vector carried = low < low_half(range.low) ? expected_high + 1 : expected_high;
    offsets = high == carried ? offsets : size;
  }
  offsets = offsets < size ? offsets : size;
}

}  // namespace joinery::detail
