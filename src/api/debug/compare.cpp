#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "api/debug/subject.h"
#include "tidemill/statistics.h"

namespace tidemill::debug {
namespace {

constexpr std::int64_t kSamples = 4096;
constexpr std::int64_t kSamplesPerTrip = 256;

/// Elements from all over `x`, since every value whole would not fit in memory.
ir::Value sample(const Subject& subject, ir::Graph& graph, ir::Value x) {
  const auto count = static_cast<std::int64_t>(subject.elements(x));
  const bool is_in_loop = graph.scope() != ir::kAtEntry;
  const std::int64_t samples = is_in_loop ? kSamplesPerTrip : kSamples;
  const ir::Expr size = ir::element_count(x->shape);
  const ir::Expr position = ir::Expr::axis(0, samples);
  if (graph.last_bound(size) != ir::kAtEntry) {
    // A log's entries have one size.
    if (is_in_loop)
      x = graph.reindex_padded(graph.reshape(x, {size}), {samples}, {position}, std::int64_t{0});
  } else if (count > samples) {
    // A step that shared a factor with a size would pass over whole rows or columns.
    std::int64_t step = count / samples;
    while (std::gcd(step, count) != 1) ++step;
    x = graph.reindex(x, {samples}, ir::unflatten(position * step % size, x->shape));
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
  std::vector<Reading> got = subject.read(values, probe, subject.options.precision);
  std::map<std::pair<int, std::vector<std::int64_t>>, Tensor> expected;
  for (const Reading& reading : subject.read(values, probe, against))
    expected[{reading.value, reading.trips}] = reading.probes[0];
  // Where only one run makes a trip or takes a branch, the error shows in what comes out of it.
  std::erase_if(got,
                [&](const Reading& reading) { return !expected.contains({reading.value, reading.trips}); });
  const std::size_t inner = got.size() - outline.outputs.size();
  const std::vector<Outline::Origins> origins = outline.trace_origins(std::span(got).first(inner));

  constexpr double kJump = 8;
  Comparison comparison;
  std::vector<double> errors;
  std::vector<bool> has_jumped(values.size());
  for (const Reading& reading : got) {
    const ir::NamedValue& named = values[reading.value];
    Deviation found{subject.describe(named, reading.trips),
                    relative_error(reading.probes[0], expected[{reading.value, reading.trips}]), 0};
    for (const int operand : origins[errors.size()].operands)
      found.operand_error = std::max(found.operand_error, errors[operand]);
    errors.push_back(found.error);
    if (errors.size() > inner) {
      comparison.outputs.push_back(found);
    } else if (!has_jumped[reading.value] &&
               found.error > kJump * std::max(found.operand_error, spacing_of(named.value->dtype))) {
      has_jumped[reading.value] = true;
      comparison.jumps.push_back(found);
    }
  }
  return comparison;
}

}  // namespace tidemill::debug
