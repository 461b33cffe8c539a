#include "runtime/cpu/transposition_runner.h"

#include <array>

#include "codegen/cpu/pack_routines.h"

namespace tidemill::runtime {
namespace {

/// If the step only transposes an f32 matrix: kernels that would fetch the one and store the other.
std::optional<std::pair<schedule::Kernel, schedule::Kernel>> as_transposition(
    const schedule::LoopStep& step) {
  const schedule::Nest& nest = step.kernel.nest;
  constexpr std::int64_t kLeastSide = 8;
  if (!step.transposes || nest.terms.size() != 1 || nest.store->combine != ir::kOverwrite ||
      std::min(nest.rows.range().high, nest.columns.range().high) < kLeastSide)
    return std::nullopt;
  schedule::Kernel from = step.kernel;
  from.nest.store.reset();
  from.nest.substitute(
      std::array{ir::Expr::axis(schedule::kRow, nest.rows), ir::Expr::axis(schedule::kColumn, nest.columns)},
      std::array{ir::Expr::axis(schedule::kColumn, nest.rows), ir::Expr::axis(schedule::kRow, nest.columns)});
  std::swap(from.nest.rows, from.nest.columns);
  schedule::Kernel to = step.kernel;
  to.nest.terms = {{.kind = schedule::Term::Kind::Sums, .dtype = DType::F32}};
  if (!as_strided(from.nest) || !as_strided(to.nest)) return std::nullopt;
  return std::pair(std::move(from), std::move(to));
}

class TranspositionRunner : public Runner {
 public:
  TranspositionRunner(std::pair<schedule::Kernel, schedule::Kernel> kernels, CodeLibrary& library)
      : kernels_(std::move(kernels)),
        from_(kernels_.first, library),
        to_(kernels_.second, library),
        transpose_(library.routine<codegen::Transpose>(codegen::emit_transpose)) {}

  void run(const Call& call) override {
    constexpr std::int64_t kSide = codegen::kLoopAlignment;
    const std::int64_t rows = call.size(kernels_.first.nest.rows);
    const std::int64_t columns = call.size(kernels_.first.nest.columns);
    if (rows == 0 || columns == 0) return;
    from_.bind(call);
    to_.bind(call);
    const double work = 4 * static_cast<double>(rows * columns);
    const Grid grid{1, {rows, kSide, ceil_div(rows, kSide)}, {columns, kSide, ceil_div(columns, kSide)}};
    run_blocks(call.pool, grid, work, [&](std::int64_t task, int) {
      const Block block = grid.block(task);
      const codegen::Rows from = from_.in_place(0).from(block.rows.begin, block.columns.begin);
      const codegen::Rows to = to_.in_place(0).from(block.columns.begin, block.rows.begin);
      transpose_(from.start, from.stride, block.rows.size(), block.columns.size(), to.start, to.stride);
    });
  }

 private:
  std::pair<schedule::Kernel, schedule::Kernel> kernels_;
  BoundNest from_;
  BoundNest to_;
  Code<codegen::Transpose> transpose_;
};

}  // namespace

std::unique_ptr<Runner> make_transposition_runner(const schedule::LoopStep& step, CodeLibrary& library) {
  auto kernels = as_transposition(step);
  return kernels ? std::make_unique<TranspositionRunner>(std::move(*kernels), library) : nullptr;
}

}  // namespace tidemill::runtime
