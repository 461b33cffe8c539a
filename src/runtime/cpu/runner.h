#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/cpu/code_library.h"
#include "runtime/reused_memory.h"
#include "schedule/schedule.h"

namespace tidemill::runtime {

/// One thread's working memory.
struct alignas(64) Scratch {
  GrowingBlock fetched, transposed, rows;
  GrowingBlock left, right, sums, errors, failed;
  GrowingBlock values, scores, weights, mask, softmax, redo;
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
  /// Whether products may keep packed copies of their weights.
  bool repacks;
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

 private:
  const schedule::Kernel* kernel_;
  Code<Pointer> code_;
  std::vector<void*> addresses_;
  const std::int64_t* symbols_ = nullptr;
};

struct BoundNest : BoundKernel<codegen::NestFunction> {
  BoundNest(const schedule::Kernel& kernel, CodeLibrary& library)
      : BoundKernel(kernel, library.nest(kernel.nest)) {}
};

/// Runs one step of a schedule on the processor's cores.
class Runner {
 public:
  virtual ~Runner() = default;
  virtual void run(const Call& call) = 0;

  /// The size of the packed weights that it would keep.
  virtual std::size_t repacked_bytes() const { return 0; }
  virtual void forget_weights() {}
};

/// The steps must outlive their runners.
std::unique_ptr<Runner> make_runner(const schedule::LoopStep& step, CodeLibrary& library);
std::unique_ptr<Runner> make_runner(const schedule::ProductStep& step, CodeLibrary& library);
std::unique_ptr<Runner> make_runner(const schedule::AttentionStep& step, CodeLibrary& library);
std::unique_ptr<Runner> make_runner(const schedule::RowStep& step, CodeLibrary& library);
/// Null: the executable takes these steps itself.
inline std::unique_ptr<Runner> make_runner(const schedule::ControlStep&, CodeLibrary&) { return nullptr; }

}  // namespace tidemill::runtime
