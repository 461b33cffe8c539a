#include "ops/attention.h"

#include "frontend/interpreter/repairs.h"
#include "frontend/torch/rules.h"
#include "frontend/torch/types.h"
#include "ops/arithmetic.h"
#include "support/error.h"

namespace tidemill::frontend::torch {
namespace {

/// Where an overload has the operands that follow the queries, keys and values.
struct Positions {
  int mask;
  int dropout;
  int is_causal;
  int scale;
};

ops::Attention read_attention(const Call& c, const Positions& at, bool shares_heads) {
  if (c.real(at.dropout) != 0) fail("dropout is not supported");
  ops::Attention attention{float_tensor(c, 0), float_tensor(c, 1), float_tensor(c, 2)};
  const Array queries = attention.queries;
  if (shares_heads) {
    attention.keys = repeat_heads(attention.keys, queries.size(-3));
    attention.values = repeat_heads(attention.values, queries.size(-3));
  }
  if (c.has(at.scale)) attention.scale = as_array(c.graph(), c[at.scale], ops::working_type(queries.dtype()));
  if (c.has(at.mask)) attention.mask = restore_mask_infinities(c.interpreter(), c.tensor(at.mask));
  if (c.flag(at.is_causal)) {
    if (attention.mask) fail("causal attention cannot have a mask too");
    attention.mask = ops::causal_mask(c.graph(), queries.size(-2), attention.keys.size(-2));
  }
  return attention;
}

Datum scaled_dot_product(const Call& c) {
  const Positions at{.mask = 3, .dropout = 4, .is_causal = 5, .scale = 6};
  return attend(read_attention(c, at, c.has(7) && c.flag(7)), c.tensor(0).dtype());
}

Datum flash_attention_for_cpu(const Call& c) {
  const ops::Attention attention =
      read_attention(c, {.mask = 5, .dropout = 3, .is_causal = 4, .scale = 6}, true);
  return List{attend(attention, c.tensor(0).dtype()), log_denominators(attention)};
}

}  // namespace

Rules attention_rules() {
  return {
      {"aten.scaled_dot_product_attention", {6, 8}, scaled_dot_product},
      {"aten._scaled_dot_product_flash_attention_for_cpu", 7, flash_attention_for_cpu},
  };
}

}  // namespace tidemill::frontend::torch
