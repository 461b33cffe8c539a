// A vocabulary is large and a small model's step is short. So each pass over all the logits is one that the
// compiler vectorises, later passes skip most blocks by their peaks, and nothing large is stored or sorted.

#include "api/generation/sampler.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>

#include "ir/expr.h"

// Every version rounds alike.
#ifdef __x86_64__
#define TIDEMILL_WIDEST_VECTORS __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define TIDEMILL_WIDEST_VECTORS
#endif

namespace tidemill::generation {
namespace {

constexpr std::size_t kBlock = 128;
constexpr float kNoBound = -std::numeric_limits<float>::infinity();

std::span<const float> block_of(std::span<const float> logits, std::size_t block) {
  return logits.subspan(block * kBlock, std::min(kBlock, logits.size() - (block * kBlock)));
}

/// Turns a float's bits into an integer of the same order, and back.
std::int32_t flip_negative(std::int32_t bits) { return bits ^ ((bits >> 31) & 0x7FFFFFFF); }

TIDEMILL_WIDEST_VECTORS bool find_peaks(std::span<const float> logits, std::span<float> peaks) {
  int nans = 0;
  for (std::size_t block = 0; block < peaks.size(); ++block) {
    std::int32_t peak = std::numeric_limits<std::int32_t>::min();
    for (const float logit : block_of(logits, block)) {
      const std::int32_t order = flip_negative(std::bit_cast<std::int32_t>(logit));
      peak = order > peak ? order : peak;
      nans += std::isnan(logit);
    }
    peaks[block] = std::bit_cast<float>(flip_negative(peak));
  }
  return nans == 0;
}

/// The weight of a logit: 1 for the peak, and 0 for any that does not exceed the bound.
struct Weigher {
  float peak;
  float scale;
  float bound = kNoBound;

  /// A power of two, within 3e-7. The C library's is scalar, and differs between systems.
  float operator()(float logit) const {
    constexpr float kLowest = -100;
    constexpr float kRounder = 0x1.8p23F;
    const float exponent = (logit - peak) * scale;
    const float shifted = exponent + kRounder;
    const float x = (exponent - (shifted - kRounder)) * std::numbers::ln2_v<float>;
    float series = 1.F / 720;
    for (const float term : {1.F / 120, 1.F / 24, 1.F / 6, 1.F / 2, 1.F, 1.F}) series = (series * x) + term;
    const std::uint32_t bits =
        std::bit_cast<std::uint32_t>(series) + (std::bit_cast<std::uint32_t>(shifted) << 23);
    return std::bit_cast<float>(exponent > kLowest && logit > bound ? bits : 0);
  }
};

TIDEMILL_WIDEST_VECTORS double sum_weights(std::span<const float> logits, std::span<const float> peaks,
                                           Weigher weigh, std::span<float> sums) {
  double total = 0;
  for (std::size_t block = 0; block < peaks.size(); ++block) {
    sums[block] = 0;
    if (peaks[block] <= weigh.bound) continue;
    const std::span<const float> part = block_of(logits, block);
    std::array<float, kBlock> weights{};
    for (std::size_t i = 0; i < part.size(); ++i) weights[i] = weigh(part[i]);
#pragma GCC unroll 8
    for (std::size_t half = kBlock / 2; half > 0; half /= 2) {
      for (std::size_t i = 0; i < half; ++i) weights[i] += weights[i + half];
    }
    total += sums[block] = weights[0];
  }
  return total;
}

/// Where the running sum passes `target`, which keeps what is left. If rounding leaves the sum short, it is
/// the last that has any weight.
std::size_t position_past(std::span<const float> values, auto weigh, double& target) {
  std::size_t found = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const float weight = weigh(values[i]);
    if (weight > 0) found = i;
    if (target < weight) break;
    target -= weight;
  }
  return found;
}

}  // namespace

std::optional<std::int64_t> Sampler::choose(std::span<const float> logits, const Sampling& sampling,
                                            std::uint64_t seed) {
  if (!survey(logits)) return std::nullopt;
  const auto peak = std::ranges::max_element(peaks_);
  if (std::isinf(*peak)) return std::nullopt;
  if (sampling.temperature == 0)
    return std::ranges::find(logits.subspan((peak - peaks_.begin()) * kBlock), *peak) - logits.begin();
  if (sampling.top_k == 0 || sampling.top_k >= std::ssize(logits)) return draw(logits, sampling, seed);

  keep_best(logits, sampling.top_k);
  std::vector<float> kept(best_.size());
  std::ranges::transform(best_, kept.begin(), [&](std::int32_t position) { return logits[position]; });
  survey(kept);
  return best_[draw(kept, sampling, seed)];
}

bool Sampler::survey(std::span<const float> logits) {
  peaks_.resize((logits.size() + kBlock - 1) / kBlock);
  return find_peaks(logits, peaks_);
}

void Sampler::keep_best(std::span<const float> logits, int count) {
  // So many blocks reach this, and hence at least as many logits.
  float least = kNoBound;
  if (count <= std::ssize(peaks_)) {
    sums_ = peaks_;
    std::ranges::nth_element(sums_, sums_.end() - count);
    least = sums_.end()[-count];
  }
  best_.clear();
  for (std::size_t block = 0; block < peaks_.size(); ++block) {
    if (peaks_[block] < least) continue;
    for (const float& logit : block_of(logits, block)) {
      if (logit >= least) best_.push_back(static_cast<std::int32_t>(&logit - logits.data()));
    }
  }
  std::ranges::nth_element(best_, best_.begin() + (count - 1), {},
                           [&](std::int32_t position) { return std::pair(-logits[position], position); });
  best_.resize(count);
  std::ranges::sort(best_);
}

/// A token is within top_p if those that are likelier fall short of it. One that is not is drawn again, from
/// among those alone.
std::int64_t Sampler::draw(std::span<const float> logits, const Sampling& sampling, std::uint64_t seed) {
  Weigher weigh{*std::ranges::max_element(peaks_),
                static_cast<float>(std::clamp(std::numbers::log2e / sampling.temperature, 1e-30, 1e30))};
  sums_.resize(peaks_.size());
  const double total = sum_weights(logits, peaks_, weigh, sums_);
  for (double mass = total;; seed = ir::mix_hash(seed, 1)) {
    double target = static_cast<double>(seed >> 11) * 0x1p-53 * mass;
    const std::size_t block = position_past(sums_, std::identity(), target);
    const std::size_t position = (block * kBlock) + position_past(block_of(logits, block), weigh, target);
    if (sampling.top_p == 1) return static_cast<std::int64_t>(position);
    weigh.bound = logits[position];
    mass = sum_weights(logits, peaks_, weigh, sums_);
    if (mass == 0 || mass < sampling.top_p * total) return static_cast<std::int64_t>(position);
  }
}

}  // namespace tidemill::generation
