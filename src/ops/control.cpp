#include "ops/control.h"

#include <algorithm>
#include <set>

#include "ops/arithmetic.h"
#include "ops/folding.h"
#include "ops/views.h"
#include "support/error.h"

namespace tidemill::ops {
namespace {

using ir::Value;

Array as_condition(ir::Graph& graph, Array x) {
  if (!x) return full(graph, DType::Bool, std::int64_t{1});
  return reshape(convert(x, DType::Bool), {});
}

/// The scope that the graph has just begun. An error inside it leaves the graph usable.
class OpenLoop {
 public:
  OpenLoop(ir::Graph& graph, Array starts) : graph_(graph), scope_(graph.scope()) {
    carries_.push_back({starts.value(), graph.carried(DType::Bool, {}), nullptr});
  }
  OpenLoop(const OpenLoop&) = delete;
  OpenLoop& operator=(const OpenLoop&) = delete;
  ~OpenLoop() {
    if (graph_.scope() == scope_) graph_.abandon_loop();
  }

  /// Each size that `varies` is carried as a scalar of its own, and measured at the start of each trip.
  Array carry(DType dtype, Shape shape, const std::function<bool(int axis)>& varies) {
    Held& held = held_.emplace_back();
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (!varies(axis)) continue;
      held.sizes.emplace_back(axis, add(graph_.carried(DType::I64, {})));
      shape[axis] = graph_.measure(carries_.back().carried, 0, ir::Range::kUnbounded);
    }
    held.carry = add(graph_.carried(dtype, std::move(shape)));
    return {graph_, carries_.back().carried};
  }

  Arrays end(Array continues, const Arrays& initial, const Arrays& next) {
    carries_[0].next = continues.value();
    for (std::size_t i = 0; i < held_.size(); ++i) {
      carries_[held_[i].carry].initial = initial[i].value();
      carries_[held_[i].carry].next = next[i].value();
      for (const auto& [axis, carry] : held_[i].sizes) {
        graph_.outside_loop([&, axis = axis, carry = carry] {
          carries_[carry].initial = graph_.position(initial[i].size(axis), {});
        });
        carries_[carry].next = graph_.position(next[i].size(axis), {});
      }
    }
    const Value node = graph_.end_loop(carries_);
    Arrays results;
    for (const Held& held : held_) {
      Shape shape = carries_[held.carry].carried->shape;
      for (const auto& [axis, carry] : held.sizes)
        shape[axis] = graph_.measure(graph_.final_value(node, carry, {}), 0, ir::Range::kUnbounded);
      results.emplace_back(graph_, graph_.final_value(node, held.carry, std::move(shape)));
    }
    return results;
  }

 private:
  struct Held {
    int carry = 0;
    /// An axis, and the carry of its size.
    std::vector<std::pair<int, int>> sizes;
  };

  int add(Value carried) {
    carries_.push_back({nullptr, carried, nullptr});
    return static_cast<int>(carries_.size()) - 1;
  }

  ir::Graph& graph_;
  int scope_;
  std::vector<ir::Carry> carries_;
  std::vector<Held> held_;
};

/// What `body` gives if the condition holds, and zeros otherwise.
Arrays only_if(Array condition, const std::function<Arrays()>& body) {
  ir::Graph& graph = condition.graph();
  graph.begin_branch();
  OpenLoop open(graph, condition);
  const Arrays values = body();
  Arrays zeros;
  for (const Array& x : values) {
    // A size that the body alone makes valid may be negative outside it.
    const auto varies = [&](int axis) {
      return graph.scope_of(x.size(axis)) == graph.scope() || !provably_le(0, x.size(axis));
    };
    Shape shape = x.shape();
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (varies(axis)) shape[axis] = 0;
    }
    open.carry(x.dtype(), shape, varies);
    graph.outside_loop([&] { zeros.push_back(full(graph, x.dtype(), std::int64_t{0}, shape)); });
  }
  return open.end(as_condition(graph, {}), zeros, values);
}

void require_alike(const Arrays& a, const Arrays& b, std::string_view problem) {
  if (a.size() != b.size()) fail("{}: {} values and {}", problem, a.size(), b.size());
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (a[i].dtype() == b[i].dtype() && a[i].rank() == b[i].rank()) continue;
    fail("{}: {}{} and {}{}", problem, name_of(a[i].dtype()), a[i].shape_string(), name_of(b[i].dtype()),
         b[i].shape_string());
  }
}

