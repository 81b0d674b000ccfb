// A build from collected rows, whose phases can be repeated after a failure.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <utility>

#include <joinery/unchained/build/collection.hpp>
#include <joinery/unchained/build/construction.hpp>

namespace joinery::detail {

template <class Format>
class StreamedBuild {
 public:
  enum class Phase : std::uint8_t { collecting, counted, scanned, scattered };

  explicit StreamedBuild(const BuildContext<Format>& context)
      : given_(context),
        meter_(context.options.memory),
        context_(context.through(meter_)),
        own_(context_),
        pieces_(memory()),
        piece_ends_(memory()) {}

  const BuildContext<Format>& context() const { return given_; }
  Collection<Format>& own() { return own_.collection; }

  // Lock-free, so that workers may ask for theirs at once.
  Collection<Format>& new_collection() {
    Allocator<Node> allocator(memory());
    Node* const node = ::new (allocator.allocate(1)) Node(context_);
    node->next = others_.load();
    while (!others_.compare_exchange_weak(node->next, node)) {
    }
    return node->collection;
  }

  StreamedBuild(const StreamedBuild&) = delete;
  StreamedBuild& operator=(const StreamedBuild&) = delete;
  ~StreamedBuild() {
    for (Node* node = others_; node != nullptr;) {
      Node* const next = node->next;
      node->~Node();
      Allocator<Node>(memory()).deallocate(std::exchange(node, next), 1);
    }
  }

  std::size_t size() {
    std::size_t rows = 0;
    for_each_collection([&](const Collection<Format>& collection) { rows += collection.size(); });
    return rows;
  }

  // Runs the phases that are still needed to reach this one. An add since, or a failure, starts them anew.
  void advance_to(Phase wanted) {
    if (changes() != changes_at_count_) phase_ = Phase::collecting;
    try {
      if (phase_ < Phase::counted) count();
      if (phase_ < Phase::scanned && wanted >= Phase::scanned) construction_->scan();
      if (phase_ < Phase::scattered && wanted >= Phase::scattered) construction_->scatter();
      phase_ = std::max(phase_, wanted);
    } catch (...) {
      construction_.reset();
      phase_ = Phase::collecting;
      throw;
    }
  }

  TableMemory finish() {
    advance_to(Phase::scattered);
    phase_ = Phase::collecting;
    return std::move(*construction_).finish(meter_);
  }

 private:
  // A line of its own, since each is written by another worker.
  struct alignas(cache_line) Node {
    explicit Node(const BuildContext<Format>& context) : collection(context) {}
    Collection<Format> collection;
    Node* next = nullptr;
  };

  std::pmr::memory_resource* memory() const { return context_.options.memory; }

  template <class Visit>
  void for_each_collection(const Visit& visit) {
    visit(own());
    for (Node* node = others_; node != nullptr; node = node->next) visit(node->collection);
  }

  std::size_t changes() {
    std::size_t sum = 0;
    for_each_collection([&](const Collection<Format>& collection) { sum += collection.changes(); });
    return sum;
  }

  void count() {
    construction_.reset();
    pieces_.clear();
    piece_ends_.clear();
    bool is_partitioned = false;
    for_each_collection([&](const Collection<Format>& collection) { is_partitioned |= collection.is_partitioned(); });
    if (is_partitioned) {
      list_partitions();
    } else {
      for_each_collection([&](const Collection<Format>& collection) { collection.arrivals().append_pieces(pieces_); });
    }
    changes_at_count_ = changes();
    construction_.emplace().count(context_, pieces_, piece_ends_);
  }

  void list_partitions() {
    Vector<Collection<Format>*> filled(memory());
    for_each_collection([&](Collection<Format>& collection) {
      if (collection.size() != 0) filled.push_back(&collection);
    });
    for_each_item(context_.options.executor, filled.size(),
                  [&](std::size_t i, std::size_t) { filled[i]->partition(); });
    for (std::size_t partition = 0; partition < collected_partitions; ++partition) {
      for (const Collection<Format>* collection : filled) collection->partition(partition).append_pieces(pieces_);
      piece_ends_.push_back(pieces_.size());
    }
  }

  BuildContext<Format> given_;
  MemoryMeter meter_;
  BuildContext<Format> context_;
  Node own_;
  std::atomic<Node*> others_ = nullptr;

  Phase phase_ = Phase::collecting;
  std::size_t changes_at_count_ = 0;
  Vector<Piece<Format>> pieces_;
  Vector<std::size_t> piece_ends_;
  std::optional<Construction<Format>> construction_;
};

}  // namespace joinery::detail
