#include "kernels/harness.h"

#include <cmath>
#include <cstring>
#include <random>

#include "reference/evaluate.h"

namespace tidemill::testing {
namespace {

/// A copy that lies against an unreadable page, so that going past that end crashes the test.
Tensor fenced_copy(const Tensor& tensor, GuardPages side) {
  const Tensor copy(tensor.dtype(), tensor.shape(), allocate_guarded(tensor.bytes(), 1, side));
  std::memcpy(copy.data(), tensor.data(), tensor.bytes());
  return copy;
}

/// A tensor that is given twice stays one tensor.
std::vector<Tensor> fenced_copies(const std::vector<Tensor>& tensors, GuardPages side) {
  std::vector<Tensor> copies;
  for (const Tensor& tensor : tensors) {
    const auto is_same = [&](const Tensor& other) {
      return other.data() == tensor.data() && other.shape() == tensor.shape();
    };
    const auto first = std::ranges::find_if(tensors, is_same) - tensors.begin();
    copies.push_back(first < std::ssize(copies) ? copies[first] : fenced_copy(tensor, side));
  }
  return copies;
}

}  // namespace

double unit_roundoff(DType dtype) {
  if (!is_float(dtype)) return 0;
  return std::ldexp(1.0, dtype == DType::F64   ? -53
                         : dtype == DType::F32 ? -24
                                               : -1 - format_of(dtype).mantissa_bits);
}

Tensor random_tensor(DType dtype, const Sizes& shape, int seed, double limit) {
  Tensor tensor(dtype, shape);
  std::mt19937 random(seed);
  std::normal_distribution<double> normal(0, limit);
  const auto bound = static_cast<std::int64_t>(limit);
  std::uniform_int_distribution<std::int64_t> uniform(is_signed_integer(dtype) ? -bound : 0, bound);
  for (std::int64_t i = 0; i < tensor.size(); ++i)
    tensor.set(i, is_float(dtype) ? normal(random) : static_cast<double>(uniform(random)));
  return tensor;
}

Tensor tensor_of(DType dtype, const Sizes& shape, const std::vector<double>& values) {
  Tensor tensor(dtype, shape);
  for (std::int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, values[i % values.size()]);
  return tensor;
}

::testing::AssertionResult matches(const Tensor& got, const Tensor& wanted, double tolerance) {
  if (got.type_string() != wanted.type_string()) {
    return ::testing::AssertionFailure()
           << "got " << got.type_string() << ", wanted " << wanted.type_string();
  }
  if (std::memcmp(got.data(), wanted.data(), got.bytes()) == 0) return ::testing::AssertionSuccess();
  if (!is_float(got.dtype()))
    return ::testing::AssertionFailure() << "the integers of " << got.type_string() << " differ";
  const std::int64_t count = wanted.size();
  double squares = 0;
  for (std::int64_t i = 0; i < count; ++i)
    squares += std::isfinite(wanted.get(i)) ? std::pow(wanted.get(i), 2) : 0;
  const double typical = std::sqrt(squares / static_cast<double>(count));
  for (std::int64_t i = 0; i < count; ++i) {
    const double x = got.get(i);
    const double y = wanted.get(i);
    const bool close = std::isnan(y)    ? std::isnan(x)
                       : tolerance == 0 ? x == y && std::signbit(x) == std::signbit(y)
                       : std::isinf(y)  ? x == y
                                        : std::abs(x - y) <= tolerance * std::max(std::abs(y), typical);
    if (!close)
      return ::testing::AssertionFailure()
             << got.type_string() << " element " << i << ": got " << x << ", wanted " << y;
  }
  return ::testing::AssertionSuccess();
}

const std::vector<Target>& targets() {
  constexpr auto kEmulated = Target::PairDot::Emulated;
  const Target& host = Target::host();
  static const std::vector<Target> all{
      host,
      {host.cpu, host.features, 16, 4, kEmulated, kEmulated, true, true, false, true},
      {host.cpu, host.features, 4, 4}};
  return all;
}

std::optional<int> gpu_under_test() {
  const char* number = std::getenv("TIDEMILL_TEST_GPU");
  return number ? std::optional(std::stoi(number)) : std::nullopt;
}

ir::Expr Program::size() {
  return graph.add_symbol({"s" + std::to_string(graph.symbols.size()), {0, 1 << 24}, 1});
}

Array Program::input(DType dtype, ir::Shape shape) {
  return {graph, graph.add_input("arg" + std::to_string(graph.inputs.size()), dtype, std::move(shape))};
}

Array Program::weight(const Tensor& values) {
  weights_.push_back(fenced_copy(values, guard));
  return {graph, graph.add_weight({.dtype = values.dtype(), .shape = values.shape()})};
}

void Program::result(Array x) {
  graph.add_result("result" + std::to_string(graph.results.size()), x.value());
}

runtime::Executable& Program::executable() {
  if (!executable_) {
    executable_ = std::make_unique<runtime::Executable>(graph, options_, target_);
    executable_->set_weights(weights_);
  }
  return *executable_;
}

std::vector<Tensor> Program::run(const std::vector<Tensor>& inputs) {
  const auto restore = [outer = guard_pages()](Program*) { set_guard_pages(outer); };
  const std::unique_ptr<Program, decltype(restore)> guarded(this, restore);
  set_guard_pages(guard);
  return executable().run(inputs);
}

std::vector<Tensor> Program::reference(const std::vector<Tensor>& inputs) const {
  return reference::evaluate(graph, inputs, weights_);
}

runtime::Executable::Statistics Program::statistics(const Sizes& symbols) {
  return executable().statistics(symbols);
}

::testing::AssertionResult Program::agrees(const std::vector<Tensor>& inputs, double tolerance) {
  const std::vector<Tensor> ours = fenced_copies(inputs, guard);
  const std::vector<Tensor> theirs = fenced_copies(inputs, guard);
  std::vector<Tensor> got = run(ours);
  std::vector<Tensor> wanted = reference(theirs);
  got.insert(got.end(), ours.begin(), ours.end());
  wanted.insert(wanted.end(), theirs.begin(), theirs.end());
  for (std::size_t i = 0; i < got.size(); ++i) {
    auto result = matches(got[i], wanted[i], tolerance);
    if (result) continue;
    result << " in output " << i << ", for inputs";
    for (const Tensor& input : inputs) result << ' ' << input.type_string();
    return result;
  }
  return ::testing::AssertionSuccess();
}

}  // namespace tidemill::testing
