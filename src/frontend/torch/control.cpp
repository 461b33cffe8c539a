// Branches, loops and assertions. What is known while lowering is decided, or unrolled, on the spot.

#include "ops/control.h"

#include <algorithm>

#include "frontend/interpreter/interpreter.h"
#include "frontend/interpreter/variable.h"
#include "frontend/torch/rules.h"
#include "frontend/torch/types.h"
#include "ops/folding.h"
#include "support/error.h"

namespace tidemill::frontend::torch {
namespace {

using ops::Arrays;

// Unrolled trips can index lists and fuse with each other, but each adds to the graph.
constexpr std::int64_t kMostUnrolled = 128;

/// Appends the arrays that make up a datum.
void pack(ir::Graph& graph, const Datum& datum, Arrays& arrays) {
  if (const List* list = datum.get_if<List>()) {
    for (const Datum& item : *list) pack(graph, item, arrays);
  } else if (const Array number = number_array(graph, datum)) {
    arrays.push_back(number);
  } else if (!datum.get_if<None>()) {
    arrays.push_back(stored_form(by_value(datum)));
  }
}

/// A datum like `model`, made of the arrays from `next` on.
Datum unpack(ir::Graph& graph, const Datum& model, Arrays::const_iterator& next) {
  if (const List* list = model.get_if<List>()) {
    List items;
    for (const Datum& item : *list) items.push_back(unpack(graph, item, next));
    return items;
  }
  if (model.get_if<None>()) return model;
  if (number_array(graph, model)) return Scalar{*next++};
  if (!model.get_if<std::shared_ptr<Variable>>())
    return model.get_if<Complex>() ? Datum(from_pairs(*next++)) : *next++;
  return std::make_shared<Variable>(unpack(graph, by_value(model), next), graph.scope());
}

/// The mutable tensors from outside that a loop or a branch writes to. They travel with its own values.
class SideEffects {
 public:
  explicit SideEffects(ir::Graph& graph) : graph_(graph) {}

  /// Calls `lower` until it has found them all. It returns arrays that end in theirs.
  template <class Lower>
  Arrays run(Lower lower) {
    while (true) {
      try {
        Arrays results = lower();
        restore();
        auto next = results.cend() - std::ssize(variables_);
        for (const Outer& outer : variables_) outer.variable->write(unpack(graph_, outer.contents, next));
        results.resize(results.size() - variables_.size());
        return results;
      } catch (const Variable::NotCarried& missing) {
        restore();
        const bool is_known = std::ranges::count(variables_, missing.variable, &Outer::variable) > 0;
        if (is_known) throw;
        variables_.push_back({missing.variable, missing.variable->scope(), missing.variable->read()});
      }
    }
  }

  Arrays appended_to(Arrays arrays) const {
    for (const Outer& outer : variables_) pack(graph_, outer.variable, arrays);
    return arrays;
  }

  /// Lets the open scope write to them. They start as the last of `carried`, or else as they were.
  void enter(const Arrays& carried = {}) const {
    auto next = carried.empty() ? carried.end() : carried.end() - std::ssize(variables_);
    for (const Outer& outer : variables_)
      outer.variable->move_to(graph_.scope(),
                              carried.empty() ? outer.contents : unpack(graph_, outer.contents, next));
  }

 private:
  struct Outer {
    std::shared_ptr<Variable> variable;
    int scope;
    Datum contents;
  };

  void restore() const {
    for (const Outer& outer : variables_) outer.variable->move_to(outer.scope, outer.contents);
  }

