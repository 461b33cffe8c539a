#include "schedule/undo.h"

#include <algorithm>

#include "schedule/graph_facts.h"

namespace tidemill::schedule {
namespace {

/// Integers keep every bit, which a float's NaN might not.
DType bits_of(DType dtype) {
  const std::size_t bytes = size_of(dtype);
  return bytes == 1 ? DType::I8 : bytes == 2 ? DType::I16 : bytes == 4 ? DType::I32 : DType::I64;
}

struct Place {
  int slot;
  Expr offset;
};

/// With the points of `update`.
LoopStep moving(LoopStep update, const Place& from, const Place& to) {
  Nest& nest = update.kernel.nest;
  const DType bits = bits_of(nest.store->dtype);
  nest.terms = {
      {.kind = Term::Kind::Load, .dtype = bits, .stored = bits, .expr = from.offset, .slot = from.slot}};
  nest.root = 0;
  nest.store = Nest::Store{to.slot, bits, to.offset};
  update.transposes = false;
  update.along_rows.reset();
  return update;
}

}  // namespace

void make_updates_undoable(Schedule& schedule) {
  std::vector<Step> given = std::exchange(schedule.steps, {});
  const auto past_refusals =
      std::find_if(given.rbegin(), given.rend(), [](const Step& step) { return can_fail(step.node); }).base();
  for (auto step = given.begin(); step != given.end(); ++step) {
    if (step < past_refusals && schedule.buffers[step->output].kind == Buffer::Kind::Input) {
      LoopStep update = std::get<LoopStep>(step->work);
      const Nest& nest = update.kernel.nest;
      const Expr bytes = nest.rows * nest.columns * static_cast<std::int64_t>(size_of(nest.store->dtype));
      const int saved = schedule.add_buffer(Buffer::Kind::Temporary, 0, bytes);
      const Place in_input{nest.store->slot, nest.store->offset};
      const Place aside{update.kernel.slot_for(saved),
                        Expr::axis(kRow, nest.rows) * nest.columns + Expr::axis(kColumn, nest.columns)};
      LoopStep save = moving(update, in_input, aside);
      save.splits_rows = save.splits_columns = true;
      schedule.undos.push_back(
          {schedule.steps.size(),
           {moving(std::move(update), aside, in_input), step->node, nullptr, step->output, step->bytes}});
      schedule.steps.push_back({std::move(save), step->node, nullptr, saved, bytes});
    }
    schedule.steps.push_back(std::move(*step));
  }
}

}  // namespace tidemill::schedule
