#include <fmt/format.h>

#include "codegen/cuda/few_rows_kernel.h"
#include "runtime/cuda/convolution_runner.h"

namespace tidemill::runtime::cuda {
namespace {

using schedule::ProductStep;
using schedule::Term;

/// The start of an epilogue, which cuBLASLt takes over.
struct Head {
  int term;
  DType dtype;
  std::optional<Placement> bias;
};

std::optional<Placement> as_bias(const ProductStep& step, const Term& term, DType dtype) {
  constexpr int kUnit = 8;
  if (term.kind != Term::Kind::Load || term.stored != dtype || term.expr.uses_axis(schedule::kRow) ||
      term.expr.uses_axis(schedule::kBatch) || step.columns % kUnit != 0 ||
      !ir::provably_le(kUnit, step.depth))
    return std::nullopt;
  const schedule::Kernel line{{.columns = step.columns}, step.epilogue.buffers};
  const std::optional<Placement> bias = Placement::of(line, term.slot, dtype, term.expr);
  return bias && bias->start % kUnit == 0 ? bias : std::nullopt;
}

/// The library's result has the operands' type or f32, and its bias has the result's.
Head find_head(const ProductStep& step, DType dtype) {
  const schedule::Nest& nest = step.epilogue.nest;
  const int sums = sums_term(nest);
  const int user = only_user(nest, sums);
  if (user >= 0 && nest.terms[user].kind == Term::Kind::Apply && nest.terms[user].op == ir::Op::Add) {
    const std::vector<int>& operands = nest.terms[user].operands;
    const std::optional<Placement> bias =
        as_bias(step, nest.terms[operands[operands[0] == sums ? 1 : 0]], dtype);
    if (const std::optional<int> term = as_type(nest, user, dtype); term && bias) return {*term, dtype, bias};
  }
  const std::optional<int> term = as_type(nest, sums, dtype);
  return {term.value_or(sums), term ? dtype : DType::F32};
}

class LibraryProduct : public Runner {
 public:
  LibraryProduct(const ProductStep& step, DType dtype, const Setting& setting)
      : step_(step),
        allows_tf32_(dtype == DType::F32 && setting.precision == Precision::Fast),
        head_(find_head(step, dtype)),
        a_(setting.library, step.a.kernel, false, step.batch, dtype, StagedOperand::Need::Matrix, 0),
        b_(setting.library, step.b.kernel, false, step.batch, dtype, StagedOperand::Need::Matrix, 1),
        epilogue_(setting.library, step.epilogue, head_.term, step.batch, head_.dtype, 2) {}

  void run(Call& call) override {
    call.reserve({a_.temporary_bytes(call), b_.temporary_bytes(call), epilogue_.temporary_bytes(call)});
    const std::int64_t batch = call.size(step_.batch);
    const Matrix result = epilogue_.placement().in(call);
    if (call.size(step_.depth) == 0) {
      const MatrixLayout& layout = result.layout;
      call.stream.zero(result.start, ((batch - 1) * layout.batch_stride +
                                      (layout.rows - 1) * layout.row_stride + layout.columns) *
                                         size_of(layout.dtype));
    } else {
      a_.stage(call);
      b_.stage(call);
      call.blas.multiply(
          {a_.placement().in(call), b_.placement().in(call), result, step_.a.summed_rows, step_.b.summed_rows,
           batch, head_.bias ? head_.bias->in(call).start : nullptr, allows_tf32_},
          call.stream);
    }
    epilogue_.finish(call);
  }

 private:
  const ProductStep& step_;
  bool allows_tf32_;
  Head head_;
  StagedOperand a_, b_;
  StagedEpilogue epilogue_;
};

class FewRowsProduct : public Runner {
 public:
  FewRowsProduct(const ProductStep& step, DType half, KernelLibrary& library)
      : step_(step),
        a_(library, step.a.kernel, step.a.summed_rows, step.batch, half, StagedOperand::Need::AnyLoad, 0),
        launch_(library, {{a_.reader(), step.b.kernel, step.epilogue}, step.batch},
                fmt::format("few_rows {}", name_of(half)),
                [half](const Work& work) { return codegen::cuda::emit_few_rows(work, half); }) {}

  void run(Call& call) override {
    call.reserve({a_.temporary_bytes(call)});
    a_.stage(call);
    launch_(call, codegen::cuda::few_rows_blocks(call.size(step_.batch), call.size(step_.rows),
                                                 call.size(step_.columns)));
  }

 private:
  const ProductStep& step_;
  StagedOperand a_;
  Launcher launch_;
};

/// Chooses by the sizes of each call.
class ProductRunner : public Runner {
 public:
  ProductRunner(const ProductStep& step, DType dtype, const Setting& setting)
      : step_(step), convolution_(ConvolutionProduct::recognize(step, dtype, setting)) {
    const bool streams =
        is_half(dtype) && !step.b.summed_rows && step.depth % codegen::cuda::kFewRowsDepthUnit == 0;
    if (streams && step.rows.range().low <= kMostFewRows) few_rows_.emplace(step, dtype, setting.library);
    if (!streams || step.rows.range().high > kMostFewRows) library_.emplace(step, dtype, setting);
  }

  void run(Call& call) override {
    const std::int64_t rows = call.size(step_.rows);
    if (call.size(step_.batch) <= 0 || rows <= 0 || call.size(step_.columns) <= 0) return;
    if (convolution_ && convolution_->try_to_run(call)) return;
    few_rows_&& rows <= kMostFewRows ? few_rows_->run(call) : library_->run(call);
  }

 private:
  static constexpr std::int64_t kMostFewRows = 16;

  const ProductStep& step_;
  std::unique_ptr<ConvolutionProduct> convolution_;
  std::optional<FewRowsProduct> few_rows_;
  std::optional<LibraryProduct> library_;
};

}  // namespace

std::unique_ptr<Runner> make_runner(const ProductStep& product, const schedule::Step& step,
                                    const Setting& setting) {
  return std::make_unique<ProductRunner>(product, common_type(*step.product), setting);
}

}  // namespace tidemill::runtime::cuda
