#pragma once

#include <memory>
#include <span>
#include <vector>

#include "codegen/cpu/target.h"
#include "ir/graph.h"
#include "schedule/schedule.h"
#include "tidemill/options.h"

namespace tidemill::runtime {

/// Told of each step as it ends, with the values that the symbols then have.
using StepObserver = std::function<void(std::size_t step, std::span<const std::int64_t> symbols)>;

/// One function as machine code.
class Executable {
 public:
  /// Optimises, schedules and compiles. It needs no weights yet.
  Executable(const ir::Graph& graph, const CompileOptions& options,
             const codegen::Target& target = codegen::Target::host());
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  ~Executable();

  /// `weights` follows Graph::weights, with the declared types and shapes. Those that no live node reads
  /// may be empty tensors.
  void set_weights(std::vector<Tensor> weights);

  /// Returns the results, and updates overwritten inputs in place. Concurrent calls take turns.
  std::vector<Tensor> run(std::span<const Tensor> inputs, const Progress& progress = {},
                          const StepObserver& observe = {});

  /// After the passes.
  const ir::Graph& graph() const;
  const schedule::Schedule& schedule() const;

  struct Statistics {
    int steps;    ///< Kernel launches in a call.
    int kernels;  ///< Distinct compiled functions.

    std::size_t arena_bytes;
  };
  Statistics statistics(std::span<const std::int64_t> symbols) const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace tidemill::runtime
