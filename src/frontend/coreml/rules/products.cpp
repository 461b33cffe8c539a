// Matrix products and attention.

#include "ops/products.h"

#include <limits>

#include "frontend/coreml/rules.h"
#include "ops/attention.h"
#include "ops/einsum.h"
#include "ops/views.h"

namespace tidemill::frontend::coreml {
namespace {

Results matmul(const Call& c) {
  const auto factor = [&](std::string_view key, std::string_view transposed) {
    const Array x = c.tensor(key);
    return c.flag(transposed) && x.rank() > 1 ? transpose(x, -1, -2) : x;
  };
  const Array x = factor("x", "transpose_x");
  const Array y = factor("y", "transpose_y");
  // Since iOS 17 a constant may have another type than the variable, whose type the result takes.
  return {matmul(x, y, y.dtype() == c.declared_dtype() ? y.dtype() : x.dtype())};
}

Results linear(const Call& c) {
  return {linear(c.tensor("x"), c.tensor("weight"), c.optional_tensor("bias"), c.tensor("x").dtype())};
}

Results attention(const Call& c) {
  const ops::Attention attention{.queries = c.tensor("query"),
                                 .keys = c.tensor("key"),
                                 .values = c.tensor("value"),
                                 .mask = c.optional_tensor("attn_mask"),
                                 .masked_row = std::numeric_limits<double>::quiet_NaN()};
  return {attend(attention, attention.queries.dtype())};
}

}  // namespace

Rules product_rules() {
  return {
      {"matmul", matmul},
      {"linear", linear},
      {"einsum",
       [](const Call& c) { return einsum(c.text("equation"), c.tensors("values"), c.declared_dtype()); }},
      {"scaled_dot_product_attention", attention},
  };
}

}  // namespace tidemill::frontend::coreml
