// Uses both constant tables in a kernel, so that CI can look for their contents in the PTX.
#include <cstdint>

#include <joinery/hash_policy.hpp>

__global__ void tag_of_crc(std::uint32_t* value) { *value = joinery::tag_of(joinery::Crc32cHasher{}(*value)); }
