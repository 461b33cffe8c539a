#include "kernels/random_graph.h"

#include <algorithm>
#include <utility>

#include "ir/bind.h"
#include "ops/attention.h"
#include "ops/control.h"
#include "ops/pooling.h"
#include "ops/products.h"
#include "ops/reductions.h"

namespace tidemill::testing {
namespace {

using enum DType;
using ir::Expr;
using ir::Op;
using ir::Shape;

constexpr std::int64_t kLongestLength = 21;

/// Larger tensors would only slow the reference evaluator.
bool is_small(const Shape& shape, std::int64_t limit = 12000) {
  const auto guess = [](const ir::Atom& symbol) {
    return std::min<std::int64_t>(symbol.range.high, symbol.id < 2 ? kLongestLength - 1 : 40);
  };
  return ir::element_count(shape).evaluate(guess) < limit;
}

bool is_fixed(const Shape& shape) { return std::ranges::all_of(shape, &Expr::is_constant); }
Array is_positive(Array x) { return greater(sum(x, {ops::axis_range(0, x.rank())}), 0); }

}  // namespace

RandomGraph::RandomGraph(Program& program, int seed)
    : p_(program), random_(seed), lengths_{p_.size() + 1, p_.size() + 1} {
  p_.input(I8, lengths_);
  pool_.push_back(cast(p_.input(any_type(), any_shape()), F32));
  for (int steps = one_in(40) ? 14 : any_of({1, 1, 1, 2, 2, 2, 3, 5}); steps > 0; --steps) {
    const Array x = one_in(2) ? in_theme(pick()) : next(pick());
    if (is_small(x.shape()) && x.rank() > 0 && x.rank() < 6) pool_.push_back(x);
  }
  add_results();
}

void RandomGraph::add_results() {
  const Array last = pool_.back();
  p_.result(one_in(theme_ == Theme::Tokens ? 2 : 6) ? inexact(last)
            : one_in(2)                             ? cast(last, any_type())
                                                    : last);
  if (one_in(3)) p_.result(pool_[below(pool_.size())]);
  if (one_in(5)) {
    const Array input = last.with(p_.graph.inputs[1].value);
    const Array updated = one_in(4) ? cast(like(pool_[0]), input.dtype()) : update(input);
    p_.graph.overwrite(1, updated.value());
    // These come after the update, and may have to run before it.
    if (one_in(3)) p_.result(one_in(2) ? input : next(one_in(2) ? last : clamp(cast(updated, F32), -8, 8)));
  }
}

std::vector<Tensor> RandomGraph::inputs() {
  const Sizes symbols{one_in(5) ? 0 : below(kLongestLength), one_in(5) ? 0 : below(kLongestLength)};
  std::vector<Tensor> tensors;
  for (const ir::Port& port : p_.graph.inputs) {
    const Sizes shape = ir::evaluate(port.shape, symbols);
    const bool aliases =
        tensors.size() > 1 && port.dtype == tensors[1].dtype() && shape == tensors[1].shape();
    if (indices_ && port.value == indices_.value()) {
      tensors.push_back(random_tensor(I64, shape, below(1 << 30), 40));
    } else {
      tensors.push_back(aliases && one_in(2) ? tensors[1] : small_integers(port.dtype, shape));
    }
  }
  return tensors;
}

DType RandomGraph::any_type() { return one_in(2) ? F32 : DType(below(static_cast<int>(F64) + 1)); }

Shape RandomGraph::any_shape() {
  const Expr& n = lengths_[0];
  const Expr& m = lengths_[1];
  if (theme_ == Theme::Tokens) return {any_of<Expr>({96, 100, 130, n + 95}), any_of({48, 64, 80})};
  if (theme_ == Theme::Features)
    return {1, any_of({16, 32}), any_of<Expr>({13, 16, n}), any_of<Expr>({15, 18, 18})};
  while (true) {
    Shape shape(any_of({1, 2, 2, 2, 3, 3, 4}));
    for (Expr& size : shape)
      size = any_of<Expr>({1, 2, 3, 7, 8, 16, 17, 32, 50, 64, 130, n, n, n, m, m, 2 * n});
    if (theme_ == Theme::Image) {
      shape = {any_of<Expr>({1, 1, 1, 2, 3, n}), any_of({1, 3, 4, 8, 16, 16, 20, 32}),
               any_of<Expr>({1, 4, 5, 7, 8, 14, n}), any_of<Expr>({3, 4, 7, 8, 14, 18, m})};
    }
    if (is_small(shape, 8000)) return shape;
  }
}

Tensor RandomGraph::small_integers(DType dtype, const Sizes& shape) {
  const bool has_sign = is_float(dtype) || is_signed_integer(dtype);
  Tensor tensor(dtype, shape);
  for (std::int64_t i = 0; i < tensor.size(); ++i)
    tensor.set(i, dtype == Bool ? below(2) : below(7) - (has_sign ? 3 : 0));
  return tensor;
}

/// A new weight or input, where the inputs bind the shape. Otherwise it is made of positions.
Array RandomGraph::source(const Shape& shape) {
  if (is_fixed(shape) && !one_in(3))
    return cast(p_.weight(small_integers(any_type(), ir::evaluate(shape, {}))), F32);
  const auto is_known = [&](const Expr& size) { return p_.graph.last_bound(size) == ir::kAtEntry; };
  if (depth_ == 0 && std::ranges::all_of(shape, is_known))
    return cast(p_.input(one_in(2) ? p_.graph.inputs[1].dtype : any_type(), shape), F32);
  return ops::positions(p_.graph, F32, flatten(axes_of(shape), shape) % 5 - 2, shape);
}

Array RandomGraph::pick() { return one_in(5) ? pool_[below(pool_.size())] : pool_.back(); }

/// Another array of the same shape.
Array RandomGraph::like(Array x) {
  if (one_in(3)) {
    Shape shape = x.shape();
    for (Expr& size : shape) size = one_in(3) ? 1 : size;
    return broadcast_to(source(shape), x.shape());
  }
  std::vector<Array> found{x};
  std::ranges::copy_if(pool_, std::back_inserter(found),
                       [&](Array other) { return other.shape() == x.shape(); });
  const Array chosen = cast(found[below(found.size())], F32);
  return one_in(3) ? flip(chosen, {below(x.rank())}) : chosen;
}

/// From -8 to 8, which every float type holds. Wrapping keeps a trace of each term of a long sum.
Array RandomGraph::bounded(Array x) {
  return one_in(2) ? clamp(x, -8, 8) : x - (16 * round_even(x * 0.0625));
}

Array RandomGraph::in_theme(Array x) {
  if (theme_ == Theme::Tokens) return product(x);
  if (theme_ == Theme::Any || x.rank() != 4) return next(x);
  return theme_ == Theme::Image && one_in(4) ? pooled(x) : convolved(x);
}

Array RandomGraph::next(Array x) {
  const int axis = below(x.rank());
  const int choice = below(depth_ < 2 ? 41 : 39);
  if (choice < 8) return on_elements(x);
  if (choice < 21) return view(x, axis);
  if (choice < 26) return reduced(x, axis);
  if (choice < 32) return indexed(x, axis);
  if (choice < 36) return product(x);
  if (choice < 37) return filtered(x, axis);
  if (choice < 38) return convolved(x);
  if (choice < 39) return pooled(x);
  return choice == 39 ? repeated(x) : either(x);
}

Array RandomGraph::on_elements(Array x) {
  switch (below(7)) {
    case 0: return bounded(x * like(x));
    case 1: return bounded(x + like(x));
    case 2: return maximum(x, 0);
    case 3: return where(less(x, like(x)), -x, like(x));
    case 4: return bounded(cast(cast(on_integers(x), one_in(2) ? F16 : F64), F32));
    case 5: {
      const DType dtype = any_of({F8E4M3FN, F8E4M3FNUZ, F8E5M2, F8E5M2FNUZ, F16, BF16, F64});
      const Op op = any_of({Op::Min, Op::Max, Op::CopySign});
      return cast(
          rounded(ops::apply(op, {cast(x, dtype), op == Op::CopySign ? like(x) + 0.5 : like(x)}), dtype),
          F32);
    }
    default: return clamp(cast(cast(x, any_type()), F32), -8, 8);
  }
}

Array RandomGraph::on_integers(Array x) {
  using enum ir::Op;
  const DType dtype = any_of({I8, U8, I16, U16, I32, U32, I64});
  const Op op = any_of({Sub, Mul, Xor, And, Max, ShiftLeft, ShiftRight, Div, Rem});
  return cast(ops::apply(op, {cast(x, dtype), cast(like(x), dtype)}), one_in(2) ? I8 : U8);
}

Array RandomGraph::view(Array x, int axis) {
  const Expr size = x.size(axis);
  switch (below(13)) {
    case 0:
    case 1: return transpose(x, axis, below(x.rank()));
    case 2: return merge_axes(x, axis, std::min(axis + 1, x.rank() - 1));
    case 3: return size % 2 == 0 ? split_axis(x, axis, {size / 2, 2}) : unsqueeze(x, {axis});
    case 4: return slice(x, axis, {0, ceil_div(size, 2), 2});
    case 5: return slice(x, axis, {size / 3, size - size / 3});
    case 6: return ops::concat({x, slice(like(x), axis, {0, 1}), -x}, axis);
    case 7:
      return one_in(2) ? ops::concat({x, like(x)}, axis) : ops::stack({x, like(x)}, below(x.rank() + 1));
    case 8: return pad(x, std::vector<ops::Padding>(x.rank() - axis, {below(4), 2}), 3.0);
    case 9: return repeat_each(x, axis, 2 + below(2));
    case 10: return roll(x, axis, 1 + below(3));
    case 11: return extend(x, std::array<ops::Padding, 1>{{{below(3), 1}}}, ops::Extension::Replicate);
    default: return replace_slice(x, axis, {0, 1}, slice(like(x), axis, {size - 1, 1}));
  }
}

Array RandomGraph::reduced(Array x, int axis) {
  switch (below(6)) {
    case 0: return bounded(sum(x, {{axis}, one_in(2)}));
    case 1: return bounded(sum(x, {ops::axis_range(axis, x.rank())}));
    case 2: return bounded(x - reduce(any_of({Op::Max, Op::Min}), like(x), {{axis}}, F32));
    case 3: return bounded(cast(arg_extreme(Op::Max, x, axis, true), F32));
    case 4: {
      const DType dtype = any_of({Bool, I8, U8, I16, I32, I64, F64});
      return bounded(cast(reduce(any_of({Op::Add, Op::Max, Op::Min}), cast(x, dtype), {{axis}}, dtype), F32));
    }
    default: return bounded(x.with(p_.graph.scan(any_of({Op::Add, Op::Max}), x.value(), F32)));
  }
}

Array RandomGraph::indices() {
  if (!indices_) indices_ = depth_ == 0 ? p_.input(I64, {5}) : Array();
  return indices_ ? indices_ : p_.weight(random_tensor(I64, {5}, below(1000), 40));
}

ops::Selection RandomGraph::selection(Array x, int axis) {
  return select_slices(x, axis, floored_remainder(indices(), ops::positions(p_.graph, I64, x.size(axis))),
                       ops::Negative::Refused);
}

/// In the type of `x`, whichever that is.
Array RandomGraph::update(Array x) {
  const ops::Selection places = selection(x, below(x.rank()));
  const Array updates = cast(gather(like(x), places), x.dtype());
  const Op combine = any_of({ir::kOverwrite, ir::kOverwrite, Op::Add, Op::Min, Op::Max});
  return x.with(p_.graph.scatter(x.value(), updates.value(), places.map, combine));
}

Array RandomGraph::indexed(Array x, int axis) {
  switch (below(6)) {
    case 0:
    case 1: return gather(x, selection(x, axis));
    case 2:
    case 3: return bounded(update(x));
    case 4: {
      const Expr count = ceil_div(x.size(-1), 1 + below(3));
      const Array order = x.with(p_.graph.argsort(like(x).value(), count, one_in(2)));
      return gather(x, select_along(x, -1, order, ops::Negative::Refused));
    }
    default: {
      ir::Index row = axes_of(x.shape());
      row.pop_back();
      return x.with(p_.graph.table(like(x).value(), row, cast(x, I8).value()));
    }
  }
}

/// The slices whose sum is positive, and the first, since other steps need one.
Array RandomGraph::filtered(Array x, int axis) {
  const Array totals = sum(
      reshape(transpose(x, 0, axis), {x.size(axis), element_count(x.shape()) / x.size(axis)}), {{1}, false});
  const Array is_first = equal(ops::positions(p_.graph, I64, axes_of(totals.shape())[0], totals.shape()), 0);
  return gather(
      x, select_slices(x, axis, ops::true_positions(greater(totals, 0) | is_first), ops::Negative::Refused));
}

/// Rounding to f16 makes it an f16 product.
Array RandomGraph::finish_sums(Array sums, DType operands) {
  return cast(cast(bounded(sums), operands == F16 ? F16 : F32), F32);
}

Array RandomGraph::product(Array x) {
  if (x.rank() < 2) x = unsqueeze(x, {0});
  const DType dtype = any_of({F32, F32, F32, F16, F16, BF16, F8E4M3FN, F64});
  const Shape shape{any_of({1, 5, 16, 24, 64, 70, 130}), x.size(-1)};
  if (!is_small(shape, 40000)) return x;
  const Array other = one_in(3)   ? like(x)
                      : one_in(2) ? source(shape)
                                  : transpose(source({shape[1], shape[0]}), 0, 1);
  const bool swaps = one_in(4);
  return finish_sums(contract(cast(swaps ? other : x, dtype), cast(swaps ? x : other, dtype), F32), dtype);
}

/// With enough padding for one window to fit.
std::vector<ops::Sweep> RandomGraph::sweeps_over(Array x, const Shape& kernel) {
  std::vector<ops::Sweep> sweeps;
  const int stride = theme_ == Theme::Features ? 1 : any_of({1, 1, 1, 2, 2, 3});
  const int dilation = one_in(6) ? 2 : 1;
  for (int axis = 0; axis < std::ssize(kernel); ++axis) {
    const std::int64_t overhang = (kernel[axis].constant() - 1) * dilation;
    const bool pads = !provably_le(overhang + 1, x.size(axis - std::ssize(kernel))) || !one_in(3);
    sweeps.push_back(
        {stride, dilation, pads ? ops::Padding{overhang / 2, overhang - (overhang / 2)} : ops::Padding{}});
  }
  return sweeps;
}

Array RandomGraph::convolved(Array x) {
  if (x.rank() < 3 || !x.size(1).is_constant() || x.size(1).constant() > 70) return product(x);
  const std::int64_t channels = x.size(1).constant();
  const std::int64_t groups = one_in(5) ? channels : channels % 2 == 0 && one_in(5) ? 2 : 1;
  const std::int64_t filters =
      groups == channels && groups > 1 ? 1 + below(4) / 3 : any_of({1, 3, 8, 16, 16, 20, 32, 70});
  Shape kernel(x.rank() - 2, x.rank() > 4 ? 2 : any_of({1, 1, 3, 3, 3, 2}));
  if (one_in(6)) kernel.back() = any_of({1, 4, 5});
  std::vector<ops::Sweep> sweeps = sweeps_over(x, kernel);
  const bool is_transposed = one_in(8);
  Shape shape = is_transposed ? Shape{channels, filters} : Shape{groups * filters, channels / groups};
  shape.insert(shape.end(), kernel.begin(), kernel.end());
  const DType dtype = any_of({F32, F32, F32, F16, BF16});
  const Array weight = cast(source(shape), dtype);
  const Array bias = one_in(2) ? source({groups * filters}) : Array();
  const auto convolve = is_transposed ? ops::convolve_transposed : ops::convolve;
  return finish_sums(convolve(cast(x, dtype), weight, bias, sweeps, groups, F32), dtype);
}

Array RandomGraph::pooled(Array x) {
  const Shape kernel(std::min(x.rank(), 2), any_of({2, 2, 3, 3, 5}));
  std::vector<ops::Sweep> sweeps = sweeps_over(x, kernel);
  for (ops::Sweep& sweep : sweeps) sweep.dilation = 1;
  const ops::Windows windows = one_in(6) ? adaptive_windows(x, Shape(kernel.size(), 1 + below(3)))
                                         : sliding_windows(x, kernel, sweeps, one_in(4));
  return one_in(2) ? maximum(max_pool(x, windows), -8) : bounded(sum_pool(x, windows));
}

/// A few steps that keep the rank. The same seed takes the same steps.
Array RandomGraph::body(Array x, unsigned seed) {
  const std::mt19937 outer = std::exchange(random_, std::mt19937(seed));
  ++depth_;
  for (int steps = 1 + below(2); steps > 0; --steps) {
    const Array y = next(x);
    if (y.rank() == x.rank() && is_small(y.shape())) x = y;
  }
  --depth_;
  random_ = outer;
  return x;
}

Array RandomGraph::repeated(Array x) {
  const unsigned seed = random_();
  const Expr limit = one_in(2) ? min(lengths_[0], 3) - below(2) : ops::measure(select(indices(), 0, 0)) % 3;
  const bool stops = one_in(3);
  const bool swaps = one_in(2);
  const ops::Arrays last =
      ops::loop(p_.graph, limit, {}, {x, like(x)}, [&](const Expr& trip, const ops::Arrays& held) {
        const Array y = body(clamp(held[0] + ops::positions(p_.graph, F32, trip), -8, 8), seed);
        return ops::Trip{swaps ? ops::Arrays{held[1], y} : ops::Arrays{y, held[0]},
                         stops ? is_positive(y) : Array()};
      });
  return last[below(2)];
}

Array RandomGraph::either(Array x) {
  const unsigned seed = random_();
  const Array other = like(x);
  return ops::branch(
      is_positive(other), [&] { return ops::Arrays{body(x, seed)}; },
      [&] { return ops::Arrays{body(other, seed + 1)}; })[0];
}

/// Its elements are positive, so that no cancellation magnifies their rounding.
Array RandomGraph::inexact(Array x) {
  is_exact_ = false;
  if (theme_ == Theme::Tokens) return attended(x);
  const int axis = below(x.rank());
  switch (below(6)) {
    case 0: return softmax(x, axis);
    case 1: return sqrt(variance(x, {{axis}}, 0) + 1) * exp(tanh(x));
    case 2: return mean(abs(x) + 1, {{axis}});
    default: return attended(x);
  }
}

Array RandomGraph::attended(Array x) {
  if (x.rank() < 2) x = unsqueeze(x, {0});
  Shape keys = x.shape();
  keys.end()[-2] = any_of<Expr>({1, 9, 64, 300, lengths_[0], x.size(-2), x.size(-2)});
  if (theme_ == Theme::Tokens) keys.end()[-2] = any_of<Expr>({64, 70, 200, 300, x.size(-2)});
  if (keys.size() > 2 && one_in(3)) keys.end()[-3] = 1;
  Shape scores = x.shape();
  scores.back() = keys.end()[-2];
  if (!is_small(keys, 40000) || !is_small(scores, 40000) || !is_small({x.size(-1)}, 200))
    return softmax(x, -1);
  const DType dtype = any_of({F32, F32, F16, BF16});
  const auto operand = [&] { return keys == x.shape() ? like(x) : source(keys); };
  ops::Attention attention{cast(x, dtype), cast(operand(), dtype), cast(abs(operand()) + 1, dtype),
                           ops::full(p_.graph, F32, 1.0 / 128)};
  if (one_in(3)) attention.mask = source({scores.end()[-2], scores.back()});
  if (one_in(3)) restrict_to(attention, ops::causal_mask(p_.graph, scores.end()[-2], scores.back()));
  if (one_in(3)) {
    Array logits = masked_scores(attention);
    if (one_in(2)) logits = where(greater(source({scores.end()[-2], scores.back()}), -2), logits, -9.0);
    return matmul(softmax(logits, -1), attention.values, F32);
  }
  if (one_in(4))
    restrict_to(attention, greater(source({scores.end()[-2], one_in(2) ? 1 : scores.back()}), -2));
  const Array attended = attend(attention, F32);
  return one_in(2) ? transpose(attended, 0, -2) : attended;
}

}  // namespace tidemill::testing
