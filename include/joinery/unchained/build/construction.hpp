// One attempt to turn pieces into a table: picks the mapping, and takes its build through the phases.
#pragma once

#include <cstddef>
#include <span>
#include <type_traits>
#include <utility>
#include <variant>

#include <joinery/unchained/build/hashed_build.hpp>
#include <joinery/unchained/build/range_build.hpp>

namespace joinery::detail {

// Only reads the pieces, which must outlive it. After an exception it is of no further use.
template <class Format>
class Construction {
 public:
  void count(const BuildContext<Format>& context, Pieces<Format> pieces, std::span<const std::size_t> piece_ends = {}) {
    check_row_count(total_rows(pieces), "build");
    if (pieces.empty()) return;
    if (!choose_range(context, pieces)) build_.template emplace<HashedBuild<Format>>(context, pieces, piece_ends);
    visit([](auto& build) { build.count(); });
  }

  void scan() {
    visit([this](auto& build) { build.scan(table_); });
  }

  void scatter() {
    visit([this](auto& build) { build.scatter(table_); });
    build_.template emplace<std::monostate>();
    table_.point_layout_at_buffers();
  }

  TableMemory finish(const MemoryMeter& meter) && {
    table_.detach_from(meter);
    return std::move(table_);
  }

 private:
  bool choose_range(const BuildContext<Format>& context, Pieces<Format> pieces) {
    if constexpr (Format::Policy::is_integer) {
      Vector<Extremes<Format>> extremes = survey_range(context, pieces);
      return !extremes.empty() &&
             build_.template emplace<RangeBuild<Format>>(context, pieces, std::move(extremes)).fits_in_memory();
    }
    return false;
  }

  template <class Phase>
  void visit(const Phase& phase) {
    std::visit(
        [&]<class Build>(Build& build) {
          if constexpr (!std::same_as<Build, std::monostate>) phase(build);
        },
        build_);
  }

  std::conditional_t<Format::Policy::is_integer, std::variant<std::monostate, HashedBuild<Format>, RangeBuild<Format>>,
                     std::variant<std::monostate, HashedBuild<Format>>>
      build_;
  TableMemory table_;
};

}  // namespace joinery::detail
