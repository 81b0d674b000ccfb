// The default hash of eight words at a time.
#pragma once

#include <cstddef>
#include <cstdint>

#include <joinery/core/hashers.hpp>
#include <joinery/cpu/runtime/batch.hpp>

namespace joinery::detail {

// Gives each word's code, and the index of its tag unless `tag_indices` is null.
template <class Word>
JOINERY_INLINE inline void hash_eight(Portable /*set*/, WordHash hash, const std::byte* words, std::uint32_t* codes,
                                      std::uint32_t* tag_indices) {
  for (std::size_t i = 0; i < simd_width; ++i) {
    const std::uint64_t bits = hash(load<Word>(words + i * sizeof(Word)));
    codes[i] = code_of(bits);
    if (tag_indices != nullptr) tag_indices[i] = tag_index_of(bits);
  }
}

// Gives each code's bucket_of().
JOINERY_INLINE inline void bucket_eight(Portable /*set*/, const std::uint32_t* codes, std::uint32_t buckets,
                                        std::uint32_t* chosen) {
  for (std::size_t i = 0; i < simd_width; ++i) chosen[i] = bucket_of(from_halves(0, codes[i]), buckets);
}

#if defined(JOINERY_AVX2)
template <class Word>
JOINERY_AVX2 void hash_eight(Avx2 /*set*/, WordHash hash, const std::byte* words, std::uint32_t* codes,
                             std::uint32_t* tag_indices) {
  avx2::Lanes code;
  avx2::Lanes high;
  avx2::load_halves<Word>(words, code, high);
  code ^= hash.salt;
  if constexpr (sizeof(Word) == 8) {
    code += avx2::multiply_high(high, low_half(hash.high_multiplier)) + high * high_half(hash.high_multiplier);
  }
  code = (code ^ (code >> 16)) * WordHash::first_multiplier;
  code = (code ^ (code >> 15)) * hash.second_multiplier;
  avx2::store(codes, code);
  if (tag_indices != nullptr) {
    avx2::store(tag_indices, (code ^ high) * WordHash::tag_multiplier >> (32 - tag_index_bits));
  }
}

JOINERY_AVX2 inline void bucket_eight(Avx2 /*set*/, const std::uint32_t* codes, std::uint32_t buckets,
                                      std::uint32_t* chosen) {
  avx2::store(chosen, avx2::multiply_high(avx2::load(codes), buckets));
}
#endif

[[gnu::noinline]] inline void to_buckets(InstructionSet set, const std::uint32_t* codes, std::size_t count,
                                         std::uint32_t buckets, std::uint32_t* chosen) {
  run_kernel(set, [=](auto isa) JOINERY_INLINE {
    for (std::size_t i = 0; i < count; i += simd_width) bucket_eight(isa, codes + i, buckets, chosen + i);
  });
}

}  // namespace joinery::detail
