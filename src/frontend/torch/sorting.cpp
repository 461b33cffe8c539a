// Sorting, and what is read off a sorted axis: ranks, quantiles, runs of equal values.

#include "ops/sorting.h"

#include <limits>

#include "frontend/torch/operands.h"
#include "frontend/torch/rules.h"
#include "ops/control.h"
#include "ops/indexing.h"

namespace tidemill::frontend::torch {
namespace {

/// The values and indices at `places` along an axis of operand 0.
List values_and_indices(const Call& c, std::int64_t axis, Array places, bool keep = true) {
  const Array x = c.tensor(0);
  const auto shaped = [&](Array y) { return x.rank() == 0 ? reshape(y, {}) : keep ? y : squeeze(y, {axis}); };
  return {shaped(take_along(with_an_axis(x), axis, places)), shaped(places)};
}

/// Every overload ends in `dim, descending`, and is stable here.
List sort(const Call& c) {
  const std::int64_t axis = c.integer(c.count() - 2);
  return values_and_indices(c, axis, argsort(with_an_axis(c.tensor(0)), axis, c.flag(c.count() - 1)));
}

Array sorted(Array x, std::int64_t axis) { return take_along(x, axis, argsort(x, axis, false)); }

Datum top(const Call& c) {
  return values_and_indices(c, c.integer(2),
                            argsort(with_an_axis(c.tensor(0)), c.integer(2), c.flag(3), c.size(1)));
}

Datum kth_value(const Call& c) {
  const std::int64_t axis = c.integer(2);
  c.graph().require_le(1, c.size(1), "k must be positive");
  const Array least = argsort(with_an_axis(c.tensor(0)), axis, false, c.size(1));
  return values_and_indices(c, axis, slice(least, axis, {c.size(1) - 1, 1}), c.flag(3));
}

Array count_numbers(Array x, std::int64_t axis) { return reduce(Op::Add, ~is_nan(x), {{axis}}, DType::I64); }

/// Where the lower median lies. Unless they are ignored, the first NaN is the median.
Array median_places(Array x, std::int64_t axis, bool ignores_nan) {
  x.graph().require_le(1, x.size(axis), "an empty axis has no median");
  const Array numbers = count_numbers(x, axis);
  Array rank = maximum(numbers - 1, 0) / 2;
  if (!ignores_nan) rank = where(less(numbers, count_beside(x.size(axis), numbers)), numbers, rank);
  return take_along(argsort(x, axis, false), axis, rank);
}

template <bool ignores_nan>
Datum median(const Call& c) {
  if (c.has(1))
    return values_and_indices(c, c.integer(1),
                              median_places(with_an_axis(c.tensor(0)), c.integer(1), ignores_nan), c.flag(2));
  const Array x = flattened(c.tensor(0));
  if (x.size(0) == 0 && is_float(x.dtype()))
    return ops::full(c.graph(), x.dtype(), std::numeric_limits<double>::quiet_NaN());
  return reshape(take_along(x, 0, median_places(x, 0, ignores_nan)), {});
}

template <bool ignores_nan>
Datum quantile(const Call& c) {
  const Array given = float_tensor(c, 0);
  const Over over = named_axes(c, 2, 3);
  const Array rows =
      sorted(c.has(2) ? std::get<Array>(c.as("aten.movedim.int", {with_an_axis(given), c[2], Expr(-1)}))
                      : flattened(given),
             -1);
  const Array fractions = beside(c, 1, given);
  const Array numbers = convert(count_numbers(rows, -1), fractions.dtype());
  const Array last = count_beside(rows.size(-1) - 1, given);
  Array rank = flattened(fractions) * maximum(numbers - 1, 0);
  if (!ignores_nan) rank = where(greater(numbers, last), rank, last);

  const auto at = [&](Array place) { return take_along(rows, -1, cast(place, DType::I64)); };
  const std::string_view how = c.text(4);
  const Array below = at(floor(rank));
  const Array above = at(ceil(rank));
  Datum value = how == "lower" ? below : how == "higher" ? above : at(round_even(rank));
  if (how == "linear" || how == "midpoint") {
    value = c.as("aten.lerp.Tensor", {below, above, how == "linear" ? Datum(rank - floor(rank)) : 0.5});
  } else if (how != "lower" && how != "higher" && how != "nearest") {
    fail("the interpolation `{}` is not known", how);
  }
  Shape shape = sum(given, over).shape();
  shape.insert(shape.begin(), fractions.shape().begin(), fractions.shape().end());
  return reshape(like_input(c, std::get<Array>(c.as("aten.movedim.int", {value, Expr(-1), Expr(0)}))), shape);
}

/// Whether each slice along an axis differs from the one before, element by element. The first does.
Array changes(Array x, std::int64_t axis) {
  return not_equal(x, roll(x, axis, 1)) | equal(positions_along(x, axis), 0);
}

/// The least of the most frequent values, at its last place.
Datum mode(const Call& c) {
  const Array x = with_an_axis(c.tensor(0));
  const std::int64_t axis = c.integer(1);
  const Array order = argsort(x, axis, false);
  const Array place = positions_along(x, axis);
  const Array run_starts =
      scan(Op::Max, where(changes(take_along(x, axis, order), axis), place, 0), axis, DType::I64);
  return values_and_indices(
      c, axis, take_along(order, axis, arg_extreme(Op::Max, place - run_starts, axis, true)), c.flag(2));
}

/// The distinct slices of `x` along its first axis, which of them each slice is, and their counts.
std::array<Array, 3> distinct(Array x, bool sorts) {
  constexpr std::int64_t kMostKeys = 1024;
  ir::Graph& graph = x.graph();
  const Expr& size = x.size(0);
  const Array rows = reshape(x, {size, element_count(std::span(x.shape()).subspan(1))});
  const auto slices = [](Array y, Array at) {
    return gather(y, select_slices(y, 0, at, ops::Negative::Refused));
  };
  Array order = iota(graph, DType::I64, size);
  if (sorts && !provably_le(rows.size(1), kMostKeys))
    fail("slices of over {} elements are not sorted", kMostKeys);
  // Stable sorts from the last key to the first give the lexicographic order.
  for (std::int64_t key = sorts ? rows.size(1).range().high : 0; key-- > 0;)
    order = slices(order, argsort(slices(select(rows, 1, key), order), 0, false));
  const Array is_new = reduce(Op::Max, changes(slices(rows, order), 0), {{1}, false}, DType::Bool);
  const Array firsts = true_positions(is_new);
  const Array groups = scan(Op::Add, convert(is_new, DType::I64), 0, DType::I64) - 1;
  const Array zeros = ops::full(graph, DType::I64, 0.0, {size});
  const Array ends =
      pad(firsts, std::vector<ops::Padding>{{-1, 1}}, std::numeric_limits<std::int64_t>::max());
  return {slices(x, slices(order, firsts)),
          scatter(zeros, select_slices(zeros, 0, order, ops::Negative::Refused), groups),
          minimum(ends, count_beside(size, ends)) - firsts};
}

/// A result that was not asked for is empty, unless it is declared otherwise.
Datum unique(const Call& c, bool sorts, const Datum& axis, int flags_at) {
  const Array x = c.tensor(0);
  const bool is_flat = axis.get_if<None>() != nullptr;
  auto [values, inverse, counts] =
      distinct(is_flat ? flattened(x) : std::get<Array>(c.as("aten.movedim.int", {x, axis, Expr(0)})), sorts);
  List results{is_flat ? values : c.as("aten.movedim.int", {values, Expr(0), axis}),
               is_flat ? reshape(inverse, x.shape()) : inverse, counts};
  results.resize(std::min(results.size(), c.op().result_types.size()));
  for (int i = 1; i < std::ssize(results); ++i) {
    if (!c.flag(flags_at + i - 1) && c.result_type(i).shape.value_or(DeclaredShape{0}) == DeclaredShape{0})
      results[i] = ops::full(c.graph(), DType::I64, 0.0, {0});
  }
  return results;
}

/// Reads the operands `out_int32, right` from position 2.
Datum search(const Call& c, const Datum& haystack, const Datum& needles) {
  const Promoted x = promote(c, List{haystack, needles}, Promotion::Compare);
  const Array ordered = c.has(5) ? take_along(x[0], -1, c.tensor(5)) : x[0];
  return convert(search_sorted(ordered, x[1], c.has(4) ? c.text(4) == "right" : c.flag(3)),
                 c.flag(2) ? DType::I32 : DType::I64);
}

Datum is_in(const Call& c) {
  const Promoted x = promote_first(c, 2, Promotion::Compare);
  const Array found =
      reduce(Op::Max, equal(unsqueeze(x[0], {-1}), flattened(x[1])), {{-1}, false}, DType::Bool);
  return c.flag(3) ? ~found : found;
}

Array add_to_bins(Array bins, Array weights, const Expr& count) {
  const Array zeros = ops::full(bins.graph(), weights.dtype(), 0.0, {count});
  return scatter(zeros, select_slices(zeros, 0, bins, ops::Negative::Refused), weights, Op::Add);
}

Datum count_bins(const Call& c) {
  const Array x = convert(c.tensor(0), DType::I64);
  const Array end = maximum(reduce(Op::Max, x, all_axes(x), DType::I64), -1) + 1;
  const Array weights = c.has(1) ? c.tensor(1) : ops::full(c.graph(), DType::I64, 1.0);
  return add_to_bins(x, convert(weights, c.declared_dtype().value_or(weights.dtype())),
                     ops::measure(maximum(end, count_beside(c.size(2), end)), 0, kMaxSize));
}

/// The ends of a histogram: those given, or else the extremes of `x`. Equal ones move apart by `margin`.
std::pair<Array, Array> histogram_range(Array x, const Datum& low, const Datum& high, double margin) {
  const auto end = [&](const Datum& given, Op op) {
    const DType dtype = ops::working_type(x.dtype());
    return given.get_if<None>() ? reduce(op, x, {{0}}, dtype) : as_array(x.graph(), given, dtype);
  };
  const Array first = end(low, Op::Min);
  const Array last = end(high, Op::Max);
  return {where(equal(first, last), first - margin, first), where(equal(first, last), last + margin, last)};
}

/// Reads the operands `weight, density` from the end. The last bin includes its upper edge.
Datum histogram(const Call& c) {
  const Array x = flattened(float_tensor(c, 0));
  Array edges;
  if (c[1].get_if<Array>()) {
    edges = flattened(c.tensor(1));
  } else {
    const List ends = c.has(2) ? c.list(2) : x.size(0) == 0 ? List{0.0, 1.0} : List(2);
    if (ends.size() != 2) fail("a range has two ends");
    const auto [low, high] = histogram_range(x, ends[0], ends[1], 0.5);
    edges = like_input(
        c, stored_form(c.as("aten.linspace", {low, high, c.size(1) + 1, Expr(7), None(), None(), None()})));
  }
  const Expr count = edges.size(0) - 1;
  c.graph().require_le(1, count, "there must be a bin");
  const Array is_inside = greater_equal(x, select(edges, 0, 0)) & less_equal(x, select(edges, 0, -1));
  const Array weights =
      c.has(c.count() - 2) ? flattened(c.tensor(c.count() - 2)) : ops::full(c.graph(), x.dtype(), 1.0);
  const Array bins = search_sorted(slice(edges, 0, {1, count - 1}), x, true);
  Array totals = add_to_bins(bins, where(is_inside, weights, 0), count);
  if (c.flag(c.count() - 1))
    totals = totals / sum(totals, {{0}}) / (slice(edges, 0, {1, count}) - slice(edges, 0, {0, count}));
  return List{like_input(c, totals), edges};
}

Datum histogram_counts(const Call& c) {
  const Array x = flattened(float_tensor(c, 0));
  const bool is_given = c.real(2) != c.real(3) || x.size(0) == 0;
  const auto [low, high] = histogram_range(x, is_given ? c[2] : None(), is_given ? c[3] : None(), 1);
  const Array bins = cast((x - low) * count_beside(c.size(1), x) / (high - low), DType::I64);
  const Array is_inside = convert(greater_equal(x, low) & less_equal(x, high), low.dtype());
  return like_input(c, add_to_bins(clamp(bins, 0, count_beside(c.size(1) - 1, bins)), is_inside, c.size(1)));
}

}  // namespace

Rules sorting_rules() {
  return {
      {"aten.sort aten.sort.stable", {3, 4}, [](const Call& c) { return sort(c); }},
      {"aten.argsort aten.argsort.stable", {3, 4}, [](const Call& c) { return sort(c)[1]; }},
      {"aten.msort", 1,
       [](const Call& c) { return reshape(sorted(with_an_axis(c.tensor(0)), 0), c.tensor(0).shape()); }},
      {"aten.topk", 5, top},
      {"aten.kthvalue", 4, kth_value},
      {"aten.median aten.median.dim", {1, 3}, median<false>},
      {"aten.nanmedian aten.nanmedian.dim", {1, 3}, median<true>},
      {"aten.quantile aten.quantile.scalar", 5, quantile<false>},
      {"aten.nanquantile aten.nanquantile.scalar", 5, quantile<true>},
      {"aten.mode", 3, mode},

      {"aten._unique aten._unique2", {3, 4}, [](const Call& c) { return unique(c, true, None(), 2); }},
      {"aten.unique_dim", 5, [](const Call& c) { return unique(c, true, c[1], 3); }},
      {"aten.unique_consecutive", 4, [](const Call& c) { return unique(c, false, c[3], 1); }},
      {"aten.searchsorted.Tensor aten.searchsorted.Scalar", 6,
       [](const Call& c) { return search(c, c[0], c[1]); }},
      {"aten.bucketize.Tensor aten.bucketize.Scalar", 4, [](const Call& c) { return search(c, c[1], c[0]); }},
      {"aten.isin.Tensor_Tensor aten.isin.Tensor_Scalar aten.isin.Scalar_Tensor", 4, is_in},
      {"aten.bincount", 3, count_bins},
      {"aten.histc", 4, histogram_counts},
      {"aten.histogram.bin_ct aten.histogram.bins_tensor", {4, 5}, histogram},
  };
}

}  // namespace tidemill::frontend::torch
