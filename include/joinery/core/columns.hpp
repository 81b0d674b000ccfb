// Columns of keys. A column is a trivially copyable view: it borrows the memory that it names,
// on the host or on the device, and reads none of it when it is made.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <joinery/core/borrowing.hpp>
#include <joinery/core/column_fault.hpp>
#include <joinery/core/config.hpp>
#include <joinery/core/join_kind.hpp>
#include <joinery/core/key_types.hpp>
#include <joinery/core/validity.hpp>

namespace joinery {

// A null row's key is never asked for.
template <class T>
concept Column = std::is_trivially_copyable_v<T> && requires(const T& column, std::size_t row) {
  typename T::key_type;
  { column.size() } -> std::convertible_to<std::size_t>;
  { column[row] } -> std::convertible_to<typename T::key_type>;
  { column.is_null(row) } -> std::same_as<bool>;
  { column.may_have_nulls() } -> std::same_as<bool>;
};

namespace detail {

// What the columns of a single field share.
class NullableRows {
 public:
  NullableRows() = default;
  NullableRows(std::size_t rows, Validity validity, bool is_on_device)
      : rows_(rows), validity_(validity), is_on_device_(is_on_device) {}

  bool is_on_device() const { return is_on_device_; }
  JOINERY_HOST_DEVICE std::size_t size() const { return rows_; }
  JOINERY_HOST_DEVICE Validity validity() const { return validity_; }
  JOINERY_HOST_DEVICE bool may_have_nulls() const { return validity_.bits != nullptr; }
  JOINERY_HOST_DEVICE bool is_null(std::size_t row) const { return validity_.is_null(row); }

 private:
  std::size_t rows_ = 0;
  Validity validity_;
  bool is_on_device_ = false;
};

// Where a string lies in its column's bytes, if its offsets are to be believed.
struct StringOffsets {
  std::size_t begin;
  std::size_t end;

  JOINERY_HOST_DEVICE ColumnFault fault_in(StringRef bytes) const {
    return begin <= end && end <= bytes.size ? ColumnFault::none : ColumnFault::string_offsets;
  }

  JOINERY_HOST_DEVICE StringRef string_in(StringRef bytes) const {
    require_none(fault_in(bytes));
    return {bytes.data + begin, end - begin};
  }
};

}  // namespace detail

// An array of keys. Row 0 is keys[0], and its validity is bit `bit_offset` of the bitmap.
template <class Key>
class KeyColumn : public detail::NullableRows {
 public:
  using key_type = Key;

  KeyColumn() = default;
  template <detail::ContiguousOf<Key> Keys>  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): constrained
  KeyColumn(Keys&& keys, const std::uint8_t* validity = nullptr, std::size_t bit_offset = 0)
      : NullableRows(keys.size(), {validity, bit_offset}, detail::any_device_memory<Keys>), keys_(keys.data()) {
    detail::check_borrowable<Keys>();
  }

  JOINERY_HOST_DEVICE const Key* keys() const { return keys_; }
  JOINERY_HOST_DEVICE const Key& operator[](std::size_t row) const { return keys_[row]; }

 private:
  const Key* keys_ = nullptr;
};

template <detail::Contiguous Keys, class... Rest>
KeyColumn(Keys&&, Rest...) -> KeyColumn<detail::ElementOf<Keys>>;

// Arrow's strings: row i is bytes[offsets[i], offsets[i + 1]). To slice it, slice the offsets.
template <std::integral Offset = std::int32_t>
class StringColumn : public detail::NullableRows {
 public:
  using key_type = StringRef;

  StringColumn() = default;
  template <detail::ContiguousOf<Offset> Offsets, detail::Contiguous Bytes>
    requires(sizeof(detail::ElementOf<Bytes>) == 1)
  StringColumn(Offsets&& offsets, Bytes&& bytes, const std::uint8_t* validity = nullptr, std::size_t bit_offset = 0)
      : NullableRows(offsets.size() == 0 ? 0 : offsets.size() - 1, {validity, bit_offset},
                     detail::any_device_memory<Offsets, Bytes>),
        offsets_(offsets.data()),
        bytes_{reinterpret_cast<const char*>(bytes.data()), bytes.size()} {
    detail::check_borrowable<Offsets, Bytes>();
  }

