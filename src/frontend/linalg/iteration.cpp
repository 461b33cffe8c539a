#include "frontend/linalg/iteration.h"

#include <algorithm>

#include "frontend/linalg/scalars.h"
#include "ops/products.h"
#include "ops/reductions.h"
#include "ops/views.h"
#include "support/error.h"

namespace tidemill::frontend::linalg {
namespace {

using ir::Atom;
using ir::Index;

/// The loop that a position is, if it is nothing more.
std::optional<int> lone_loop(const Expr& position) {
  const Atom* atom = position.as_atom();
  return atom && atom->kind == Atom::Kind::Axis ? std::optional(atom->id) : std::nullopt;
}

/// Axes that stand for the loops before their sizes are known.
Index open_axes(std::size_t count) { return axes_of(Shape(count, ir::Range::kUnbounded)); }

/// The least and the greatest value of a sum of multiples of axes.
std::optional<std::pair<Expr, Expr>> extremes(const Expr& position) {
  std::pair<Expr, Expr> ends{position.constant(), position.constant()};
  for (const ir::Monomial& term : position.terms()) {
    if (term.factors.size() != 1 || term.factors[0].kind != Atom::Kind::Axis) return std::nullopt;
    Expr& end = term.coefficient < 0 ? ends.first : ends.second;
    end = end + (term.factors[0].b - 1) * term.coefficient;
  }
  return ends;
}

}  // namespace

Iteration::Iteration(std::vector<Array> operands, std::vector<bool> reduces, Maps maps)
    : operands_(std::move(operands)), reduces_(std::move(reduces)), maps_(std::move(maps)) {
  const std::vector<Index> positions = maps_(open_axes(reduces_.size()));
  if (positions.size() != operands_.size())
    fail("{} operands have {} indexing maps", operands_.size(), positions.size());
  std::vector<std::optional<Expr>> found(reduces_.size());
  for (std::size_t i = 0; i < positions.size(); ++i) {
    const Array x = operands_[i];
    if (std::ssize(positions[i]) != x.rank())
      fail("{} indices for {}", positions[i].size(), x.shape_string());
    for (int axis = 0; axis < x.rank(); ++axis) {
      const std::optional<int> loop = lone_loop(positions[i][axis]);
      if (!loop) continue;
      std::optional<Expr>& size = found[*loop];
      if (size) x.graph().require_equal(*size, x.size(axis), "the operands' sizes differ");
      if (!size || x.size(axis).is_constant()) size = x.size(axis);
    }
  }
  for (const std::optional<Expr>& size : found) {
    if (!size) fail("no operand gives the size of dimension {}", sizes_.size());
    sizes_.push_back(*size);
  }
}

bool Iteration::has_reductions() const { return std::ranges::count(reduces_, true) > 0; }

Shape Iteration::parallel_shape() const {
  Shape shape = sizes_;
  for (std::size_t loop = 0; loop < shape.size(); ++loop) {
    if (reduces_[loop]) shape[loop] = 1;
  }
  return shape;
}

Array Iteration::element(int operand, const Index& at) const {
  const Array x = operands_[operand];
  if (x.rank() == 0) return x;
  ir::Graph& graph = x.graph();
  const Index whole = maps_(axes_of(sizes_))[operand];
  Index map = maps_(at)[operand];
  const Shape shape = sizes_used(sizes_, map);
  for (int axis = 0; axis < x.rank() && element_count(sizes_) != 0; ++axis) {
    if (const auto ends = extremes(whole[axis])) {
      graph.require_le(0, ends->first, "an indexing map is negative");
      graph.require_le(ends->second + 1, x.size(axis), "an indexing map runs past its operand");
    } else {
      map[axis] = checked_position(ops::positions(graph, DType::I64, map[axis], shape), x.size(axis));
    }
  }
  return reindex(x, shape, std::move(map));
}

Array Iteration::collect(int operand, Array values) const {
  const Array out = operands_[operand];
  const Index map = maps_(open_axes(sizes_.size()))[operand];
  const Index axes = axes_of(out.shape());
  Shape written(sizes_.size(), 1);
  Index at(sizes_.size());
  for (int axis = 0; axis < out.rank(); ++axis) {
    if (const std::optional<int> loop = lone_loop(map[axis]);
        loop && !reduces_[*loop] && written[*loop] == 1) {
      written[*loop] = sizes_[*loop];
      at[*loop] = axes[axis];
    } else if (out.size(axis) != 1) {
      fail("an output's indexing map may only permute the parallel dimensions");
    }
  }
  if (written != parallel_shape()) fail("an output's indexing map leaves out a parallel dimension");
  return reindex(broadcast_to(cast_element(values, out.dtype()), written), out.shape(), std::move(at));
}

Array Iteration::reduce(ir::Op op, Array start, Array terms) const {
  ops::Axes axes;
  Shape shape = ops::broadcast_shapes(start.graph(), terms.shape(), Shape(sizes_.size(), 1));
  for (int loop = 0; loop < std::ssize(sizes_); ++loop) {
    if (!reduces_[loop]) continue;
    axes.push_back(loop);
    shape[loop] = sizes_[loop];
  }
  const DType dtype = start.dtype();
  const bool adds_nothing = op == ir::Op::Add && start.uniform() == 0.0;
  const Array total =
      ops::reduce(op, broadcast_to(terms, shape), {axes}, adds_nothing ? dtype : ops::working_type(dtype));
  return adds_nothing ? total : rounded(ops::apply(op, {start, total}), dtype);
}

Array Iteration::add_products(Array start, Array a, Array b) const {
  const auto labelled = [&](Array x) {
    ops::Labelled result;
    Shape shape;
    for (int loop = 0; loop < x.rank(); ++loop) {
      if (x.size(loop) == 1) continue;
      result.labels.push_back(loop);
      shape.push_back(x.size(loop));
    }
    result.array = reshape(x, shape);
    return result;
  };
  const ops::Labelled left = labelled(a);
  const ops::Labelled right = labelled(b);
  std::vector<int> kept;
  Shape shape(sizes_.size(), 1);
  bool is_product = start.dtype() != DType::Bool && has_reductions();
  for (int loop = 0; loop < std::ssize(sizes_); ++loop) {
    const auto uses = std::ranges::count(left.labels, loop) + std::ranges::count(right.labels, loop);
    if (reduces_[loop]) {
      is_product &= uses == 2 || sizes_[loop] == 1;
    } else if (uses > 0) {
      kept.push_back(loop);
      shape[loop] = sizes_[loop];
    }
  }
  // Where both factors vary with every loop, neither would be used twice.
  if (!is_product || left.labels == right.labels) return reduce(ir::Op::Add, start, a * b);
  if (start.uniform() == 0.0) return reshape(einsum(left, right, kept, start.dtype()), shape);
  return rounded(start + reshape(einsum(left, right, kept, ops::working_type(start.dtype())), shape),
                 start.dtype());
}

Shape sizes_used(Shape sizes, std::span<const Expr> index) {
  for (int axis = 0; axis < std::ssize(sizes); ++axis) {
    if (std::ranges::none_of(index, [&](const Expr& position) { return position.uses_axis(axis); }))
      sizes[axis] = 1;
  }
  return sizes;
}

Iteration::Maps declared_maps(const Call& c) {
  return [maps = c.op().attribute("indexing_maps").array()](const Index& at) {
    std::vector<Index> positions;
    for (const mlir::Attribute* map : maps) positions.push_back(map->affine_map().apply(at));
    return positions;
  };
}

Iteration::Maps projections(std::vector<std::vector<int>> loops) {
  return [loops = std::move(loops)](const Index& at) {
    std::vector<Index> positions;
    for (const std::vector<int>& map : loops) {
      Index& position = positions.emplace_back();
      for (const int loop : map) position.push_back(at.at(loop));
    }
    return positions;
  };
}

}  // namespace tidemill::frontend::linalg
