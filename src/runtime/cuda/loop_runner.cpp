#include <fmt/format.h>

#include "runtime/cuda/runner.h"
#include "schedule/loop_layout.h"

namespace tidemill::runtime::cuda {
namespace {

/// A scatter whose columns may meet too has a row for each element.
Work in_ordered_rows(const schedule::LoopStep& step) {
  Work work{{step.kernel}};
  if (step.splits_columns) return work;
  schedule::Nest& nest = work.parts[0].nest;
  const std::array axes{ir::Expr::axis(schedule::kRow, nest.rows),
                        ir::Expr::axis(schedule::kColumn, nest.columns)};
  nest.rows = schedule::merge_axes(nest, axes, schedule::kRow);
  nest.columns = 1;
  return work;
}

class ScatterRunner : public Runner {
 public:
  ScatterRunner(KernelLibrary& library, const schedule::LoopStep& step, Role role)
      : launch_(library, in_ordered_rows(step), fmt::format("scatter {}", fmt::underlying(role)),
                [role](const Work& work) { return codegen::cuda::emit_scatter(work, role); }) {}

  void run(Call& call) override {
    const schedule::Nest& nest = launch_.work().parts[0].nest;
    const auto [blocks, owners] = codegen::cuda::scatter_grid(call.size(nest.rows), call.size(nest.columns));
    launch_(call, blocks, {owners, call.failure});
  }

 private:
  Launcher launch_;
};

Role role_of(const schedule::Step& step, const schedule::Schedule& schedule) {
  if (step.node->kind == ir::Kind::Check)
    return step.node->map.empty() ? Role::ChecksDivisors : Role::ChecksIndices;
  return schedule.buffers[step.output].kind == schedule::Buffer::Kind::Input ? Role::WritesInput
                                                                             : Role::Plain;
}

}  // namespace

LoopRunner::LoopRunner(KernelLibrary& library, const Work& work, bool transposes, Role role)
    : form_(codegen::cuda::loop_form(work, transposes, role)),
      launch_(library, work, fmt::format("loop {} {}", form_.transposes, fmt::underlying(role)),
              [form = form_](const Work& same) { return codegen::cuda::emit_loop(same, form); }) {}

void LoopRunner::run(Call& call) {
  const codegen::cuda::LoopGrid grid = codegen::cuda::loop_grid(launch_.work(), form_, call.symbols);
  launch_(call, grid.blocks,
          {grid.team_shift, grid.stride_shift, grid.pieces, call.failure, call.rank, call.limit});
}

std::unique_ptr<Runner> make_runner(const schedule::LoopStep& loop, const schedule::Step& step,
                                    const Setting& setting) {
  const Role role = role_of(step, setting.schedule);
  if (!loop.splits_rows) return std::make_unique<ScatterRunner>(setting.library, loop, role);
  return std::make_unique<LoopRunner>(setting.library, Work{{loop.kernel}}, loop.transposes, role);
}

}  // namespace tidemill::runtime::cuda
