// Random tensors.

#include "ops/random.h"

#include "frontend/coreml/rules.h"
#include "ops/arithmetic.h"

namespace tidemill::frontend::coreml {
namespace {

/// Ops without a seed differ by their place in the program.
std::uint64_t seed(const Call& c) {
  const std::int64_t given = c.integer("seed", -1);
  const ir::Location place = c.graph().location();
  return given == -1 ? ir::mix_hash(place.line, place.op) : static_cast<std::uint64_t>(given);
}

Array uniform(const Call& c) { return ops::random_uniform(c.graph(), c.sizes("shape"), seed(c)); }

Results random_uniform(const Call& c) {
  return {
      rounded(c.real("low", 0) + (c.real("high", 1) - c.real("low", 0)) * uniform(c), c.declared_dtype())};
}

Results random_normal(const Call& c) {
  const Array standard = ops::random_normal(c.graph(), c.sizes("shape"), seed(c));
  return {rounded(c.real("mean", 0) + c.real("stddev", 1) * standard, c.declared_dtype())};
}

Results random_categorical(const Call& c) {
  const Array x = c.tensor("x");
  const bool is_logits = c.choice<bool>("mode", "logits", {{"logits", true}, {"probs", false}});
  return like_x(c, random_categorical(is_logits ? x : log(x), c.positive("size", 1), seed(c)));
}

}  // namespace

Rules random_rules() {
  return {
      {"random_uniform", random_uniform},
      {"random_normal", random_normal},
      {"random_bernoulli",
       [](const Call& c) { return convert(less(uniform(c), c.real("prob", 0.5)), c.declared_dtype()); }},
      {"random_categorical", random_categorical},
  };
}

}  // namespace tidemill::frontend::coreml
