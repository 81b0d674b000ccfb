// Names for key types and hashers that do not depend on the compiler.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

#include <joinery/core/key_policy.hpp>
#include <joinery/core/runtime_columns.hpp>

namespace joinery::detail {

// A text of any length: its start for messages, and a digest of all of it.
struct Label {
  std::array<char, 40> start{};
  std::uint64_t digest = 0;

  bool operator==(const Label&) const = default;

  Label& operator<<(std::string_view text) {
    std::size_t size = 0;
    while (size < start.size() && start[size] != 0) ++size;
    for (const char letter : text) {
      if (size < start.size()) start[size++] = letter;
      digest = rehash(digest, static_cast<unsigned char>(letter));
    }
    return *this;
  }

  Label& operator<<(std::size_t number) { return *this << std::to_string(number); }

  // Safe to print, whatever the bytes were.
  std::string quoted() const {
    std::string text = "\"";
    for (const char letter : start) {
      if (letter == 0) break;
      text += letter >= ' ' && letter <= '~' ? letter : '?';
    }
    return text + '"';
  }
};

// Appends the name of a plain key type, and returns whether that says all about it.
template <class Key>
bool describe_key(Label& label) {
  if constexpr (is_instance<Key, Prehashed>) {
    return describe_key<decltype(Key::key)>(label << "prehashed ");
  } else if constexpr (is_instance<Key, Composite>) {
    return [&label]<class... Fields>(std::type_identity<Composite<Fields...>>) {
      bool is_known = true;
      std::string_view separator = "(";
      ((is_known &= describe_key<Fields>(label << separator), separator = ","), ...);
      label << ")";
      return is_known;
    }(std::type_identity<Key>{});
  } else if constexpr (std::same_as<Key, StringRef> || std::same_as<Key, bool>) {
    label << (std::same_as<Key, bool> ? "bool" : "string");
    return true;
  } else if constexpr (NarrowInteger<Key> || WideInteger<Key> || Float<Key>) {
    label << (Float<Key>                                           ? "float"
              : std::is_signed_v<Key> || std::same_as<Key, Int128> ? "int"
                                                                   : "uint")
          << 8 * sizeof(Key);
    return true;
  } else if constexpr (std::same_as<Key, RowKey>) {
    label << "run-time columns";
    return false;
  } else {
    label << "user type of " << sizeof(Key) << " bytes";
    return false;
  }
}

template <class Hasher>
bool describe_hasher(Label& label) {
  label << (std::same_as<Hasher, DefaultHasher> ? "default" : std::same_as<Hasher, Crc32cHasher> ? "crc32c" : "user");
  return LibraryHasher<Hasher>;
}

// The hash of a sample key, which shows a hasher that has changed, or has another state, under one name.
template <class Key, class Hasher>
std::uint64_t fingerprint_of([[maybe_unused]] const KeyPolicy<Key, Hasher>& policy) {
  if constexpr (NarrowInteger<Key> || WideInteger<Key> || Float<Key>) {
    return policy.hash(static_cast<Key>(0x5d));
  } else if constexpr (std::same_as<Plain<Key>, StringRef>) {
    return policy.hash(Key{"fingerprint", 11});
  } else {
    return rehash(DefaultHasher::hash_word(1, policy.seed),
                  DefaultHasher::hash_bytes({"fingerprint", 11}, policy.seed));
  }
}

}  // namespace joinery::detail
