// A build that is fed in batches, by any number of collectors at once.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <mutex>
#include <optional>
#include <stdexcept>

#include <joinery/cpu/table/build.hpp>
#include <joinery/cpu/table/collected_rows.hpp>

namespace joinery::detail {

template <bool is_runtime>
class StreamedBuild {
 public:
  // For run-time keys the form gives only the source of hashes, and the batches give the rest.
  StreamedBuild(const KeyForm& form, const RecordWork* record_work, std::size_t payload_bytes, const Options& options)
      : form_(form),
        record_work_(record_work),
        payload_bytes_(payload_bytes),
        options_(checked(options)),
        meter_(options.memory),
        types_(&meter_),
        collections_(&meter_) {}

  const Options& options() const { return options_; }

  // Thread-safe.
  Collection& new_collection() {
    const std::lock_guard lock(mutex_);
    check_open();
    Collection& collection = collections_.emplace_front(tickets_, &meter_);
    if (!is_runtime) collection.set_form(form_);
    return collection;
  }

  // Thread-safe for different collections. Makes sure that the collection's form holds these columns.
  void include_types(Collection& collection, std::span<const AnyColumn> fields) {
    check_open();
    if (collection.form() != nullptr) {
      check_comparable(collection.form()->types, fields, "a later batch");
      if (have_same_encoding(collection.form()->types, fields)) return;
    }
    const std::lock_guard lock(mutex_);
    types_.include(fields);
    if (collection.form() == nullptr || !have_same_encoding(collection.form()->types, types_.get())) {
      collection.set_form(RuntimeKeys::form(types_.get(), first_source_));
      // A word has no room for the engine's hash, so the table does without.
      if (collection.form()->hash_source != first_source_) form_.hash_source = HashSource::library;
    }
    is_stale_ = true;
  }

  // Thread-safe for different collections.
  void add(Collection& collection, const KeySource& keys, const PayloadSource& payloads) {
    check_open();
    if (keys.size() == 0) return;
    if (!is_stale_.load(std::memory_order_relaxed)) is_stale_ = true;
    collection.add(keys, payloads);
  }

  std::size_t size() const {
    std::size_t rows = 0;
    for (const Collection& collection : collections_) rows += collection.size();
    return rows;
  }

  // A phase that throws leaves the collected rows as they were, and the next call starts again.
  void advance_to(Build::Phase phase) {
    if (is_stale_.exchange(true)) start();
    build_->advance_to(phase);
    is_stale_ = false;
  }

  TableMemory finish() {
    advance_to(Build::Phase::scattered);
    is_stale_ = true;
    TableMemory table = build_->finish();
    is_finished_ = true;
    build_.reset();
    rows_.reset();
    collections_.clear();
    return table;
  }

 private:
  void check_open() const {
    if (is_finished_) throw std::logic_error("joinery: this collector's builder is finished");
  }

  void start() {
    build_.reset();
    CollectedRows<is_runtime>& rows = rows_.emplace(tickets_, payload_bytes_, &meter_);
    bool may_be_sorted = true;
    for (const Collection& collection : collections_) {
      rows.include(collection);
      may_be_sorted = may_be_sorted && collection.keys_ascend_in_each_segment();
    }
    if (may_be_sorted) rows.restore_order_of_sorted_keys();
    rows.number_rows();
    build_.emplace(rows, is_runtime ? RuntimeKeys::form(types_.get(), form_.hash_source) : form_, record_work_, rows,
                   options_, meter_);
  }

  KeyForm form_;
  const HashSource first_source_ = form_.hash_source;
  const RecordWork* record_work_;
  std::size_t payload_bytes_;
  Options options_;
  MemoryMeter meter_;

  std::mutex mutex_;
  CommonTypes types_;
  std::forward_list<Collection, Allocator<Collection>> collections_;
  std::atomic<std::uint64_t> tickets_ = 0;
  std::atomic<bool> is_stale_ = true;  // the phases must start anew
  bool is_finished_ = false;

  std::optional<CollectedRows<is_runtime>> rows_;
  std::optional<Build> build_;
};

}  // namespace joinery::detail
