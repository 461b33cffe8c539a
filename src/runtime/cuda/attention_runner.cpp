#include <fmt/format.h>

#include <cmath>

#include "codegen/cuda/attention_kernel.h"
#include "runtime/cuda/staging.h"

namespace tidemill::runtime::cuda {
namespace {

using codegen::cuda::AttentionForm;
using schedule::AttentionStep;

/// cuDNN compiles for each set of sizes, and takes its scale from the host. Its result is of 16 bits.
bool suits_library(const AttentionStep& step, const AttentionForm& form, DType result) {
  const auto is_from = [](const ir::Expr& size, std::int64_t least, std::int64_t most) {
    return size.is_constant() && size.constant() >= least && size.constant() <= most;
  };
  constexpr std::int64_t kLong = 128;
  return !step.mask && result == form.half && !form.splits_probabilities &&
         is_from(step.batch, 1, UINT16_MAX) && is_from(step.queries, kLong, INT32_MAX) &&
         is_from(step.keys, kLong, INT32_MAX) && step.scale.buffers.empty() &&
         !step.scale.nest.uses_symbols();
}

Work scale_writer(schedule::Kernel scale) {
  scale.nest.store = {scale.slot_for(temporary(0)), DType::F32, 0};
  return {{std::move(scale)}};
}

class AttentionRunner : public Runner {
 public:
  AttentionRunner(const AttentionStep& step, const AttentionForm& form, DType result, KernelLibrary& library)
      : step_(step),
        need_(suits_library(step, form, result) ? StagedOperand::Need::Matrix : StagedOperand::Need::AnyLoad),
        q_(library, step.q.kernel, step.q.summed_rows, step.batch, form.half, need_, 0),
        k_(library, step.k.kernel, step.k.summed_rows, step.batch, form.half, need_, 1),
        v_(library, step.v.kernel, !step.v.summed_rows, step.batch, form.half, need_, 2),
        launch_(
            library, work(),
            fmt::format("attention {} {} {}", name_of(form.half), form.splits_probabilities, form.masked_row),
            [form](const Work& work) { return codegen::cuda::emit_attention(work, form); }) {
    if (need_ != StagedOperand::Need::Matrix) return;
    write_scale_.emplace(library, scale_writer(step.scale), false);
    epilogue_.emplace(library, step.epilogue, sums_term(step.epilogue.nest), step.batch, form.half, 3);
  }

  void run(Call& call) override {
    const std::int64_t batch = call.size(step_.batch);
    const std::int64_t queries = call.size(step_.queries);
    if (batch <= 0 || queries <= 0) return;
    if (write_scale_) ask_library(call);
    call.reserve({q_.temporary_bytes(call), k_.temporary_bytes(call), v_.temporary_bytes(call),
                  plan_ ? epilogue_->temporary_bytes(call) : 0,
                  plan_ ? plan_->workspace_bytes : std::size_t{0}});
    for (StagedOperand* operand : {&q_, &k_, &v_}) operand->stage(call);
    if (!plan_) {
      const auto [blocks, key_shift] = codegen::cuda::attention_grid(batch, queries, call.size(step_.keys));
      return launch_(call, blocks, {key_shift});
    }
    std::vector<Address> tensors;
    for (const Placement* placement : placements()) tensors.push_back(placement->in(call).start);
    tensors.push_back(&scale_);
    call.dnn.run(*plan_, tensors, call.temporaries[4], call.stream);
    epilogue_->finish(call);
  }

 private:
  Work work() const {
    Work work{{q_.reader(), k_.reader(), v_.reader(), step_.scale, step_.epilogue}, step_.batch};
    if (step_.mask) work.parts.push_back(*step_.mask);
    return work;
  }

  std::array<const Placement*, 4> placements() const {
    return {&q_.placement(), &k_.placement(), &v_.placement(), &epilogue_->placement()};
  }

  /// At the first call, which is never captured.
  void ask_library(Call& call) {
    call.reserve({sizeof scale_});
    write_scale_->run(call);
    scale_ = call.stream.read<float>(call.temporaries[0]);
    write_scale_.reset();
    if (!std::isnormal(scale_) || scale_ < 0) return;
    const std::int64_t heads = step_.batch.constant();
    DnnAttention attention{};
    for (int i = 0; i < 4; ++i) {
      const Placement& placement = *placements()[i];
      if (!placement.row_stride.is_constant() || !placement.batch_stride.is_constant()) return;
      const MatrixLayout layout = placement.in(call).layout;
      const std::int64_t matrix = layout.rows * layout.row_stride;
      const std::int64_t head_stride = heads == 1 ? matrix : layout.batch_stride;
      if (head_stride == 0) return;
      attention.tensors[i] = {layout.dtype,
                              {1, heads, layout.rows, layout.columns},
                              {std::max(heads * head_stride, matrix), head_stride, layout.row_stride, 1}};
    }
    plan_ = call.dnn.plan(attention);
  }

  const AttentionStep& step_;
  StagedOperand::Need need_;
  StagedOperand q_, k_, v_;
  Launcher launch_;
  std::optional<LoopRunner> write_scale_;
  std::optional<StagedEpilogue> epilogue_;
  float scale_ = 0;
  const Dnn::Plan* plan_ = nullptr;
};

}  // namespace

bool has_attention_kernel(const ir::Node& attention) {
  return attention.slot != ir::kReplacesScores && is_half(common_type(attention)) &&
         codegen::cuda::fits_attention(attention.operands[0]->shape.back()) &&
         codegen::cuda::fits_attention(attention.shape.back());
}

std::unique_ptr<Runner> make_runner(const AttentionStep& attention, const schedule::Step& step,
                                    const Setting& setting) {
  const DType half = common_type(*step.product);
  const DType result = step.product->dtype;
  const AttentionForm form{half, result != half && !is_fp8(result), attention.masked_row};
  return std::make_unique<AttentionRunner>(attention, form, result, setting.library);
}

}  // namespace tidemill::runtime::cuda
