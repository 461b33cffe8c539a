#pragma once

#include <vector>

#include "expectation.h"
#include "iree_results.h"
#include "outputs.h"

namespace tidemill::cli {

/// The function that --function names, which may be left out if there is no choice.
Function open_function(const Options& options, Sources& sources);

/// A compiled function with its weights, its inputs and the places for its results: what `run` and `bench`
/// share. Whatever can be wrong with them is found before the time to compile is spent.
class Job {
 public:
  explicit Job(const Options& options);

  /// From opening the model to having its machine code, without the time spent on weights and inputs.
  double compile_seconds() const { return compile_seconds_; }

  const Function& function() const { return function_; }
  const std::vector<Tensor>& inputs() const { return inputs_; }
  const Sources& sources() const { return sources_; }
  const std::vector<std::filesystem::path>& output_paths() const { return outputs_.paths(); }

  std::vector<Tensor> call() const { return function_(inputs_); }
  std::vector<Tensor> call_showing_progress() const;

  /// Writes, describes and judges a call's results.
  Status deliver(const std::vector<Tensor>& results, bool summarize_all);

 private:
  Function load();
  std::vector<Tensor> bind();

  const Options& options_;
  double compile_seconds_ = 0;
  std::optional<int> sample_rate_;
  Sources sources_;
  // Each of these adds to `sources_`, which `outputs_` must see complete.
  Function function_;
  std::vector<Tensor> inputs_;
  Expectation expectation_;
  ExpectedOutputs expected_outputs_;
  Outputs outputs_;
};

}  // namespace tidemill::cli
