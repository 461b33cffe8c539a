#include "ops/attention.h"

#include <limits>

#include "ops/products.h"
#include "ops/reductions.h"
#include "ops/views.h"

namespace tidemill::ops {
namespace {

Array additive(Array mask) {
  if (mask.dtype() != DType::Bool) return mask;
  return where(mask, 0, -std::numeric_limits<double>::infinity());
}

}  // namespace

Array scale_of(const Attention& attention) {
  if (attention.scale) return reshape(attention.scale, {});
  const Array queries = attention.queries;
  return rsqrt(positions(queries.graph(), working_type(queries.dtype()), queries.size(-1)));
}

Array attend(const Attention& attention, DType dtype) {
  const auto& [queries, keys, values, scale, mask, masked_row] = attention;
  ir::Graph& graph = queries.graph();
  const Shape batch = broadcast_shapes(
      graph, broadcast_shapes(graph, batch_shape(queries), batch_shape(keys)), batch_shape(values));
  Shape scores = batch;
  scores.insert(scores.end(), {queries.size(-2), keys.size(-2)});
  const auto spread = [&](Array x) { return broadcast_batch(x, batch).value(); };
  const ir::Value q = spread(queries);
  const ir::Value k = spread(keys);
  const ir::Value v = spread(values);
  const ir::Value added = mask ? broadcast_to(additive(mask), scores).value() : nullptr;
  return {graph, graph.attention(q, k, v, scale_of(attention).value(), added, dtype, masked_row)};
}

Array masked_scores(const Attention& attention) {
  const Array queries = attention.queries;
  const Array scores = contract(queries, attention.keys, working_type(queries.dtype())) * scale_of(attention);
  return attention.mask ? scores + additive(attention.mask) : scores;
}

Array log_denominators(const Attention& attention) {
  return log_sum_exp(masked_scores(attention), {{-1}, false});
}

void restrict_to(Attention& attention, Array allowed) {
  attention.mask = attention.mask ? additive(attention.mask) + additive(allowed) : allowed;
}

Array causal_mask(ir::Graph& graph, const Expr& queries, const Expr& keys) {
  const Expr lead = Expr::axis(1, keys) - Expr::axis(0, queries);
  return less_equal(positions(graph, DType::I64, lead, {queries, keys}), 0);
}

Array repeat_heads(Array x, const Expr& heads) {
  const int axis = resolve_axis(-3, x.rank());
  x.graph().require_le(1, x.size(axis), "there must be a head");
  x.graph().require_equal(heads % x.size(axis), 0, "heads are left over from the groups");
  Shape shape = x.shape();
  shape[axis] = heads;
  Index map = axes_of(shape);
  map[axis] = map[axis] / (heads / x.size(axis));
  return reindex(x, std::move(shape), std::move(map));
}

}  // namespace tidemill::ops
