// Reductions, and the normalisations that are built on them.

#include "ops/reductions.h"

#include "frontend/coreml/rules.h"
#include "ops/norms.h"

namespace tidemill::frontend::coreml {
namespace {

using ir::Op;

ops::Over over(const Call& c) { return {c.axes("axes", c.tensor("x")), c.flag("keep_dims")}; }

template <Op op>
Results reduce(const Call& c) {
  return {reduce(op, c.tensor("x"), over(c), c.tensor("x").dtype())};
}

template <auto formula>
Results summarize(const Call& c) {
  return like_x(c, formula(c.tensor("x"), over(c)));
}

template <Op op>
Results arg_reduce(const Call& c) {
  const Array place = arg_extreme(op, c.tensor("x"), c.integer("axis", -1), c.flag("keep_dims"));
  return {convert(place, c.dtype("output_dtype", "int32"))};
}

Results l2_norm(const Call& c) {
  const Array x = c.tensor("x");
  return like_x(c, x / sqrt(sum(square(x), {{-3, -2, -1}}) + c.real("epsilon", 1e-6)));
}

double epsilon(const Call& c) { return c.real("epsilon", 1e-5); }

Results layer_norm(const Call& c) {
  const Array x = c.tensor("x");
  return like_x(
      c, layer_norm(x, c.axes("axes", x), c.optional_tensor("gamma"), c.optional_tensor("beta"), epsilon(c))
             .values);
}

Results instance_norm(const Call& c) {
  const Array x = c.tensor("x");
  return like_x(
      c, group_norm(x, x.size(1), c.optional_tensor("gamma"), c.optional_tensor("beta"), epsilon(c)).values);
}

Results batch_norm(const Call& c) {
  return like_x(c, batch_norm(c.tensor("x"), c.tensor("mean"), c.tensor("variance"),
                              c.optional_tensor("gamma"), c.optional_tensor("beta"), epsilon(c)));
}

}  // namespace

Rules reduction_rules() {
  return {
      {"reduce_sum", reduce<Op::Add>},
      {"reduce_prod", reduce<Op::Mul>},
      {"reduce_min", reduce<Op::Min>},
      {"reduce_max", reduce<Op::Max>},
      {"reduce_mean", summarize<ops::mean>},
      {"reduce_log_sum_exp", summarize<ops::log_sum_exp>},
      {"reduce_l1_norm", [](const Call& c) { return like_x(c, sum(abs(c.tensor("x")), over(c))); }},
      {"reduce_l2_norm", [](const Call& c) { return like_x(c, sqrt(sum(square(c.tensor("x")), over(c)))); }},
      {"reduce_sum_square", [](const Call& c) { return like_x(c, sum(square(c.tensor("x")), over(c))); }},
      {"reduce_log_sum", [](const Call& c) { return like_x(c, log(sum(c.tensor("x"), over(c)))); }},
      {"reduce_argmax", arg_reduce<Op::Max>},
      {"reduce_argmin", arg_reduce<Op::Min>},

      {"l2_norm", l2_norm},
      {"softmax", [](const Call& c) { return like_x(c, softmax(c.tensor("x"), c.integer("axis", -1))); }},
      {"layer_norm", layer_norm},
      {"instance_norm", instance_norm},
      {"batch_norm", batch_norm},
  };
}

}  // namespace tidemill::frontend::coreml