  ir::Graph& graph_;
  std::vector<Outer> variables_;
};

const mlir::Region& region(const Call& c, std::size_t i) {
  if (i >= c.op().regions.size()) fail("a region is missing");
  return c.op().regions[i];
}

Datum as_results(const Call& c, const List& values) {
  return c.op().result_types.size() == 1 && values.size() == 1 ? values[0] : values;
}

Datum branch(const Call& c) {
  Interpreter& interpreter = c.interpreter();
  if (c[0].get_if<bool>()) return as_results(c, interpreter.run_region(region(c, !c.flag(0)), {}));
  SideEffects effects(c.graph());
  Datum model;
  const auto side = [&](int i) {
    effects.enter();
    model = interpreter.run_region(region(c, i), {});
    Arrays arrays;
    pack(c.graph(), model, arrays);
    return effects.appended_to(arrays);
  };
  const Arrays results = effects.run([&] {
    return ops::branch(
        as_array(c.graph(), c[0], DType::Bool), [&] { return side(0); }, [&] { return side(1); });
  });
  auto next = results.begin();
  return as_results(c, std::get<List>(unpack(c.graph(), model, next)));
}

/// Runs a loop's body, and gives whether to go on. `values` are the loop's variables, before and after.
Datum run_trip(const Call& c, const Expr& counter, List& values) {
  List arguments = values;
  arguments.insert(arguments.begin(), counter);
  const List results = c.interpreter().run_region(region(c, 0), std::move(arguments));
  if (results.size() != values.size() + 1) fail("the body does not give a value for each variable");
  values.assign(results.begin() + 1, results.end());
  return results[0];
}

List run_in_graph(const Call& c, const Expr& done, const Expr& limit, const Datum& starts,
                  const List& values) {
  ir::Graph& graph = c.graph();
  SideEffects effects(graph);
  Arrays initial;
  pack(graph, values, initial);
  const auto trip = [&](const Expr& counter, const Arrays& carried) {
    effects.enter(carried);
    auto next = carried.begin();
    List current = std::get<List>(unpack(graph, values, next));
    const Array continues = as_array(graph, run_trip(c, done + counter, current), DType::Bool);
    Arrays arrays;
    pack(graph, current, arrays);
    return ops::Trip{effects.appended_to(arrays), continues};
  };
  const Arrays results = effects.run([&] {
    return ops::loop(graph, limit - done, as_array(graph, starts, DType::Bool), effects.appended_to(initial),
                     trip);
  });
  auto next = results.begin();
  return std::get<List>(unpack(graph, values, next));
}

Datum loop(const Call& c) {
  // A `while` loop has the largest integer for its limit.
  const bool is_while = provably_le(ir::Range::kUnbounded, c.size(0));
  const Expr limit = is_while ? ir::Range::kUnbounded : c.size(0);
  const bool unrolls = is_while || (limit.is_constant() && limit.constant() <= kMostUnrolled);
  List values(c.operands().begin() + 2, c.operands().end());
  Datum continues = c[1];
  std::int64_t done = 0;
  for (; unrolls && continues.get_if<bool>(); ++done) {
    if (!std::get<bool>(continues) || done >= limit.constant()) return as_results(c, values);
    if (done == kMostUnrolled || !c.interpreter().may_unroll()) break;
    continues = run_trip(c, done, values);
  }
  return as_results(c, run_in_graph(c, done, limit, continues, values));
}

Datum require(const Call& c, const Datum& condition, std::string_view message) {
  const Array holds = as_array(c.graph(), condition, DType::Bool);
  const std::optional<std::vector<Expr>> known = fold_integers(holds);
  // Under a condition on data, even a falsehood fails only the calls that get there.
  if (known && c.graph().scope() == ir::kAtEntry) {
    for (const Expr& truth : *known) c.graph().require_le(1, truth, unescape(message));
  } else {
    c.graph().require_true(holds.value(), unescape(message));
  }
  return List();
}

Datum raise(const Call& c) {
  return require(c, false, c[0].get_if<std::string_view>() ? c.text(0) : "an exception is raised");
}

Datum constrain_range(const Call& c) {
  if (c.has(1)) c.graph().require_le(c.size(1), c.size(0), "a size is below its declared range");
  if (c.has(2) && !provably_le(kMaxSize, c.size(2)))
    c.graph().require_le(c.size(0), c.size(2), "a size is above its declared range");
  return List();
}

}  // namespace

Rules control_rules() {
  return {
      {"prim.If", 1, branch},
      {"prim.Loop", {2, kAnyArity.max}, loop},
      {"shape.calculate dtype.calculate", 0,
       [](const Call& c) { return as_results(c, c.interpreter().run_region(region(c, 0), {})); }},

      {"runtime.assert", 1,
       [](const Call& c) { return require(c, c[0], c.op().attribute("message").string()); }},
      {"aten._assert_scalar aten._assert_async aten._assert_async.msg",
       {1, 2},
       [](const Call& c) { return require(c, c[0], c.has(1) ? c.text(1) : "an assertion failed"); }},
      {"aten.sym_constrain_range aten.sym_constrain_range_for_size", 3, constrain_range},
      {"prim.RaiseException", {1, 2}, raise},
      // Every value is held to its declared type anyway.
      {"aten._assert_tensor_metadata prim.Print", kAnyArity, [](const Call&) { return List(); }},
  };
}

}  // namespace tidemill::frontend::torch
