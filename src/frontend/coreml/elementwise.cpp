// Arithmetic, comparisons and activations. A result has the type of `x`, or is boolean.

#include "frontend/coreml/rules.h"
#include "ops/activations.h"
#include "support/error.h"

namespace tidemill::frontend::coreml {
namespace {

Results like_x(const Call& c, Array result) {
  return {result.dtype() == DType::Bool ? result : rounded(result, c.tensor("x").dtype())};
}

template <auto formula>
Results unary(const Call& c) {
  return like_x(c, formula(c.tensor("x")));
}

template <auto formula>
Results binary(const Call& c) {
  return like_x(c, formula(c.tensor("x"), c.tensor("y")));
}

Array plus_epsilon(const Call& c, double otherwise) { return c.tensor("x") + c.real("epsilon", otherwise); }

Results gelu(const Call& c) {
  const std::string mode = c.text("mode", "EXACT");
  if (mode == "EXACT") return like_x(c, gelu(c.tensor("x"), ops::Gelu::Exact));
  if (mode == "TANH_APPROXIMATION") return like_x(c, gelu(c.tensor("x"), ops::Gelu::Tanh));
  if (mode == "SIGMOID_APPROXIMATION") return like_x(c, gelu(c.tensor("x"), ops::Gelu::Sigmoid));
  fail("the mode `{}` is not known", mode);
}

Results cast(const Call& c) {
  const Type target{.kind = "tensor", .element = c.text("dtype")};
  return {cast(c.tensor("x"), target.dtype())};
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
      {"rsqrt", [](const Call& c) { return like_x(c, rsqrt(plus_epsilon(c, 1e-12))); }},
      {"log", [](const Call& c) { return like_x(c, log(plus_epsilon(c, 1e-45))); }},
      {"inverse", [](const Call& c) { return like_x(c, reciprocal(plus_epsilon(c, 1e-4))); }},
      {"clip",
       [](const Call& c) { return like_x(c, clamp(c.tensor("x"), c.tensor("alpha"), c.tensor("beta"))); }},
      {"threshold", [](const Call& c) { return like_x(c, maximum(c.tensor("x"), c.tensor("alpha"))); }},
      {"cast", cast},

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
  };
}

}  // namespace tidemill::frontend::coreml