  JOINERY_HOST_DEVICE const Offset* offsets() const { return offsets_; }
  JOINERY_HOST_DEVICE StringRef bytes() const { return bytes_; }
  JOINERY_HOST_DEVICE StringRef operator[](std::size_t row) const { return offsets_at(row).string_in(bytes_); }
  JOINERY_HOST_DEVICE ColumnFault fault_at(std::size_t row) const {
    return is_null(row) ? ColumnFault::none : offsets_at(row).fault_in(bytes_);
  }

 private:
  JOINERY_HOST_DEVICE detail::StringOffsets offsets_at(std::size_t row) const {
    return {static_cast<std::size_t>(offsets_[row]), static_cast<std::size_t>(offsets_[row + 1])};
  }

  const Offset* offsets_ = nullptr;
  StringRef bytes_;
};

template <detail::Contiguous Offsets, class... Rest>
StringColumn(Offsets&&, Rest&&...) -> StringColumn<detail::ElementOf<Offsets>>;

// Specialised for what is not an array of keys, yet can be viewed as a column.
template <class Keys>
struct ColumnTraits {};

template <Column Keys>
struct ColumnTraits<Keys> {
  using type = Keys;
};

template <detail::Contiguous Keys>
  requires(!Column<Keys>)
struct ColumnTraits<Keys> {
  using type = typename ColumnTraits<detail::ElementOf<Keys>[]>::type;  // NOLINT(modernize-avoid-c-arrays)
};

template <class Key>
struct ColumnTraits<Key[]> {  // NOLINT(modernize-avoid-c-arrays)
  using type = KeyColumn<Key>;
};

template <class Keys>
using ColumnOf = typename ColumnTraits<std::remove_cvref_t<Keys>>::type;

// A column, or a vector or span of keys.
template <class Keys>
concept ColumnLike = requires { typename ColumnOf<Keys>; };

template <ColumnLike Keys>
using KeyOf = typename ColumnOf<Keys>::key_type;

// Keys of type Key, in any spelling: Arrow strings for std::string_view, two columns for std::pair.
template <class Keys, class Key>
concept KeysOf = ColumnLike<Keys> && std::same_as<detail::Plain<KeyOf<Keys>>, detail::Plain<Key>>;

namespace detail {

// The number of strings in a key whose spelling is plain.
template <class Normal>
inline constexpr std::size_t strings_in = std::same_as<Normal, StringRef> ? 1 : 0;
template <class... Fields>
inline constexpr std::size_t strings_in<Composite<Fields...>> = (strings_in<Fields> + ...);

// Whether what a column's operator[] returns becomes its key without narrowing, and without strings in a temporary.
template <class Read, class Key>
constexpr bool converts_safely() {
  using Value = std::remove_cvref_t<Read>;
  if constexpr (!std::is_trivially_destructible_v<Read>) {
    return false;
  } else if constexpr (std::same_as<Value, Key>) {
    return true;
  } else if constexpr (strings_in<Plain<Key>> != 0) {
    constexpr bool outlives_call = std::is_lvalue_reference_v<Read> || std::is_pointer_v<Read>;
    return std::is_trivially_destructible_v<Key> && (outlives_call || std::same_as<Plain<Value>, Plain<Key>>);
  } else {
    return !std::is_arithmetic_v<Key> || requires(Read read) { Key{read}; };
  }
}

// What a braced argument of probe() may be: a part of an array, but no list of values, which would end with the call.
template <class Key>
struct BracedKeys : std::span<const Key> {
  BracedKeys() = default;
  template <std::contiguous_iterator Iterator>
  BracedKeys(Iterator first, std::size_t count) : std::span<const Key>(first, count) {}
  template <std::contiguous_iterator Iterator>
  BracedKeys(Iterator first, Iterator end) : std::span<const Key>(first, end) {}
  template <Contiguous Array>
  BracedKeys(Array& keys) : std::span<const Key>(keys) {}
};

}  // namespace detail

