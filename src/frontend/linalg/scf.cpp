// Structured control flow.

#include "frontend/interpreter/interpreter.h"
#include "frontend/linalg/regions.h"
#include "frontend/linalg/rules.h"
#include "frontend/linalg/scalars.h"
#include "ops/arithmetic.h"
#include "ops/control.h"
#include "ops/views.h"
#include "support/error.h"

namespace tidemill::frontend::linalg {
namespace {

using ops::Arrays;

/// Values in the one form that every path must agree on: signed, and inside a structured op spread over all
/// its loops.
Arrays settled(const Call& c, Arrays values) {
  Shape space;
  for (const Array& index : c.interpreter().loop_indices)
    space = ops::broadcast_shapes(c.graph(), space, index.shape());
  for (Array& x : values) {
    x = as_signed_or_bool(x);
    if (!space.empty()) x = broadcast_to(x, space);
  }
  return values;
}

Datum if_else(const Call& c) {
  const std::size_t count = c.op().result_types.size();
  const auto side = [&](std::size_t which) {
    return [&c, count, which] {
      if (count > 0) return settled(c, run_on_arrays(c, region_of(c, 0, count, which), {}));
      if (which < c.op().regions.size()) c.interpreter().run_region(c.op().regions[which], {});
      return Arrays();
    };
  };
  const Array condition = operand_array(c, 0);
  if (condition.rank() == 0) return results_of(ops::branch(condition, side(0), side(1)));
  // Inside a structured op, each element chooses for itself.
  Arrays chosen = side(0)();
  const Arrays others = side(1)();
  for (std::size_t i = 0; i < count; ++i)
    chosen[i] = rounded(where(condition, chosen[i], others[i]), chosen[i].dtype());
  return results_of(chosen);
}

Datum for_loop(const Call& c) {
  const Expr first = operand_size(c, 0);
  const Expr step = operand_size(c, 2);
  c.graph().require_le(1, step, "the step is not positive");
  const Arrays initial = settled(c, operand_arrays(c, 3, c.count()));
  const mlir::Region& body = region_of(c, initial.size() + 1, initial.size());
  const Expr trips = ceil_div(operand_size(c, 1) - first, max(step, 1));
  return results_of(ops::loop(c.graph(), trips, {}, initial, [&](const Expr& trip, Arrays arguments) {
    arguments.insert(arguments.begin(),
                     ops::positions(c.graph(), operand_array(c, 0).dtype(), first + trip * step));
    return ops::Trip{settled(c, run_on_arrays(c, body, arguments))};
  }));
}

/// The first region gives the condition and what is carried; the second gives the first one's next arguments.
Datum while_do(const Call& c) {
  const std::size_t count = c.op().result_types.size();
  const auto test = [&](const Arrays& arguments) {
    const Arrays values = run_on_arrays(c, region_of(c, c.count(), count + 1), arguments);
    return ops::Trip{settled(c, {values.begin() + 1, values.end()}), values[0]};
  };
  const ops::Trip first = test(operand_arrays(c, 0, c.count()));
  return results_of(ops::loop(c.graph(), ir::Range::kUnbounded, first.continues, first.carried,
                              [&](const Expr&, const Arrays& carried) {
                                return test(run_on_arrays(c, region_of(c, count, c.count(), 1), carried));
                              }));
}

}  // namespace

Rules scf_rules() {
  return {
      {"scf.if", 1, if_else},
      {"scf.for", {3, kAnyArity.max}, for_loop},
      {"scf.while", kAnyArity, while_do},
      {"cf.assert", 1,
       [](const Call& c) {
         c.graph().require_true(operand_array(c, 0).value(), unescape(c.op().attribute("msg").string()));
         return List();
       }},
  };
}

}  // namespace tidemill::frontend::linalg
