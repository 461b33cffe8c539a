#include <algorithm>
#include <cmath>
#include <numeric>

#include "api/debug/subject.h"
#include "tidemill/statistics.h"

namespace tidemill::debug {
namespace {

constexpr std::int64_t kSamples = 4096;

/// Elements from all over `x`, since every value whole would not fit in memory.
ir::Value sample(const Subject& subject, ir::Graph& graph, ir::Value x) {
  const auto count = static_cast<std::int64_t>(subject.elements(x));
  if (count > kSamples && graph.last_bound(ir::element_count(x->shape)) == ir::kAtEntry) {
    // A step that shared a factor with a size would pass over whole rows or columns.
    std::int64_t step = count / kSamples;
    while (std::gcd(step, count) != 1) ++step;
    const ir::Expr offset = ir::Expr::axis(0, kSamples) * step % ir::element_count(x->shape);
    x = graph.reindex(x, {kSamples}, ir::unflatten(offset, x->shape));
  }
  return is_narrow_float(x->dtype) ? graph.cast(x, DType::F32) : x;
}

double relative_error(const Tensor& got, const Tensor& expected) {
  if (got.shape() != expected.shape()) return HUGE_VAL;
  const Difference difference = tidemill::compare(got, expected, 1);
  return difference.mismatches == 0 ? 0 : std::sqrt(difference.noise / difference.signal);
}

/// The distance between neighbouring numbers, relative to them.
double spacing_of(DType dtype) {
  if (is_narrow_float(dtype)) return std::ldexp(1.0, -format_of(dtype).mantissa_bits);
  return dtype == DType::F32 ? 0x1p-23 : 0x1p-52;
}

}  // namespace

Comparison compare(const Subject& subject, std::optional<Precision> against) {
  const Outline outline(subject);
  std::vector<ir::NamedValue> values = outline.values;
  values.insert(values.end(), outline.outputs.begin(), outline.outputs.end());
  const Probe probe = [&](ir::Graph& graph, ir::Value x) { return std::vector{sample(subject, graph, x)}; };
  const std::vector<Tensor> got = subject.read(values, probe, subject.options.precision);
  const std::vector<Tensor> expected = subject.read(values, probe, against);
  std::vector<double> errors(values.size());
  std::ranges::transform(got, expected, errors.begin(), relative_error);

  const auto deviation = [&](std::size_t i, const Outline::Origins& origins) {
    Deviation found{subject.describe(values[i]), errors[i], 0};
    for (const int operand : origins.operands)
      found.operand_error = std::max(found.operand_error, errors[operand]);
    return found;
  };
  constexpr double kJump = 8;
  Comparison comparison;
  for (std::size_t i = 0; i < outline.values.size(); ++i) {
    const Deviation found = deviation(i, outline.origins[i]);
    if (found.error > kJump * std::max(found.operand_error, spacing_of(values[i].value->dtype)))
      comparison.jumps.push_back(found);
  }
  for (std::size_t i = 0; i < outline.outputs.size(); ++i)
    comparison.outputs.push_back(deviation(outline.values.size() + i, outline.output_origins[i]));
  return comparison;
}

}  // namespace tidemill::debug
