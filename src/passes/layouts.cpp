#include "passes/passes.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "ir/views.h"
#include "support/error.h"

namespace tidemill::passes {
namespace {

using ir::Expr;
using ir::Index;
using ir::Kind;
using ir::Shape;
using ir::Value;

/// For each axis, roughly how far apart its neighbours lie in memory. It steers choices, never results.
using Strides = std::vector<double>;
/// Axes, from the slowest to the fastest.
using Order = std::vector<int>;

/// With `axis` at `step`, the other axes at 0, and sizes that are plausible. A looked-up index counts as its
/// own position, as it nearly is in a resize.
double sample(const Expr& expr, int axis = -1, std::int64_t step = 0) {
  constexpr std::int64_t kPlausible = 1024;
  try {
    return static_cast<double>(expr.evaluate([&](const ir::Atom& atom) -> std::int64_t {
      if (atom.kind == ir::Atom::Kind::Symbol) return std::clamp(kPlausible, atom.range.low, atom.range.high);
      if (atom.kind == ir::Atom::Kind::Lookup) return atom.a.uses_axis(axis) ? step : 0;
      return atom.kind == ir::Atom::Kind::Axis && atom.id == axis ? step : 0;
    }));
  } catch (const Error&) {
    // Many sizes cannot all be that large.
    return 0;
  }
}

Strides row_major(const Shape& shape) {
  Strides strides(shape.size(), 1);
  for (auto i = std::ssize(shape) - 1; i > 0; --i)
    strides[i - 1] = strides[i] * std::max(sample(shape[i]), 2.0);
  return strides;
}

/// Empty if an axis runs over several that lie in the opposite order.
Strides strides_through(const ir::Node& reindex, const Strides& source) {
  constexpr int kLongestRepeat = 64;
  if (source.empty()) return {};
  Strides strides(reindex.rank());
  for (int axis = 0; axis < reindex.rank(); ++axis) {
    double slower = HUGE_VAL;
    for (std::size_t i = 0; i < source.size(); ++i) {
      const Expr& position = reindex.map[i];
      if (!position.uses_axis(axis)) continue;
      if (source[i] > slower) return {};
      slower = source[i];
    }
    for (int step = 1; step <= kLongestRepeat && strides[axis] == 0 && slower != HUGE_VAL; step *= 2) {
      for (std::size_t i = 0; i < source.size(); ++i)
        strides[axis] +=
            std::abs(sample(reindex.map[i], axis, step) - sample(reindex.map[i])) * source[i] / step;
    }
  }
  return strides;
}

template <class T>
std::vector<T> picked(const std::vector<T>& items, const Order& order) {
  std::vector<T> result;
  for (const int i : order) result.push_back(items[i]);
  return result;
}

/// The axes from `first` to before `last`.
Order by_stride(const Shape& shape, const Strides& strides, int first, int last) {
  Order order(last - first);
  std::iota(order.begin(), order.end(), first);
  std::ranges::sort(order, std::greater(),
                    [&](int i) { return std::pair(shape[i] == 1 ? HUGE_VAL : strides[i], -i); });
  return order;
}

/// An index into `shape`, over its axes in that order. Those that the order leaves out are at 0.
Index index_in_order(const Shape& shape, const Order& order) {
  Index index(shape.size());
  for (int i = 0; i < std::ssize(order); ++i) index[order[i]] = Expr::axis(i, shape[order[i]]);
  return index;
}

class Layouts {
 public:
  explicit Layouts(ir::Graph& graph) : graph_(graph) {}

  Value add(ir::Node node) {
    const Strides strides = preferred_strides(node);
    const Shape& shape = node.kind == Kind::Reduce ? node.operands[0]->shape : node.shape;
    const Order order =
        strides.empty() ? Order{} : by_stride(shape, strides, 0, static_cast<int>(shape.size()));
    const auto last = std::find_if(shape.rbegin(), shape.rend(), [](const Expr& size) { return size != 1; });
    if (order.empty() || last == shape.rend() || order.back() == shape.rend() - last - 1) {
      const Value x = graph_.intern(std::move(node));
      if (x->kind == Kind::Contract || !strides.empty()) from_products_.insert(x);
      return x;
    }
    return node.kind == Kind::Reduce ? reduce(node, strides) : in_order(std::move(node), order);
  }

 private:
  /// Empty unless `x` comes from a product.
  const Strides& strides_of(Value x) {
    std::vector<Value> views;
    for (; x->kind == Kind::Reindex && !x->padded && x->slot != ir::kCopied && !strides_.contains(x);
         x = x->operands[0])
      views.push_back(x);
    const auto [known, is_new] = strides_.try_emplace(x);
    if (is_new && from_products_.contains(x)) known->second = row_major(x->shape);
    const Strides* strides = &known->second;
    for (const Value view : std::views::reverse(views))
      strides = &(strides_[view] = strides_through(*view, *strides));
    return *strides;
  }

