#include "ops/attention.h"

#include <numbers>

#include "frontend/interpreter/repairs.h"
#include "frontend/torch/operands.h"
#include "frontend/torch/rules.h"
#include "ops/fourier.h"
#include "ops/gradients.h"
#include "ops/products.h"

namespace tidemill::frontend::torch {
namespace {

/// Where an overload has the operands that follow the queries, keys and values. Those it lacks lie past its
/// last.
struct AttentionOperands {
  int mask = 99;
  int dropout = 99;
  int is_causal = 99;
  int scale = 99;
};

ops::Attention read_attention(const Call& c, const AttentionOperands& at, bool shares_heads) {
  ops::Attention attention{float_tensor(c, 0), float_tensor(c, 1), float_tensor(c, 2)};
  const Array queries = attention.queries;
  if (shares_heads) {
    attention.keys = repeat_heads(attention.keys, queries.size(-3));
    attention.values = repeat_heads(attention.values, queries.size(-3));
  }
  if (c.has(at.scale)) attention.scale = beside(c, at.scale, queries);
  if (c.has(at.mask)) attention.mask = restore_mask_infinities(c.interpreter(), c.tensor(at.mask));
  if (c.flag_or(at.is_causal, false))
    restrict_to(attention, ops::causal_mask(c.graph(), queries.size(-2), attention.keys.size(-2)));
  return attention;
}

Array weights_of(const Call& c, Array scores) {
  return std::get<Array>(c.as("aten._safe_softmax", {scores, Expr(-1), None()}));
}

Array attend_with_dropout(const Call& c, const ops::Attention& attention, int dropout_at) {
  const DType dtype = attention.queries.dtype();
  if (c.real_or(dropout_at, 0) == 0) return attend(attention, dtype);
  const Datum kept = c.as("aten.dropout", {weights_of(c, masked_scores(attention)), c[dropout_at], true});
  return matmul(std::get<Array>(kept), attention.values, dtype);
}

Datum scaled_dot_product(const Call& c) {
  const AttentionOperands at{.mask = 3, .dropout = 4, .is_causal = 5, .scale = 6};
  return attend_with_dropout(c, read_attention(c, at, c.flag_or(7, false)), at.dropout);
}

/// The ops of PyTorch's fused kernels. Their results after the second hold the state of a GPU's random
/// numbers and the like, which only the same kernel's backward pass reads: those are zeros here.
template <AttentionOperands at>
Datum fused_attention(const Call& c) {
  const ops::Attention attention = read_attention(c, at, true);
  Array sums = log_denominators(attention);
  // A wholly masked row has 0 there.
  sums = where(is_infinite(sums) & less(sums, 0), 0, sums);
  if (const auto& declared = c.result_type(1).shape; declared && !may_have_shape(sums, *declared)) {
    if (declared->size() == 4) sums = unsqueeze(sums, {-1});
    if (declared->size() == 3) sums = with_length(sums, -1, declared->back());
  }
  List results{attend_with_dropout(c, attention, at.dropout), sums};
  for (int i = 2; i < std::ssize(c.op().result_types); ++i) {
    const mlir::Type& type = c.result_type(i);
    if (type.text == "!torch.int") {
      results.emplace_back(c.tensor(i % 2).size(-2));
    } else if (type.dtype && type.shape) {
      results.emplace_back(ops::full(c.graph(), *type.dtype, 0.0, {type.shape->begin(), type.shape->end()}));
    } else {
      results.emplace_back(None());
    }
  }
  return results;
}

/// Adds up the gradients of the heads that share one of `like`'s.
Array sum_shared_heads(Array gradient, Array like) {
  return sum(split_axis(gradient, -3, {like.size(-3), gradient.size(-3) / like.size(-3)}), {{-3}, false});
}

/// The operands are the gradient, and then those that `at` counts. The forward result and its logarithms of
/// denominators are among them, from `result_at`.
template <AttentionOperands at, int result_at>
Datum fused_attention_backward(const Call& c) {
  const Call forward(c.interpreter(), c.op(), c.operands().subspan(1));
  if (forward.real(at.dropout) != 0) fail("the dropout mask of a fused kernel cannot be made again");
  const ops::Attention attention = read_attention(forward, at, true);
  Array sums = float_tensor(forward, result_at + 1);
  if (sums.rank() == attention.queries.rank()) sums = squeeze(sums, {-1});
  const auto [by_queries, by_keys, by_values, by_scores] =
      attention_gradients(attention, float_tensor(c, 0), float_tensor(forward, result_at),
                          with_length(sums, -1, attention.queries.size(-2)));
  std::vector gradients{by_queries, sum_shared_heads(by_keys, c.tensor(2)),
                        sum_shared_heads(by_values, c.tensor(3))};
  if (c.op().result_types.size() == 4) {
    const Shape& mask = (forward.has(at.mask) ? forward.tensor(at.mask) : by_scores).shape();
    gradients.push_back(sum_to_shape(by_scores, mask));
  }
  return wanted_gradients(c, gradients);
}

Datum math_attention(const Call& c) {
  if (c.has(6)) fail("a dropout mask is not supported");
  const ops::Attention attention =
      read_attention(c, {.mask = 3, .dropout = 4, .is_causal = 5, .scale = 7}, c.flag_or(8, false));
  return List{attend_with_dropout(c, attention, 4), like_input(c, weights_of(c, masked_scores(attention)))};
}

/// Calls the function that an attribute names on `arguments`, then the batch, head, query and key of each
/// score.
Array modify_scores(const Call& c, const mlir::Attribute& name, Array scores, List arguments) {
  const Function* function = c.interpreter().symbols().function(name.string());
  if (!function) fail("@{} is not defined", name.string());
  for (int axis = 0; axis < scores.rank(); ++axis)
    arguments.emplace_back(convert(positions_along(scores, axis), DType::I32));
  const List results = c.interpreter().call_elementwise(*function, std::move(arguments));
  if (results.size() != 1) fail("@{} does not give one result", name.string());
  return broadcast_to(stored_form(results[0]), scores.shape());
}

/// As in PyTorch's higher-order op, the further results are logarithms to base 2.
Datum flex_attention(const Call& c) {
  ops::Attention attention = read_attention(c, {.scale = 3}, true);
  const Array plain = masked_scores(attention);
  const mlir::Attribute* score_function = c.op().find("score_mod_fn");
  const Array modified = score_function ? modify_scores(c, *score_function, plain, {plain}) : plain;
  Array scores = modified;
  if (const mlir::Attribute* mask_function = c.op().find("mask_mod_fn")) {
    attention.mask = convert(modify_scores(c, *mask_function, plain, {}), DType::Bool);
    scores = where(attention.mask, scores, ops::full(c.graph(), scores.dtype(), ops::lowest(scores.dtype())));
  }
  const DType dtype = attention.queries.dtype();
  const Over keys{{-1}, false};
  List results{modified.value() == plain.value() ? attend(attention, dtype)
                                                 : matmul(weights_of(c, scores), attention.values, dtype),
               log_sum_exp(scores, keys) * std::numbers::log2e,
               reduce(Op::Max, scores, keys, scores.dtype()) * std::numbers::log2e};
  results.resize(c.op().result_types.size());
  for (int i = 1; i < std::ssize(results); ++i) {
    if (c.result_type(i).text == "!torch.none") results[i] = None();
  }
  return results;
}

}  // namespace

Rules attention_rules() {
  using At = AttentionOperands;
  return {
      {"aten.scaled_dot_product_attention", {6, 8}, scaled_dot_product},
      {"aten._scaled_dot_product_attention_math", {7, 9}, math_attention},
      {"aten._scaled_dot_product_flash_attention_for_cpu", 7,
       fused_attention<At{.mask = 5, .dropout = 3, .is_causal = 4, .scale = 6}>},
      {"aten._scaled_dot_product_flash_attention", 7,
       fused_attention<At{.dropout = 3, .is_causal = 4, .scale = 6}>},
      {"aten._scaled_dot_product_efficient_attention", 8,
       fused_attention<At{.mask = 3, .dropout = 5, .is_causal = 6, .scale = 7}>},
      {"aten._scaled_dot_product_cudnn_attention", 9,
       fused_attention<At{.mask = 3, .dropout = 5, .is_causal = 6, .scale = 8}>},
      {"hop_flex_attention", {5, 6}, flex_attention},

      {"aten._scaled_dot_product_flash_attention_for_cpu_backward", 10,
       fused_attention_backward<At{.mask = 7, .dropout = 5, .is_causal = 6, .scale = 8}, 3>},
      {"aten._scaled_dot_product_flash_attention_backward", 15,
       fused_attention_backward<At{.dropout = 9, .is_causal = 10, .scale = 13}, 3>},
      {"aten._scaled_dot_product_efficient_attention_backward", 13,
       fused_attention_backward<At{.mask = 3, .dropout = 8, .is_causal = 10, .scale = 11}, 4>},
      {"aten._scaled_dot_product_cudnn_attention_backward", 16,
       fused_attention_backward<At{.mask = 7, .dropout = 12, .is_causal = 13, .scale = 14}, 3>},
  };
}

}  // namespace tidemill::frontend::torch