template <ColumnLike Keys>
ColumnOf<Keys> as_column(Keys&& keys) {
  using Read = decltype(std::declval<const ColumnOf<Keys>&>()[0]);
  static_assert(detail::converts_safely<Read, KeyOf<Keys>>(),
                "joinery: a column's operator[] must return a reference or a view of its key_type, such as "
                "std::string_view");
  detail::check_borrowable<Keys>();
  return ColumnOf<Keys>(keys);
}

namespace detail {

// What follows are a column's optional members, with their defaults.

// The id by which the output and the residual name the row at a position.
template <Column Keys>
JOINERY_HOST_DEVICE std::uint32_t row_id(const Keys& column, std::size_t position) {
  if constexpr (requires { column.row_id(position); }) {
    return column.row_id(position);
  } else {
    return static_cast<std::uint32_t>(position);
  }
}

template <class Keys>
concept Selects = requires(const Keys& column) { column.row_id(std::size_t{}); };

// Why a row cannot be read, if it cannot. Asking is always safe.
template <Column Keys>
JOINERY_HOST_DEVICE ColumnFault fault_at(const Keys& column, std::size_t row) {
  if constexpr (requires { column.fault_at(row); }) {
    return column.fault_at(row);
  } else {
    return ColumnFault::none;
  }
}

// Whether the column was made from memory that is known to be the device's.
template <Column Keys>
bool is_on_device(const Keys& column) {
  if constexpr (requires { column.is_on_device(); }) {
    return column.is_on_device();
  } else {
    return false;
  }
}

// A column of several fields, of which some may be null and others not.
template <class Keys>
concept MultiField = requires(const Keys& column) { column.key_ignoring(std::size_t{}, NullPattern{}); };

// An array of Composites or tuples has as many fields as columns() of the same key. They are null together.
template <Column Keys>
JOINERY_HOST_DEVICE std::size_t field_count(const Keys& column) {
  if constexpr (MultiField<Keys>) {
    return column.field_count();
  } else {
    constexpr std::size_t count = field_count_of<Plain<WithoutHash<typename Keys::key_type>>>;
    return count <= max_key_columns ? count : 1;
  }
}

// The pattern of a row that is null in every field.
template <Column Keys>
JOINERY_HOST_DEVICE NullPattern all_fields(const Keys& column) {
  return low_bits(detail::field_count(column));
}

template <Column Keys>
JOINERY_HOST_DEVICE NullPattern null_pattern(const Keys& column, std::size_t row) {
  if constexpr (MultiField<Keys>) {
    return column.null_pattern(row);
  } else {
    return column.is_null(row) ? detail::all_fields(column) : 0;
  }
}

// A row's plain key, without the engine's hash. The ignored fields, which include its null ones, hold default values.
JOINERY_ALLOW_HOST_TYPES
template <Column Keys, class Key = Plain<WithoutHash<typename Keys::key_type>>>
JOINERY_HOST_DEVICE Key key_ignoring(const Keys& column, std::size_t row, NullPattern ignored) {
  if constexpr (MultiField<Keys>) {
    return column.key_ignoring(row, ignored);
  } else if (ignored == detail::all_fields(column)) {
    return Key{};
  } else if constexpr (is_instance<typename Keys::key_type, Prehashed>) {
    return detail::key_ignoring(column.base(), column.base_row(row), ignored);
  } else if constexpr (is_instance<Key, Composite>) {
    return detail::without_fields(detail::plain(column[row]), ignored);
  } else {
    return detail::plain(column[row]);
  }
}

}  // namespace detail
}  // namespace joinery
