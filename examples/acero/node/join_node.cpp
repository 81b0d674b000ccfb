#include "join_node.hpp"

#include <atomic>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <utility>

#include <arrow/acero/exec_plan.h>
#include <arrow/acero/util.h>

#include "join_side.hpp"
#include "matcher.hpp"
#include "resources.hpp"

namespace joinery_acero {
namespace {

namespace acero = arrow::acero;
using arrow::Result;
using arrow::Status;
using joinery::JoinKind;

// In both libraries the left side is the probe.
JoinKind kind_of(acero::JoinType type) {
  using enum acero::JoinType;
  switch (type) {
    case INNER:
      return JoinKind::inner;
    case LEFT_OUTER:
      return JoinKind::left;
    case RIGHT_OUTER:
      return JoinKind::right;
    case FULL_OUTER:
      return JoinKind::full;
    case LEFT_SEMI:
      return JoinKind::left_semi;
    case LEFT_ANTI:
      return JoinKind::left_anti;
    case RIGHT_SEMI:
      return JoinKind::right_semi;
    case RIGHT_ANTI:
      return JoinKind::right_anti;
  }
  throw std::invalid_argument("unknown JoinType");
}

// Acero expects no exceptions.
template <class Step>
auto catching(const Step& step) -> decltype(step()) {
  try {
    return step();
  } catch (const std::bad_alloc& error) {
    return Status::OutOfMemory(error.what());
  } catch (const std::exception& error) {
    return Status::Invalid(error.what());
  }
}

// Collects the build side, builds, probes each batch on the thread that brings it, and ends with the build rows that
// the kind keeps. Probe batches that come before the table is built wait in a queue; no thread does.
class JoinNode final : public acero::ExecNode {
 public:
  JoinNode(acero::ExecPlan* plan, NodeVector inputs, std::shared_ptr<arrow::Schema> schema, JoinKind kind,
           JoinSide probe, JoinSide build)
      : ExecNode(plan, std::move(inputs), {"left", "right"}, std::move(schema)),
        context_(plan->query_context()),
        memory_(context_->memory_pool()),
        executor_(context_),
        kind_(kind),
        probe_(std::move(probe)),
        build_(std::move(build)) {}

  // A join of no rows reports unsupported and mismatched keys while the plan is being made.
  Status check_key_types() {
    ARROW_ASSIGN_OR_RAISE(const ExportedKeys build, build_.export_keys({}, &memory_));
    ARROW_ASSIGN_OR_RAISE(const ExportedKeys probe, probe_.export_keys({}, &memory_));
    return Matcher(kind_, build.keys, {.memory = &memory_}, 1).probe(probe.keys, {});
  }

  const char* kind_name() const override { return "JoineryJoinNode"; }

  Status InputReceived(ExecNode* input, arrow::ExecBatch values) override {
    const bool is_probe = input == inputs_[0];
    ARROW_ASSIGN_OR_RAISE(auto batch,
                          values.ToRecordBatch((is_probe ? probe_ : build_).schema(), context_->memory_pool()));
    std::unique_lock lock(mutex_);
    if (is_probe && is_built_) {
      lock.unlock();
      return probe_batch(batch);
    }
    (is_probe ? waiting_batches_ : build_batches_).push_back(std::move(batch));
    lock.unlock();
    return !is_probe && build_count_.Increment() ? build_table() : Status::OK();
  }

  Status InputFinished(ExecNode* input, int total_batches) override {
    if (input == inputs_[0]) return probe_count_.SetTotal(total_batches) ? end_side() : Status::OK();
    return build_count_.SetTotal(total_batches) ? build_table() : Status::OK();
  }

  Status StartProducing() override { return Status::OK(); }
  void PauseProducing(ExecNode* /*output*/, std::int32_t counter) override {
    inputs_[0]->PauseProducing(this, counter);
  }
  void ResumeProducing(ExecNode* /*output*/, std::int32_t counter) override {
    inputs_[0]->ResumeProducing(this, counter);
  }

 private:
  // emit() watches ExecNode's own flag.
  Status StopProducingImpl() override { return Status::OK(); }

  Status build_table() {
    ARROW_RETURN_NOT_OK(catching([this, batches = std::move(build_batches_)]() -> Status {
      ARROW_ASSIGN_OR_RAISE(const ExportedKeys build, build_.export_keys(batches, &memory_));
      matcher_.emplace(kind_, build.keys, joinery::Options{.memory = &memory_, .executor = &executor_},
                       acero::ExecPlan::kMaxBatchSize);
      return build_.output_columns(batches, context_->memory_pool()).Value(&build_columns_);
    }));

    std::unique_lock lock(mutex_);
    is_built_ = true;
    const arrow::RecordBatchVector waiting = std::move(waiting_batches_);
    lock.unlock();
    for (const auto& batch : waiting) {
      context_->ScheduleTask([this, batch] { return probe_batch(batch); }, "JoineryJoinNode::probe");
    }
    return end_side();
  }

