// Scans, sorts, tables, sizes that come from data, loops and branches.

#include "ops/control.h"

#include <gmock/gmock.h>

#include "kernels/harness.h"
#include "ops/indexing.h"
#include "ops/products.h"
#include "ops/reductions.h"
#include "tidemill/error.h"

namespace tidemill::testing {
namespace {

using ir::Expr;
using ir::Op;
using ops::Arrays;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using enum DType;

std::vector<double> values(const Tensor& tensor) {
  std::vector<double> all(tensor.size());
  for (std::int64_t i = 0; i < tensor.size(); ++i) all[i] = tensor.get(i);
  return all;
}

Tensor vector_of(DType dtype, const std::vector<double>& elements) {
  return tensor_of(dtype, {std::ssize(elements)}, elements);
}

Tensor scalar(std::int64_t value) { return tensor_of(I64, {}, {static_cast<double>(value)}); }

/// The first result, once the compiled code has agreed with the reference on all of them.
std::vector<double> checked(Program& p, const std::vector<Tensor>& inputs) {
  EXPECT_TRUE(p.agrees(inputs, 1e-5));
  return values(p.run(inputs)[0]);
}

void expect_refusal(Program& p, const std::vector<Tensor>& inputs, const std::string& problem) {
  EXPECT_THAT([&] { p.run(inputs); }, ThrowsMessage<Error>(HasSubstr(problem)));
  EXPECT_THAT([&] { p.reference(inputs); }, ThrowsMessage<Error>(HasSubstr(problem)));
}

TEST(Rows, ScansAndSortsAgree) {
  for (const DType dtype : {F32, F64, F16, I8, I64, Bool}) {
    Program p;
    const Array x = p.input(dtype, {p.size(), p.size()});
    for (const Op op : {Op::Add, Op::Mul, Op::Min, Op::Max})
      p.result(x.with(p.graph.scan(op, x.value(), dtype)));
    for (const bool descending : {false, true}) {
      for (const Expr& count : {x.size(1), min(x.size(1), 3)})
        p.result(x.with(p.graph.argsort(x.value(), count, descending)));
    }
    for (const Sizes& shape : {Sizes{0, 3}, {2, 0}, {3, 1}, {5, 71}, {9, 700}})
      EXPECT_TRUE(p.agrees({random_tensor(dtype, shape, 0, 3)}, 0)) << name_of(dtype) << shape[1];
  }
}

TEST(Rows, SortsAreStableWithNanGreatest) {
  for (const bool descending : {false, true}) {
    Program p;
    const Array x = p.input(F32, {6});
    p.result(x.with(p.graph.argsort(x.value(), 6, descending)));
    p.result(x.with(p.graph.scan(Op::Max, x.value(), F32)));
    const std::vector<double> wanted =
        descending ? std::vector<double>{2, 5, 3, 0, 1, 4} : std::vector<double>{4, 0, 1, 3, 2, 5};
    EXPECT_EQ(checked(p, {vector_of(F32, {0, -0.0, kNan, kInfinity, -1, kNan})}), wanted);
  }
}

TEST(Scatters, CombineRepeatedIndices) {
  for (const auto& [op, wanted] : {std::pair{Op::Mul, 30}, {Op::Min, 2}, {Op::Max, 5}}) {
    Program p;
    const Array x = p.input(F16, {3});
    const Expr at = p.graph.lookup(p.input(I32, {3}).value(), axes_of(x.shape()), 3, false);
    p.result(x.with(p.graph.scatter(x.value(), x.value(), {at}, op)));
    EXPECT_EQ(checked(p, {vector_of(F16, {2, 3, 5}), vector_of(I32, {1, 1, 1})})[1],
              op == Op::Mul ? 3 * wanted : wanted);
  }
}

TEST(Tables, ExpandWhileAProductPacksUnlessSmall) {
  for (const Target& target : targets()) {
    for (const auto [rows, columns, entries, steps] :
         {std::array{1, 2000, 16, 1}, {13, 2000, 3, 1}, {1, 2000, 200, 1}, {13, 40, 16, 2}}) {
      Program p(target);
      const Array bytes = p.weight(random_tensor(U8, {columns, 33}, 1, 255));
      const ir::Shape shape{columns, 66};
      const ir::Index at = axes_of(shape);
      const Array codes = ops::apply(Op::ShiftRight, {reindex(bytes, shape, {at[0], at[1] / 2}),
                                                      ops::positions(p.graph, U8, at[1] % 2 * 4, shape)});
      const Array palettes = p.weight(random_tensor(F16, {columns / 8, entries}));
      const ir::Value weights = p.graph.table(palettes.value(), {at[0] / 8}, codes.value());
      p.result(bytes.with(p.graph.contract(p.input(F32, {rows, 66}).value(), weights, F32)));
      EXPECT_TRUE(p.agrees({random_tensor(F32, {rows, 66})}, 1e-5));
      EXPECT_EQ(p.statistics().steps, steps);
    }
  }
}

TEST(Tables, OfEachSizeAroundSomeVectors) {
  for (const Target& target : targets()) {
    for (const DType dtype : {F16, F32}) {
      Program p(target);
      const Array codes = p.input(I16, {203});
      const std::vector inputs{random_tensor(I16, {203}, 1, 300)};
      for (const int entries : {2, 8, 17, 32, 33, 64, 100, 256, 257}) {
        p.result(codes.with(
            p.graph.table(p.weight(random_tensor(dtype, {entries})).value(), {},
                          floored_remainder(codes, ops::full(p.graph, I16, entries + 1.0)).value())));
      }
      EXPECT_TRUE(p.agrees(inputs, 0));
    }
  }
}

TEST(Tables, OfNeighbouringEntriesUpToTheLast) {
  for (const Target& target : targets()) {
    Program p(target);
    const Array steps = p.input(I32, {640});
    const Array places = ops::positions(p.graph, I32, Expr::axis(0, 640) / 2, {640}) + steps;
    p.result(steps.with(p.graph.table(p.input(F16, {310}).value(), {}, places.value())));
    for (const double limit : {0, 2, 20})
      EXPECT_TRUE(p.agrees({random_tensor(I32, {640}, 1, limit), random_tensor(F16, {310})}, 0));
  }
}

TEST(Tables, StayInsideUnderPadding) {
  Program p;
  const Array codes = p.input(I64, {3, 20});
  const Array found =
      codes.with(p.graph.table(p.input(F32, {3, 4}).value(), {Expr::axis(0, 3)}, codes.value()));
  p.result(ops::reshape(ops::pad(found, std::vector<ops::Padding>{{2, 2}, {1, 2}}, 7.0), {-1}));
  EXPECT_TRUE(p.agrees({random_tensor(I64, {3, 20}, 0, 6), random_tensor(F32, {3, 4})}, 0));
}

TEST(Measures, SizeResultsAndTemporaries) {
  Program p;
  const Array x = p.input(F32, {p.size()});
  const Array positions = ops::true_positions(ops::greater(x, 0));
  const Array kept = gather(x, select_slices(x, 0, positions, ops::Negative::Refused));
  p.result(positions);
  p.result(ops::softmax(ops::concat({kept, x}, 0), 0));
  p.result(ops::sum(kept, {{0}}));
  EXPECT_THAT(checked(p, {vector_of(F32, {1, -1, 0, 2})}), ElementsAre(0, 3));
  EXPECT_THAT(checked(p, {vector_of(F32, {-1})}), ElementsAre());
  for (const std::int64_t size : {0, 5000, 70}) EXPECT_TRUE(p.agrees({random_tensor(F32, {size})}, 1e-5));
}

TEST(Measures, AreCheckedWhenBound) {
  Program p;
  const Array x = p.input(F32, {3});
  p.result(ops::select(x, 0, ops::measure(p.input(I64, {}), -5, 5)));
  const Tensor given = vector_of(F32, {7, 8, 9});
  EXPECT_THAT(checked(p, {given, scalar(2)}), ElementsAre(9));
  expect_refusal(p, {given, scalar(-1)}, "negative");
  expect_refusal(p, {given, scalar(6)}, "a size of 6 is more than 5");
  expect_refusal(p, {given, scalar(3)}, "exceeds");
}

TEST(Measures, KeepAssertionsAlive) {
  Program p;
  const Array x = p.input(F32, {2});
  p.graph.require_true(ops::less(x, 5).value(), "too large");
  const auto never = [&] {
    p.graph.require_true(ops::full(p.graph, Bool, 0.0).value(), "too small");
    return Arrays();
  };
  ops::branch(ops::less(ops::select(x, 0, 0), 0), never, [] { return Arrays(); });
  p.result(-x);
  EXPECT_THAT(checked(p, {vector_of(F32, {1, 2})}), ElementsAre(-1, -2));
  expect_refusal(p, {vector_of(F32, {1, 7})}, "too large");
  expect_refusal(p, {vector_of(F32, {-1, 2})}, "too small");
}

TEST(Loops, RunARecurrenceOverAnyLength) {
  for (const Precision precision : {Precision::Default, Precision::Wide}) {
    Program p(Target::host(), precision);
    const Array x = p.input(F32, {p.size(), 2, 40});
    const Array w = p.weight(random_tensor(F32, {40, 40})) * 0.1;
    const Array zeros = ops::full(p.graph, F32, 0.0, {2, 40});
    const Arrays last = ops::loop(
        p.graph, x.size(0), {}, {ops::full(p.graph, F32, 0.0, x.shape()), zeros, ops::cast(zeros, F16)},
        [&](const Expr& t, const Arrays& held) {
          const Array h = ops::tanh(ops::select(ops::matmul(x, w, F32), 0, t) + ops::matmul(held[1], w, F32));
          return ops::Trip{{replace_slice(held[0], 0, {t, 1}, h), h, ops::rounded(held[2] + 1, F16)}};
        });
    for (const Array& y : last) p.result(y);
    for (const std::int64_t length : {3, 0, 1, 50})
      EXPECT_TRUE(p.agrees({random_tensor(F32, {length, 2, 40})}, 1e-4));
    EXPECT_TRUE(p.graph.requirements.empty());
  }
}

TEST(Loops, SwapWhatTheyCarryAndNest) {
  Program p;
  const Array n = p.input(I64, {});
  const Array one = ops::full(p.graph, I64, std::int64_t{1});
  const auto fibonacci = [&](const Expr& count) {
    return ops::loop(p.graph, count, {}, {one - one, one},
                     [](const Expr&, const Arrays& x) { return ops::Trip{{x[1], x[0] + x[1]}}; })[0];
  };
  p.result(ops::loop(p.graph, ops::measure(n), {}, {n - n, one, n}, [&](const Expr& t, const Arrays& x) {
    return ops::Trip{{x[0] + fibonacci(t), x[2], x[1]}};
  })[0]);
  EXPECT_THAT(checked(p, {scalar(10)}), ElementsAre(88));
  EXPECT_THAT(checked(p, {scalar(-4)}), ElementsAre(0));
}

TEST(Loops, CarryWhatGrows) {
  Program p;
  const Array x = p.input(F32, {1});
  p.result(ops::while_loop(
      p.graph, {x}, [](const Arrays& held) { return ops::less(ops::sum(held[0], {{0}}), 20); },
      [](const Arrays& held) { return Arrays{ops::concat({held[0], ops::sum(held[0], {{0}})}, 0)}; })[0]);
  EXPECT_THAT(checked(p, {vector_of(F32, {3})}), ElementsAre(3, 3, 6, 12));
  EXPECT_THAT(checked(p, {vector_of(F32, {30})}), ElementsAre(30));
}

TEST(Limits, AreNamed) {
  Program p;
  const Array x = p.input(F32, {});
  EXPECT_THAT([&] { reshape(x, ir::Shape(65, 1)); },
              ThrowsMessage<Error>(HasSubstr("rank 65 exceeds the limit of 64")));
  const std::function<Arrays()> nest = [&] { return ops::branch(x, nest, nest); };
  EXPECT_THAT(nest, ThrowsMessage<Error>(HasSubstr("nest more than 64 deep")));
  for (const double term : {1, 2}) p.result(broadcast_to(x + term, {500'000'000'000}));
  EXPECT_THAT([&] { p.run({tensor_of(F32, {}, {1})}); },
              ThrowsMessage<Error>(HasSubstr("the call needs 4000000 MB")));
}

TEST(Branches, FailOnlyWhenTaken) {
  Program p;
  const Array x = p.input(F32, {p.size()});
  const Array i = p.input(I64, {});
  const Array table = p.weight(vector_of(F32, {3, 1, 2}));
  const Arrays chosen = ops::branch(
      ops::less(i, 10),
      [&] {
        const Array one = gather(x, select_slices(x, 0, i, ops::Negative::Refused));
        return Arrays{ops::slice(x, 0, {2, x.size(0) - 2}) + one, ops::softmax(table, 0)};
      },
      [&] { return Arrays{ops::convert(ops::true_positions(x), F32), table}; });
  p.result(chosen[0]);
  p.result(chosen[1]);
  EXPECT_THAT(checked(p, {vector_of(F32, {5}), scalar(10)}), ElementsAre(0));
  EXPECT_THAT(checked(p, {vector_of(F32, {1, 2, 3, 4}), scalar(1)}), ElementsAre(5, 6));
  expect_refusal(p, {vector_of(F32, {1, 2, 3}), scalar(9)}, "index 9 is out of range");
  expect_refusal(p, {vector_of(F32, {1}), scalar(0)}, "exceeds");
}

TEST(Branches, KeepTheirValuesInside) {
  Program p;
  const Array x = p.input(F32, {});
  Array leaked;
  ops::branch(x, [&] { return Arrays{leaked = x + 1}; }, [&] { return Arrays{x}; });
  EXPECT_THAT([&] { return leaked * 2; }, ThrowsMessage<Error>(HasSubstr("outside the loop or branch")));
}

}  // namespace
}  // namespace tidemill::testing
