// Takes a column through a filter or a partitioner on the CPU, with the table's own key reader.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <joinery/core/errors.hpp>
#include <joinery/unchained/key_batch.hpp>
#include <joinery/unchained/tuple_format.hpp>

namespace joinery::detail {

// The keys of a window of a column that are not null, numbered from 0.
template <class Policy>
class HashedBatch {
  using Format = TupleFormat<Policy, 0>;

 public:
  // Calls visit(batch) for one window after another.
  template <Column Keys, class Visit>
  static void for_each(const Policy& policy, const Keys& column, const Visit& visit) {
    HashedBatch batch(policy);
    for (std::size_t first = 0; first < column.size(); first += batch.keys_.window) {
      batch.keys_.read(policy, column, first, std::min(batch_rows, column.size() - first));
      visit(batch);
    }
  }

  std::size_t first_position() const { return keys_.first; }
  std::size_t positions() const { return keys_.window; }
  std::size_t size() const { return keys_.size; }
  bool has_nulls() const { return keys_.size != keys_.window; }
  std::size_t position(std::size_t key) const { return keys_.first + (has_nulls() ? keys_.offsets[key] : key); }

  JOINERY_INLINE typename Policy::Normal normal(std::size_t key) const {
    if constexpr (Format::key_leads) {
      return keys_.leads[key];
    } else {
      return keys_.normals[key];
    }
  }

  // Calls step(key, hash), in a loop that a kernel can vectorise.
  template <class Step>
  JOINERY_INLINE void for_each_hash(const Step& step) const {
    const Policy policy = policy_;
    const std::byte* const leads = keys_.leads.data();
    for_each_row(keys_.size, [&](std::size_t key) JOINERY_INLINE {
      step(key, Format::hash_of(policy, Leads<typename Format::Lead>::at(leads, key)));
    });
  }

 private:
  explicit HashedBatch(const Policy& policy) : policy_(policy) {}

  Policy policy_;
  KeyBatch<Format> keys_;
};

}  // namespace joinery::detail
