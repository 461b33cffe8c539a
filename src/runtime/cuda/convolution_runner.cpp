// The graph has no node for a convolution. Any strides that reproduce the operand's offset are one, whatever
// the source called it.

#include "runtime/cuda/convolution_runner.h"

#include <numeric>

#include "codegen/cuda/halves.h"

namespace tidemill::runtime::cuda {
namespace {

using ir::Expr;
using schedule::kColumn;
using schedule::kRow;

/// A stretch of an axis over which an offset steps evenly.
struct Run {
  std::int64_t size = 1;
  std::int64_t stride = 0;
};
/// The innermost first.
using Runs = std::array<Run, 3>;

std::int64_t offset_along(const Expr& offset, int axis, std::int64_t position) {
  return offset.evaluate([&](const ir::Atom& atom) {
    return atom.kind == ir::Atom::Kind::Axis && atom.id == axis ? position : 0;
  });
}

/// A guess, from a few of the offset's values.
Runs guess_runs(const Expr& offset, int axis, std::int64_t extent) {
  const auto at = [&](std::int64_t position) {
    return offset_along(offset, axis, position) - offset_along(offset, axis, 0);
  };
  Runs runs;
  std::int64_t unit = 1;
  for (Run& run : runs) {
    if (unit >= extent) break;
    run.stride = at(unit);
    while (run.size * unit < extent && at(run.size * unit) == run.size * run.stride) ++run.size;
    unit *= run.size;
  }
  return runs;
}

bool reproduces(const Expr& offset, const Runs& pixels, const Runs& taps, const schedule::Nest& nest) {
  Expr actual = offset;
  Expr guessed = offset_along(offset, kRow, 0);
  int id = schedule::kFirstFreeAxis;
  for (const auto& [axis, runs, extent] :
       {std::tuple{kRow, pixels, nest.rows}, {kColumn, taps, nest.columns}}) {
    Expr position = 0;
    std::int64_t unit = 1;
    for (const Run& run : runs) {
      const Expr part = Expr::axis(id++, run.size);
      position = position + part * unit;
      guessed = guessed + part * run.stride;
      unit *= run.size;
    }
    if (extent != unit) return false;
    actual = actual.with_axis(axis, position);
  }
  return actual == guessed;
}

/// Only the images, the filters' sizes, the strides and the dilations.
std::optional<DnnConvolution> as_convolution(Runs pixels, Runs taps, DType dtype) {
  if (taps[0].stride != 1) return std::nullopt;
  std::int64_t channels = taps[0].size;
  for (const Run& run : {taps[1], taps[2], pixels[0], pixels[1], pixels[2]}) {
    if (run.size > 1 && run.stride <= 0) return std::nullopt;
    channels = std::gcd(channels, run.stride);
  }
  // Without dilation, the taps of a line continue the run of channels.
  if (taps[0].size > channels) {
    if (taps[2].size > 1) return std::nullopt;
    taps = {{{channels, 1}, {taps[0].size / channels, channels}, taps[1]}};
  }
  if (channels * size_of(dtype) % 16 != 0) return std::nullopt;

  DnnConvolution convolution{};
  auto& [images, filters, result] = convolution.tensors;
  images = {dtype,
            {pixels[2].size, channels},
            {pixels[2].stride, 1, std::gcd(pixels[1].stride, taps[2].stride), channels}};
  filters.sizes = {0, channels, taps[2].size, taps[1].size};
  result.sizes = {pixels[2].size, 0, pixels[1].size, pixels[0].size};
  for (const int axis : {3, 2}) {
    const std::int64_t step = images.strides[axis];
    const std::int64_t stride = convolution.strides[axis - 2] =
        std::max<std::int64_t>(pixels[3 - axis].stride / step, 1);
    const std::int64_t dilation = convolution.dilations[axis - 2] =
        std::max<std::int64_t>(taps[4 - axis].stride / step, 1);
    const std::int64_t needed = (result.sizes[axis] - 1) * stride + (filters.sizes[axis] - 1) * dilation + 1;
    std::int64_t& outer_step = images.strides[axis == 3 ? 2 : 0];
    if (outer_step == 0) outer_step = needed * step;
    if (outer_step < needed * step) return std::nullopt;
    // Taking in what no window reaches can make the images dense, which more engines accept.
    images.sizes[axis] = std::min(outer_step / step, needed + stride - 1);
  }
  return convolution;
}

/// Those of a dense tensor.
std::array<std::int64_t, 4> channels_last(const DnnTensor& tensor) {
  const std::int64_t line = tensor.sizes[3] * tensor.sizes[1];
  return {tensor.sizes[2] * line, 1, line, tensor.sizes[1]};
}

}  // namespace

std::unique_ptr<ConvolutionProduct> ConvolutionProduct::recognize(const schedule::ProductStep& step,
                                                                  DType dtype, const Setting& setting) {
  const schedule::Nest& nest = step.a.kernel.nest;
  const schedule::Term& load = nest.terms[nest.root];
  if (step.batch != 1 || step.a.summed_rows || nest.uses_symbols() || !step.columns.is_constant() ||
      step.columns % 8 != 0 || step.rows * step.columns * step.depth == 0 ||
      codegen::cuda::loaded_type(nest) != dtype || step.a.kernel.buffers.size() != 1 ||
      Placement::of(step.a.kernel, load.slot, dtype, load.expr))
    return nullptr;
  const Runs pixels = guess_runs(load.expr, kRow, step.rows.constant());
  const Runs taps = guess_runs(load.expr, kColumn, step.depth.constant());
  std::optional<DnnConvolution> convolution = as_convolution(pixels, taps, dtype);
  if (!convolution || !reproduces(load.expr, pixels, taps, nest)) return nullptr;

  const DnnTensor& images = convolution->tensors[0];
  const auto size = static_cast<std::int64_t>(size_of(dtype));
  const std::int64_t first_byte = offset_along(load.expr, kRow, 0) * size;
  std::int64_t end = first_byte + size;
  for (int axis = 0; axis < 4; ++axis) end += (images.sizes[axis] - 1) * images.strides[axis] * size;
  if (first_byte % 16 != 0 || !ir::provably_le(end, setting.schedule.buffers[step.a.kernel.buffers[0]].bytes))
    return nullptr;
  convolution->allows_tf32 = setting.precision == Precision::Fast;
  const int sums = sums_term(step.epilogue.nest);
  const std::optional<int> rounded = as_type(step.epilogue.nest, sums, dtype);
  return std::unique_ptr<ConvolutionProduct>(new ConvolutionProduct(
      step, *convolution, rounded.value_or(sums), rounded ? dtype : DType::F32, first_byte, setting.library));
}

ConvolutionProduct::ConvolutionProduct(const schedule::ProductStep& step, DnnConvolution convolution,
                                       int term, DType result, std::int64_t first_byte,
                                       KernelLibrary& library)
    : convolution_(convolution),
      images_(step.a.kernel.buffers[0]),
      first_byte_(first_byte),
      filters_(library, step.b.kernel, step.b.summed_rows, 1, convolution.tensors[0].dtype,
               StagedOperand::Need::Matrix, 0),
      epilogue_(library, step.epilogue, term, 1, result, 1) {
  auto& [images, filters, sums] = convolution_.tensors;
  filters.dtype = images.dtype;
  sums.dtype = result;
  filters.sizes[0] = sums.sizes[1] = step.columns.constant();
  filters.strides = channels_last(filters);
  sums.strides = channels_last(sums);
}

bool ConvolutionProduct::try_to_run(Call& call) {
  for (const Placement* placement : {&filters_.placement(), &epilogue_.placement()}) {
    if (placement->row_stride != placement->columns || placement->start % 8 != 0) return false;
  }
  const Dnn::Plan* plan = call.dnn.plan(convolution_);
  if (!plan) return false;
  call.reserve({filters_.temporary_bytes(call), epilogue_.temporary_bytes(call),
                static_cast<std::size_t>(plan->workspace_bytes)});
  filters_.stage(call);
  const std::array tensors{advance(call.address(images_), first_byte_), filters_.placement().in(call).start,
                           epilogue_.placement().in(call).start};
  call.dnn.run(*plan, tensors, call.temporaries[2], call.stream);
  epilogue_.finish(call);
  return true;
}

}  // namespace tidemill::runtime::cuda
