#pragma once

#include <optional>
#include <span>
#include <vector>

#include "tidemill/generator.h"

namespace tidemill::generation {

/// Chooses among logits. It keeps only scratch memory between calls.
class Sampler {
 public:
  /// The position of the chosen one, which `seed` determines. Nothing if any is NaN or the largest is
  /// infinite.
  std::optional<std::int64_t> choose(std::span<const float> logits, const Sampling& sampling,
                                     std::uint64_t seed);

 private:
  /// Sets `peaks_`, and returns whether there is no NaN.
  bool survey(std::span<const float> logits);
  /// Sets `best_`, in the order of the logits.
  void keep_best(std::span<const float> logits, int count);
  std::int64_t draw(std::span<const float> logits, const Sampling& sampling, std::uint64_t seed);

  /// By block of logits: the largest, and the sum of their weights.
  std::vector<float> peaks_;
  std::vector<float> sums_;
  std::vector<std::int32_t> best_;
};

}  // namespace tidemill::generation
