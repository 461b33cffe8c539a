#include "runtime/cpu/stream_runner.h"

#include "runtime/cpu/few_rows.h"

namespace tidemill::runtime {
namespace {

bool has_few_rows(const schedule::ProductStep& step) {
  return step.rows.is_constant() && step.rows.constant() >= 1 &&
         step.rows.constant() <= codegen::kMostStreamRows;
}

class StreamRunner : public Runner {
 public:
  StreamRunner(const schedule::ProductStep& step, CodeLibrary& library)
      : step_(step),
        a_(step.a.kernel, library),
        b_(step.b.kernel, has_few_rows(step) ? step.rows.constant() : FewRows::kMostInOnePass,
           step.product_class, library),
        epilogue_(step.epilogue, library) {}

  void run(const Call& call) override {
    const std::int64_t batch = call.size(step_.batch);
    const std::int64_t rows = call.size(step_.rows);
    const std::int64_t columns = call.size(step_.columns);
    const std::int64_t depth = call.size(step_.depth);
    if (batch == 0 || columns == 0) return;
    a_.bind(call);
    b_.bind(call);
    epilogue_.bind(call);
    const FewRows::Left shared_left =
        batch == 1 ? b_.fetch(a_, 0, {0, rows}, depth, call.shared) : FewRows::Left{};
    const double work = static_cast<double>((rows + 8) * batch * columns) * static_cast<double>(depth);
    const Grid grid = spread({batch, {rows, rows}, {columns, FewRows::kFewColumns}}, work, call.pool.size());
    run_blocks(call.pool, grid, work, [&](std::int64_t task, int worker) {
      const Block block = grid.block(task);
      const FewRows::Left left =
          batch == 1 ? shared_left : b_.fetch(a_, block.batch, block.rows, depth, call.scratch[worker].left);
      b_.finish(left, block, epilogue_);
    });
  }

 private:
  const schedule::ProductStep& step_;
  BoundNest a_;
  FewRows b_;
  BoundNest epilogue_;
};

}  // namespace

bool can_stream(const schedule::ProductStep& step) {
  return !step.a.summed_rows && !step.b.summed_rows && !(step.b.is_gathered && step.b.is_constant);
}

std::int64_t most_streamed_rows(const schedule::ProductStep& step) {
  const std::int64_t depth = step.depth.range().high;
  if (!can_stream(step) || depth < 32) return 0;
  if (depth < kLongSum) return codegen::kMostStreamRows;
  // Each group of rows widens the weights again, so narrow ones pay for packing sooner.
  return schedule::as_strided(step.b.kernel.nest) ? FewRows::kMost : 12;
}

bool always_streams(const schedule::ProductStep& step) {
  // From a cache, weights come faster than a stream can multiply them by several rows.
  constexpr std::int64_t kSmallWeight = 1 << 19;
  const bool is_better_packed =
      step.b.is_constant && step.product_class == schedule::ProductClass::ScaledInt16 &&
      ir::provably_le(3, step.rows) && ir::provably_le(step.columns * step.depth, kSmallWeight);
  return has_few_rows(step) && most_streamed_rows(step) > 0 && !is_better_packed;
}

std::unique_ptr<Runner> make_stream_runner(const schedule::ProductStep& step, CodeLibrary& library) {
  return std::make_unique<StreamRunner>(step, library);
}

}  // namespace tidemill::runtime
