// Builds the index that core/null_index.hpp describes.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>

#include <joinery/core/null_index.hpp>
#include <joinery/cpu/keys/key_batch.hpp>

namespace joinery::detail {

// A copy of every build row of several fields, so that the operator borrows nothing.
struct CopiedRows {
  const KeyForm* form = nullptr;
  std::uint64_t seed = 0;
  Buffer<std::byte> keys;
  Buffer<std::byte> strings;
  Buffer<NullPattern> patterns;  // none if no row has a null

  const std::byte* key(std::size_t row) const { return &keys[row * form->stride()]; }
  NullPattern pattern(std::size_t row) const { return patterns.size() != 0 ? patterns[row] : 0; }

  void hash_fields(const std::byte* key, NullPattern missing, std::uint32_t* hashes) const {
    std::array<std::byte, longest_record> alone;
    for (std::uint32_t field = 0; field < form->field_count; ++field) {
      hashes[field] = 0;
      if (has_field(missing, field)) continue;
      form->copy_without(*form, key, ~(NullPattern{1} << field), alone.data());
      hashes[field] = form->hash({alone.data()}, seed);
    }
  }

  bool are_equal_without(NullPattern ignored, const std::byte* first, const std::byte* second) const {
    std::array<std::array<std::byte, longest_record>, 2> copies;
    form->copy_without(*form, first, ignored, copies[0].data());
    form->copy_without(*form, second, ignored, copies[1].data());
    return form->equal({copies[0].data()}, {copies[1].data()});
  }
};

// A NullIndex that is built when it is first needed, a slice at a time, by whichever cursors need it. Its build is a
// list of passes over the rows, so that it can stop anywhere. Its rows are numbered by their place in the given list.
class LazyNullIndex {
 public:
  explicit LazyNullIndex(std::pmr::memory_resource* memory) : memory_(memory), passes_(memory) {}

  std::size_t bytes() const { return bytes_.load(std::memory_order_relaxed); }
  bool is_ready() const { return is_ready_.load(std::memory_order_acquire); }
  NullIndex index() const { return {fields_, size_, hashes_.data(), orders_.data()}; }
  std::size_t group_count() const { return group_count_; }
  const NullGroup& group(std::size_t index) const { return groups_[index]; }

  // The fields in which no row of the index has the probe row's value. One test of them rules out most groups.
  NullPattern absent_fields(const std::uint32_t* probe_hashes, NullPattern probe_nulls) const {
    NullPattern absent = 0;
    for (std::uint32_t field = 0; field < fields_; ++field) {
      const std::uint32_t hash = probe_hashes[field];
      if ((filter_byte(field, hash) & filter_bits(hash)) != filter_bits(hash)) absent |= NullPattern{1} << field;
    }
    return absent & ~probe_nulls;
  }

  // Does a bounded share of the work.
  [[gnu::noinline]] void advance(const CopiedRows& rows, RowList list) {
    const std::lock_guard lock(mutex_);
    if (is_ready()) return;
    if (orders_.size() == 0) start(rows, list.count);
    for (std::size_t work = 0; work < work_per_call && !is_ready();) {
      const Pass pass = passes_[pass_];
      const std::size_t end = std::min<std::size_t>(size_, next_ + batch_rows / 4);
      work += (end - next_) * (pass.action == Action::hash ? 4 * fields_ : 1) + 1;
      for (; next_ < end; ++next_) run(pass, rows, list, low_half(next_));
      if (end == size_) finish(pass);
    }
  }

 private:
  static constexpr unsigned digit_bits = 8;

  // A radix sort loads a 32-bit key beside each row, counts and scatters for each digit, and stores the rows.
  enum class Action : std::uint8_t { hash, load_hashes, load_patterns, count, scatter, store, list_groups };

  struct Pass {
    Action action;
    std::uint32_t argument = 0;  // a field, a shift or an order
  };

  struct SortedRow {
    std::uint32_t key;
    std::uint32_t row;
  };

  std::uint8_t& filter_byte(std::uint32_t field, std::uint32_t hash) const {
    return filters_[std::size_t{field} * size_ + high_half(std::uint64_t{hash} * size_)];
  }

  static std::uint8_t filter_bits(std::uint32_t hash) {
    return static_cast<std::uint8_t>(1U << hash % 8 | 1U << hash / 8 % 8);
  }

  void hash_row(const CopiedRows& rows, std::size_t row, std::uint32_t* hashes) const {
    rows.hash_fields(rows.key(row), rows.pattern(row), hashes);
    for (std::uint32_t field = 0; field < fields_; ++field) {
      filter_byte(field, hashes[field]) |= filter_bits(hashes[field]);
    }
  }

