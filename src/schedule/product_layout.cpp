// Turns a product's operands and epilogue into kernels over one batch axis, rows and columns.

#include "schedule/product_layout.h"

#include <algorithm>
#include <numeric>

#include "schedule/loop_layout.h"
#include "schedule/windows.h"

namespace tidemill::schedule {
namespace {

using ir::Atom;
using ir::Index;
using ir::Value;

constexpr int kFewColumns = 8;

/// A kernel over batch axes, then two more.
struct Draft {
  Kernel kernel;
  Index axes;
};

Draft draft_operand(const FusionContext& context, Value x) {
  Fuser fuser(context);
  const Index axes = fuser.axes(x->shape);
  return {std::move(fuser).fetch(x, axes), axes};
}

Draft draft_epilogue(const FusionContext& context, Value product, Value last) {
  Fuser fuser(context);
  const Index axes = fuser.axes(product->shape);
  // Only elementwise nodes and reshapes lie between the two, so the offset is the same.
  const Expr offset = ir::flatten(axes, product->shape);
  const Index index = last->shape == product->shape ? axes : ir::unflatten(offset, last->shape);
  return {std::move(fuser).store(last, index, last, offset), axes};
}

/// How many neighbours along a batch axis read the same matrix: all of them for a broadcast weight, and a
/// group for keys that several heads share.
Expr sharing(const Draft& draft, std::size_t position) {
  const Expr& axis = draft.axes[position];
  const Nest& nest = draft.kernel.nest;
  if (!nest.uses(axis)) return extent_of(axis);
  int uses = 0;
  int divided = 0;
  std::int64_t group = 0;
  nest.for_each_expr([&](const Expr& expr) {
    expr.for_each_atom([&](const Atom& atom) {
      uses += atom.kind == Atom::Kind::Axis && atom.id == axis_id(axis);
      if (atom.kind == Atom::Kind::Div && atom.a == axis && atom.b.is_constant()) {
        ++divided;
        group = std::gcd(group, atom.b.constant());
      }
    });
  });
  return divided == uses && extent_of(axis) % group == 0 ? group : 1;
}

/// Moves the batch positions that share their right-hand matrices into the rows.
class Folding {
 public:
  Folding(const Draft& left, std::initializer_list<const Draft*> right) {
    const std::size_t batch_rank = left.axes.size() - 2;
    for (std::size_t i = 0; i < batch_rank; ++i) {
      const Expr first = sharing(**right.begin(), i);
      const bool agreed =
          std::ranges::all_of(right, [&](const Draft* draft) { return sharing(*draft, i) == first; });
      const Expr extent = extent_of(left.axes[i]);
      shared_.push_back(agreed ? first : 1);
      distinct_.push_back(shared_.back() == extent ? 1 : extent / shared_.back());
    }
    shared_.push_back(extent_of(left.axes[batch_rank]));
  }

  Expr batch() const { return ir::element_count(distinct_); }
  Expr rows() const { return ir::element_count(shared_); }

  /// For a draft whose next-to-last axis is the product's rows.
  Kernel left(Draft draft, bool transposed) const {
    const Expr last = extent_of(draft.axes.back());
    Index values = ir::unflatten(Expr::axis(transposed ? kColumn : kRow, rows()), shared_);
    values.push_back(Expr::axis(transposed ? kRow : kColumn, last));
    return finish(std::move(draft), std::move(values), rows(), last, transposed);
  }

  Kernel right(Draft draft, bool transposed) const {
    const ir::Shape matrix = extents_of(std::span(draft.axes).last(2));
    Index values(distinct_.size());
    values.push_back(Expr::axis(transposed ? kColumn : kRow, matrix[0]));
    values.push_back(Expr::axis(transposed ? kRow : kColumn, matrix[1]));
    return finish(std::move(draft), std::move(values), matrix[0], matrix[1], transposed);
  }

 private:
  Kernel finish(Draft draft, Index values, const Expr& outer, const Expr& inner, bool transposed) const {
    const Index batches = ir::unflatten(Expr::axis(kBatch, batch()), distinct_);
    for (std::size_t i = 0; i < batches.size(); ++i) values[i] = values[i] + batches[i] * shared_[i];
    Nest& nest = draft.kernel.nest;
    nest.substitute(draft.axes, values);
    nest.rows = transposed ? inner : outer;
    nest.columns = transposed ? outer : inner;
    return std::move(draft.kernel);
  }

