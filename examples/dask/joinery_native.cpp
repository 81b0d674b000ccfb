// Joinery's partitioner and table over NumPy arrays. Every call does its work without the GIL.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <utility>

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>

#include <joinery/partitioner.hpp>
#include <joinery/stored_table.hpp>

namespace {

namespace nb = nanobind;

template <class T>
using Input = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
template <class T>
using Output = nb::ndarray<nb::numpy, T, nb::ndim<1>>;

using RowIds = joinery::Vector<std::uint32_t>;
using TwoArrays = std::pair<Output<std::uint32_t>, Output<std::uint32_t>>;

// The values, and a validity bitmap.
using Keys = std::pair<Input<std::int64_t>, Input<std::uint8_t>>;

// pandas matches a null with a null.
auto column_of(const Keys& keys) {
  const auto& [values, validity] = keys;
  if (validity.size() * 8 < values.size()) throw std::invalid_argument("the validity bitmap is shorter than the keys");
  return joinery::nulls_equal(joinery::KeyColumn(std::span(values.data(), values.size()), validity.data()));
}

using Key = joinery::KeyOf<decltype(column_of({}))>;
using Table = joinery::UnchainedTable<Key>;

template <class Work>
auto without_gil(const Work& work) {
  const nb::gil_scoped_release released;
  return work();
}

// Hands a vector's memory to NumPy without a copy.
template <class Element, class T>
Output<Element> to_numpy(joinery::Vector<T> values) {
  auto owned = std::make_unique<joinery::Vector<T>>(std::move(values));
  const nb::capsule owner(owned.get(), [](void* vector) noexcept { delete static_cast<joinery::Vector<T>*>(vector); });
  joinery::Vector<T>& vector = *owned.release();
  return Output<Element>(vector.data(), {vector.size()}, owner);
}

TwoArrays to_numpy(RowIds first, RowIds second) {
  return {to_numpy<std::uint32_t>(std::move(first)), to_numpy<std::uint32_t>(std::move(second))};
}

TwoArrays group_by_partition(const Keys& keys, std::size_t count) {
  auto grouped =
      without_gil([&] { return joinery::group_by_partition(joinery::Partitioner<Key>(count), column_of(keys)); });
  return to_numpy(std::move(grouped.rows), std::move(grouped.offsets));
}

TwoArrays probe(const Table& table, const Keys& keys) {
  RowIds probe_rows;
  RowIds build_rows;
  without_gil([&] {
    std::size_t pairs = 0;
    for (auto cursor = table.probe(column_of(keys)); !cursor.done();) {
      if (pairs == probe_rows.size()) {
        probe_rows.resize(std::max(2 * pairs, keys.first.size() + 1));
        build_rows.resize(probe_rows.size());
      }
      pairs += cursor.next(std::span(probe_rows).subspan(pairs), std::span(build_rows).subspan(pairs));
    }
    probe_rows.resize(pairs);
    build_rows.resize(pairs);
  });
  return to_numpy(std::move(probe_rows), std::move(build_rows));
}

// A transport may leave bytes at any alignment, and only then are they copied.
Table from_bytes(const Input<std::uint8_t>& array) {
  const auto bytes = std::as_bytes(std::span(array.data(), array.size()));
  const bool is_aligned = reinterpret_cast<std::uintptr_t>(bytes.data()) % joinery::stored_alignment == 0;
  return without_gil([&] { return is_aligned ? joinery::map_table<Table>(bytes) : joinery::load_table<Table>(bytes); });
}

}  // namespace

NB_MODULE(joinery_native, module) {
  const nb::exception<joinery::FormatError> format_error(module, "FormatError", PyExc_ValueError);
  module.def("group_by_partition", &group_by_partition, "The rows grouped by partition, and each partition's offset.");

  // from_bytes must not convert: the table would borrow a temporary copy, not the array that it keeps alive.
  nb::class_<Table>(module, "Table")
      .def_static("build", [](const Keys& keys) { return without_gil([&] { return Table(column_of(keys)); }); })
      .def_static("from_bytes", &from_bytes, nb::arg("bytes").noconvert(), nb::keep_alive<0, 1>())
      .def("to_bytes",
           [](const Table& table) {
             return to_numpy<std::uint8_t>(without_gil([&] { return joinery::store_table(table); }));
           })
      .def("probe", &probe, "The probe row and the build row of each matching pair.");
}
