#include <algorithm>
#include <cmath>

#include "api/debug/subject.h"

namespace tidemill::debug {
namespace {

bool has_nan(const ValueRange& range) { return std::isnan(range.min); }

bool is_finite(const ValueRange& range) {
  return range.min > range.max || (std::isfinite(range.min) && std::isfinite(range.max));
}

/// Masks are also written with the lowest number of a type, which the least sum or cast turns into -inf.
bool holds_lowest_number(const ValueRange& range) {
  constexpr double kLowestF16 = -65504;
  constexpr double kNearLowestF32 = -3.38e38;
  return range.min == kLowestF16 || range.min <= kNearLowestF32;
}

bool is_mask(const NanFinding& finding) {
  const ValueRange& result = finding.result;
  if (std::isinf(result.max) && result.max > 0) return false;
  return result.max == 0 || std::ranges::any_of(finding.operands, holds_lowest_number);
}

bool is_at_fault(const NanFinding& finding, const Outline::Origins& origins) {
  if (has_nan(finding.result)) return std::ranges::none_of(finding.operands, has_nan);
  return !origins.has_infinite_constant && std::ranges::all_of(finding.operands, is_finite) &&
         !is_mask(finding);
}

/// `origins` has those of the outputs at its end.
std::vector<bool> reaching_outputs(std::span<const Outline::Origins> origins,
                                   std::span<const ValueRange> ranges) {
  std::vector<bool> reaches(ranges.size());
  for (std::size_t i = origins.size(); i-- > 0;) {
    if (i < ranges.size() && !reaches[i]) continue;
    for (const int operand : origins[i].operands) reaches[operand] = !is_finite(ranges[operand]);
  }
  return reaches;
}

}  // namespace

std::optional<NanFinding> find_nan(const Subject& subject) {
  const Outline outline(subject);
  // Otherwise an overflow would show or not, according to how ops happened to be fused.
  const Precision precision =
      subject.options.precision == Precision::Wide ? Precision::Wide : Precision::Exact;
  const std::vector<Reading> readings = subject.read_extremes(outline.values, precision);
  const std::vector<Outline::Origins> origins = outline.trace_origins(readings);
  std::vector<ValueRange> ranges;
  ranges.reserve(readings.size());
  for (const Reading& reading : readings) ranges.push_back(subject.range(outline.values, reading));
  const std::vector<bool> reaches = reaching_outputs(origins, ranges);
  std::optional<NanFinding> first;
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    if (is_finite(ranges[i])) continue;
    NanFinding finding{ranges[i], {}, reaches[i]};
    for (const int operand : origins[i].operands) finding.operands.push_back(ranges[operand]);
    if (!is_at_fault(finding, origins[i])) continue;
    if (finding.reaches_outputs) return finding;
    if (!first) first = finding;
  }
  return first;
}

}  // namespace tidemill::debug
