#pragma once

#include <optional>
#include <span>
#include <vector>

#include "tidemill/generator.h"

namespace tidemill::generation {

/// Chooses among logits. It keeps only scratch memory between calls.
class Sampler {
 public:
  /// The position of the chosen one, for a `draw` from 0 to below 1. Nothing if any is NaN or the largest is
  /// infinite. The logits are overwritten.
  std::optional<std::int64_t> choose(std::span<float> logits, const Sampling& sampling, double draw);

 private:
  struct Candidate {
    float weight;
    std::int32_t position;
  };

  void keep_best(std::span<const float> values, int count);
  void keep_heaviest(std::span<const float> weights, double mass);
  std::int64_t draw_candidate(double mass, double draw);

  std::vector<Candidate> candidates_;
};

}  // namespace tidemill::generation
