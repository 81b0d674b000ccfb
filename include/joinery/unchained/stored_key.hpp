// How a key that refers to other memory is kept in a tuple: short strings in place, long ones in a heap.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <stdexcept>
#include <type_traits>

#include <joinery/core/key_types.hpp>
#include <joinery/core/runtime_columns.hpp>
#include <joinery/host/memory.hpp>

namespace joinery::detail {

// A long string is an offset from its heap's address. Until a table has a heap, that address is 0.
class StoredString {
 public:
  static constexpr std::size_t inline_capacity = 12;

  StoredString() = default;

  // Borrows the bytes of a long string.
  explicit StoredString(StringRef string) : size_(static_cast<std::uint32_t>(string.size)), bytes_{} {
    if (string.size > std::numeric_limits<std::uint32_t>::max()) {
      throw std::length_error("joinery: a string key is 4 GiB or longer");
    }
    if (is_long()) {
      set_offset(reinterpret_cast<std::uintptr_t>(string.data));
    } else if (size_ >= 4) {
      for (const std::size_t at : {0U, size_ / 8 * 4, size_ - 4}) std::memcpy(&bytes_[at], string.data + at, 4);
    } else {
      for (std::size_t at = 0; at < size_; ++at) bytes_[at] = string.data[at];
    }
  }

  std::size_t size() const { return size_; }
  bool is_long() const { return size_ > inline_capacity; }
  std::uint64_t offset() const { return load<std::uint64_t>(&bytes_[4]); }
  void set_offset(std::uint64_t offset) { store(&bytes_[4], offset); }

  // A short string's bytes live in this object.
  StringRef view(std::uintptr_t heap) const { return view_at(reinterpret_cast<const std::byte*>(this), heap); }

  // The same for a StoredString at any alignment, without a copy that the next loads would wait for.
  JOINERY_INLINE static StringRef view_at(const std::byte* stored, std::uintptr_t heap) {
    const std::size_t size = load<std::uint32_t>(stored);
    const std::uintptr_t address =
        size > inline_capacity ? heap + load<std::uint64_t>(stored + 8) : reinterpret_cast<std::uintptr_t>(stored + 4);
    return {reinterpret_cast<const char*>(address), size};  // NOLINT(performance-no-int-to-ptr)
  }

  // Copies a long string that has no heap yet to `destination`, within the given heap.
  void move_to(std::byte* destination, std::uintptr_t heap) {
    std::memcpy(destination, view(0).data, size_);
    set_offset(reinterpret_cast<std::uintptr_t>(destination) - heap);
  }

 private:
  std::uint32_t size_;
  std::array<char, inline_capacity> bytes_;
};

// store() copies long strings to the arena, or borrows them if there is none.
template <class Normal>
struct KeyStorage {
  static_assert(std::is_trivially_copyable_v<Normal> && std::is_default_constructible_v<Normal>,
                "joinery: a key type of your own must be trivially copyable and default constructible");
  using Stored = Normal;
  static constexpr bool has_strings = false;

  static Stored store(const Normal& key, Arena* /*arena*/) { return key; }
  static Normal view(const Stored& key, std::uintptr_t /*heap*/) { return key; }
  static void for_each_long_string(Stored& /*key*/, const auto& /*visit*/) {}
};

template <>
struct KeyStorage<StringRef> {
  using Stored = StoredString;
  static constexpr bool has_strings = true;

  static Stored store(StringRef key, Arena* arena) {
    StoredString stored(key);
    if (arena != nullptr && stored.is_long()) stored.move_to(arena->allocate(key.size), 0);
    return stored;
  }
  static StringRef view(const Stored& key, std::uintptr_t heap) { return key.view(heap); }
  static void for_each_long_string(Stored& key, const auto& visit) {
    if (key.is_long()) visit(key);
  }
};

template <class... Fields>
struct KeyStorage<Composite<Fields...>> {
  using Normal = Composite<Fields...>;
  using Stored = Composite<typename KeyStorage<Fields>::Stored...>;
  static constexpr bool has_strings = (KeyStorage<Fields>::has_strings || ...);

  static Stored store(const Normal& key, Arena* arena) {
    Stored stored;
    std::memset(static_cast<void*>(&stored), 0, sizeof stored);  // the padding ends up in stored tables
    zip(stored, key, [arena]<class Field>(auto& to, const Field& from) { to = KeyStorage<Field>::store(from, arena); });
    return stored;
  }

  static Normal view(const Stored& stored, std::uintptr_t heap) {
    Normal key;
    zip(stored, key, [heap]<class Field>(const auto& from, Field& to) { to = KeyStorage<Field>::view(from, heap); });
    return key;
  }

  static void for_each_long_string(Stored& stored, const auto& visit) {
    const Normal types{};
    zip(stored, types,
        [&]<class Field>(auto& field, const Field&) { KeyStorage<Field>::for_each_long_string(field, visit); });
  }

 private:
  static void zip(auto& stored, auto& key, const auto& visit) {
    visit(stored.first, key.first);
    if constexpr (requires { key.rest; }) zip(stored.rest, key.rest, visit);
  }
};

// A row of run-time columns is kept as one string. Each field is a null flag if nulls are equal,
// then 8 bytes for a word, or a 4-byte size and the bytes.
template <>
struct KeyStorage<RowKey> : KeyStorage<StringRef> {
  static Stored store(const RowKey& key, Arena* arena) {
    std::size_t size = 0;
    encode(key, [&](const void* /*part*/, std::size_t part_size) {
      size += part_size;
      return true;
    });
    std::array<std::byte, StoredString::inline_capacity> short_bytes{};
    std::byte* const bytes = size <= short_bytes.size() ? short_bytes.data() : arena->allocate(size);
    std::byte* end = bytes;
    encode(key, [&](const void* part, std::size_t part_size) {
      if (part_size != 0) std::memcpy(end, part, part_size);
      end += part_size;
      return true;
    });
    return StoredString({reinterpret_cast<const char*>(bytes), size});
  }

  static bool encodes(StringRef bytes, const RowKey& key) {
    std::size_t at = 0;
    const auto matches_next = [&](const void* part, std::size_t size) {
      if (size > bytes.size - at) return false;
      at += size;
      return same_bytes(bytes.data + at - size, static_cast<const char*>(part), size);
    };
    return encode(key, matches_next) && at == bytes.size;
  }

 private:
  // Gives the parts to `take` until it returns false.
  static bool encode(const RowKey& key, const auto& take) {
    for (std::size_t i = 0; i < key.column_count; ++i) {
      const Field field = key.field(i);
      const auto size = static_cast<std::uint32_t>(field.bytes.size);
      if (key.columns[i].nulls_equal && !take(&field.is_null, 1)) return false;
      const bool taken = key.columns[i].has_words()
                             ? take(&field.word, sizeof field.word)
                             : take(&size, sizeof size) && take(field.bytes.data, field.bytes.size);
      if (!taken) return false;
    }
    return true;
  }
};

}  // namespace joinery::detail
