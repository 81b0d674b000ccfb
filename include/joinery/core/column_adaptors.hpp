// Views of a column: some of its rows, or its rows with the engine's hashes.
#pragma once

#include <cstddef>
#include <cstdint>

#include <joinery/core/columns.hpp>
#include <joinery/core/errors.hpp>

namespace joinery {
namespace detail {

// Forwards to a base column, at the row that Adaptor::base_row gives for a position.
template <class Adaptor, Column Keys>
class ColumnAdaptor {
 public:
  ColumnAdaptor(const Keys& keys, bool is_on_device) : keys_(keys), is_on_device_(is_on_device) {}

  bool is_on_device() const { return is_on_device_ || detail::is_on_device(keys_); }
  JOINERY_HOST_DEVICE const Keys& base() const { return keys_; }
  JOINERY_HOST_DEVICE bool may_have_nulls() const { return keys_.may_have_nulls(); }
  JOINERY_HOST_DEVICE bool is_null(std::size_t position) const { return keys_.is_null(row(position)); }
  JOINERY_HOST_DEVICE std::size_t field_count() const
    requires MultiField<Keys>
  {
    return keys_.field_count();
  }
  JOINERY_HOST_DEVICE NullPattern null_pattern(std::size_t position) const
    requires MultiField<Keys>
  {
    return keys_.null_pattern(row(position));
  }
  JOINERY_HOST_DEVICE auto key_ignoring(std::size_t position, NullPattern ignored) const
    requires MultiField<Keys>
  {
    return keys_.key_ignoring(row(position), ignored);
  }

 private:
  JOINERY_HOST_DEVICE std::size_t row(std::size_t position) const {
    return static_cast<const Adaptor&>(*this).base_row(position);
  }

  Keys keys_;
  bool is_on_device_;  // the adaptor's own array
};

}  // namespace detail

template <Column Keys>
class SelectedColumn : public detail::ColumnAdaptor<SelectedColumn<Keys>, Keys> {
 public:
  using key_type = typename Keys::key_type;

  SelectedColumn(const Keys& keys, const std::uint32_t* rows, std::size_t count, bool is_on_device = false)
      : detail::ColumnAdaptor<SelectedColumn, Keys>(keys, is_on_device), rows_(rows), count_(count) {}

  // The same rows of another column.
  template <Column Other>
  SelectedColumn<Other> over(const Other& keys) const {
    return {keys, rows_, count_, this->is_on_device()};
  }

  JOINERY_HOST_DEVICE const std::uint32_t* rows() const { return rows_; }
  JOINERY_HOST_DEVICE std::size_t size() const { return count_; }
  JOINERY_HOST_DEVICE decltype(auto) operator[](std::size_t position) const { return this->base()[base_row(position)]; }
  JOINERY_HOST_DEVICE std::uint32_t row_id(std::size_t position) const {
    return detail::row_id(this->base(), base_row(position));
  }
  JOINERY_HOST_DEVICE std::size_t base_row(std::size_t position) const {
    detail::require_none(own_fault_at(position));
    return rows_[position];
  }
  JOINERY_HOST_DEVICE ColumnFault fault_at(std::size_t position) const {
    const ColumnFault own = own_fault_at(position);
    return own != ColumnFault::none ? own : detail::fault_at(this->base(), rows_[position]);
  }

 private:
  JOINERY_HOST_DEVICE ColumnFault own_fault_at(std::size_t position) const {
    return rows_[position] < this->base().size() ? ColumnFault::none : ColumnFault::selected_row;
  }

  const std::uint32_t* rows_;
  std::size_t count_;
};

// The listed rows of a column. The output names them by the ids in the list.
template <ColumnLike Keys, detail::ContiguousOf<std::uint32_t> Rows>
SelectedColumn<ColumnOf<Keys>> select(Keys&& keys, Rows&& rows) {
  detail::check_borrowable<Keys, Rows>();
  return {joinery::as_column(keys), rows.data(), rows.size(), detail::any_device_memory<Rows>};
}

template <Column Keys>
class PrehashedColumn : public detail::ColumnAdaptor<PrehashedColumn<Keys>, Keys> {
  static_assert(!detail::Selects<Keys>, "joinery: apply with_hashes() before select()");
  static_assert(!detail::is_instance<typename Keys::key_type, Prehashed>, "joinery: apply with_hashes() once");

 public:
  using key_type = Prehashed<detail::Plain<typename Keys::key_type>>;

  PrehashedColumn(const Keys& keys, const std::uint64_t* hashes, bool is_on_device = false)
      : detail::ColumnAdaptor<PrehashedColumn, Keys>(keys, is_on_device), hashes_(hashes) {}

  // The same hashes beside another column.
  template <Column Other>
  PrehashedColumn<Other> over(const Other& keys) const {
    return {keys, hashes_, this->is_on_device()};
  }

  JOINERY_HOST_DEVICE const std::uint64_t* hashes() const { return hashes_; }
  JOINERY_HOST_DEVICE std::size_t size() const { return this->base().size(); }
  JOINERY_HOST_DEVICE std::size_t base_row(std::size_t position) const { return position; }
  JOINERY_HOST_DEVICE ColumnFault fault_at(std::size_t row) const { return detail::fault_at(this->base(), row); }

  JOINERY_ALLOW_HOST_TYPES
  JOINERY_HOST_DEVICE key_type operator[](std::size_t row) const {
    return {detail::plain(this->base()[row]), hashes_[row]};
  }

 private:
  const std::uint64_t* hashes_;
};

// Keys with the hashes that the engine has for them. Equal keys must have equal hashes, on both sides.
template <ColumnLike Keys, detail::ContiguousOf<std::uint64_t> Hashes>
PrehashedColumn<ColumnOf<Keys>> with_hashes(Keys&& keys, Hashes&& hashes) {
  detail::check_borrowable<Keys, Hashes>();
  const ColumnOf<Keys> column = joinery::as_column(keys);
  detail::check_same_length(column.size(), hashes.size(), "the keys and their hashes");
  return {column, hashes.data(), detail::any_device_memory<Hashes>};
}

namespace detail {

// The column under all adaptors.
template <Column Keys>
const auto& innermost(const Keys& keys) {
  if constexpr (requires { keys.over(keys.base()); }) {
    return detail::innermost(keys.base());
  } else {
    return keys;
  }
}

// The same adaptors over another column.
template <Column Keys, Column Other>
auto with_innermost(const Keys& keys, const Other& other) {
  if constexpr (requires { keys.over(keys.base()); }) {
    return keys.over(detail::with_innermost(keys.base(), other));
  } else {
    return other;
  }
}

}  // namespace detail
}  // namespace joinery
