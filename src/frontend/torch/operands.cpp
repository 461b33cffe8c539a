#include "frontend/torch/operands.h"

#include "ops/gradients.h"

namespace tidemill::frontend::torch {

Array with_an_axis(Array x) { return x.rank() == 0 ? reshape(x, {1}) : x; }
Array flattened(Array x) { return reshape(x, {element_count(x.shape())}); }
Array like_input(const Call& c, Array result) { return rounded(result, c.tensor(0).dtype()); }
List as_list(const std::vector<Array>& arrays) { return {arrays.begin(), arrays.end()}; }
Array beside(const Call& c, int i, Array like) {
  return as_array(c.graph(), c[i], ops::working_type(like.dtype()));
}

Array count_beside(const Expr& count, Array like) {
  return ops::positions(like.graph(), ops::working_type(like.dtype()), count);
}

Array iota(ir::Graph& graph, DType dtype, const Expr& count) {
  graph.require_le(0, count, "a size is negative");
  return ops::positions(graph, dtype, Expr::axis(0, count), {count});
}

DType options(const Call& c, int i, DType otherwise) {
  if (c.has(i + 1) && c.integer(i + 1) != 0) fail("only the strided layout is supported");
  return dtype_operand(c, i, otherwise);
}

std::vector<Array> common_tensors(const Call& c, int i) {
  const DType dtype = promote(c, c.list(i)).dtype;
  std::vector<Array> tensors = c.tensors(i);
  for (Array& tensor : tensors) tensor = convert(tensor, dtype);
  return tensors;
}

DType product_dtype(const Call& c, Array a, Array b) {
  if (is_fp8(a.dtype()) || is_fp8(b.dtype())) return c.declared_dtype().value_or(DType::F32);
  if (a.dtype() != b.dtype()) fail("element types differ: {} and {}", name_of(a.dtype()), name_of(b.dtype()));
  return a.dtype();
}

List wanted_gradients(const Call& c, const std::vector<Array>& gradients) {
  List results;
  for (int i = 0; i < std::ssize(gradients); ++i) {
    const DType dtype = c.declared_dtype(i).value_or(c.tensor(0).dtype());
    results.push_back(c.result_type(i).is_tensor() ? Datum(rounded(gradients[i], dtype)) : None());
  }
  return results;
}

Datum linear_gradient(const Call& c, const Shape& shape, Lowering forward,
                      std::span<const Datum> other_operands) {
  const Array gradient = float_tensor(c, 0);
  for (const Expr& size : shape) c.graph().require_le(0, size, "a size is negative");
  const Array anywhere = ops::full(c.graph(), ops::working_type(gradient.dtype()), 0.0, shape);
  return like_input(c, pull_back(gradient, anywhere, [&](Array x) {
                      List operands{x};
                      operands.insert(operands.end(), other_operands.begin(), other_operands.end());
                      return stored_form(forward({c.interpreter(), c.op(), operands}));
                    }));
}

Expr as_size(const Call& c, const Datum& integer) {
  return Call(c.interpreter(), c.op(), {&integer, 1}).size(0);
}

Axes axes_operand(const Call& c, int i) {
  return !c.has(i) ? Axes() : c[i].get_if<List>() ? c.integers(i) : Axes{c.integer(i)};
}

std::vector<std::int64_t> per_axis(const Call& c, int i, int rank) {
  std::vector<std::int64_t> values = axes_operand(c, i);
  if (values.size() == 1 && rank > 1) values.resize(rank, values[0]);
  if (std::ssize(values) != rank) fail("operand {}: {} numbers do not suit {} axes", i, values.size(), rank);
  return values;
}

Over all_axes(Array x, bool keep) { return {ops::axis_range(0, x.rank()), keep}; }

Over named_axes(const Call& c, int i, int keep) {
  const Array x = c.tensor(0);
  const Axes axes = axes_operand(c, i);
  ops::resolve_axes(axes, std::max(x.rank(), 1));
  return axes.empty() || x.rank() == 0 ? all_axes(x, c.flag_or(keep, false))
                                       : Over{axes, c.flag_or(keep, false)};
}

}  // namespace tidemill::frontend::torch
