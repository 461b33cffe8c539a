#pragma once

#include <memory>
#include <span>
#include <vector>

#include "codegen/cpu/multiply_routines.h"
#include "runtime/cpu/code_library.h"
#include "runtime/cpu/partition.h"
#include "runtime/reused_memory.h"
#include "schedule/schedule.h"

namespace tidemill::runtime {

class KeptWeights;

/// One thread's working memory.
struct alignas(64) Scratch {
  GrowingBlock fetched, transposed, rows;
  GrowingBlock left, right, sums, errors, failed;
  GrowingBlock values, scores, weights, mask, softmax, redo, few_rows;
};

/// What a step needs from the call that it is part of.
struct Call {
  std::int64_t size(const ir::Expr& expr) const { return expr.evaluate(symbols); }

  std::span<void* const> buffers;
  std::span<const std::int64_t> symbols;
  ThreadPool& pool;
  /// By worker.
  std::span<Scratch> scratch;
  GrowingBlock& shared;
};

/// A kernel's code, with the addresses of its buffers.
template <class Pointer>
class BoundKernel {
 public:
  BoundKernel(const schedule::Kernel& kernel, Code<Pointer> code)
      : kernel_(&kernel), code_(code), addresses_(kernel.buffers.size()) {}

  void bind(const Call& call) {
    for (std::size_t slot = 0; slot < addresses_.size(); ++slot)
      addresses_[slot] = call.buffers[kernel_->buffers[slot]];
    symbols_ = call.symbols.data();
  }

  template <class... More>
  void operator()(const codegen::Region& region, More... more) const {
    code_(addresses_.data(), symbols_, &region, more...);
  }

  void* address(int slot) const { return addresses_[slot]; }

 private:
  const schedule::Kernel* kernel_;
  Code<Pointer> code_;
  std::vector<void*> addresses_;
  const std::int64_t* symbols_ = nullptr;
};

class BoundNest {
 public:
  BoundNest(const schedule::Kernel& kernel, CodeLibrary& library)
      : kernel_(kernel, library.nest(kernel.nest)), strided_(schedule::as_strided(kernel.nest)) {}

  void bind(const Call& call) {
    kernel_.bind(call);
    if (!strided_) return;
    first_ = {static_cast<float*>(kernel_.address(strided_->slot)) + call.size(strided_->start),
              call.size(strided_->row_stride)};
    batch_stride_ = call.size(strided_->batch_stride);
  }

  void operator()(const codegen::Region& region) const { kernel_(region); }

  /// Whether the nest only moves an f32 matrix, which can then be used where it lies.
  bool is_plain() const { return strided_.has_value(); }
  codegen::Rows in_place(std::int64_t batch) const { return first_.from(0, batch * batch_stride_); }

 private:
  BoundKernel<codegen::NestFunction> kernel_;
  std::optional<schedule::Strided> strided_;
  codegen::Rows first_;
  std::int64_t batch_stride_ = 0;
};

/// Calls `body(task, worker)` for each block. Where they are tiny shares of `work`, a task takes several.
template <class Body>
void run_blocks(ThreadPool& pool, const Grid& grid, double work, const Body& body) {
  const auto worthwhile = static_cast<std::int64_t>(std::min(work / least_work, 1e9));
  const Cut runs{grid.tasks(), 1, std::clamp<std::int64_t>(worthwhile, 1, grid.tasks())};
  pool.run(runs.parts, [&](std::int64_t run, int worker) {
    const Span tasks = runs.part(run);
    for (std::int64_t task = tasks.begin; task < tasks.end; ++task) body(task, worker);
  });
}

/// Runs one step of a schedule on the processor's cores.
class Runner {
 public:
  virtual ~Runner() = default;
  virtual void run(const Call& call) = 0;

  /// How much of its last run the int16 guard sent to f32.
  virtual double fallback_share() const { return 0; }

  /// Asks for the packed weights that it would keep, and returns whether there are any.
  virtual bool request_weights(KeptWeights& /*kept*/) { return false; }
  /// The packed weights that this worker will probably read first, to judge by the last call.
  virtual std::span<const float> first_weights(const ThreadPool& /*pool*/, int /*worker*/) const {
    return {};
  }

  /// The next one that keeps packed weights, or null.
  const Runner* next_with_weights = nullptr;
};

/// The steps must outlive their runners.
std::unique_ptr<Runner> make_runner(const schedule::LoopStep& step, CodeLibrary& library);
std::unique_ptr<Runner> make_runner(const schedule::ProductStep& step, CodeLibrary& library);
std::unique_ptr<Runner> make_runner(const schedule::AttentionStep& step, CodeLibrary& library);
std::unique_ptr<Runner> make_runner(const schedule::RowStep& step, CodeLibrary& library);
/// Null: the executable takes these steps itself.
inline std::unique_ptr<Runner> make_runner(const schedule::ControlStep&, CodeLibrary&) { return nullptr; }

}  // namespace tidemill::runtime
