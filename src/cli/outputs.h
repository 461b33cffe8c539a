#pragma once

#include <optional>
#include <span>
#include <vector>

#include "inputs.h"

namespace tidemill::cli {

/// Where --outputs or --output sends a call's outputs: its results, and then its overwritten inputs.
class Outputs {
 public:
  /// Makes sure, before the work, that the files can be written and are none of the sources.
  Outputs(const Options& options, const Signature& signature, const Sources& sources);

  /// No file appears until all are whole.
  void deliver(std::span<const NamedTensor> outputs);

 private:
  struct File {
    TensorWriter writer;
    /// Which output it holds, if not all.
    std::optional<std::size_t> output;
  };

  std::vector<File> files_;
  std::vector<std::size_t> printed_;
};

/// Warns of each output that holds NaN or infinity and, if asked, reports a summary of every one.
void describe_outputs(std::span<const NamedTensor> outputs, bool summarize_all, int threads);

}  // namespace tidemill::cli
