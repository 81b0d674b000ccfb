// Reading a column's keys in a kernel, in the form that the table hashes and compares.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <joinery/core/columns.hpp>
#include <joinery/core/key_policy.hpp>
#include <joinery/core/runtime_columns.hpp>
#include <joinery/device/launch.cuh>

namespace joinery::detail::gpu {

/// One word says all about a key, so it can be mapped by range and moved between kernels without its column.
template <class Policy>
concept WordPolicy = Policy::is_word && Policy::hashes_normal;

/// A key in normal form. A word is hashed when its hash is needed, and any other key when it is read.
template <class Policy>
struct ReadKey {
  typename Policy::Normal normal;
  std::uint64_t hash;
};

/// The policy's functions accept host-only hashers and keys for the CPU's sake, and nvcc would drop such calls from a
/// kernel in silence. Making them here, where they never run, turns that into a compile error.
template <bool hashes>
struct DeviceCalls {
  template <class Hasher, class Key>
  __device__ static void require(const Hasher& hasher, const Key& key, bool runs = false) {
    if (!runs) return;
    if constexpr (is_instance<Key, Prehashed>) {
      DeviceCalls<false>::require(hasher, key.key);
    } else if constexpr (is_instance<Key, Composite> && !HasherOf<Hasher, Key>) {
      require_of_fields(hasher, key);
    } else if constexpr (!std::same_as<Key, RowKey>) {
      if constexpr (hashes) require_hash(hasher, key);
      require_equality(hasher, key);
    }
  }

  template <class Hasher, class First, class... Rest>
  __device__ static void require_of_fields(const Hasher& hasher, const Composite<First, Rest...>& key) {
    require(FieldPolicy<First, Hasher>::make(hasher, 0).hasher, key.first);
    if constexpr (sizeof...(Rest) != 0) require_of_fields(hasher, key.rest);
  }

  template <class Hasher, class Key>
  __device__ static void require_hash(const Hasher& hasher, const Key& key) {
    static_assert(HasherOf<Hasher, Key>, "joinery: on the device this key type needs a Hasher of its own");
    if constexpr (SeededHasherOf<Hasher, Key>) {
      static_cast<void>(hasher(key, std::uint64_t{0}));
    } else {
      static_cast<void>(hasher(key));
    }
  }

  template <class Hasher, class Key>
  __device__ static void require_equality([[maybe_unused]] const Hasher& hasher, [[maybe_unused]] const Key& key) {
    if constexpr (EqualityOf<Hasher, Key>) {
      static_cast<void>(hasher.equal(key, key));
    } else if constexpr (is_instance<Key, Composite>) {
      require_equality(DefaultHasher{}, key.first);
      if constexpr (requires { key.rest; }) require_equality(DefaultHasher{}, key.rest);
    } else if constexpr (!Packable<Key>) {
      static_cast<void>(key == key);  // NOLINT(misc-redundant-expression)
    }
  }
};

template <class Policy, class Key>
__device__ void require_device_functions(const Policy& policy, const Key& key) {
  DeviceCalls<true>::require(policy.hasher, key);
}

/// False if the column, or one inside it, holds standard strings or tuples. Only host code can read those.
template <class Keys>
inline constexpr bool holds_plain_keys = std::same_as<typename Keys::key_type, Plain<typename Keys::key_type>>;
template <template <class...> class Outer, Column... Inner>
inline constexpr bool holds_plain_keys<Outer<Inner...>> = (holds_plain_keys<Inner> && ...);

/// An array whose type CUDA can load with a cache hint.
template <class Keys>
concept Streamable = is_instance<Keys, KeyColumn> && requires(const typename Keys::key_type* key) {
  { __ldcs(key) } -> std::same_as<typename Keys::key_type>;
};

template <class Policy, class Key>
__device__ ReadKey<Policy> read_key(const Policy& policy, const Key& key) {
  gpu::require_device_functions(policy, key);
  if constexpr (WordPolicy<Policy>) {
    return {Policy::normalize(key), 0};
  } else {
    return {Policy::normalize(key), policy.hash(key)};
  }
}

/// The rows of a column that have one pattern of nulls, compared without some fields. An ordinary join reads the rows
/// that have no nulls, whole; three-valued IN reads the others through the same kernels.
template <Column Keys, class Policy>
struct KeyReader {
  using Key = typename Keys::key_type;
  static_assert(holds_plain_keys<Keys>,
                "joinery: on the device, strings are StringRef or StringColumn, and tuples are Composite or columns()");
  static_assert(std::is_trivially_copyable_v<Key> && std::is_default_constructible_v<typename Policy::Normal>,
                "joinery: on the device, a key is trivially copyable and default-constructible");
  static_assert(std::is_trivially_copy_constructible_v<Policy>, "joinery: on the device, a hasher is copied as bytes");

  Keys column;
  Policy policy;
  NullPattern pattern = 0;
  NullPattern ignored = 0;

  [[nodiscard]] std::uint32_t size() const { return narrow(column.size()); }
  [[nodiscard]] bool may_skip() const { return pattern != 0 || column.may_have_nulls(); }
  [[nodiscard]] __device__ bool skips(std::uint32_t row) const { return detail::null_pattern(column, row) != pattern; }

  [[nodiscard]] __device__ Key key(std::uint32_t row) const {
    if constexpr (!MultiField<Keys>) {
      return column[row];
    } else if constexpr (is_instance<Key, Prehashed>) {
      if (ignored == 0) return column[row];
      // The engine's hash covers the ignored fields too.
      const auto fields = column.key_ignoring(row, ignored);
      const KeyPolicy<decltype(Key::key), decltype(policy.hasher)> fields_policy{policy.hasher, policy.seed};
      gpu::require_device_functions(fields_policy, fields);
      return {fields, fields_policy.hash(fields)};
    } else {
      return column.key_ignoring(row, ignored);
    }
  }

  [[nodiscard]] __device__ ReadKey<Policy> read(std::uint32_t row) const { return gpu::read_key(policy, key(row)); }

  /// For a key that will not be needed again, and should not push the table out of L2.
  [[nodiscard]] __device__ ReadKey<Policy> read_once(std::uint32_t row) const {
    if constexpr (Streamable<Keys>) {
      return gpu::read_key(policy, __ldcs(column.keys() + row));
    } else {
      return read(row);
    }
  }
};

}  // namespace joinery::detail::gpu
