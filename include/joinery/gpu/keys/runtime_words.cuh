// The words of columns whose types are known only at run time. Their fields are packed into the word if they fit, in
// the types of the build side.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include <joinery/core/row_form.hpp>
#include <joinery/gpu/keys/words.cuh>

namespace joinery::detail::gpu {

template <class Form>
[[gnu::noinline]] static __device__ OptionalWord pack_as_word(const RowKey key, const Form* build_fields) {
  OptionalWord packed;
  packed.is_present = detail::row_as_word(key, build_fields, packed.word);
  return packed;
}

template <class Hasher>
struct KeyToWord<RowKey, Hasher> {
  using Policy = KeyPolicy<RowKey, Hasher>;
  static constexpr bool may_hash = true;

  Policy policy;
  const AnyColumn* build_fields_on_device;
  const AnyColumn* build_fields_on_host;
  WordKind kind;
  std::uint64_t flipped_bit = 0;

  template <Column Keys>
  KeyToWord(const Policy& key_policy, const DeviceColumn<Keys>& build)
      : policy(key_policy),
        build_fields_on_device(build.descriptions_on_device()),
        build_fields_on_host(build.descriptions().data()),
        kind(packs_into(build.descriptions(), 4)   ? WordKind::key32
             : packs_into(build.descriptions(), 8) ? WordKind::key64
                                                   : WordKind::hash) {
    const AnyColumn& first = build.descriptions().front();
    const bool fills_word = kind != WordKind::hash && first.type.width == (kind == WordKind::key32 ? 4U : 8U);
    flipped_bit = sign_bit(fills_word && first.type.is_signed, kind);
  }

  [[nodiscard]] __device__ OptionalWord operator()(const RowKey& key) const {
    if (kind == WordKind::hash) return gpu::hash_as_word(policy, key);
    const OptionalWord packed = gpu::pack_as_word(key, build_fields_on_device);
    return {packed.word ^ flipped_bit, packed.is_present};
  }
};

// The usual case: a few plain arrays of integers in the build side's own types. They are described in the kernel's
// arguments, where reading a description costs nothing. In device memory it costs more than the key.
class PackedArrays {
 public:
  PackedArrays(std::span<const AnyColumn> columns, const AnyColumn* build_fields, WordKind kind) {
    if (kind == WordKind::hash || columns.size() > most_fields) return;
    for (std::uint32_t i = 0, shift = 0; i < columns.size(); shift += 8 * fields_[i++].width) {
      const AnyColumn& column = columns[i];
      if (column.indexing != AnyColumn::Indexing::direct || !holds_plain_integers(column, build_fields[i].type)) return;
      fields_[i] = {column.values, column.validity, column.type.width, shift};
    }
    count_ = narrow(columns.size());
  }

  [[nodiscard]] __host__ __device__ bool empty() const { return count_ == 0; }

  [[nodiscard]] std::optional<ArrayWords> as_array(std::uint32_t rows, WordKind kind, std::uint64_t flipped_bit) const {
    if (count_ != 1 || fields_[0].width < 4) return std::nullopt;
    return ArrayWords{fields_[0].values, fields_[0].validity, rows, kind, flipped_bit};
  }

  [[nodiscard]] __device__ bool is_null(std::uint32_t row) const {
    bool has_null = false;
#pragma unroll
    for (std::uint32_t i = 0; i < most_fields; ++i) {
      has_null = has_null || (i < count_ && fields_[i].validity.is_null(row));
    }
    return has_null;
  }

  [[nodiscard]] __device__ std::uint64_t word(std::uint32_t row) const {
    std::uint64_t packed = 0;
#pragma unroll
    for (std::uint32_t i = 0; i < most_fields; ++i) {
      if (i < count_) packed |= word_at(fields_[i].values, fields_[i].width, row) << fields_[i].shift;
    }
    return packed;
  }

 private:
  static constexpr std::uint32_t most_fields = 3;

  struct Field {
    const void* values = nullptr;
    Validity validity;
    std::uint32_t width = 0;
    std::uint32_t shift = 0;
  };

  Array<Field, most_fields> fields_;
  std::uint32_t count_ = 0;
};

template <class Hasher>
struct ColumnWords<RuntimeColumns, Hasher> : RowWords<RuntimeColumns, Hasher> {
  using General = RowWords<RuntimeColumns, Hasher>;
  static constexpr unsigned reads_in_flight = 2;

  PackedArrays arrays;

  ColumnWords(const DeviceColumn<RuntimeColumns>& keys, const KeyToWord<RowKey, Hasher>& key_to_word)
      : General(keys, key_to_word), arrays(keys.descriptions(), key_to_word.build_fields_on_host, key_to_word.kind) {}

  [[nodiscard]] std::optional<ArrayWords> as_array() const {
    return arrays.as_array(this->size(), this->kind, this->to_word.flipped_bit);
  }

  [[nodiscard]] __device__ OptionalWord read(std::uint32_t row, ColumnFault* fault) const {
    return arrays.empty() ? General::read(row, fault) : OptionalWord{word(row), !arrays.is_null(row)};
  }

  [[nodiscard]] __device__ std::uint64_t word(std::uint32_t row) const {
    return arrays.empty() ? General::word(row) : arrays.word(row) ^ this->to_word.flipped_bit;
  }
};

}  // namespace joinery::detail::gpu
