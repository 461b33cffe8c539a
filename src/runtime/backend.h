#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "codegen/cpu/target.h"
#include "ir/graph.h"
#include "runtime/memory_plan.h"
#include "runtime/reused_memory.h"
#include "schedule/schedule.h"
#include "tidemill/options.h"

namespace tidemill::runtime {

/// Told of each step as it ends, with the values that the symbols then have.
using StepObserver = std::function<void(std::size_t step, std::span<const std::int64_t> symbols)>;

/// A call whose results stay in the GPU's memory.
struct GpuCall {
  /// By input: whether its address is one of the GPU's.
  std::vector<bool> on_gpu;
  /// The CUstream that the call is ordered with.
  void* stream = nullptr;
};

/// A schedule as one device's code. Executable describes the methods.
class Backend {
 public:
  /// `graph` has been through the passes. `separate` allocates what is a block of its own, and `working` what
  /// grows and is used again.
  Backend(ir::Graph graph, Precision precision, Allocator separate, Allocator working)
      : graph_(std::move(graph)),
        schedule_(schedule::make_schedule(graph_, precision)),
        arena_(working),
        allocate_(separate),
        late_blocks_(schedule_.late_blocks, GrowingBlock(working)) {}
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  const ir::Graph& graph() const { return graph_; }
  const schedule::Schedule& schedule() const { return schedule_; }

  virtual void set_weights(std::vector<Tensor> weights) = 0;
  virtual std::vector<Tensor> run(std::span<const Tensor> inputs, const Progress& progress,
                                  const StepObserver& observe) = 0;
  virtual std::vector<Tensor> run_on_gpu(std::span<const Tensor> inputs, const GpuCall& call);
  /// How much of the step's last run the int16 guard sent to f32.
  virtual double fallback_share(std::size_t /*step*/) const { return 0; }
  virtual int kernel_count() const = 0;
  virtual std::vector<std::string> sources(std::size_t step) const = 0;
  virtual std::string assembly(const std::string& source, const std::string& name) const = 0;

 protected:
  template <class Body>
  void for_buffers(schedule::Buffer::Kind kind, const Body& body) const {
    for (std::size_t id = 0; id < schedule_.buffers.size(); ++id) {
      if (schedule_.buffers[id].kind == kind) body(id, schedule_.buffers[id]);
    }
  }

  /// The results whose sizes are known at entry, or else the others.
  template <class Body>
  void for_results(bool late, const Body& body) const {
    for_buffers(schedule::Buffer::Kind::Result, [&](std::size_t id, const schedule::Buffer& buffer) {
      if (late != (graph_.last_bound(buffer.bytes) == ir::kAtEntry)) body(id, buffer);
    });
  }

  /// Those of a refused call's Undos that apply, in order.
  template <class Body>
  void for_undos(const Body& body) const {
    for (std::size_t i = schedule_.undos.size(); i-- > 0;) {
      if (schedule_.undos[i].saved_at < reached_) body(i);
    }
  }

  /// Under guard pages each is a block of its own, and otherwise a part of the arena.
  void place_temporaries(const MemoryPlan& plan);
  /// Notes that the call has come to the step, and finds room for what it writes.
  void reach(std::size_t step, std::span<const std::int64_t> symbols);
  bool must_run(std::size_t step) const { return !(schedule_.steps[step].once && has_run_[step]); }
  /// Takes `memory` for the results whose sizes are known at entry, or else for the others.
  void bind_results(std::span<ResultMemory> pools, std::span<std::shared_ptr<void>> memory,
                    std::span<const std::int64_t> symbols, bool late);
  std::vector<Tensor> results_in(std::span<std::shared_ptr<void>> memory,
                                 std::span<const std::int64_t> symbols) const;
  /// What a call's arena and results take, as far as is known at entry.
  double planned_bytes(const MemoryPlan& plan) const;
  /// The tensor of a Weight buffer.
  const Tensor& weight_of(const schedule::Buffer& buffer) const;
  bool is_overwritten(int input) const;
  /// Whether an input shares memory with another that is overwritten, and so needs a private copy.
  bool is_clobbered(std::span<const Tensor> inputs, int input) const;
  /// From a loop's Begin or End, to the start of its body or to what follows it.
  std::size_t next_trip(std::size_t step, bool continues, std::span<std::int64_t> symbols) const;

  const ir::Graph graph_;
  const schedule::Schedule schedule_;

  std::mutex mutex_;
  std::vector<Tensor> weights_;
  /// By step: whether it has run with these weights.
  std::vector<bool> has_run_;
  /// By buffer.
  std::vector<void*> addresses_ = std::vector<void*>(schedule_.buffers.size());
  GrowingBlock arena_;
  /// The step that the present call has come to.
  std::size_t reached_ = 0;

 private:
  Allocator allocate_;
  std::vector<std::shared_ptr<void>> guarded_;
  std::vector<GrowingBlock> late_blocks_;
};

std::unique_ptr<Backend> make_cpu_backend(ir::Graph graph, const CompileOptions& options,
                                          const codegen::Target& target);
/// An Error says why the GPU cannot be used.
std::unique_ptr<Backend> make_cuda_backend(const ir::Graph& graph, const CompileOptions& options);

}  // namespace tidemill::runtime
