// What the build and the probe compute from a vector of leads.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <joinery/host/lanes.hpp>
#include <joinery/unchained/key_batch.hpp>
#include <joinery/unchained/layout.hpp>

namespace joinery::detail {

// A batch's hashes, in the parts that are used. Hashing has a loop of its own because its steps have
// long latencies, which only other keys' steps can fill.
struct Hashes {
  BatchArray<std::uint32_t> words;       // each key's word in a directory with these slots
  BatchArray<std::uint32_t> low_halves;  // set only if asked for

  template <class Format>
  Hashes(InstructionSet set, const typename Format::Policy& policy, std::type_identity<Format> /*format*/,
         const std::byte* leads, std::size_t count, HashedSlots slots, bool with_low_halves) {
    using Lead = typename Format::Lead;
    if constexpr (!Format::key_leads) {
      split<std::uint64_t, false>(set, leads, count, slots, with_low_halves, 0);
    } else if constexpr (Word<Lead> && std::same_as<decltype(policy.hasher), DefaultHasher>) {
      split<Lead, true>(set, leads, count, slots, with_low_halves, policy.seed);
    } else {
      const auto local_policy = policy;
      BatchArray<std::uint64_t> hashes;
      for (std::size_t i = 0; i < round_up(count, lanes); ++i)
        hashes[i] = local_policy.hash_normal(Leads<Lead>::at(leads, i));
      split<std::uint64_t, false>(set, reinterpret_cast<const std::byte*>(hashes.data()), count, slots, with_low_halves,
                                  0);
    }
  }

  JOINERY_INLINE std::uint16_t tag(std::size_t key) const { return tag_of(low_halves[key]); }

 private:
  // The input is either hashes, or words for the default hasher.
  template <Word Input, bool hashes_input>
  void split(InstructionSet set, const std::byte* input, std::size_t count, HashedSlots slots, bool with_low_halves,
             std::uint64_t seed) {
    run_kernel(set, [=, this, padded = round_up(count, lanes)]<class L>(L) JOINERY_INLINE {
      const auto split_all = [=, this](auto stores_low_halves) JOINERY_INLINE {
        for (std::size_t first = 0; first < padded; first += L::width) {
          typename L::Vector low;
          typename L::Vector codes;
          L::template load_halves<Input>(low, codes, input + first * sizeof(Input));
          if constexpr (hashes_input) DefaultHasher::hash_halves(low, codes, seed);
          slots.code_to_word_index(codes);
          L::store(&words[first], codes);
          if constexpr (decltype(stores_low_halves)::value) L::store(&low_halves[first], low);
        }
      };
      with_low_halves ? split_all(std::true_type{}) : split_all(std::false_type{});
    });
  }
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
