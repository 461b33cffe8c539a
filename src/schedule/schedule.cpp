#include "schedule/schedule.h"

#include <algorithm>

#include "schedule/buffers.h"
#include "schedule/loop_layout.h"
#include "schedule/placement.h"
#include "schedule/product_class.h"
#include "schedule/product_layout.h"
#include "schedule/refusals_first.h"

namespace tidemill::schedule {
namespace {

using ir::Kind;
using ir::Value;

/// Lists the steps of each scope, with a loop's body between its Begin and its End.
class StepList {
 public:
  StepList(const GraphFacts& facts, Precision precision)
      : facts_(facts),
        epilogues_(facts),
        stored_(place(facts, epilogues_)),
        classes_(classify_products(facts, precision)),
        context_{facts, stored_, precision},
        scopes_(ir::live_nodes_by_scope(facts.graph)) {
    put_refusals_first(facts, scopes_[ir::kAtEntry]);
  }

  std::vector<Step> take() && {
    add_scope(ir::kAtEntry);
    return std::move(steps_);
  }

 private:
  void add_scope(int scope) {
    for (const Value node : scopes_.at(scope)) {
      if (stored_[node->id] && !is_source(node)) add_node(node);
    }
  }

  void add(Value node, decltype(Step::work) work) {
    steps_.push_back({std::move(work), node, epilogues_.product[node->id], node->id, bytes_of(node)});
  }

  int buffer_of(Value x) const { return facts_.behind_reshapes(x)->id; }

  void add_node(Value node) {
    if (const Value product = epilogues_.product[node->id]) {
      if (product->kind == Kind::Contract)
        return add(node, product_step(context_, product, node, classes_[product->id]));
      return add(node, attention_step(context_, product, node, classes_[product->id]));
    }
    switch (node->kind) {
      case Kind::Scatter:
        add(node, fill_step(context_, node->operands[0], node));
        return add(node, update_step(context_, node));
      case Kind::Scan:
      case Kind::Sort: return add(node, row_step(node));
      case Kind::Measure:
        return add(node, ControlStep{ControlStep::Kind::Measure, buffer_of(node->operands[0])});
      case Kind::Loop: return add_loop(node);
      default: return add(node, fill_step(context_, node, node));
    }
  }

  RowStep row_step(Value node) const {
    const Value x = node->operands[0];
    return {.sorts = node->kind == Kind::Sort,
            .op = node->op,
            .dtype = x->dtype,
            .input = buffer_of(x),
            .output = node->id,
            .rows = ir::element_count(std::span(x->shape).first(x->rank() - 1)),
            .length = x->shape.back(),
            .kept = node->shape.back()};
  }

  void add_loop(Value loop) {
    const std::vector<ir::Carry> carries = ir::carries_of(*loop);
    const auto hold = [&](ControlStep::Kind kind, Value ir::Carry::* source) {
      for (const ir::Carry& carry : carries) {
        add(carry.carried, ControlStep{kind, buffer_of(carry.*source)});
        steps_.back().bytes = bytes_of(carry.*source);
      }
    };
    const int condition = carries[0].carried->id;
    hold(ControlStep::Kind::Copy, &ir::Carry::initial);
    add(loop, ControlStep{ControlStep::Kind::Begin, condition});
    add_scope(loop->slot);
    hold(ControlStep::Kind::PassOn, &ir::Carry::next);
    add(loop, ControlStep{ControlStep::Kind::End, condition});
  }

  const GraphFacts& facts_;
  const Epilogues epilogues_;
  const std::vector<bool> stored_;
  const std::vector<ProductClass> classes_;
  const FusionContext context_;
  std::map<int, std::vector<Value>> scopes_;
  std::vector<Step> steps_;
};

}  // namespace

std::vector<Kernel*> Step::kernels() {
  if (auto* loop = std::get_if<LoopStep>(&work)) return {&loop->kernel};
  if (auto* product = std::get_if<ProductStep>(&work)) {
    std::vector<Kernel*> all{&product->a.kernel, &product->b.kernel, &product->epilogue};
    if (product->image) all.push_back(&product->image->kernel);
    return all;
  }
  auto* attention = std::get_if<AttentionStep>(&work);
  if (!attention) return {};
  std::vector<Kernel*> all{&attention->q.kernel, &attention->k.kernel, &attention->v.kernel,
                           &attention->scale, &attention->epilogue};
  if (attention->mask) all.push_back(&*attention->mask);
  return all;
}

std::vector<const Kernel*> Step::kernels() const {
  const std::vector<Kernel*> all = const_cast<Step*>(this)->kernels();
  return {all.begin(), all.end()};
}

void Step::for_each_buffer(const std::function<void(int&)>& visit) {
  for (Kernel* kernel : kernels()) std::ranges::for_each(kernel->buffers, visit);
  if (auto* rows = std::get_if<RowStep>(&work)) {
    visit(rows->input);
    visit(rows->output);
  }
  if (auto* control = std::get_if<ControlStep>(&work)) visit(control->input);
  visit(output);
}

bool Step::is(ControlStep::Kind kind) const {
  const auto* control = std::get_if<ControlStep>(&work);
  return control != nullptr && control->kind == kind;
}

int Schedule::add_buffer(Buffer::Kind kind, int slot, const Expr& bytes) {
  buffers.push_back({kind, slot, bytes});
  return static_cast<int>(buffers.size()) - 1;
}

Schedule make_schedule(const ir::Graph& graph, Precision precision) {
  const GraphFacts facts(graph);
  return assign_buffers(facts, StepList(facts, precision).take());
}

}  // namespace tidemill::schedule
