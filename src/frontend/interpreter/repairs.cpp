#include "frontend/interpreter/repairs.h"

#include <algorithm>
#include <limits>

#include "ops/arithmetic.h"
#include "ops/views.h"

namespace tidemill::frontend {
namespace {

constexpr double kMasked = -std::numeric_limits<double>::infinity();

bool is_only_a_mask(const mlir::Region& body, mlir::ValueId value) {
  constexpr std::size_t kMaskOperand = 4;
  int uses = 0;
  for (const mlir::Operation& op : body.operations) {
    for (std::size_t i = 0; i < op.operands.size(); ++i) {
      if (op.operands[i] != value) continue;
      if (op.name != "iree_linalg_ext.attention" || i != kMaskOperand || i + 1 == op.operands.size())
        return false;
      ++uses;
    }
  }
  return uses > 0;
}

bool has_infinity(DType dtype) {
  return is_float(dtype) &&
         (!is_narrow_float(dtype) || format_of(dtype).specials == FloatFormat::Specials::Ieee);
}

/// The two numbers of a mask that only chooses between two.
std::optional<std::pair<double, double>> choices_of(Array mask) {
  while (mask.value()->kind == ir::Kind::Reindex && !mask.value()->padded)
    mask = mask.with(mask.value()->operands[0]);
  if (const auto only = mask.uniform()) return std::pair(*only, *only);
  if (!mask.value()->is(ir::Op::Select)) return std::nullopt;
  const auto first = mask.with(mask.value()->operands[1]).uniform();
  const auto second = mask.with(mask.value()->operands[2]).uniform();
  return first && second ? std::optional(std::pair(*first, *second)) : std::nullopt;
}

/// What the cast of `source` was meant to give. It is absent if the cast loses no -inf.
Array intended_cast(Array source, Array cast) {
  if (const auto choices = choices_of(source)) {
    const auto [low, high] = std::minmax(choices->first, choices->second);
    if (low != kMasked) return {};
    if (high == kMasked || round_to(cast.dtype(), high) == high) return source;
  }
  return ops::where(ops::equal(source, kMasked), kMasked, cast);
}

}  // namespace

bool passes_batched_mask(const Call& call, const Function& callee, int position) {
  const Array* mask = call[position].get_if<Array>();
  const mlir::Type& declared = *callee.body.argument_types[position];
  if (!mask || mask->rank() != 4 || mask->size(1) != 1 || !declared.shape || declared.shape->size() != 2)
    return false;
  const auto has_the_batch_and_heads = [&](const Datum& operand) {
    const Array* x = operand.get_if<Array>();
    return x && x != mask && x->rank() == 4 && (x->size(0) == mask->size(0) || mask->size(0) == 1);
  };
  return declared.dtype == mask->dtype() && std::ranges::any_of(call.operands(), has_the_batch_and_heads) &&
         is_only_a_mask(callee.body, callee.body.first_argument + position);
}

Array spread_batched_mask(Interpreter& interpreter, Array mask, const Expr& merged_batch) {
  ir::Graph& graph = interpreter.graph();
  graph.require_equal(mask.size(1), 1, "the mask may not vary by head");
  graph.require_equal(merged_batch % mask.size(0), 0, "the mask's batch does not divide the queries'");
  interpreter.report_repair(
      "a mask [batch,1,queries,keys] is passed where [queries,keys] is declared; it is broadcast over the "
      "heads",
      graph.location());
  const Shape shape{merged_batch, mask.size(2), mask.size(3)};
  const ir::Index at = axes_of(shape);
  return ops::reindex(mask, shape, {at[0] / (merged_batch / mask.size(0)), 0, at[1], at[2]});
}

Array restore_mask_infinities(Interpreter& interpreter, Array mask) {
  if (!is_float(mask.dtype())) return mask;
  // Looks back through views and casts for the cast that lost the infinity.
  std::vector<ir::Value> views;
  ir::Value x = mask.value();
  for (;; x = x->operands[0]) {
    if (x->kind == ir::Kind::Reindex) {
      views.push_back(x);
    } else if (!x->is(ir::Op::Cast) || !is_float(x->operands[0]->dtype)) {
      return mask;
    } else if (!has_infinity(x->dtype)) {
      if (!has_infinity(x->operands[0]->dtype)) return mask;
      break;
    } else if (!is_fp8(x->operands[0]->dtype) || is_fp8(x->dtype)) {
      return mask;  // Only a cast that widens fp8 is exact, and may be passed over.
    }
  }
  Array restored = intended_cast(mask.with(x->operands[0]), mask.with(x));
  if (!restored) return mask;
  interpreter.report_repair(
      "an attention mask is cast to a type that has no -inf; its -inf stays -inf, and not NaN", x->location);
  std::ranges::reverse(views);
  for (const ir::Value view : views) {
    ir::Node copy = *view;
    copy.dtype = restored.dtype();
    copy.operands[0] = restored.value();
    restored = restored.with(interpreter.graph().intern(std::move(copy)));
  }
  return restored;
}

}  // namespace tidemill::frontend
