// A vocabulary is large and a small model's step is short, so every pass over all the logits is one that the
// compiler vectorises, and only the likely tokens are sorted.

#include "api/generation/sampler.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

namespace tidemill::generation {
namespace {

constexpr std::size_t kBlock = 64;

constexpr auto kIsBetter = [](const auto& a, const auto& b) {
  return a.weight > b.weight || (a.weight == b.weight && a.position < b.position);
};

/// Calls `visit` with the position of each value that reaches `least`, which it may raise as it goes.
void for_each_reaching(std::span<const float> values, const float& least, auto visit) {
  for (std::size_t start = 0; start < values.size(); start += kBlock) {
    const std::size_t end = std::min(start + kBlock, values.size());
    const float bound = least;
    int reaching = 0;
    for (std::size_t i = start; i < end; ++i) reaching += !(values[i] < bound);
    if (reaching == 0) continue;
    for (std::size_t i = start; i < end; ++i) {
      if (!(values[i] < least)) visit(static_cast<std::int32_t>(i));
    }
  }
}

/// The first of the largest, unless there is a NaN.
std::optional<std::int32_t> position_of_largest(std::span<const float> values) {
  float least = -std::numeric_limits<float>::infinity();
  std::int32_t best = 0;
  bool has_nan = false;
  for_each_reaching(values, least, [&](std::int32_t i) {
    has_nan |= std::isnan(values[i]);
    if (values[i] > least) least = values[best = i];
  });
  return has_nan ? std::nullopt : std::optional(best);
}

/// 2 to a power of at most 0, within 3e-7 of it. The C library's is scalar, and differs between systems.
float power_of_two(float exponent) {
  constexpr float kLowest = -100;
  constexpr float kRounder = 0x1.8p23F;
  const float clamped = exponent < kLowest ? kLowest : exponent;
  const float shifted = clamped + kRounder;
  const float x = (clamped - (shifted - kRounder)) * std::numbers::ln2_v<float>;
  const float series =
      1 +
      (x * (1 + (x * ((1.F / 2) +
                      (x * ((1.F / 6) + (x * ((1.F / 24) + (x * ((1.F / 120) + (x * (1.F / 720))))))))))));
  const std::uint32_t bits =
      std::bit_cast<std::uint32_t>(series) + (std::bit_cast<std::uint32_t>(shifted) << 23);
  return std::bit_cast<float>(exponent < kLowest ? 0 : bits);
}

double sum_of_block(std::span<const float> weights, std::size_t start) {
  constexpr std::size_t kLanes = 8;
  const auto block = weights.subspan(start, std::min(kBlock, weights.size() - start));
  float lanes[kLanes] = {};
  if (block.size() == kBlock) {
    for (std::size_t i = 0; i < kBlock; i += kLanes) {
      for (std::size_t lane = 0; lane < kLanes; ++lane) lanes[lane] += block[i + lane];
    }
  } else {
    for (const float weight : block) lanes[0] += weight;
  }
  return ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) + ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]));
}

double sum_of(std::span<const float> weights) {
  double sum = 0;
  for (std::size_t start = 0; start < weights.size(); start += kBlock) sum += sum_of_block(weights, start);
  return sum;
}

/// Where the running sum passes `target`. Rounding may leave it short, and then there is no such place.
std::optional<std::int64_t> position_past(std::span<const float> weights, double target) {
  std::size_t i = 0;
  for (double sum = 0; i < weights.size() && (sum = sum_of_block(weights, i)) <= target; i += kBlock)
    target -= sum;
  for (; i < weights.size(); ++i) {
    target -= weights[i];
    if (target < 0) return i;
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::int64_t> Sampler::choose(std::span<float> logits, const Sampling& sampling, double draw) {
  const std::optional<std::int32_t> best = position_of_largest(logits);
  if (!best || std::isinf(logits[*best])) return std::nullopt;
  if (sampling.temperature == 0) return best;

  const float peak = logits[*best];
  const auto scale = static_cast<float>(std::clamp(std::numbers::log2e / sampling.temperature, 1e-30, 1e30));
  const auto weight_of = [&](float logit) { return power_of_two((logit - peak) * scale); };
  if (sampling.top_k > 0 && sampling.top_k < std::ssize(logits)) {
    keep_best(logits, sampling.top_k);
    double total = 0;
    for (Candidate& candidate : candidates_) total += candidate.weight = weight_of(candidate.weight);
    return draw_candidate(sampling.top_p * total, draw);
  }
  std::ranges::transform(logits, logits.begin(), weight_of);
  const double total = sum_of(logits);
  if (sampling.top_p == 1) return position_past(logits, draw * total).value_or(*best);
  keep_heaviest(logits, sampling.top_p * total);
  return draw_candidate(sampling.top_p * total, draw);
}

void Sampler::keep_best(std::span<const float> values, int count) {
  candidates_.clear();
  float least = std::numeric_limits<float>::lowest();
  for_each_reaching(values, least, [&](std::int32_t i) {
    candidates_.push_back({values[i], i});
    std::ranges::push_heap(candidates_, kIsBetter);
    if (std::ssize(candidates_) <= count) return;
    std::ranges::pop_heap(candidates_, kIsBetter);
    candidates_.pop_back();
    least = candidates_.front().weight;
  });
}

/// Lowers a bound until the weights that reach it make up `mass`. The largest weight is 1.
void Sampler::keep_heaviest(std::span<const float> weights, double mass) {
  constexpr int kNegligible = -60;
  candidates_.clear();
  double kept = 0;
  for (int exponent = -8; (candidates_.empty() || kept < mass) && exponent > kNegligible; exponent -= 4) {
    candidates_.clear();
    kept = 0;
    for_each_reaching(weights, std::ldexp(1.F, exponent), [&](std::int32_t i) {
      candidates_.push_back({weights[i], i});
      kept += weights[i];
    });
  }
}

/// Draws among the fewest of the best candidates that make up `mass`.
std::int64_t Sampler::draw_candidate(double mass, double draw) {
  std::ranges::sort(candidates_, kIsBetter);
  std::size_t count = 0;
  double kept = 0;
  do {
    kept += candidates_[count++].weight;
  } while (count < candidates_.size() && kept < mass);
  double target = draw * kept;
  for (const Candidate& candidate : std::span(candidates_).first(count)) {
    target -= candidate.weight;
    if (target < 0) return candidate.position;
  }
  return candidates_.front().position;
}

}  // namespace tidemill::generation
