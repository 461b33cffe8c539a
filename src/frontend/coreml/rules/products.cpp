// Matrix products and attention.

#include "ops/products.h"

#include <limits>

#include "frontend/coreml/rules.h"
#include "ops/arithmetic.h"
#include "ops/attention.h"
#include "ops/einsum.h"
#include "ops/views.h"

namespace tidemill::frontend::coreml {
namespace {

/// Since iOS 17, integers and floats may meet in a product. It is then one of floats.
Array factor_beside(Array x, Array other) {
  return x && !is_float(x.dtype()) && is_float(other.dtype()) ? convert(x, DType::F32) : x;
}

/// The type to ask of a product of `x`, as factor_beside() gives it, whose result is `dtype`.
DType product_type(Array x, DType dtype) {
  return is_float(x.dtype()) && !is_float(dtype) ? DType::F32 : dtype;
}

Results matmul(const Call& c) {
  const auto factor = [&](std::string_view key, std::string_view transposed) {
    const Array x = c.tensor(key);
    return c.flag(transposed) && x.rank() > 1 ? transpose(x, -1, -2) : x;
  };
  const Array x = factor("x", "transpose_x");
  const Array y = factor("y", "transpose_y");
  // Since iOS 17 a constant may have another type than the variable, whose type the result takes.
  const DType dtype = y.dtype() == c.declared_dtype() ? y.dtype() : x.dtype();
  const Array left = factor_beside(x, y);
  return {convert(matmul(left, factor_beside(y, x), product_type(left, dtype)), dtype)};
}

Results linear(const Call& c) {
  const DType dtype = c.tensor("x").dtype();
  const Array x = factor_beside(c.tensor("x"), c.tensor("weight"));
  const Array weight = factor_beside(c.tensor("weight"), x),
              bias = factor_beside(c.optional_tensor("bias"), x);
  return {convert(linear(x, weight, bias, product_type(x, dtype)), dtype)};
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
