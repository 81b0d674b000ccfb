// Runs contenders over workloads under Google Benchmark, and fails unless they agree.
//
//   int main(int argc, char** argv) {
//     return Race::main(argc, argv, [](Race& race) {
//       const auto keys = race.input([] { return make_keys(); });
//       race.add({"W1", "a million keys"}, {"joinery", Role::subject}, [=] { return measure_ours(keys()); });
//       race.add({"W1", "a million keys"}, {"map", Role::peer}, [=] { return measure_map(keys()); });
//     });
//   }
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "support/measurement.hpp"
#include "support/settings.hpp"

namespace joinery::bench {

class Race {
 public:
  using Round = std::function<Measurement()>;

  // Reads the options, lets `enter` add contenders, and runs them. Returns the program's exit code: 0, or 1 after a
  // bad option, an exception or a disagreement.
  static int main(int argc, char** argv, const std::function<void(Race&)>& enter);

  const Settings& settings() const { return settings_; }
  bool is_selected(const Workload& workload) const;

  // Contenders run in the order of the calls, so add those of one workload together.
  void add(const Workload& workload, const Contender& contender, Round round);

  // A function that returns a reference to the result of `make`. Inputs are large, so one is made only when a round
  // asks for it, and lives only until a round asks for another.
  template <class Make>
  auto input(Make make) {
    using Input = std::invoke_result_t<Make>;
    return [this, id = ++input_count_, make = std::move(make)]() -> const Input& {
      if (live_input_id_ != id) {
        live_input_id_ = 0;
        live_input_.reset();
        live_input_ = std::make_shared<const Input>(make());
        live_input_id_ = id;
      }
      return *static_cast<const Input*>(live_input_.get());
    };
  }

 private:
  explicit Race(Settings settings) : settings_(std::move(settings)) {}

  void run();
  const Result& record(const Workload& workload, const Contender& contender, const Round& round);
  bool wants_another_round(const Workload& workload, const Contender& contender, const std::vector<Measurement>& rounds,
                           double seconds_spent) const;
  void check_agreement(const Workload& workload, const Contender& contender, const Digest& digest) const;

  Settings settings_;
  std::vector<std::string> known_workloads_;
  std::vector<std::string> known_contenders_;
  std::vector<Result> results_;
  std::vector<std::string> failures_;
  std::size_t input_count_ = 0;
  std::size_t live_input_id_ = 0;
  std::shared_ptr<const void> live_input_;
};

}  // namespace joinery::bench
