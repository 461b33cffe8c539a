#include <atomic>

#include "runtime/cpu/block_attention.h"

namespace tidemill::runtime {
namespace {

Arithmetic fast_arithmetic(const schedule::AttentionStep& step, const codegen::Target& target) {
  // Weights are not rounded to bf16, so only scaled int16 can serve both products.
  const Arithmetic arithmetic = fastest_arithmetic(step.product_class, target);
  return arithmetic == Arithmetic::Int16 ? arithmetic : Arithmetic::F32;
}

class AttentionRunner : public Runner {
 public:
  AttentionRunner(const schedule::AttentionStep& step, CodeLibrary& library)
      : step_(step),
        q_(step.q.kernel, library),
        k_(step.k.kernel, library),
        v_(step.v.kernel, library),
        scale_(step.scale, library),
        epilogue_(step.epilogue, library),
        plain_(Arithmetic::F32, step.queries, library),
        fast_(fast_arithmetic(step, library.target()), step.queries, library),
        plain_softmax_(
            library.routine<codegen::Softmax>(codegen::emit_softmax, Arithmetic::F32, step.mask_replaces)),
        fast_softmax_(library.routine<codegen::Softmax>(codegen::emit_softmax, fast_.arithmetic(),
                                                        step.mask_replaces)) {
    // Turning the keys into panels pays only if several strips use them. Of a dynamic number, one is the
    // usual few.
    const std::int64_t few = step.queries.is_constant() ? step.queries.constant() : 1;
    if (few >= std::max<std::int64_t>(step.queries.range().low, 1) && few <= FewRows::kMostInOnePass &&
        !step.q.summed_rows && !step.k.summed_rows)
      streamed_keys_.emplace(step.k.kernel, few, step.product_class, library);
    if (!step.mask) return;
    mask_.emplace(*step.mask, library);
    count_unmasked_ = library.routine<codegen::CountUnmasked>(codegen::emit_count_unmasked);
  }

  double fallback_share() const override {
    return failed_strips_ == 0 ? 0 : static_cast<double>(failed_strips_) / static_cast<double>(strips_);
  }

  void run(const Call& call) override {
    failed_strips_ = 0;
    const std::int64_t batch = call.size(step_.batch);
    const std::int64_t queries = call.size(step_.queries);
    const AttentionSizes sizes{call.size(step_.keys), call.size(step_.depth), call.size(step_.width)};
    if (batch == 0 || queries == 0 || sizes.width == 0) return;
    for (BoundNest* kernel : {&q_, &k_, &v_, &scale_, &epilogue_}) kernel->bind(call);
    if (mask_) mask_->bind(call);
    const bool streams = streamed_keys_ && streamed_keys_->group() == queries;
    if (streams) streamed_keys_->bind(call);
    strips_ = batch * ceil_div(queries, kTileRows);
    float scale = 0;
    scale_({.tile = &scale});

    // Below these, narrowing the operands costs more than it saves.
    const bool narrows = fast_.is_guarded() && queries >= 96 && sizes.keys >= 64 && sizes.depth >= 48;
    // Each block packs all the keys, so blocks are as tall as their sums can be and still stay in cache.
    constexpr std::int64_t kTallestBlock = 48 * kSlabRows;
    const double work = static_cast<double>(batch * (queries + kSlabRows)) *
                        static_cast<double>(sizes.keys * (sizes.depth + sizes.width));
    const Grid grid = spread({batch, {queries, kSlabRows, ceil_div(queries, kTallestBlock)}, {1, 1}}, work,
                             call.pool.size(), 8 * kSlabRows);
    run_blocks(call.pool, grid, work, [&](std::int64_t task, int worker) {
      const Block block = grid.block(task);
      const auto attend = [&](const Engine& engine, std::uint8_t* redo) {
        BlockAttention{engine,
                       engine.is_guarded() ? fast_softmax_ : plain_softmax_,
                       count_unmasked_,
                       block.rows,
                       sizes,
                       {q_, step_.q.summed_rows, block.batch},
                       {k_, step_.k.summed_rows, block.batch},
                       {v_, step_.v.summed_rows, block.batch},
                       streams ? &*streamed_keys_ : nullptr,
                       mask_ ? &*mask_ : nullptr,
                       shares_mask_,
                       epilogue_,
                       scale,
                       step_.masked_row,
                       call.scratch[worker]}
            .run(redo);
      };
      if (!narrows) return attend(plain_, nullptr);
      const std::int64_t strips = ceil_div(block.rows.size(), kTileRows);
      auto* redo = call.scratch[worker].redo.get<std::uint8_t>(strips);
      std::fill_n(redo, strips, 0);
      attend(fast_, redo);
      const std::int64_t failed = std::count(redo, redo + strips, 1);
      if (failed == 0) return;
      attend(plain_, redo);
      failed_strips_ += failed;
    });
  }

 private:
  const schedule::AttentionStep& step_;
  BoundNest q_, k_, v_, scale_, epilogue_;
  std::optional<BoundNest> mask_;
  bool shares_mask_ = !step_.mask || !step_.mask->nest.uses(ir::Expr::axis(schedule::kRow, step_.queries));
  std::optional<FewRows> streamed_keys_;
  Engine plain_;
  Engine fast_;
  Code<codegen::Softmax> plain_softmax_, fast_softmax_;
  Code<codegen::CountUnmasked> count_unmasked_;
  std::int64_t strips_ = 0;
  std::atomic<std::int64_t> failed_strips_ = 0;
};

}  // namespace

std::unique_ptr<Runner> make_runner(const schedule::AttentionStep& step, CodeLibrary& library) {
  return std::make_unique<AttentionRunner>(step, library);
}

}  // namespace tidemill::runtime
