// The caller's columns, made ready for kernels.
#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>

#include <joinery/core/column_adaptors.hpp>
#include <joinery/core/columns.hpp>
#include <joinery/core/errors.hpp>
#include <joinery/core/runtime_columns.hpp>
#include <joinery/device/buffer.cuh>
#include <joinery/device/launch.cuh>

namespace joinery::detail::gpu {

template <class Keys>
using Innermost = std::remove_cvref_t<decltype(detail::innermost(std::declval<const Keys&>()))>;

template <class Keys>
concept DescribedAtRunTime = is_instance<Innermost<Keys>, RowColumn>;

/// The caller's argument as a column of no more rows than a row id can name.
template <ColumnLike Keys>
ColumnOf<Keys> checked_column(const Keys& keys, const char* side) {
  static_assert(!std::same_as<Keys, std::vector<KeyOf<Keys>>>, "joinery: a std::vector is not in device memory");
  const ColumnOf<Keys> column = joinery::as_column(keys);
  check_row_count(column.size(), side);
  return column;
}

template <class T>
struct StoreValue {
  T value;
  T* target;

  __device__ void operator()(std::uint32_t /*index*/) const { *target = value; }
};

/// A column as kernels can read it. The descriptions of run-time columns are on the host, so it keeps a device copy.
template <Column Keys>
class DeviceColumn {
 public:
  DeviceColumn([[maybe_unused]] const Queue& queue, const Keys& column) : column_(column) {
    if constexpr (DescribedAtRunTime<Keys>) {
      const auto& rows = detail::innermost(column);
      fields_.assign(rows.fields().begin(), rows.fields().end());
      descriptions_ = queue.allocate<AnyColumn>(fields_.size());
      // As kernel arguments, because a captured copy would read the host's memory again at each replay.
      AnyColumn* target = descriptions_.data();
      for (const AnyColumn& field : fields_) for_each(queue, 1, StoreValue<AnyColumn>{field, target++});
      column_ = detail::with_innermost(column, rows.described_at(descriptions_.data()));
    }
  }

  [[nodiscard]] const Keys& get() const { return column_; }

  /// The probe column in this column's form. Throws if run-time types differ.
  template <Column Probe>
  [[nodiscard]] auto alike(const Probe& probe) const {
    static_assert(DescribedAtRunTime<Keys> == DescribedAtRunTime<Probe>,
                  "joinery: run-time columns join only with run-time columns");
    if constexpr (DescribedAtRunTime<Keys>) {
      const auto fields = detail::innermost(probe).fields();
      check_same_types(fields_, fields, "the probe side");
      return detail::with_innermost(probe, Innermost<Keys>(fields));
    } else {
      return probe;
    }
  }

 private:
  Keys column_;
  std::vector<AnyColumn> fields_;
  DeviceBuffer<AnyColumn> descriptions_;
};

}  // namespace joinery::detail::gpu