Array choose(Array condition, Array a, Array b) {
  ir::Graph& graph = condition.graph();
  Shape shape = a.shape();
  if (shape != b.shape()) {
    const Expr chosen = measure(condition, 0, 1);
    for (int axis = 0; axis < a.rank(); ++axis) {
      if (shape[axis] != b.size(axis)) shape[axis] = chosen * shape[axis] + (1 - chosen) * b.size(axis);
    }
    for (Array* x : {&a, &b})
      *x = x->with(graph.reindex_padded(x->value(), shape, axes_of(shape), std::int64_t{0}));
  }
  return a.with(graph.elementwise(ir::Op::Select,
                                  {broadcast_to(condition, shape).value(), a.value(), b.value()}, a.dtype()));
}

}  // namespace

Expr measure(Array x, std::int64_t least, const Expr& most) {
  const auto folded = fold_integers(x);
  if (!folded || folded->size() != 1) return x.graph().measure(x.value(), least, most);
  x.graph().require_le(least, folded->front(), "a size is too small");
  x.graph().require_le(folded->front(), most, "a size is too large");
  return folded->front();
}

Array true_positions(Array mask) {
  ir::Graph& graph = mask.graph();
  const Expr size = element_count(mask.shape());
  const Array chosen = reshape(convert(mask, DType::Bool), {size});
  const Array ones = convert(chosen, DType::I64);
  const Expr count = measure(mask.with(graph.reduce(ir::Op::Add, ones.value(), 1, DType::I64)), 0, size);
  // Each chosen position goes to its rank, counted from 1, and all the others go to place 0.
  const Array places = mask.with(graph.scan(ir::Op::Add, ones.value(), DType::I64)) * ones;
  const Index axes = axes_of(places.shape());
  const Value gathered =
      graph.scatter(graph.splat(DType::I64, std::int64_t{0}, {count + 1}), graph.position(axes[0], {size}),
                    {graph.lookup(places.value(), axes, count + 1, false)});
  return slice(mask.with(gathered), 0, {1, count});
}

Arrays loop(ir::Graph& graph, const Expr& limit, Array starts, const Arrays& initial,
            const std::function<Trip(const Expr&, const Arrays&)>& body) {
  starts = as_condition(graph, starts);
  if (provably_le(limit, 0) || starts.uniform() == 0) return initial;
  std::set<std::pair<std::size_t, int>> varying;
  while (true) {
    const Expr counter = graph.begin_loop(limit);
    OpenLoop open(graph, starts);
    Arrays carried;
    for (std::size_t i = 0; i < initial.size(); ++i) {
      carried.push_back(open.carry(initial[i].dtype(), initial[i].shape(),
                                   [&](int axis) { return varying.contains({i, axis}); }));
    }
    const Trip trip = body(counter, carried);
    require_alike(initial, trip.carried, "a loop changes what it carries");
    const std::size_t known = varying.size();
    for (std::size_t i = 0; i < initial.size(); ++i) {
      for (int axis = 0; axis < initial[i].rank(); ++axis) {
        if (trip.carried[i].size(axis) != carried[i].size(axis)) varying.emplace(i, axis);
      }
    }
    if (varying.size() == known) return open.end(as_condition(graph, trip.continues), initial, trip.carried);
  }
}

Arrays while_loop(ir::Graph& graph, const Arrays& initial,
                  const std::function<Array(const Arrays&)>& condition,
                  const std::function<Arrays(const Arrays&)>& body) {
  return loop(graph, ir::Range::kUnbounded, condition(initial), initial,
              [&](const Expr&, const Arrays& carried) {
                const Arrays next = body(carried);
                return Trip{next, condition(next)};
              });
}

Arrays branch(Array condition, const std::function<Arrays()>& then,
              const std::function<Arrays()>& otherwise) {
  condition = as_condition(condition.graph(), condition);
  if (const auto known = fold_integers(condition); known && known->front().is_constant())
    return known->front() == 0 ? otherwise() : then();
  Arrays results = only_if(condition, then);
  const Arrays others = only_if(~condition, otherwise);
  require_alike(results, others, "the sides of a branch differ");
  for (std::size_t i = 0; i < results.size(); ++i) results[i] = choose(condition, results[i], others[i]);
  return results;
}

}  // namespace tidemill::ops
