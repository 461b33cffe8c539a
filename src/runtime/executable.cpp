#include "runtime/executable.h"

#include "passes/pipeline.h"
#include "runtime/memory_plan.h"

namespace tidemill::runtime {

Executable::Executable(const ir::Graph& graph, const CompileOptions& options, const codegen::Target& target)
    : backend_(make_cpu_backend(passes::optimize(graph, options.precision), options, target)) {}

Executable::Statistics Executable::statistics(std::span<const std::int64_t> symbols) const {
  return {static_cast<int>(schedule().steps.size()), backend_->kernel_count(),
          plan_memory(schedule(), symbols).arena_bytes};
}

}  // namespace tidemill::runtime