  Status probe_batch(const std::shared_ptr<arrow::RecordBatch>& batch) {
    ARROW_RETURN_NOT_OK(catching([&]() -> Status {
      ARROW_ASSIGN_OR_RAISE(const ExportedKeys probe, probe_.export_keys({batch}, &memory_));
      ARROW_ASSIGN_OR_RAISE(const auto columns, probe_.output_columns({batch}, context_->memory_pool()));
      return matcher_->probe(probe.keys, [&](joinery::JoinRows rows) { return emit(columns, std::move(rows)); });
    }));
    return probe_count_.Increment() ? end_side() : Status::OK();
  }

  // Either side can be the last to end, since a probe side without batches does not wait for the table.
  Status end_side() {
    if (--open_sides_ != 0) return Status::OK();
    ARROW_RETURN_NOT_OK(catching([this]() -> Status {
      ARROW_ASSIGN_OR_RAISE(const auto columns, probe_.output_columns({}, context_->memory_pool()));
      return matcher_->finish([&](joinery::JoinRows rows) { return emit(columns, std::move(rows)); });
    }));
    matcher_.reset();
    build_columns_.clear();
    return output_->InputFinished(this, emitted_batches_);
  }

  Status emit(const arrow::ArrayVector& probe_columns, joinery::JoinRows rows) {
    if (stopped_) return Status::Cancelled("the plan was stopped");
    arrow::ExecBatch batch({}, static_cast<std::int64_t>(rows.size()));
    ARROW_RETURN_NOT_OK(take_rows(probe_columns, std::move(rows.probe_rows), context_->exec_context(), batch.values));
    ARROW_RETURN_NOT_OK(take_rows(build_columns_, std::move(rows.build_rows), context_->exec_context(), batch.values));
    ++emitted_batches_;
    return output_->InputReceived(this, std::move(batch));
  }

  acero::QueryContext* context_;
  PoolResource memory_;
  PlanExecutor executor_;
  JoinKind kind_;
  JoinSide probe_;
  JoinSide build_;

  std::mutex mutex_;  // guards the next three until the table is built
  arrow::RecordBatchVector build_batches_;
  arrow::RecordBatchVector waiting_batches_;
  bool is_built_ = false;

  std::optional<Matcher> matcher_;
  arrow::ArrayVector build_columns_;

  acero::AtomicCounter build_count_;
  acero::AtomicCounter probe_count_;  // batches that have been probed, not only received
  std::atomic<int> open_sides_ = 2;
  std::atomic<int> emitted_batches_ = 0;
};

Result<acero::ExecNode*> make_node(acero::ExecPlan* plan, std::vector<acero::ExecNode*> inputs,
                                   const acero::HashJoinNodeOptions& options) {
  ARROW_RETURN_NOT_OK(acero::ValidateExecNodeInputs(plan, inputs, 2, join_node_name));
  if (options.filter != arrow::compute::literal(true)) {
    return Status::NotImplemented(join_node_name, " takes no residual filter");
  }
  const JoinKind kind = kind_of(options.join_type);
  const joinery::JoinRules rules(kind);
  const std::vector<arrow::FieldRef> nothing;
  const auto make_side = [&](const acero::ExecNode* input, const auto& keys, const auto& output,
                             bool has_rows) -> Result<JoinSide> {
    if (!has_rows && !output.empty()) return Status::Invalid("a semi or anti join gives columns of one side only");
    const auto* const all = has_rows ? nullptr : &nothing;
    return JoinSide::make(input->output_schema(), keys, options.key_cmp, options.output_all ? all : &output);
  };
  ARROW_ASSIGN_OR_RAISE(JoinSide probe,
                        make_side(inputs[0], options.left_keys, options.left_output, rules.writes_probe_rows()));
  ARROW_ASSIGN_OR_RAISE(JoinSide build,
                        make_side(inputs[1], options.right_keys, options.right_output, rules.writes_build_rows()));

  arrow::FieldVector fields = probe.output_fields(build, options.output_suffix_for_left);
  for (auto& field : build.output_fields(probe, options.output_suffix_for_right)) fields.push_back(std::move(field));
  auto node = std::make_unique<JoinNode>(plan, std::move(inputs), arrow::schema(std::move(fields)), kind,
                                         std::move(probe), std::move(build));
  ARROW_RETURN_NOT_OK(node->check_key_types());
  return plan->AddNode(std::move(node));
}

}  // namespace

Status register_join_node() {
  return acero::default_exec_factory_registry()->AddFactory(
      join_node_name,
      [](acero::ExecPlan* plan, std::vector<acero::ExecNode*> inputs, const acero::ExecNodeOptions& options) {
        return catching([&] {
          return make_node(plan, std::move(inputs), dynamic_cast<const acero::HashJoinNodeOptions&>(options));
        });
      });
}

}  // namespace joinery_acero
