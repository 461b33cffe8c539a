#pragma once

#include <span>
#include <vector>

#include "inputs.h"

namespace tidemill::cli {

/// --min-snr, or else a default for the least precise type that the function computes with.
double required_snr_db(const Options& options, const Signature& signature);

/// What --expect names, if anything.
class Expectation {
 public:
  Expectation(const Options& options, const Signature& signature, Sources& sources);

  /// Prints a line for each expected output, and says whether all are close enough.
  bool is_met_by(std::span<const NamedTensor> outputs) const;

 private:
  bool judge(const NamedTensor& output, const Tensor& expected) const;

  const Options& options_;
  double min_snr_db_;
  std::vector<NamedTensor> expected_;
};

}  // namespace tidemill::cli
