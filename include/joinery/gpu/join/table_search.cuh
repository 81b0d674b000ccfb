// Everything in a probe that reads build keys, behind an untyped interface.
#pragma once

#include <cstdint>

#include <joinery/gpu/join/row_writer.cuh>
#include <joinery/gpu/table/direct_probe.cuh>
#include <joinery/gpu/table/route.cuh>
#include <joinery/gpu/table/tiled_probe.cuh>

namespace joinery::detail::gpu {

class TableSearch {
 public:
  virtual ~TableSearch() = default;

  [[nodiscard]] virtual ProbeSample sample(const SortKeySource& pairs) const = 0;
  [[nodiscard]] virtual PreparedRoute prepare(Route route, const RouteChooser& chooser) const = 0;

  virtual void find_rows(const Shortcuts& shortcuts, const SortKeySource& source, Extent rows,
                         const KeepOrWrite& writer) const = 0;
  virtual void find_runs(const Shortcuts& shortcuts, const SortKeySource& source, const Slots& runs) const = 0;
  virtual void search_tiles(const DeviceLimits& device, const TiledColumn& tiles, const SortKeySource& source,
                            Result result) const = 0;
};

template <class Words>
class TypedTableSearch final : public TableSearch {
 public:
  TypedTableSearch(const Queue& queue, const GlobalTable<Words>& table) : queue_(queue), table_(table) {}

  [[nodiscard]] ProbeSample sample(const SortKeySource& pairs) const override {
    return reduce(queue_, ProbeSample::pairs, SamplePair<Words>{table_, pairs});
  }

  [[nodiscard]] PreparedRoute prepare(Route route, const RouteChooser& chooser) const override {
    return {queue_, route, table_, chooser};
  }

  void find_rows(const Shortcuts& shortcuts, const SortKeySource& source, Extent rows,
                 const KeepOrWrite& writer) const override {
    gpu::find_rows_directly(queue_, table_, shortcuts, source, rows, writer);
  }

  void find_runs(const Shortcuts& shortcuts, const SortKeySource& source, const Slots& runs) const override {
    for_each(queue_, source.size, FindRun<Words>{table_, shortcuts.filter, source, runs});
  }

  void search_tiles(const DeviceLimits& device, const TiledColumn& tiles, const SortKeySource& source,
                    Result result) const override {
    gpu::search_tiles(queue_, device, table_, tiles, source, result);
  }

 private:
  Queue queue_;
  GlobalTable<Words> table_;
};

}  // namespace joinery::detail::gpu
