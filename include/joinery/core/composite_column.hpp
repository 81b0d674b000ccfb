// Keys of several columns whose types are known at compile time, and IS NOT DISTINCT FROM.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include <joinery/core/columns.hpp>
#include <joinery/core/errors.hpp>

namespace joinery {

// A row is null if any of its fields is.
template <Column... Fields>
class CompositeColumn {
  static_assert(sizeof...(Fields) <= max_key_columns, "joinery: a key has at most 64 columns");
  static_assert(!((detail::MultiField<Fields> || detail::Selects<Fields>) || ...),
                "joinery: list all key columns in one call of columns(), and select rows from its result");
  static_assert(!(detail::is_instance<typename Fields::key_type, Prehashed> || ...),
                "joinery: apply with_hashes() to the result of columns()");
  using Indices = std::index_sequence_for<Fields...>;

 public:
  using key_type = Composite<detail::Plain<typename Fields::key_type>...>;

  explicit CompositeColumn(const Fields&... fields)
      : fields_(joinery::make_composite(fields...)), is_on_device_((detail::is_on_device(fields) || ...)) {
    (detail::check_same_length(size(), fields.size(), "the key columns"), ...);
  }

  bool is_on_device() const { return is_on_device_; }
  JOINERY_HOST_DEVICE const Composite<Fields...>& fields() const { return fields_; }
  JOINERY_HOST_DEVICE std::size_t field_count() const { return sizeof...(Fields); }
  JOINERY_HOST_DEVICE std::size_t size() const { return fields_.first.size(); }
  JOINERY_HOST_DEVICE bool may_have_nulls() const { return may_have_nulls(Indices{}); }
  JOINERY_HOST_DEVICE bool is_null(std::size_t row) const { return null_pattern(row) != 0; }
  JOINERY_HOST_DEVICE NullPattern null_pattern(std::size_t row) const { return null_pattern(row, Indices{}); }
  JOINERY_HOST_DEVICE key_type operator[](std::size_t row) const { return key_ignoring(row, 0); }
  JOINERY_HOST_DEVICE ColumnFault fault_at(std::size_t row) const { return fault_at(row, Indices{}); }

  // The ignored fields are not read, and hold their default value.
  JOINERY_HOST_DEVICE key_type key_ignoring(std::size_t row, NullPattern ignored) const {
    return key_ignoring(row, ignored, Indices{});
  }

 private:
  template <std::size_t... i>
  JOINERY_HOST_DEVICE bool may_have_nulls(std::index_sequence<i...>) const {
    return (joinery::get<i>(fields_).may_have_nulls() || ...);
  }

  template <std::size_t... i>
  JOINERY_HOST_DEVICE NullPattern null_pattern(std::size_t row, std::index_sequence<i...>) const {
    return ((NullPattern{joinery::get<i>(fields_).is_null(row)} << i) | ...);
  }

  template <std::size_t... i>
  JOINERY_HOST_DEVICE ColumnFault fault_at(std::size_t row, std::index_sequence<i...>) const {
    ColumnFault fault = ColumnFault::none;
    ((fault = detail::first_fault(fault, detail::fault_at(joinery::get<i>(fields_), row))), ...);
    return fault;
  }

  JOINERY_ALLOW_HOST_TYPES
  template <std::size_t... i>
  JOINERY_HOST_DEVICE key_type key_ignoring(std::size_t row, NullPattern ignored, std::index_sequence<i...>) const {
    return joinery::make_composite(((ignored >> i) & 1) != 0 ? detail::Plain<typename Fields::key_type>{}
                                                             : detail::plain(joinery::get<i>(fields_)[row])...);
  }

  Composite<Fields...> fields_;
  bool is_on_device_;
};

// One key from several columns of the same length.
template <ColumnLike... Fields>
CompositeColumn<ColumnOf<Fields>...> columns(Fields&&... fields) {
  detail::check_borrowable<Fields...>();
  return CompositeColumn<ColumnOf<Fields>...>(joinery::as_column(fields)...);
}

// Makes null a value like any other: the key gains a flag, and the bytes under a null are not read.
template <Column Keys>
class NullsEqualColumn {
  static_assert(!detail::MultiField<Keys> && !detail::Selects<Keys> &&
                    !detail::is_instance<typename Keys::key_type, Prehashed>,
                "joinery: apply nulls_equal() to each key column, before columns(), with_hashes() and select()");
  using Value = detail::Plain<typename Keys::key_type>;

 public:
  using key_type = Composite<Value, bool>;

  explicit NullsEqualColumn(const Keys& keys) : keys_(keys) {}

  bool is_on_device() const { return detail::is_on_device(keys_); }
  JOINERY_HOST_DEVICE const Keys& base() const { return keys_; }
  JOINERY_HOST_DEVICE std::size_t size() const { return keys_.size(); }
  JOINERY_HOST_DEVICE bool may_have_nulls() const { return false; }
  JOINERY_HOST_DEVICE bool is_null(std::size_t /*row*/) const { return false; }
  JOINERY_HOST_DEVICE ColumnFault fault_at(std::size_t row) const { return detail::fault_at(keys_, row); }

  JOINERY_ALLOW_HOST_TYPES
  JOINERY_HOST_DEVICE key_type operator[](std::size_t row) const {
    if (keys_.is_null(row)) return {Value{}, {true}};
    return {detail::plain(keys_[row]), {false}};
  }

 private:
  Keys keys_;
};

// IS NOT DISTINCT FROM: a null equals a null. Both sides of a join must declare it.
template <ColumnLike Keys>
NullsEqualColumn<ColumnOf<Keys>> nulls_equal(Keys&& keys) {
  detail::check_borrowable<Keys>();
  return NullsEqualColumn<ColumnOf<Keys>>(joinery::as_column(keys));
}

}  // namespace joinery
