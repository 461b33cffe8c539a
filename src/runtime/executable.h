#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/backend.h"

namespace tidemill::runtime {

/// One function as machine code.
class Executable {
 public:
  /// Optimises, schedules and compiles. It needs no weights yet.
  Executable(const ir::Graph& graph, const CompileOptions& options,
             const codegen::Target& target = codegen::Target::host());

  /// `weights` follows Graph::weights, with the declared types and shapes. Those that no live node reads
  /// may be empty tensors.
  void set_weights(std::vector<Tensor> weights) { backend_->set_weights(std::move(weights)); }

  /// Returns the results, and updates overwritten inputs in place. Concurrent calls take turns.
  std::vector<Tensor> run(std::span<const Tensor> inputs, const Progress& progress = {},
                          const StepObserver& observe = {}) {
    return backend_->run(inputs, progress, observe);
  }
  double fallback_share(std::size_t step) const { return backend_->fallback_share(step); }
  /// The same, with results whose addresses are the GPU's. It may return before they are computed.
  std::vector<Tensor> run_on_gpu(std::span<const Tensor> inputs, const GpuCall& call) {
    return backend_->run_on_gpu(inputs, call);
  }

  /// After the passes.
  const ir::Graph& graph() const { return backend_->graph(); }
  const schedule::Schedule& schedule() const { return backend_->schedule(); }
  /// The LLVM IR of each function that a step uses.
  std::vector<std::string> sources(std::size_t step) const { return backend_->sources(step); }
  std::string assembly(const std::string& source, const std::string& name) const {
    return backend_->assembly(source, name);
  }

  struct Statistics {
    int steps;    ///< Kernel launches in a call.
    int kernels;  ///< Distinct compiled functions.

    std::size_t arena_bytes;
  };
  Statistics statistics(std::span<const std::int64_t> symbols) const;

 private:
  std::unique_ptr<Backend> backend_;
};

}  // namespace tidemill::runtime
