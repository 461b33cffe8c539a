#include "schedule/buffers.h"

#include <algorithm>
#include <numeric>

#include "schedule/undo.h"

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
    order_copies_between_trips();
    make_updates_undoable(schedule_);
    place_outputs();
    find_constants();
    find_constant_operands();
    find_lifetimes();
    place_late_buffers();
    return std::move(schedule_);
  }

 private:
  void describe(Value x, Buffer::Kind kind) { schedule_.buffers[x->id] = {kind, x->slot, bytes_of(x)}; }

  void describe_buffers() {
    for (const ir::Port& input : graph_.inputs) describe(input.value, Buffer::Kind::Input);
    for (const Value node : facts_.order) {
      if (node->kind == Kind::Weight) describe(node, Buffer::Kind::Weight);
      if (node->kind == Kind::Literal) describe(node, Buffer::Kind::Literal);
      if (node->kind == Kind::Final)
        home_[node->id] = ir::carries_of(*node->operands[0])[node->slot].carried->id;
    }
    for (const Step& step : schedule_.steps) describe(step.node, Buffer::Kind::Temporary);
  }

  bool is_late(const Buffer& buffer) const { return graph_.last_bound(buffer.bytes) != ir::kAtEntry; }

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
      // Passing a value on replaces what was carried, without reading it.
      if (steps[i].is(ControlStep::Kind::PassOn)) {
        last_read[std::get<ControlStep>(steps[i].work).input] = i;
      } else {
        steps[i].for_each_buffer([&](int buffer) { last_read[buffer] = i; });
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
        // The next trip would read a base from outside the loop again.
        const bool is_last = last_read[base] == i && graph_.nodes()[base].scope == node->scope;
        if (is_last && may_clobber(schedule_.buffers[home_[base]])) {
          home_[node->id] = home_[base];
          schedule_.buffers[node->id] = {};
          continue;
        }
      }
      kept.push_back(std::move(steps[i]));
    }
    steps = std::move(kept);
    for (Step& step : steps) step.for_each_buffer([&](int& buffer) { buffer = home_[buffer]; });
  }

  /// What was updated in place needs no copy. Carried values may be swapped, so one that is a source is saved
  /// before any is replaced.
  void order_copies_between_trips() {
    std::vector<Step> ordered;
    std::vector<Step> waiting;
    for (Step& step : schedule_.steps) {
      if (step.is(ControlStep::Kind::PassOn)) {
        if (std::get<ControlStep>(step.work).input != step.output) waiting.push_back(std::move(step));
        continue;
      }
      for (Step& copy : waiting) {
        int& source = std::get<ControlStep>(copy.work).input;
        if (std::ranges::count(waiting, source, &Step::output) == 0) continue;
        ordered.push_back(copy);
        source = ordered.back().output = schedule_.add_buffer(Buffer::Kind::Temporary, 0, copy.bytes);
      }
      std::ranges::move(waiting, std::back_inserter(ordered));
      waiting.clear();
      ordered.push_back(std::move(step));
    }
    schedule_.steps = std::move(ordered);
  }

  int home_of(Value x) const { return home_[facts_.behind_reshapes(x)->id]; }

  int copy_of(Value x, Buffer::Kind kind, int slot) {
    const int copy = schedule_.add_buffer(kind, slot, bytes_of(x));
    schedule_.copies.push_back({home_of(x), copy, bytes_of(x)});
    return copy;
  }

  void place_outputs() {
    for (int slot = 0; slot < std::ssize(graph_.results); ++slot) {
      const int home = home_of(graph_.results[slot].value);
      Buffer& buffer = schedule_.buffers[home];
      if (buffer.kind == Buffer::Kind::Temporary && !is_late(buffer)) {
        buffer.kind = Buffer::Kind::Result;
        buffer.slot = slot;
      } else {
        copy_of(graph_.results[slot].value, Buffer::Kind::Result, slot);
      }
    }
    std::vector<Schedule::Copy> overwrites;
    for (const auto& overwrite : graph_.overwrites) {
      const int input = graph_.inputs[overwrite.input].value->id;
      int source = home_of(overwrite.value);
      if (source == input) continue;
      // Two inputs may be swapped, so one that is a source is saved before any is overwritten.
      if (schedule_.buffers[source].kind == Buffer::Kind::Input)
        source = copy_of(overwrite.value, Buffer::Kind::Temporary, 0);
      overwrites.push_back({source, input, schedule_.buffers[input].bytes});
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
            is_constant(operand->kernel) &&
            (product->batch.is_constant() || !operand->kernel.nest.uses(Expr::axis(kBatch, product->batch)));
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
          output.bytes.constant() > bytes_left || step.node->kind == Kind::Check ||
          std::holds_alternative<ControlStep>(step.work)) {
        continue;
      }
      const auto* rows = std::get_if<RowStep>(&step.work);
      step.once =
          rows ? schedule_.buffers[rows->input].never_changes() && (rows->rows * rows->length).is_constant()
               : std::ranges::all_of(step.kernels(),
                                     [&](const Kernel* kernel) { return is_constant(*kernel); });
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
    std::vector<int> open_loops;
    for (int i = 0; i < end; ++i) {
      Step& step = schedule_.steps[i];
      step.for_each_buffer([&](int buffer) { touch(buffer, i); });
      if (step.is(ControlStep::Kind::Begin)) open_loops.push_back(i);
      if (!step.is(ControlStep::Kind::End)) continue;
      std::get<ControlStep>(step.work).partner = open_loops.back();
      std::get<ControlStep>(schedule_.steps[open_loops.back()].work).partner = i;
      // What comes from before a loop is read again on each trip.
      for (Buffer& buffer : schedule_.buffers) {
        if (buffer.first_step < open_loops.back() && buffer.last_step > open_loops.back())
          buffer.last_step = i;
      }
      open_loops.pop_back();
    }
    for (Schedule::Undo& undo : schedule_.undos)
      undo.step.for_each_buffer([&](int buffer) { touch(buffer, end); });
    for (const Schedule::Copy& copy : schedule_.copies) {
      touch(copy.from, end);
      touch(copy.to, end);
    }
  }

  /// Late buffers share a block where their lifetimes allow.
  void place_late_buffers() {
    std::vector<Buffer*> late;
    for (Buffer& buffer : schedule_.buffers) {
      if (buffer.kind == Buffer::Kind::Temporary && is_late(buffer)) late.push_back(&buffer);
    }
    std::ranges::sort(late, {}, &Buffer::first_step);
    std::vector<int> busy_until;
    for (Buffer* buffer : late) {
      auto block = std::ranges::find_if(busy_until, [&](int step) { return step < buffer->first_step; });
      if (block == busy_until.end()) block = busy_until.insert(block, 0);
      *block = buffer->last_step;
      buffer->kind = Buffer::Kind::Late;
      buffer->slot = static_cast<int>(block - busy_until.begin());
    }
    schedule_.late_blocks = static_cast<int>(busy_until.size());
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
