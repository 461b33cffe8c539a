// Arithmetic, comparisons and activations. A result has the type of `x`, or is boolean.

#include "frontend/coreml/rules.h"
#include "ops/activations.h"
#include "ops/quantization.h"

namespace tidemill::frontend::coreml {
namespace {

template <auto formula>
Results unary(const Call& c) {
  return like_x(c, formula(c.tensor("x")));
}

template <auto formula>
Results binary(const Call& c) {
  return like_x(c, formula(c.tensor("x"), c.tensor("y")));
}

Array plus_epsilon(const Call& c, double otherwise) { return c.tensor("x") + c.real("epsilon", otherwise); }

template <ir::Op op>
Results primitive(const Call& c) {
  return like_x(c, ops::apply(op, {c.tensor("x")}));
}

/// `formula` takes x, alpha and beta.
template <auto formula>
Results shaped(const Call& c) {
  return like_x(c, formula(c.tensor("x"), c.tensor("alpha"), c.tensor("beta")));
}

Array linear_activation(Array x, Array alpha, Array beta) { return alpha * x + beta; }
Array sigmoid_hard(Array x, Array alpha, Array beta) { return clamp(alpha * x + beta, 0, 1); }
Array scaled_tanh(Array x, Array alpha, Array beta) { return alpha * tanh(beta * x); }
Array clamped_relu(Array x, Array alpha, Array beta) { return minimum(leaky_relu(x, alpha), beta); }
Array softplus_parametric(Array x, Array alpha, Array beta) {
  return per_channel(alpha, x, 1) * softplus(per_channel(beta, x, 1) * x);
}
Array softsign(Array x) { return x / (1 + abs(x)); }

Results prelu(const Call& c) {
  const Array x = c.tensor("x");
  return like_x(c, leaky_relu(x, per_channel(c.tensor("alpha"), x, 1)));
}

Results thresholded_relu(const Call& c) {
  const Array x = c.tensor("x");
  return like_x(c, where(less(x, c.tensor("alpha")), 0, x));
}

Results gelu(const Call& c) {
  using enum ops::Gelu;
  const auto form = c.choice<ops::Gelu>(
      "mode", "EXACT", {{"EXACT", Exact}, {"TANH_APPROXIMATION", Tanh}, {"SIGMOID_APPROXIMATION", Sigmoid}});
  return like_x(c, gelu(c.tensor("x"), form));
}

Results select(const Call& c) {
  return {rounded(where(c.tensor("cond"), c.tensor("a"), c.tensor("b")), c.tensor("a").dtype())};
}

}  // namespace

Rules elementwise_rules() {
  return {
      {"abs", unary<ops::abs>},
      {"sign", unary<ops::sign>},
      {"square", unary<ops::square>},
      {"floor", unary<ops::floor>},
      {"ceil", unary<ops::ceil>},
      {"round", unary<ops::round_even>},
      {"sqrt", unary<ops::sqrt>},
      {"exp", unary<ops::exp>},
      {"sin", unary<ops::sin>},
      {"cos", unary<ops::cos>},
      {"tanh", unary<ops::tanh>},
      {"erf", unary<ops::erf>},
      {"exp2", primitive<ir::Op::Exp2>},
      {"tan", primitive<ir::Op::Tan>},
      {"asin", primitive<ir::Op::Asin>},
      {"acos", primitive<ir::Op::Acos>},
      {"atan", primitive<ir::Op::Atan>},
      {"sinh", primitive<ir::Op::Sinh>},
      {"cosh", primitive<ir::Op::Cosh>},
      {"atanh", primitive<ir::Op::Atanh>},
      {"rsqrt", [](const Call& c) { return like_x(c, rsqrt(plus_epsilon(c, 1e-12))); }},
      {"log", [](const Call& c) { return like_x(c, log(plus_epsilon(c, 1e-45))); }},
      {"inverse", [](const Call& c) { return like_x(c, reciprocal(plus_epsilon(c, 1e-4))); }},
      {"clip",
       [](const Call& c) { return like_x(c, clamp(c.tensor("x"), c.tensor("alpha"), c.tensor("beta"))); }},
      {"threshold", [](const Call& c) { return like_x(c, maximum(c.tensor("x"), c.tensor("alpha"))); }},
      {"cast", [](const Call& c) { return cast(c.tensor("x"), c.dtype("dtype")); }},

      {"add", binary<std::plus{}>},
      {"sub", binary<std::minus{}>},
      {"mul", binary<std::multiplies{}>},
      {"real_div", binary<std::divides{}>},
      {"floor_div", binary<ops::floor_divide>},
      {"mod", binary<ops::floored_remainder>},
      {"pow", binary<ops::pow>},
      {"minimum", binary<ops::minimum>},
      {"maximum", binary<ops::maximum>},

      {"equal", binary<ops::equal>},
      {"not_equal", binary<ops::not_equal>},
      {"less", binary<ops::less>},
      {"less_equal", binary<ops::less_equal>},
      {"greater", binary<ops::greater>},
      {"greater_equal", binary<ops::greater_equal>},
      {"logical_not", unary<std::bit_not{}>},
      {"logical_and", binary<std::bit_and{}>},
      {"logical_or", binary<std::bit_or{}>},
      {"logical_xor", binary<std::bit_xor{}>},
      {"select", select},

      {"relu", unary<ops::relu>},
      {"relu6", [](const Call& c) { return like_x(c, clamp(c.tensor("x"), 0, 6)); }},
      {"leaky_relu",
       [](const Call& c) { return like_x(c, leaky_relu(c.tensor("x"), c.real("alpha", 0.01))); }},
      {"sigmoid", unary<ops::sigmoid>},
      {"silu", unary<ops::silu>},
      {"gelu", gelu},
      {"prelu", prelu},
      {"thresholded_relu", thresholded_relu},
      {"elu", [](const Call& c) { return like_x(c, elu(c.tensor("x"), c.tensor("alpha"))); }},
      {"softplus", unary<ops::softplus>},
      {"softsign", unary<softsign>},
      {"linear_activation", shaped<linear_activation>},
      {"sigmoid_hard", shaped<sigmoid_hard>},
      {"scaled_tanh", shaped<scaled_tanh>},
      {"clamped_relu", shaped<clamped_relu>},
      {"softplus_parametric", shaped<softplus_parametric>},
  };
}

}  // namespace tidemill::frontend::coreml
