// IREE's gather, scatter, scan, sort and top-k.

#include <algorithm>

#include "frontend/linalg/regions.h"
#include "frontend/linalg/rules.h"
#include "frontend/linalg/scalars.h"
#include "ops/arithmetic.h"
#include "ops/indexing.h"
#include "ops/views.h"
#include "support/error.h"

namespace tidemill::frontend::linalg {
namespace {

/// Where each element of `slices` lies in `whole`. The indices' last axis, which is left out if it would be
/// 1, runs over the axes that `dimension_map` lists. Those are the first of `whole`.
ops::Selection indexed_slices(const Call& c, Array whole, Array slices) {
  const std::vector<int> axes = ops::resolve_axes(c.op().attribute("dimension_map").integers(), whole.rank());
  const int depth = static_cast<int>(axes.size());
  const int batch = slices.rank() - (whole.rank() - depth);
  Array indices = as_signed(c.tensor(1));
  if (depth == 1 && indices.rank() == batch) indices = unsqueeze(indices, {-1});
  if (batch < 0 || indices.rank() != batch + 1 || indices.size(-1) != depth ||
      std::ranges::any_of(axes, [&](int axis) { return axis >= depth; })) {
    fail("indices {} do not place {} in {}", indices.shape_string(), slices.shape_string(),
         whole.shape_string());
  }
  const ir::Index at = axes_of(slices.shape());
  ir::Index map(depth);
  for (int i = 0; i < batch; ++i)
    c.graph().require_equal(indices.size(i), slices.size(i), "batch sizes differ");
  for (int i = 0; i < depth; ++i)
    map[axes[i]] = c.graph().lookup(select(indices, -1, i).value(), std::span(at).first(batch),
                                    whole.size(axes[i]), false);
  for (int i = batch; i < slices.rank(); ++i) {
    c.graph().require_le(slices.size(i), whole.size(std::ssize(map)), "a slice is larger than its tensor");
    map.push_back(at[i]);
  }
  return {slices.shape(), std::move(map)};
}

/// How a region of two arguments combines them.
ir::Op combiner(const mlir::Region& region) {
  const std::optional<Accumulation> found = accumulation(region, 0, 1);
  if (!found || found->skips_nan || found->term != region.first_argument)
    fail("only a region that adds, multiplies or takes the least or greatest is supported");
  return found->op;
}

Datum scatter_slices(const Call& c) {
  const mlir::Region& region = region_of(c, 2, 1);
  const bool overwrites = region.operations.back().operands[0] == region.first_argument;
  const Array whole = as_signed_or_bool(c.tensor(2));
  const ops::Selection places = indexed_slices(c, whole, c.tensor(0));
  return whole.with(c.graph().scatter(whole.value(), as_signed_or_bool(c.tensor(0)).value(), places.map,
                                      overwrites ? ir::kOverwrite : combiner(region)));
}

Datum running_totals(const Call& c) {
  const std::int64_t axis = c.op().attribute("dimension").integer();
  Array x = as_signed_or_bool(c.tensor(0));
  c.graph().require_le(1, x.size(axis), "there is nothing to scan");
  if (!c.op().attribute("inclusive").boolean())
    x = ops::concat(
        {unsqueeze(as_signed_or_bool(c.tensor(2)), {axis}), slice(x, axis, {0, x.size(axis) - 1})}, axis);
  const ir::Value totals =
      c.graph().scan(combiner(region_of(c, 2, 1)), transpose(x, axis, -1).value(), x.dtype());
  const Array all = transpose(x.with(totals), axis, -1);
  return List{all, select(all, axis, -1)};
}

/// Which array decides an order, and how.
struct SortKey {
  int array;
  bool descending;
  bool is_unsigned;
};

[[noreturn]] void refuse_comparator() {
  fail("only a region that compares its arguments pair by pair is supported");
}

SortKey sort_key(const mlir::Region& region, mlir::ValueId value) {
  const mlir::Operation* test = maker_of(region, value);
  if (!test || (test->name != "arith.cmpf" && test->name != "arith.cmpi") || test->operands.size() != 2)
    refuse_comparator();
  const int left = test->operands[0] - region.first_argument;
  const std::string_view name = comparison_of(*test);
  if (left < 0 || left >= std::ssize(region.argument_types) ||
      test->operands[1] - region.first_argument != (left ^ 1) || (name[1] != 'l' && name[1] != 'g'))
    refuse_comparator();
  return {left / 2, (name[1] == 'g') == (left % 2 == 0), test->name == "arith.cmpi" && name[0] == 'u'};
}

/// The region is a comparison, or `select(xor(a < b, b < a), a < b, what breaks the tie)`.
std::vector<SortKey> sort_keys(const mlir::Region& region) {
  std::vector<SortKey> keys;
  mlir::ValueId value = region.operations.back().operands[0];
  for (const mlir::Operation* choice = maker_of(region, value);
       choice && choice->name == "arith.select" && choice->operands.size() == 3;
       choice = maker_of(region, value)) {
    const mlir::Operation* differs = maker_of(region, choice->operands[0]);
    if (!differs || differs->name != "arith.xori" || differs->operands.size() != 2) refuse_comparator();
    const SortKey one = sort_key(region, differs->operands[0]);
    const SortKey other = sort_key(region, differs->operands[1]);
    keys.push_back(sort_key(region, choice->operands[1]));
    const auto is_strict = [&](int i) {
      return comparison_of(*maker_of(region, differs->operands[i])).ends_with('t');
    };
    if (one.array != keys.back().array || other.array != one.array || one.descending == other.descending ||
        is_strict(0) != is_strict(1))
      refuse_comparator();
    value = choice->operands[2];
  }
  keys.push_back(sort_key(region, value));
  return keys;
}

/// The first `count` of each array along `dimension`, in the region's order.
Datum ordered(const Call& c, const mlir::Region& region, std::vector<Array> arrays, const Expr& count) {
  const std::int64_t axis = c.op().attribute("dimension").integer();
  // Sorts are stable, so the key that matters most goes last.
  for (std::vector<SortKey> keys = sort_keys(region); !keys.empty(); keys.pop_back()) {
    Array values = as_signed(transpose(arrays[keys.back().array], axis, -1));
    if (keys.back().is_unsigned) {
      const auto sign = static_cast<std::int64_t>(std::uint64_t{1} << (8 * size_of(values.dtype()) - 1));
      values = values ^ ops::full(c.graph(), values.dtype(), sign);
    }
    const ir::Value order =
        c.graph().argsort(values.value(), keys.size() == 1 ? count : values.size(-1), keys.back().descending);
    for (Array& x : arrays)
      x = gather(x, select_along(x, axis, transpose(x.with(order), axis, -1), ops::Negative::Refused));
  }
  return results_of(arrays);
}

/// Older versions sort their outputs, and have no inputs.
Datum sort_together(const Call& c) {
  const std::vector<Array> arrays =
      operand_arrays(c, 0, std::max<int>(static_cast<int>(c.op().result_types.size()), 1));
  return ordered(c, region_of(c, 2 * arrays.size(), 1), arrays,
                 arrays[0].size(c.op().attribute("dimension").integer()));
}

/// What the outputs hold already competes with the inputs.
Datum top_k(const Call& c) {
  const Array x = c.tensor(0);
  const int axis = ops::resolve_axis(c.op().attribute("dimension").integer(), x.rank());
  const Array best = c.tensor(c.count() - 2);
  const Array places = c.tensor(c.count() - 1);
  const Array indices = c.count() == 4
                            ? c.tensor(1)
                            : ops::positions(c.graph(), places.dtype(), axes_of(x.shape())[axis], x.shape());
  return ordered(c, region_of(c, 2, 1), {ops::concat({x, best}, axis), ops::concat({indices, places}, axis)},
                 best.size(axis));
}

}  // namespace

Rules extension_rules() {
  return {
      {"iree_linalg_ext.gather", 3,
       [](const Call& c) { return gather(c.tensor(0), indexed_slices(c, c.tensor(0), c.tensor(2))); }},
      {"iree_linalg_ext.scatter", 3, scatter_slices},
      {"iree_linalg_ext.scan", 3, running_totals},
      {"iree_linalg_ext.sort", {1, kAnyArity.max}, sort_together},
      {"iree_linalg_ext.topk", {3, 4}, top_k},
  };
}

}  // namespace tidemill::frontend::linalg