  ir::Shape distinct_;
  /// For each batch axis, then for the rows themselves.
  ir::Shape shared_;
};

/// How a draft is best read: along its next-to-last axis or its last, and whether even that gathers.
struct Reading {
  Reading(const Draft& draft, const GraphFacts& facts) {
    const auto matrix = std::span(draft.axes).last(2);
    const Nest& nest = draft.kernel.nest;
    const auto cost = [&](const Expr& axis) {
      return std::pair(gathers_along(nest, axis, facts), breaks_along(nest, axis, facts));
    };
    const auto along_last = cost(matrix[1]);
    // A few rows would fill no vector.
    const bool is_thin =
        matrix[0] == 0 || (ir::provably_le(extent_of(matrix[0]), kFewColumns) && cost(matrix[0]).first > 0);
    const auto least = is_thin ? along_last : std::min(cost(matrix[0]), along_last);
    transposed = least < along_last;
    gathers = least.first > 0;
  }

  bool transposed;
  bool gathers;
};

/// For the operand whose matrices the folding joins, and for the one that they share.
Operand joined(const Folding& folding, Draft draft, const GraphFacts& facts) {
  const Reading reading(draft, facts);
  return {folding.left(std::move(draft), reading.transposed), reading.transposed, reading.gathers};
}

Operand shared(const Folding& folding, Draft draft, const GraphFacts& facts) {
  const Reading reading(draft, facts);
  return {folding.right(std::move(draft), reading.transposed), reading.transposed, reading.gathers};
}

}  // namespace

ProductStep product_step(const FusionContext& context, Value product, Value last,
                         ProductClass product_class) {
  Draft a = draft_operand(context, product->operands[0]);
  Draft b = draft_operand(context, product->operands[1]);
  Draft epilogue = draft_epilogue(context, product, last);
  // A few columns would leave most of each vector empty. As rows they waste nothing.
  const Expr& columns = product->shape.back();
  const bool swaps = ir::provably_le(columns, kFewColumns) &&
                     context.facts.estimate(product->shape.end()[-2]) > 4 * kFewColumns;
  if (swaps) {
    std::swap(a, b);
    std::swap(epilogue.axes.back(), epilogue.axes.end()[-2]);
  }
  // Small images share their filters. Side by side, they fill the vectors and read the filters once.
  constexpr int kSmallImage = 256;
  const Folding into_rows(a, {&b});
  const Folding into_columns(b, {&a});
  const Expr height = extent_of(a.axes.end()[-2]);
  const Expr width = extent_of(epilogue.axes.back());
  const bool joins_columns = context.facts.estimate(width) <= kSmallImage && into_columns.rows() != width &&
                             into_rows.rows() == height;
  const Folding& folding = joins_columns ? into_columns : into_rows;
  if (joins_columns) std::swap(epilogue.axes.back(), epilogue.axes.end()[-2]);
  const bool is_plain = !swaps && !joins_columns && folding.batch() == 1;
  return {.batch = folding.batch(),
          .rows = into_rows.rows(),
          .columns = joins_columns ? into_columns.rows() : width,
          .depth = product->operands[0]->shape.back(),
          .a = (joins_columns ? shared : joined)(folding, std::move(a), context.facts),
          .b = (joins_columns ? joined : shared)(folding, std::move(b), context.facts),
          .epilogue = folding.left(std::move(epilogue), joins_columns),
          .product_class = product_class,
          .image = is_plain && context.precision != Precision::Exact
                       ? image_behind(context, product->operands[0])
                       : std::nullopt};
}

AttentionStep attention_step(const FusionContext& context, Value attention, Value last,
                             ProductClass product_class) {
  const std::vector<Value>& operands = attention->operands;
  Draft q = draft_operand(context, operands[0]);
  Draft k = draft_operand(context, operands[1]);
  Draft v = draft_operand(context, operands[2]);
  const Folding folding(q, {&k, &v});
  // The values are summed over their keys, which are their rows.
  Operand values = shared(folding, std::move(v), context.facts);
  values.summed_rows = !values.summed_rows;
  std::optional<Kernel> mask;
  if (operands.size() > 4) mask = folding.left(draft_operand(context, operands[4]), false);
  return {.batch = folding.batch(),
          .queries = folding.rows(),
          .keys = operands[1]->shape.end()[-2],
          .depth = operands[0]->shape.back(),
          .width = attention->shape.back(),
          .q = joined(folding, std::move(q), context.facts),
          .k = shared(folding, std::move(k), context.facts),
          .v = std::move(values),
          .scale = Fuser(context).fetch(operands[3], {}),
          .mask = std::move(mask),
          .epilogue = folding.left(draft_epilogue(context, attention, last), false),
          .product_class = product_class,
          .masked_row = static_cast<float>(std::get<double>(attention->number)),
          .mask_replaces = attention->slot == ir::kReplacesScores};
}

}  // namespace tidemill::schedule
