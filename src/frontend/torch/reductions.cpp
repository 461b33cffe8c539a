// Reductions, running reductions and differences.

#include "frontend/torch/operands.h"
#include "frontend/torch/rules.h"
#include "ops/gradients.h"
#include "ops/indexing.h"
#include "ops/sorting.h"
#include "ops/special.h"

namespace tidemill::frontend::torch {
namespace {

/// Operand 0, converted to the type that another operand asks for. Integers add up in i64.
Array summand(const Call& c, int dtype_at) {
  const DType given = c.tensor(0).dtype();
  return convert(c.tensor(0), dtype_operand(c, dtype_at, is_float(given) ? given : DType::I64));
}

Array accumulate(Op op, Array x, const Over& axes) {
  return reduce(op == Op::Add && x.dtype() == DType::Bool ? Op::Max : op, x, axes, x.dtype());
}

/// The overloads are `self, dtype` and `self, dim, keepdim, dtype`.
Over axes_or_all(const Call& c) { return c.count() > 2 ? named_axes(c) : all_axes(c.tensor(0)); }
Array last_summand(const Call& c) { return summand(c, c.count() - 1); }

Datum average(const Call& c) {
  const Array x = last_summand(c);
  return rounded(mean(x, axes_or_all(c)), x.dtype());
}

Datum sum_of_numbers(const Call& c) {
  const Array x = c.tensor(0);
  const List cleaned{like_input(c, where(is_nan(x), 0, x)), c[1], c[2], c[3]};
  return c.as("aten.sum.dim_IntList", cleaned);
}

Datum mean_of_numbers(const Call& c) {
  const Array x = last_summand(c);
  const Array counts = sum(convert(~is_nan(x), ops::working_type(x.dtype())), named_axes(c));
  return rounded(sum(where(is_nan(x), 0, x), named_axes(c)) / counts, x.dtype());
}

Datum sum_to_size(const Call& c) {
  const Array x = c.tensor(0);
  return sum_to_shape(convert(x, c.declared_dtype().value_or(x.dtype())), c.sizes(1));
}

template <Op op>
Array extreme_over(const Call& c) {
  const Array x = c.tensor(0);
  const Over over = named_axes(c);
  for (const std::int64_t axis : over.axes)
    c.graph().require_le(1, x.size(axis), "an empty axis has no extreme");
  return reduce(op, x, over, x.dtype());
}

template <Op op>
Array extreme_place(const Call& c) {
  const Array x = c.tensor(0);
  if (c.has(1) && x.rank() > 0) return arg_extreme(op, x, c.integer(1), c.flag(2));
  return reshape(arg_extreme(op, flattened(x), 0, false), Shape(c.flag(2) ? x.rank() : 0, 1));
}

/// Unlike other reductions, these reduce nothing for an empty list. Bytes stay bytes.
template <Op op>
Datum truth_over(const Call& c) {
  const Array x = c.tensor(0);
  const bool is_none = c[1].get_if<List>() && c.list(1).empty();
  const Array truths = reduce(op, x, is_none ? Over() : named_axes(c), DType::Bool);
  return x.dtype() == DType::U8 ? convert(truths, DType::U8) : truths;
}

/// The overloads are `self, unbiased` and `self, dim, correction, keepdim`. A flag is a correction of 0 or 1.
Over variance_axes(const Call& c) { return c.count() > 2 ? named_axes(c, 1, 3) : all_axes(c.tensor(0)); }

template <bool takes_root>
Array spread(const Call& c) {
  const int at = c.count() > 2 ? 2 : 1;
  const double correction = c[at].get_if<bool>() ? c.flag(at) : c.real_or(at, 1);
  const Array value = variance(c.tensor(0), variance_axes(c), correction);
  return like_input(c, takes_root ? sqrt(value) : value);
}

template <bool takes_root>
Datum spread_and_mean(const Call& c) {
  return List{spread<takes_root>(c), like_input(c, mean(c.tensor(0), variance_axes(c)))};
}

Datum log_sum_exp_over(const Call& c) {
  const Promoted x = promote_first(c, 1, Promotion::ToFloat);
  return rounded(log_sum_exp(x[0], named_axes(c)), x.dtype);
}

template <Op op>
Datum running(const Call& c) {
  const Array x = summand(c, 2);
  return reshape(scan(op, with_an_axis(x), c.integer(1), x.dtype()), x.shape());
}

/// The last of equals wins.
template <Op op>
Datum running_extreme(const Call& c) {
  const Array x = with_an_axis(c.tensor(0));
  const std::int64_t axis = c.integer(1);
  const Array values = scan(op, x, axis, x.dtype());
  const Array places =
      scan(Op::Max, where(equal(x, values) | is_nan(x), positions_along(x, axis), 0), axis, DType::I64);
  return List{reshape(values, c.tensor(0).shape()), reshape(places, c.tensor(0).shape())};
}

/// Each pass doubles the number of terms that an element has taken in.
Datum running_log_sum_exp(const Call& c) {
  Array x = transpose(with_an_axis(float_tensor(c, 0)), c.integer(1), -1);
  for (std::int64_t shift = 1; shift < x.size(-1).range().high; shift *= 2)
    x = log_add_exp(x, pad(x, std::vector<ops::Padding>{{shift, -shift}}, ops::lowest(x.dtype())));
  return reshape(transpose(like_input(c, x), c.integer(1), -1), c.tensor(0).shape());
}

/// Each element but the first, and each but the last.
std::pair<Array, Array> neighbours(Array x, std::int64_t axis) {
  const Expr count = max(x.size(axis) - 1, 0);
  return {slice(x, axis, {min(x.size(axis), 1), count}), slice(x, axis, {0, count})};
}

Datum differences(const Call& c) {
  constexpr std::int64_t kHighestOrder = 64;
  if (c.integer(1) < 0 || c.integer(1) > kHighestOrder) fail("the order must be from 0 to {}", kHighestOrder);
  if (c.integer(1) == 0) return c[0];
  List pieces{c[3], c[0], c[4]};
  std::erase_if(pieces, [](const Datum& piece) { return piece.get_if<None>() != nullptr; });
  Array x = stored_form(c.as("aten.cat", {pieces, c[2]}));
  for (std::int64_t order = 0; order < c.integer(1); ++order) {
    const auto [later, earlier] = neighbours(x, c.integer(2));
    x = x.dtype() == DType::Bool ? later ^ earlier : rounded(later - earlier, x.dtype());
  }
  return x;
}

/// Operand 1 is the spacing, or the points.
template <bool is_running>
Datum trapezoids(const Call& c) {
  const Promoted given = promote_first(c, 2, Promotion::ToFloat);
  const std::int64_t axis = ops::resolve_axis(c.integer(2), given[0].rank()) - given[0].rank();
  Array widths = given[1];
  if (c[1].get_if<Array>()) {
    if (widths.rank() == 1) widths = unsqueeze(widths, ops::axis_range(1, static_cast<int>(-axis)));
    const auto [right, left] = neighbours(widths, axis);
    widths = right - left;
  }
  const auto [later, earlier] = neighbours(given[0], axis);
  const Array areas = (later + earlier) * widths / 2;
  return is_running ? scan(Op::Add, areas, axis, given.dtype)
                    : rounded(sum(areas, {{axis}, false}), given.dtype);
}

Datum trace(const Call& c) {
  const Array x = summand(c, 1);
  return accumulate(Op::Add, gather(x, select_diagonal(x, 0, 0, 1)), {{-1}, false});
}

}  // namespace

Rules reduction_rules() {
  return {
      {"aten.sum aten.sum.dim_IntList",
       {2, 4},
       [](const Call& c) { return accumulate(Op::Add, last_summand(c), axes_or_all(c)); }},
      {"prims.sum", 3,
       [](const Call& c) { return accumulate(Op::Add, last_summand(c), {axes_operand(c, 1), false}); }},
      {"aten.prod aten.prod.dim_int",
       {2, 4},
       [](const Call& c) { return accumulate(Op::Mul, last_summand(c), axes_or_all(c)); }},
      {"aten.mean aten.mean.dim", {2, 4}, average},
      {"aten.nansum", 4, sum_of_numbers},
      {"aten.nanmean", 4, mean_of_numbers},
      {"aten.sum_to_size", 2, sum_to_size},
      {"aten.trace", 1, trace},
      {"aten.count_nonzero aten.count_nonzero.dim_IntList", 2,
       [](const Call& c) {
         return reduce(Op::Add, convert(c.tensor(0), DType::Bool), named_axes(c), DType::I64);
       }},
      {"aten.any aten.any.dim aten.any.dims", {1, 3}, truth_over<Op::Max>},
      {"aten.all aten.all.dim aten.all.dims", {1, 3}, truth_over<Op::Min>},

      {"aten.max aten.amax", {1, 3}, [](const Call& c) { return extreme_over<Op::Max>(c); }},
      {"aten.min aten.amin", {1, 3}, [](const Call& c) { return extreme_over<Op::Min>(c); }},
      {"aten.aminmax", 3,
       [](const Call& c) { return List{extreme_over<Op::Min>(c), extreme_over<Op::Max>(c)}; }},
      {"aten.argmax", 3, [](const Call& c) { return extreme_place<Op::Max>(c); }},
      {"aten.argmin", 3, [](const Call& c) { return extreme_place<Op::Min>(c); }},
      {"aten.max.dim", 3,
       [](const Call& c) { return List{extreme_over<Op::Max>(c), extreme_place<Op::Max>(c)}; }},
      {"aten.min.dim", 3,
       [](const Call& c) { return List{extreme_over<Op::Min>(c), extreme_place<Op::Min>(c)}; }},

      {"aten.var aten.var.correction aten.var.dim", {2, 4}, [](const Call& c) { return spread<false>(c); }},
      {"aten.std aten.std.correction aten.std.dim", {2, 4}, [](const Call& c) { return spread<true>(c); }},
      {"prims.var",
       {3, 4},
       [](const Call& c) { return c.as("aten.var.correction", {c[0], c[1], c[2], false}); }},
      {"aten.var_mean aten.var_mean.correction aten.var_mean.dim", {2, 4}, spread_and_mean<false>},
      {"aten.std_mean aten.std_mean.correction aten.std_mean.dim", {2, 4}, spread_and_mean<true>},
      {"aten.logsumexp aten.special_logsumexp", 3, log_sum_exp_over},

      {"aten.cumsum", 3, running<Op::Add>},
      {"aten.cumprod", 3, running<Op::Mul>},
      {"aten.cummax", 2, running_extreme<Op::Max>},
      {"aten.cummin", 2, running_extreme<Op::Min>},
      {"aten.logcumsumexp aten._logcumsumexp", 2, running_log_sum_exp},
      {"aten.diff", 5, differences},
      {"aten.trapezoid.x aten.trapezoid.dx aten.trapz.x aten.trapz.dx", 3, trapezoids<false>},
      {"aten.cumulative_trapezoid.x aten.cumulative_trapezoid.dx", 3, trapezoids<true>},
  };
}

}  // namespace tidemill::frontend::torch