  // If it throws, the next call starts again.
  void start(const CopiedRows& rows, std::size_t size) {
    const bool has_nulls = rows.patterns.size() != 0;
    fields_ = low_half(rows.form->field_count);
    size_ = low_half(size);
    list_passes(has_nulls);
    const std::size_t most_groups = fields_ < 32 ? std::min(size, std::size_t{1} << fields_) : size;
    groups_ = Buffer<NullGroup>(has_nulls ? most_groups : 1, memory_);
    sorted_ = Buffer<SortedRow>(size, memory_);
    spare_ = Buffer<SortedRow>(size, memory_);
    filters_ = Buffer<std::uint8_t>::zeroed(fields_ * size, memory_);
    hashes_ = Buffer<std::uint32_t>(fields_ * size, memory_);
    orders_ = Buffer<std::uint32_t>(fields_ * size, memory_);
    count_bytes();
  }

  void list_passes(bool has_nulls) {
    const auto sort = [this](Pass load, std::uint32_t key_bits) {
      passes_.push_back(load);
      for (std::uint32_t shift = 0; shift < key_bits; shift += digit_bits) {
        passes_.push_back({Action::count, shift});
        passes_.push_back({Action::scatter, shift});
      }
    };
    const auto finish_order = [&](std::uint32_t order) {
      const std::uint32_t pattern_bits = has_nulls ? fields_ : 0;
      for (std::uint32_t shift = 0; shift < pattern_bits; shift += 32) {
        sort({Action::load_patterns, shift}, std::min(32U, pattern_bits - shift));
      }
      passes_.push_back({Action::store, order});
    };
    passes_.clear();
    passes_.push_back({Action::hash});
    for_each_null_index_sort(
        fields_, [&](std::uint32_t field) { sort({Action::load_hashes, field}, 32); }, finish_order);
    passes_.push_back({Action::list_groups});
  }

  void run(Pass pass, const CopiedRows& rows, RowList list, std::uint32_t i) {
    SortedRow& own = sorted_[i];
    switch (pass.action) {
      case Action::hash:
        hash_row(rows, list[i], &hashes_[std::size_t{i} * fields_]);
        own.row = i;
        break;
      case Action::load_hashes:
        own.key = hashes_[std::size_t{own.row} * fields_ + pass.argument];
        break;
      case Action::load_patterns:
        own.key = low_half(rows.pattern(list[own.row]) >> pass.argument);
        break;
      case Action::count:
        ++counts_[own.key >> pass.argument & low_bits(digit_bits)];
        break;
      case Action::scatter:
        spare_[counts_[own.key >> pass.argument & low_bits(digit_bits)]++] = own;
        break;
      case Action::store:
        orders_[std::size_t{pass.argument} * size_ + i] = own.row;
        break;
      case Action::list_groups:
        add_to_group(i, rows.pattern(list[own.row]));
        break;
    }
  }

  void add_to_group(std::uint32_t position, NullPattern pattern) {
    if (position == 0 || groups_[group_count_ - 1].pattern != pattern) groups_[group_count_++] = {pattern, position};
    groups_[group_count_ - 1].end = position + 1;
  }

  void finish(Pass pass) {
    if (pass.action == Action::count) {
      std::uint32_t first = 0;
      for (std::uint32_t& count : counts_) first += std::exchange(count, first);
    } else if (pass.action == Action::scatter) {
      counts_ = {};
      std::swap(sorted_, spare_);
    }
    next_ = 0;
    if (++pass_ != passes_.size()) return;
    sorted_ = {};
    spare_ = {};
    count_bytes();
    is_ready_.store(true, std::memory_order_release);
  }

  void count_bytes() {
    bytes_ = filters_.bytes() + hashes_.bytes() + orders_.bytes() + groups_.bytes() + sorted_.bytes() + spare_.bytes() +
             passes_.bytes();
  }

  std::pmr::memory_resource* memory_;
  std::mutex mutex_;
  std::atomic<bool> is_ready_ = false;
  std::atomic<std::size_t> bytes_ = 0;

  std::uint32_t fields_ = 0;
  std::uint32_t size_ = 0;
  Buffer<std::uint8_t> filters_;  // for each field, a Bloom filter with a byte for each row
  Buffer<std::uint32_t> hashes_;
  Buffer<std::uint32_t> orders_;
  Buffer<NullGroup> groups_;
  std::size_t group_count_ = 0;

  // While it is being built.
  List<Pass> passes_;
  std::size_t pass_ = 0;
  std::size_t next_ = 0;
  Buffer<SortedRow> sorted_;
  Buffer<SortedRow> spare_;
  std::array<std::uint32_t, 1U << digit_bits> counts_{};
};

}  // namespace joinery::detail
