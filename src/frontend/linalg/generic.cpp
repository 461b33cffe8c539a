// Structured ops whose region says what they compute. It is lowered once, on arrays over all the loops.

#include <algorithm>
#include <numeric>
#include <utility>

#include "frontend/interpreter/interpreter.h"
#include "frontend/linalg/iteration.h"
#include "frontend/linalg/regions.h"
#include "frontend/linalg/rules.h"
#include "frontend/linalg/scalars.h"
#include "ops/arithmetic.h"
#include "ops/control.h"
#include "ops/views.h"
#include "support/error.h"

namespace tidemill::frontend::linalg {
namespace {

using ir::Index;
using ops::Arrays;

class Generic {
 public:
  /// The last operands are the outputs. A region that does not take them is `linalg.map`'s, before 2025.
  Generic(const Call& c, std::vector<bool> reduces, Iteration::Maps maps, bool takes_outputs = true)
      : c_(c),
        inputs_(c.count() - static_cast<int>(c.op().result_types.size())),
        loops_(operand_arrays(c, 0, c.count()), std::move(reduces), std::move(maps)),
        region_(region_of(c, takes_outputs ? c.count() : inputs_, c.op().result_types.size())) {
    if (inputs_ < 0) fail("it has more results than operands");
  }

  Datum lower() const {
    Arrays values;
    for (int i = inputs_; i < c_.count(); ++i) values.push_back(as_signed_or_bool(loops_.element(i)));
    if (!loops_.has_reductions()) {
      values = run(axes_of(loops_.sizes()), values);
    } else if (!accumulate(values)) {
      values = run_in_order(values);
    }
    for (int i = 0; i < std::ssize(values); ++i) values[i] = loops_.collect(inputs_ + i, values[i]);
    return results_of(values);
  }

 private:
  Array value(mlir::ValueId id) const { return as_array(c_.graph(), c_.interpreter().value(id)); }

  Arrays run(const Index& at, const Arrays& outputs) const {
    Arrays arguments;
    for (int i = 0; i < inputs_; ++i) arguments.push_back(loops_.element(i, at));
    arguments.insert(arguments.end(), outputs.begin(), outputs.end());
    arguments.resize(region_.argument_types.size());
    Arrays indices;
    for (const Expr& position : at)
      indices.push_back(
          ops::positions(c_.graph(), DType::I64, position, sizes_used(loops_.sizes(), {&position, 1})));
    return run_at(c_, region_, arguments, indices);
  }

  /// Fails to, unless every output is a sum, a product, a minimum or a maximum.
  bool accumulate(Arrays& totals) const {
    std::vector<Accumulation> found;
    for (int i = 0; i < std::ssize(totals); ++i) {
      const std::optional<Accumulation> one = accumulation(region_, i, inputs_ + i);
      if (!one) return false;
      found.push_back(*one);
    }
    run(axes_of(loops_.sizes()), totals);
    for (std::size_t i = 0; i < totals.size(); ++i) totals[i] = accumulated(found[i], totals[i]);
    return true;
  }

  Array accumulated(const Accumulation& step, Array start) const {
    if (step.op == ir::Op::Add) {
      const mlir::Operation* term = maker_of(region_, step.term);
      if (term && term->name == "arith.extf") term = maker_of(region_, term->operands[0]);
      if (term && (term->name == "arith.mulf" || term->name == "arith.muli")) {
        const auto factor = [&](int i) { return as_signed_or_bool(value(term->operands[i])); };
        return loops_.add_products(start, factor(0), factor(1));
      }
    }
    const Array terms = as_signed_or_bool(value(step.term));
    if (!step.skips_nan) return loops_.reduce(step.op, start, terms);
    const double neutral = (step.op == ir::Op::Min ? 1 : -1) * std::numeric_limits<double>::infinity();
    const auto cleared = [&](Array x) { return rounded(where(equal(x, x), x, neutral), start.dtype()); };
    const Array any_number = loops_.reduce(ir::Op::Max, equal(start, start), equal(terms, terms));
    return rounded(where(any_number, loops_.reduce(step.op, cleared(start), cleared(terms)), start),
                   start.dtype());
  }

  /// Any other reduction, such as an argmax, takes its terms one by one.
  Arrays run_in_order(Arrays totals) const {
    const Shape parallel = loops_.parallel_shape();
    Shape reduced = loops_.sizes();
    for (std::size_t loop = 0; loop < reduced.size(); ++loop) {
      if (!loops_.reduces()[loop]) reduced[loop] = 1;
    }
    for (Array& total : totals) total = broadcast_to(total, parallel);
    return ops::loop(c_.graph(), element_count(reduced), {}, totals,
                     [&](const Expr& trip, const Arrays& carried) {
                       Index at = unflatten(trip, reduced);
                       std::ranges::transform(at, axes_of(parallel), at.begin(), std::plus());
                       Arrays next = run(at, carried);
                       for (std::size_t i = 0; i < next.size(); ++i)
                         next[i] = broadcast_to(cast_element(next[i], carried[i].dtype()), parallel);
                       return ops::Trip{next};
                     });
  }

  const Call& c_;
  int inputs_;
  Iteration loops_;
  const mlir::Region& region_;
};

Datum generic(const Call& c) {
  std::vector<bool> reduces;
  for (const mlir::Attribute* kind : c.op().attribute("iterator_types").array())
    reduces.push_back((kind->kind == mlir::Attribute::Kind::Tagged ? kind->body : kind->string()) !=
                      "parallel");
  return Generic(c, std::move(reduces), declared_maps(c)).lower();
}

std::vector<int> all_loops(int rank) {
  std::vector<int> loops(rank);
  std::iota(loops.begin(), loops.end(), 0);
  return loops;
}

Datum map_elements(const Call& c) {
  const int rank = c.tensor(c.count() - 1).rank();
  const bool takes_outputs =
      !c.op().regions.empty() && std::ssize(c.op().regions[0].argument_types) == c.count();
  return Generic(c, std::vector<bool>(rank),
                 projections({static_cast<std::size_t>(c.count()), all_loops(rank)}), takes_outputs)
      .lower();
}

Datum reduce_elements(const Call& c) {
  const int rank = c.tensor(0).rank();
  std::vector<bool> reduces(rank);
  for (const int axis : ops::resolve_axes(c.op().attribute("dimensions").integers(), rank))
    reduces[axis] = true;
  std::vector<std::vector<int>> maps(c.count(), all_loops(rank));
  for (std::vector<int>& map : std::span(maps).subspan(maps.size() / 2))
    std::erase_if(map, [&](int loop) { return static_cast<bool>(reduces[loop]); });
  return Generic(c, reduces, projections(std::move(maps))).lower();
}

Datum loop_index(const Call& c) {
  const Arrays& indices = c.interpreter().loop_indices;
  const std::int64_t loop = c.op().attribute("dim").integer();
  if (loop < 0 || loop >= std::ssize(indices)) fail("there is no dimension {}", loop);
  return indices[loop];
}

}  // namespace

Rules generic_rules() {
  const Arity some{1, kAnyArity.max};
  return {
      {"linalg.generic", some, generic},
      {"linalg.map", some, map_elements},
      {"linalg.reduce", some, reduce_elements},
      {"linalg.index", 0, loop_index},
  };
}

}  // namespace tidemill::frontend::linalg