  /// Those of the latest operand that is not a broadcast, since the node may be that one's epilogue.
  Strides preferred_strides(const ir::Node& node) {
    if (node.kind == Kind::Reindex && node.padded && node.slot != ir::kCopied)
      return strides_through(node, strides_of(node.operands[0]));
    if (node.kind != Kind::Elementwise && node.kind != Kind::Concat && node.kind != Kind::Reduce) return {};
    Value best = nullptr;
    for (const Value x : node.operands) {
      const Strides& strides = strides_of(x);
      const bool is_full = std::ranges::equal(
          x->shape, strides, [](const Expr& size, double stride) { return size == 1 || stride != 0; });
      if (is_full && (!best || behind_views(x)->id > behind_views(best)->id)) best = x;
    }
    return best ? strides_of(best) : Strides{};
  }

  /// As one view, so that permutations cancel.
  Value permuted(Value x, const Order& order) {
    auto [source, map] = through_views(x, index_in_order(x->shape, order));
    return graph_.reindex(source, picked(x->shape, order), std::move(map));
  }

  /// The view of `x` that has its axes where they were before `order`.
  Value restored(Value x, const Order& order) {
    from_products_.insert(x);
    Shape shape(order.size());
    for (std::size_t i = 0; i < order.size(); ++i) shape[order[i]] = x->shape[i];
    const Index map = picked(ir::axes_of(shape), order);
    return graph_.reindex(x, std::move(shape), map);
  }

  /// A broadcast whose lanes would be gathered, as a depthwise filter's or a group's mean, is copied first.
  Value contiguous(Value x) {
    constexpr int kLanes = 16;
    if (!is_view(x)) return x;
    const Expr offset = ir::flatten(x->map, x->operands[0]->shape);
    const int last = x->rank() - 1;
    if (last < 1 || !(offset - Expr::axis(last, x->shape[last])).uses_axis(last)) return x;
    if (!offset.uses_axis(last) && (x->shape[last] % kLanes == 0 || !offset.uses_axis(last - 1))) return x;
    Order kept;
    for (int axis = 0; axis <= last; ++axis) {
      if (axis == last || x->shape[axis] == 1 || offset.uses_axis(axis)) kept.push_back(axis);
    }
    if (std::ssize(kept) == x->rank()) return x;
    ir::Node copy = *x;
    copy.shape = picked(x->shape, kept);
    copy.map = composed(x->map, index_in_order(x->shape, kept));
    copy.slot = ir::kCopied;
    return graph_.reindex(graph_.intern(std::move(copy)), x->shape, picked(ir::axes_of(x->shape), kept));
  }

  Value in_order(ir::Node node, const Order& order) {
    if (node.kind == Kind::Reindex) {
      node.map = composed(node.map, index_in_order(node.shape, order));
    } else {
      for (Value& operand : node.operands) {
        operand = permuted(operand, order);
        if (node.kind == Kind::Elementwise) operand = contiguous(operand);
      }
    }
    if (node.kind == Kind::Concat)
      node.slot = static_cast<int>(std::ranges::find(order, node.slot) - order.begin());
    node.shape = picked(node.shape, order);
    return restored(graph_.intern(std::move(node)), order);
  }

  /// Where the fastest axis is summed, and results lie between it and other summed axes, those are summed
  /// first.
  Value reduce(const ir::Node& node, const Strides& strides) {
    const Value x = node.operands[0];
    const Order kept = by_stride(x->shape, strides, 0, node.rank());
    const Order summed = by_stride(x->shape, strides, node.rank(), x->rank());
    auto inner = summed.end();
    if (!kept.empty() && x->shape[kept.back()] != 1)
      inner = std::ranges::find_if(
          summed, [&](int i) { return x->shape[i] != 1 && strides[i] < strides[kept.back()]; });
    Order order = kept;
    order.insert(order.end(), inner, summed.end());
    order.insert(order.end(), summed.begin(), inner);
    Value partial = permuted(x, order);
    auto axes = static_cast<int>(summed.size());
    if (inner != summed.end() &&
        std::any_of(summed.begin(), inner, [&](int i) { return x->shape[i] != 1; })) {
      const DType wide = is_narrow_float(node.dtype) ? DType::F32 : node.dtype;
      const auto outer = static_cast<int>(inner - summed.begin());
      partial = graph_.reduce(node.op, partial, outer, x->dtype == DType::F64 ? DType::F64 : wide);
      axes -= outer;
    }
    return restored(graph_.reduce(node.op, partial, axes, node.dtype), kept);
  }

  ir::Graph& graph_;
  std::set<Value> from_products_;
  std::unordered_map<Value, Strides> strides_;
};

}  // namespace

ir::Graph follow_layouts(const ir::Graph& graph) {
  std::optional<Layouts> layouts;
  return ir::rebuild(graph, [&](ir::Graph& rebuilt, const ir::Node&, ir::Node node) {
    if (!layouts) layouts.emplace(rebuilt);
    return layouts->add(std::move(node));
  });
}

}  // namespace tidemill::passes
