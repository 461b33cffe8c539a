// Seeded random graphs on small integers held in floats, so that every order of summing gives the same bits.

#include <algorithm>
#include <cstdlib>
#include <random>
#include <utility>

#include "kernels/harness.h"
#include "ops/control.h"
#include "ops/indexing.h"
#include "ops/products.h"
#include "ops/reductions.h"

namespace tidemill::testing {
namespace {

using enum DType;
using ir::Expr;

class Generator {
 public:
  Generator(Program& program, int seed) : p_(program), random_(seed), length_(p_.size() + 1) {
    pool_.push_back(p_.input(F32, {3, length_, 8}));
    pool_.push_back(cast(p_.input(F16, {length_, 17}), F32));
    pool_.push_back(cast(p_.weight(random_tensor(I8, {32, 6}, seed, 3)), F32));
    indices_ = p_.input(I64, {5});
    for (int i = 0; i < 14; ++i) {
      const Array x = next(pick());
      // Larger tensors would only slow the reference evaluator.
      if (is_small(x) && x.rank() > 0 && x.rank() < 6) pool_.push_back(x);
    }
    p_.result(pool_.back());
    p_.result(pick());
    p_.result(pick());
    if (below(2) == 0) p_.graph.overwrite(0, update(pool_[0]).value());
  }

 private:
  int below(std::size_t limit) { return static_cast<int>(random_() % limit); }
  Array pick() { return pool_[std::max(below(pool_.size()), below(pool_.size()))]; }
  static Array bounded(Array x) { return clamp(x, -9, 9); }

  static bool is_small(Array x) {
    const auto guess = [](const ir::Atom& symbol) {
      return std::min<std::int64_t>(symbol.range.high, symbol.id == 0 ? 20 : 40);
    };
    return ir::element_count(x.shape()).evaluate(guess) < 20000;
  }

  /// A few steps that keep the rank. The same seed takes the same steps.
  Array body(Array x, unsigned seed) {
    const std::mt19937 outer = std::exchange(random_, std::mt19937(seed));
    ++depth_;
    for (int i = 0; i < 2; ++i) {
      const Array y = next(x);
      if (y.rank() == x.rank() && is_small(y)) x = y;
    }
    --depth_;
    random_ = outer;
    return x;
  }

  static Array is_positive(Array x) { return greater(sum(x, {ops::axis_range(0, x.rank())}), 0); }

  Array repeated(Array x, Array other) {
    const unsigned seed = random_();
    const Expr limit = below(2) == 0 ? min(length_, 3) - below(2) : ops::measure(select(indices_, 0, 0)) % 3;
    const bool stops = below(3) == 0;
    const bool swaps = below(2) == 0;
    const ops::Arrays last =
        ops::loop(p_.graph, limit, {}, {x, other}, [&](const Expr& trip, const ops::Arrays& held) {
          const Array y = body(bounded(held[0] + ops::positions(p_.graph, F32, trip)), seed);
          return ops::Trip{swaps ? ops::Arrays{held[1], y} : ops::Arrays{y, held[0]},
                           stops ? is_positive(y) : Array()};
        });
    return last[below(2)];
  }

  Array either(Array x, Array other) {
    const unsigned seed = random_();
    return ops::branch(
        is_positive(other), [&] { return ops::Arrays{body(x, seed)}; },
        [&] { return ops::Arrays{body(other, seed + 1)}; })[0];
  }

  /// The slices whose sum is positive, and the first, since other steps need one.
  Array filtered(Array x, int axis) {
    const Array totals =
        sum(reshape(transpose(x, 0, axis), {x.size(axis), element_count(x.shape()) / x.size(axis)}),
            {{1}, false});
    const Array is_first =
        equal(ops::positions(p_.graph, I64, axes_of(totals.shape())[0], totals.shape()), 0);
    return gather(x, select_slices(x, axis, ops::true_positions(greater(totals, 0) | is_first),
                                   ops::Negative::Refused));
  }

  Array on_integers(Array x, Array other) {
    using enum ir::Op;
    const DType dtype = std::array{I8, U8, I16, U16, I32, U32, I64}[below(7)];
    const ir::Op op = std::array{Sub, Mul, Xor, Max, ShiftLeft, ShiftRight}[below(6)];
    return cast(ops::apply(op, {cast(x, dtype), cast(other, dtype)}), below(2) == 0 ? I8 : U8);
  }

  Array like(Array x) {
    std::vector<Array> found{x};
    std::ranges::copy_if(pool_, std::back_inserter(found),
                         [&](Array other) { return other.shape() == x.shape(); });
    const Array chosen = found[below(found.size())];
    return below(3) == 0 ? flip(chosen, {below(x.rank())}) : chosen;
  }

