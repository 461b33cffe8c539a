#pragma once

#include "values.h"

namespace tidemill::cli {

/// What --weights names.
Weights read_weights(const Options& options, Sources& sources);

struct Inputs {
  std::vector<NamedTensor> tensors;
  /// That of --sample-rate, or else of the sound that was read.
  std::optional<int> sample_rate;
};

/// What --inputs or --input gives.
Inputs read_inputs(const Options& options, const Signature& signature, Sources& sources);

}  // namespace tidemill::cli
