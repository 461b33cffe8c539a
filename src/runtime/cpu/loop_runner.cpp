#include "codegen/row_reuse.h"
#include "runtime/cpu/partition.h"
#include "runtime/cpu/transposition_runner.h"

namespace tidemill::runtime {
namespace {

class LoopRunner : public Runner {
 public:
  LoopRunner(const schedule::LoopStep& step, CodeLibrary& library)
      : step_(step), kernel_(step.kernel, library), reuses_row_(codegen::find_row_reuse(step.kernel.nest)) {}

  void run(const Call& call) override {
    const std::int64_t rows = call.size(step_.kernel.nest.rows);
    const std::int64_t columns = call.size(step_.kernel.nest.columns);
    if (rows == 0 || columns == 0) return;
    kernel_.bind(call);
    const std::int64_t column_unit = step_.kernel.nest.vector_columns ? codegen::kLoopAlignment : 1;
    const Grid whole{
        1, {rows, step_.splits_rows ? 1 : rows}, {columns, step_.splits_columns ? column_unit : columns}};
    const double work = static_cast<double>(rows * columns) * static_cast<double>(call.size(step_.work));
    const Grid grid = spread(whole, work, call.pool.size());
    call.pool.run(grid.tasks(), [&](std::int64_t task, int worker) {
      const Block block = grid.block(task);
      float* row = reuses_row_ ? call.scratch[worker].rows.get<float>(columns) : nullptr;
      // Either way, what is read again is then still in the first-level cache.
      const std::int64_t height = step_.transposes ? codegen::kLoopAlignment : rows;
      const std::int64_t width =
          step_.transposes || step_.filters_columns ? codegen::kLoopAlignment : columns;
      for_pieces(block.rows, height, [&](Span some_rows) {
        for_pieces(block.columns, width, [&](Span some_columns) {
          kernel_({0, some_rows.begin, some_rows.end, some_columns.begin, some_columns.end, row});
        });
      });
    });
  }

 private:
  const schedule::LoopStep& step_;
  BoundNest kernel_;
  bool reuses_row_;
};

}  // namespace

std::unique_ptr<Runner> make_runner(const schedule::LoopStep& step, CodeLibrary& library) {
  if (auto runner = make_transposition_runner(step, library)) return runner;
  return std::make_unique<LoopRunner>(step, library);
}

}  // namespace tidemill::runtime
