#include "schedule/buffers.h"

#include <algorithm>
#include <numeric>

namespace tidemill::schedule {
namespace {

using ir::Kind;
using ir::Value;

class Assigner {
 public:
  Assigner(const GraphFacts& facts, std::vector<Step> steps)
      : facts_(facts), graph_(facts.graph), home_(facts.users.size()) {
    schedule_.steps = std::move(steps);
    schedule_.buffers.resize(home_.size());
    std::iota(home_.begin(), home_.end(), 0);
  }

  Schedule run() && {
    describe_buffers();
    scatter_in_place();
    place_outputs();
    find_constants();
    find_constant_operands();
    find_lifetimes();
    return std::move(schedule_);
  }

 private:
  void describe(Value x, Buffer::Kind kind) {
    schedule_.buffers[x->id] = {kind, x->slot,
                                ir::element_count(x->shape) * static_cast<std::int64_t>(size_of(x->dtype))};
  }

  void describe_buffers() {
    for (const ir::Port& input : graph_.inputs) describe(input.value, Buffer::Kind::Input);
    for (const Value node : facts_.order) {
      if (node->kind == Kind::Weight) describe(node, Buffer::Kind::Weight);
      if (node->kind == Kind::Literal) describe(node, Buffer::Kind::Literal);
    }
    for (const Step& step : schedule_.steps) describe(step.node, Buffer::Kind::Temporary);
  }

  bool may_clobber(const Buffer& buffer) const {
    const auto overwritten = [&](const auto& overwrite) { return overwrite.input == buffer.slot; };
    return buffer.kind == Buffer::Kind::Temporary ||
           (buffer.kind == Buffer::Kind::Input && std::ranges::any_of(graph_.overwrites, overwritten));
  }

  /// A scatter is two steps: one copies its base, and the next updates the copy.
  void scatter_in_place() {
    std::vector<Step>& steps = schedule_.steps;
    std::vector<std::size_t> last_read(home_.size());
    for (std::size_t i = 0; i < steps.size(); ++i) {
      for (const Kernel* kernel : steps[i].kernels()) {
        for (const int buffer : kernel->buffers) last_read[buffer] = i;
      }
    }
    for (const Value node : facts_.order) {
      if (facts_.escapes[node->id]) last_read[facts_.behind_reshapes(node)->id] = steps.size();
    }
    std::vector<Step> kept;
    for (std::size_t i = 0; i < steps.size(); ++i) {
      const Value node = steps[i].node;
      if (node->kind == Kind::Scatter && i + 1 < steps.size() && steps[i + 1].node == node) {
        const int base = facts_.behind_reshapes(node->operands[0])->id;
        if (last_read[base] == i && may_clobber(schedule_.buffers[home_[base]])) {
          home_[node->id] = home_[base];
          schedule_.buffers[node->id] = {};
          continue;
        }
      }
      kept.push_back(std::move(steps[i]));
    }
    steps = std::move(kept);
    for (Step& step : steps) {
      step.output = home_[step.output];
      for (Kernel* kernel : step.kernels()) {
        for (int& buffer : kernel->buffers) buffer = home_[buffer];
      }
    }
  }

  int home_of(Value x) const { return home_[facts_.behind_reshapes(x)->id]; }

  int copy_of(int buffer, Buffer::Kind kind, int slot) {
    schedule_.buffers.push_back({kind, slot, schedule_.buffers[buffer].bytes});
    const int copy = static_cast<int>(schedule_.buffers.size()) - 1;
    schedule_.copies.push_back({buffer, copy});
    return copy;
  }

  void place_outputs() {
    for (int slot = 0; slot < std::ssize(graph_.results); ++slot) {
      const int home = home_of(graph_.results[slot].value);
      Buffer& buffer = schedule_.buffers[home];
      if (buffer.kind == Buffer::Kind::Temporary) {
        buffer.kind = Buffer::Kind::Result;
        buffer.slot = slot;
      } else {
        copy_of(home, Buffer::Kind::Result, slot);
      }
    }
    std::vector<Schedule::Copy> overwrites;
    for (const auto& overwrite : graph_.overwrites) {
      const int input = graph_.inputs[overwrite.input].value->id;
      int source = home_of(overwrite.value);
      if (source == input) continue;
      // Two inputs may be swapped, so one that is a source is saved before any is overwritten.
      if (schedule_.buffers[source].kind == Buffer::Kind::Input)
        source = copy_of(source, Buffer::Kind::Temporary, 0);
      overwrites.push_back({source, input});
    }
    schedule_.copies.insert(schedule_.copies.end(), overwrites.begin(), overwrites.end());
  }

  bool is_constant(const Kernel& kernel) const {
    const auto fixed = [&](int buffer) {
      const bool is_output = kernel.nest.store && buffer == kernel.buffers[kernel.nest.store->slot];
      return is_output || schedule_.buffers[buffer].never_changes();
    };
    return std::ranges::all_of(kernel.buffers, fixed) && !kernel.nest.uses_symbols();
  }

  void find_constant_operands() {
    for (Step& step : schedule_.steps) {
      auto* product = std::get_if<ProductStep>(&step.work);
      if (!product || step.once) continue;
      for (Operand* operand : {&product->a, &product->b}) {
        operand->is_constant =
            is_constant(operand->kernel) && !operand->kernel.nest.uses(Expr::axis(kBatch, product->batch));
      }
    }
  }

  void find_constants() {
    // Constants live as long as the model, so they get a budget.
    std::int64_t bytes_left = std::int64_t{256} << 20;
    std::vector<int> writers(schedule_.buffers.size());
    for (const Step& step : schedule_.steps) ++writers[step.output];
    for (Step& step : schedule_.steps) {
      Buffer& output = schedule_.buffers[step.output];
      if (output.kind != Buffer::Kind::Temporary || writers[step.output] > 1 || !output.bytes.is_constant() ||
          output.bytes.constant() > bytes_left || step.node->kind == Kind::Check) {
        continue;
      }
      step.once =
          std::ranges::all_of(step.kernels(), [&](const Kernel* kernel) { return is_constant(*kernel); });
      if (!step.once) continue;
      output.kind = Buffer::Kind::Constant;
      bytes_left -= output.bytes.constant();
    }
  }

  void find_lifetimes() {
    const auto end = static_cast<int>(schedule_.steps.size());
    for (Buffer& buffer : schedule_.buffers) buffer.first_step = end;
    const auto touch = [&](int id, int step) {
      Buffer& buffer = schedule_.buffers[id];
      buffer.first_step = std::min(buffer.first_step, step);
      buffer.last_step = step;
    };
    for (int i = 0; i < end; ++i) {
      for (const Kernel* kernel : schedule_.steps[i].kernels()) {
        for (const int buffer : kernel->buffers) touch(buffer, i);
      }
    }
    for (const Schedule::Copy& copy : schedule_.copies) {
      touch(copy.from, end);
      touch(copy.to, end);
    }
  }

  const GraphFacts& facts_;
  const ir::Graph& graph_;
  Schedule schedule_;
  /// The buffer that holds each node.
  std::vector<int> home_;
};

}  // namespace

Schedule assign_buffers(const GraphFacts& facts, std::vector<Step> steps) {
  return Assigner(facts, std::move(steps)).run();
}

}  // namespace tidemill::schedule
