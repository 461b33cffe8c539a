#pragma once

#include <span>

#include "values.h"

namespace tidemill::cli {

/// As in `2x2xi32=[1 2][3 4]`, with at most `limit` elements.
std::string iree_text(const Tensor& tensor, std::int64_t limit);

/// What --expected_output gives, judged as iree-run-module judges it.
class ExpectedOutputs {
 public:
  ExpectedOutputs(const Options& options, const Signature& signature, Sources& sources);

  /// Prints the verdict, if anything was expected.
  bool are_met_by(std::span<const NamedTensor> outputs) const;

 private:
  std::optional<std::string> find_fault(const Tensor& got, const Tensor& expected) const;

  const Options& options_;
  std::vector<NamedTensor> expected_;
};

}  // namespace tidemill::cli
