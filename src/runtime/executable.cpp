#include "runtime/executable.h"

#include "passes/pipeline.h"
#include "runtime/memory_plan.h"

namespace tidemill::runtime {

Executable::Executable(const ir::Graph& graph, const CompileOptions& options, const codegen::Target& target) {
  ir::Graph optimized = passes::optimize(graph, options.precision);
  backend_ = options.gpu ? make_cuda_backend(optimized, options)
                         : make_cpu_backend(std::move(optimized), options, target);
}

Executable::Statistics Executable::statistics(std::span<const std::int64_t> symbols) const {
  return {static_cast<int>(schedule().steps.size()), backend_->kernel_count(),
          plan_memory(schedule(), symbols).arena_bytes};
}

}  // namespace tidemill::runtime
