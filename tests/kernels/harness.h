#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <limits>
#include <memory>
#include <vector>

#include "ops/arithmetic.h"
#include "ops/views.h"
#include "runtime/executable.h"
#include "schedule/schedule.h"
#include "support/guard_pages.h"

namespace tidemill::testing {

using codegen::Target;
using ops::Array;
using Sizes = std::vector<std::int64_t>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// Half the distance from 1 to the next number: the largest relative error of one rounding.
double unit_roundoff(DType dtype);

/// Normal floats, or integers from -limit to limit. The same arguments and seed give the same values.
Tensor random_tensor(DType dtype, const Sizes& shape, int seed = 0, double limit = 1);
Tensor tensor_of(DType dtype, const Sizes& shape, const std::vector<double>& values);

/// Each element is within `tolerance` of its own size or of the root mean square, whichever is larger. NaN
/// and infinities must match, and with no tolerance so must the sign of zero.
::testing::AssertionResult matches(const Tensor& got, const Tensor& wanted, double tolerance);

/// This processor, then the table of an AVX-512 processor with both dot instructions, then that of NEON.
const std::vector<Target>& targets();

/// The GPU that TIDEMILL_TEST_GPU numbers. If there is one, every Program runs on it.
std::optional<int> gpu_under_test();

/// A graph under test. It is compiled at its first run, once for all sizes.
class Program {
 public:
  explicit Program(Target target = Target::host(), Precision precision = Precision::Default, int threads = 0)
      : Program(std::move(target), {precision, threads, false, gpu_under_test()}) {}
  Program(Target target, CompileOptions options) : target_(std::move(target)), options_(options) {}

  ir::Expr size();
  Array input(DType dtype, ir::Shape shape);
  Array weight(const Tensor& values);
  void result(Array x);

  std::vector<Tensor> run(const std::vector<Tensor>& inputs);
  std::vector<Tensor> reference(const std::vector<Tensor>& inputs) const;
  /// Compares the results, and the inputs afterwards, with the reference evaluator's.
  ::testing::AssertionResult agrees(const std::vector<Tensor>& inputs, double tolerance);
  runtime::Executable::Statistics statistics(const Sizes& symbols = {});
  runtime::Executable& executable();

  double fallback_share(std::size_t step) { return executable().fallback_share(step); }

  ir::Graph graph{"test.mlir"};
  /// For the results, temporaries and scratch memory of a run. Inputs and weights always have a guard page.
  GuardPages guard = guard_pages();

 private:
  Target target_;
  CompileOptions options_;
  std::vector<Tensor> weights_;
  std::unique_ptr<runtime::Executable> executable_;
};

/// A test that runs for each of targets().
class OnEachTarget : public ::testing::TestWithParam<int> {
 protected:
  static const Target& target() { return targets()[GetParam()]; }
};

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name.
#define ON_EACH_TARGET(suite) \
  using suite = OnEachTarget; \
  INSTANTIATE_TEST_SUITE_P(Targets, suite, ::testing::Range(0, 3))
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace tidemill::testing
