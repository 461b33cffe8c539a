#include "runtime/cuda/staging.h"

#include "codegen/cuda/halves.h"
#include "schedule/product_class.h"

namespace tidemill::runtime::cuda {
namespace {

using ir::Expr;
using schedule::Kernel;
using schedule::Nest;
using schedule::Term;

std::int64_t in_sixteen_bytes(DType dtype) { return static_cast<std::int64_t>(16 / size_of(dtype)); }

Term load_of(Kernel& kernel, const Placement& placement, const Expr& batch) {
  return {.kind = Term::Kind::Load,
          .dtype = DType::F32,
          .stored = placement.dtype,
          .expr = placement.offset(batch),
          .slot = kernel.slot_for(placement.buffer)};
}

Expr bytes_of(const Placement& placement, const Expr& batch) {
  return batch * placement.rows * placement.row_stride * static_cast<std::int64_t>(size_of(placement.dtype));
}

Placement placement_of_result(const Kernel& epilogue, int term, DType dtype, int temporary) {
  const Nest::Store& store = *epilogue.nest.store;
  std::optional<Placement> direct;
  if (term == epilogue.nest.root && store.dtype == dtype)
    direct = Placement::of(epilogue, store.slot, dtype, store.offset);
  return direct ? *direct : Placement::padded(epilogue.nest, dtype, temporary);
}

}  // namespace

DType common_type(const ir::Node& product) {
  std::optional<DType> common;
  for (const ir::Value x : std::span(product.operands).first(product.kind == ir::Kind::Attention ? 3 : 2)) {
    const DType type = schedule::type_before_widening(x);
    if (is_fp8(type)) continue;
    if (!is_half(type) || type != common.value_or(type)) return DType::F32;
    common = type;
  }
  return common.value_or(DType::F16);
}

Kernel transposed(Kernel kernel) {
  Nest& nest = kernel.nest;
  nest.substitute(
      std::array{Expr::axis(schedule::kRow, nest.rows), Expr::axis(schedule::kColumn, nest.columns)},
      std::array{Expr::axis(schedule::kColumn, nest.rows), Expr::axis(schedule::kRow, nest.columns)});
  std::swap(nest.rows, nest.columns);
  return kernel;
}

int sums_term(const Nest& epilogue) {
  return static_cast<int>(std::ranges::find(epilogue.terms, Term::Kind::Sums, &Term::kind) -
                          epilogue.terms.begin());
}

int only_user(const Nest& nest, int term) {
  const auto reads = [&](const Term& user) { return std::ranges::count(user.operands, term) > 0; };
  if (term == nest.root || std::ranges::count_if(nest.terms, reads) != 1) return -1;
  return static_cast<int>(std::ranges::find_if(nest.terms, reads) - nest.terms.begin());
}

std::optional<int> as_type(const Nest& nest, int term, DType dtype) {
  if (dtype == DType::F32 || (term == nest.root && nest.store->dtype == dtype)) return term;
  const int user = only_user(nest, term);
  const bool rounds =
      user >= 0 && nest.terms[user].kind == Term::Kind::Round && nest.terms[user].stored == dtype;
  return rounds ? std::optional(user) : std::nullopt;
}

std::optional<Placement> Placement::of(const Kernel& kernel, int slot, DType dtype, const Expr& offset) {
  const Expr& rows = kernel.nest.rows;
  const Expr& columns = kernel.nest.columns;
  const std::optional<schedule::Strided> strided =
      schedule::as_strided({.terms = {{.kind = Term::Kind::Load, .dtype = DType::F32, .expr = offset}},
                            .rows = rows,
                            .columns = columns});
  if (!strided) return std::nullopt;
  const Expr row_stride = rows == 1 ? columns : strided->row_stride;
  if (!ir::provably_le(columns, row_stride) || !ir::provably_le(0, strided->batch_stride))
    return std::nullopt;
  for (const Expr& step : {strided->start, strided->batch_stride, row_stride}) {
    if (dtype != DType::F32 && step % in_sixteen_bytes(dtype) != 0) return std::nullopt;
  }
  return Placement{kernel.buffers[slot],  dtype,     rows, columns, strided->start,
                   strided->batch_stride, row_stride};
}

Placement Placement::padded(const Nest& nest, DType dtype, int temporary) {
  const Expr row_stride = ir::ceil_div(nest.columns, in_sixteen_bytes(dtype)) * in_sixteen_bytes(dtype);
  return {cuda::temporary(temporary), dtype, nest.rows, nest.columns, 0, nest.rows * row_stride, row_stride};
}

Expr Placement::offset(const Expr& batch) const {
  return start + Expr::axis(schedule::kBatch, batch) * batch_stride +
         Expr::axis(schedule::kRow, rows) * row_stride + Expr::axis(schedule::kColumn, columns);
}

Matrix Placement::in(const Call& call) const {
  return {{dtype, call.size(rows), call.size(columns), call.size(row_stride), call.size(batch_stride)},
          advance(call.address(buffer), call.size(start) * static_cast<std::int64_t>(size_of(dtype)))};
}

StagedOperand::StagedOperand(KernelLibrary& library, const Kernel& kernel, bool transpose, const Expr& batch,
                             DType dtype, Need need, int temporary)
    : reader_(transpose ? transposed(kernel) : kernel) {
  const std::optional<DType> stored = codegen::cuda::loaded_type(reader_.nest);
  if (need == Need::AnyLoad && stored && !transpose) return;
  const Term& root = reader_.nest.terms[reader_.nest.root];
  if (stored == dtype) placement_ = Placement::of(reader_, root.slot, dtype, root.expr);
  if (placement_) return;

  const bool is_shared = !reader_.nest.uses(Expr::axis(schedule::kBatch, batch));
  placement_ = Placement::padded(reader_.nest, dtype, temporary);
  if (is_shared) placement_->batch_stride = 0;
  Work work{{std::exchange(reader_, {})}, is_shared ? 1 : batch};
  Kernel& writer = work.parts[0];
  writer.nest.store = {writer.slot_for(placement_->buffer), dtype, placement_->offset(batch)};
  writer.nest.vector_columns = writer.nest.columns != 1;
  // The store rounds.
  if (const Term& last = writer.nest.terms[writer.nest.root];
      last.kind == Term::Kind::Round && last.stored == dtype)
    writer.nest.root = last.operands[0];
  writer_.emplace(library, work, transpose);
  bytes_ = bytes_of(*placement_, work.batch);
  reader_.nest = {.terms = {load_of(reader_, *placement_, batch)},
                  .rows = placement_->rows,
                  .columns = placement_->columns};
}

void StagedOperand::stage(Call& call) {
  if (writer_) writer_->run(call);
}

StagedEpilogue::StagedEpilogue(KernelLibrary& library, const Kernel& epilogue, int term, const Expr& batch,
                               DType dtype, int temporary)
    : placement_(placement_of_result(epilogue, term, dtype, temporary)) {
  if (placement_.buffer >= 0) return;
  Work work{{epilogue}, batch};
  Kernel& rest = work.parts[0];
  rest.nest.terms[term] = load_of(rest, placement_, batch);
  rest.nest.vector_columns = rest.nest.columns != 1;
  const Expr& offset = rest.nest.store->offset;
  rest_.emplace(library, work,
                offset.with_axis(schedule::kColumn, 1) - offset.with_axis(schedule::kColumn, 0) != 1);
  bytes_ = bytes_of(placement_, batch);
}

void StagedEpilogue::finish(Call& call) {
  if (rest_) rest_->run(call);
}

}  // namespace tidemill::runtime::cuda