  ops::Selection selection(Array x, int axis) {
    return select_slices(x, axis, floored_remainder(indices_, ops::positions(p_.graph, I64, x.size(axis))),
                         ops::Negative::Refused);
  }

  Array update(Array x) {
    const ops::Selection places = selection(x, below(x.rank()));
    const Array updates = gather(like(x), places) + 1;
    const ir::Op combine = std::array{ir::kOverwrite, ir::Op::Add, ir::Op::Min, ir::Op::Max}[below(4)];
    return x.with(p_.graph.scatter(x.value(), updates.value(), places.map, combine));
  }

  Array next(Array x) {
    const int axis = below(x.rank());
    const Array other = like(x);
    switch (below(depth_ < 2 ? 23 : 21)) {
      case 0: return bounded(x * other);
      case 1: return where(less(x, other), x + 1, other);
      case 2: return transpose(x, axis, below(x.rank()));
      case 3: return merge_axes(x, axis, std::min(axis + 1, x.rank() - 1));
      case 4:
        return x.size(axis) % 2 == 0 ? split_axis(x, axis, {x.size(axis) / 2, 2}) : unsqueeze(x, {axis});
      case 5: return slice(x, axis, {0, ceil_div(x.size(axis), 2), 2});
      case 6: return ops::concat({x, slice(other, axis, {0, 1}), -x}, axis);
      case 7: return ops::stack({x, other}, below(x.rank() + 1));
      case 8: return pad(x, std::array<ops::Padding, 1>{{{below(10), 2}}}, 3.0);
      case 9: return bounded(sum(x, {{axis}, below(2) == 0}));
      case 10: return bounded(x - reduce(ir::Op::Max, other, {{axis}}, F32));
      case 11: return x.rank() < 2 ? x : bounded(contract(x, other, F32));
      case 12: return gather(x, selection(x, axis));
      case 13: return bounded(update(x));
      case 14: return replace_slice(x, axis, {0, 1}, slice(other, axis, {x.size(axis) - 1, 1}));
      case 15:
        return bounded(x.with(p_.graph.scan(below(2) == 0 ? ir::Op::Add : ir::Op::Max, x.value(), F32)));
      case 16: {
        const Array order =
            x.with(p_.graph.argsort(other.value(), ceil_div(x.size(-1), 1 + below(3)), below(2) == 0));
        return gather(x, select_along(x, -1, order, ops::Negative::Refused));
      }
      case 17: {
        ir::Index row = axes_of(x.shape());
        row.pop_back();
        return x.with(p_.graph.table(other.value(), row, cast(x, I8).value()));
      }
      case 18: return filtered(x, axis);
      case 19: return bounded(cast(cast(on_integers(x, other), below(2) == 0 ? F16 : F64), F32));
      case 21: return repeated(x, other);
      case 22: return either(x, other);
      default: return cast(cast(x, std::array{BF16, F8E4M3FN, I16}[below(3)]), F32);
    }
  }

  Program& p_;
  std::mt19937 random_;
  Expr length_;
  Array indices_;
  int depth_ = 0;
  std::vector<Array> pool_;
};

Tensor small_integers(DType dtype, const Sizes& shape, int seed) {
  const Tensor integers = random_tensor(I8, shape, seed, 3);
  Tensor tensor(dtype, shape);
  for (std::int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, integers.get(i));
  return tensor;
}

TEST(RandomGraphs, AgreeWithTheReference) {
  const auto setting = [](const char* name, int otherwise) {
    const char* text = std::getenv(name);
    return text ? std::stoi(text) : otherwise;
  };
  const int first = setting("TIDEMILL_FIRST_GRAPH", 0);
  for (int seed = first; seed < first + setting("TIDEMILL_RANDOM_GRAPHS", 120); ++seed) {
    Program p(targets()[seed % 8 < 3 ? seed % 8 : 0], seed % 5 == 0 ? Precision::Wide : Precision::Default,
              1 + seed % 3);
    SCOPED_TRACE(seed);
    const Generator generator(p, seed);
    for (const std::int64_t length : {1, 8, 21}) {
      // The tolerance only lets zeros differ in sign.
      ASSERT_TRUE(p.agrees({small_integers(F32, {3, length, 8}, seed),
                            small_integers(F16, {length, 17}, seed), random_tensor(I64, {5}, seed, 40)},
                           1e-30));
    }
  }
}

}  // namespace
}  // namespace tidemill::testing
