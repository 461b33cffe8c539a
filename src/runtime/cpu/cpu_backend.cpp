#include <algorithm>
#include <cstring>
#include <numeric>

#include "ir/bind.h"
#include "runtime/backend.h"
#include "runtime/cpu/kept_weights.h"
#include "runtime/memory_plan.h"
#include "runtime/read_ahead.h"
#include "support/error.h"
#include "support/memory.h"

namespace tidemill::runtime {
namespace {

using schedule::Buffer;
using schedule::ControlStep;
using schedule::Step;

/// Packed copies of the weights are kept only if they all fit in this share of the free memory.
constexpr double kRepackedShare = 0.25;

class CpuBackend : public Backend {
 public:
  CpuBackend(ir::Graph graph, const CompileOptions& options, const codegen::Target& target)
      : Backend(std::move(graph), options.precision, allocate, allocate_working),
        pool_(ThreadPool::shared(options.threads)),
        library_(target),
        scratch_(pool_->size()),
        result_memory_(graph_.results.size()) {
    for (const Step& step : schedule_.steps) runners_.push_back(runner_for(step, library_));
    for (const auto& undo : schedule_.undos) undoers_.push_back(runner_for(undo.step, library_));
    // In this order, the packed weights lie as they are read.
    auto unlinked = runners_.begin();
    for (auto runner = runners_.begin(); runner != runners_.end(); ++runner) {
      if (!*runner || !(*runner)->request_weights(kept_)) continue;
      for (; unlinked != runner; ++unlinked) {
        if (*unlinked) (*unlinked)->next_with_weights = runner->get();
      }
    }
    library_.build(*pool_, KernelCache(options.cache ? KernelCache::user_folder() : ""));
  }

  void set_weights(std::vector<Tensor> weights) override {
    const std::scoped_lock lock(mutex_);
    weights_ = std::move(weights);
    forget_weights();
  }

  std::vector<Tensor> run(std::span<const Tensor> inputs, const Progress& progress,
                          const StepObserver& observe) override {
    const std::scoped_lock lock(mutex_);
    std::vector<std::int64_t> symbols = ir::bind_symbols(graph_, inputs);
    if (!is_warm_) prepare_weights();
    if (!plan_ || symbols != planned_symbols_) plan(symbols);
    const std::vector<Tensor> copies = bind_inputs(inputs);
    std::vector<std::shared_ptr<void>> memory(graph_.results.size());
    bind_results(result_memory_, memory, symbols, false);
    reached_ = 0;
    try {
      run_steps(symbols, progress, observe);
    } catch (const Error&) {
      for_undos([&](std::size_t i) { undoers_[i]->run({addresses_, symbols, *pool_, scratch_, shared_}); });
      throw;
    } catch (...) {
      // An interruption may have come while a weight was half packed.
      forget_weights();
      throw;
    }
    if (graph_.binds_late()) bind_results(result_memory_, memory, symbols, true);
    for (const auto& [from, to, bytes] : schedule_.copies)
      copy(addresses_[to], addresses_[from], bytes.evaluate(symbols));
    is_warm_ = true;
    return results_in(memory, symbols);
  }

  double fallback_share(std::size_t step) const override {
    return runners_[step] ? runners_[step]->fallback_share() : 0;
  }

  int kernel_count() const override { return library_.size(); }

  std::vector<std::string> sources(std::size_t step) const override {
    CodeLibrary library(library_.target());
    const auto runner = runner_for(schedule_.steps[step], library);
    return library.sources();
  }

  std::string assembly(const std::string& source, const std::string& name) const override {
    return codegen::Compiler(library_.target()).assembly(source, name);
  }

 private:
  static std::unique_ptr<Runner> runner_for(const Step& step, CodeLibrary& library) {
    return std::visit([&](const auto& work) { return make_runner(work, library); }, step.work);
  }

  void forget_weights() {
    constants_.clear();
    is_warm_ = false;
    kept_.forget();
  }

  /// A kernel may read the first element of an empty tensor and discard it.
  static void* address_of(const Tensor& tensor) {
    static std::int64_t nothing = 0;
    return tensor.size() == 0 ? static_cast<void*>(&nothing) : tensor.data();
  }

  void prepare_weights() {
    std::size_t weight_bytes = 0;
    for_buffers(Buffer::Kind::Weight, [&](std::size_t id, const Buffer& buffer) {
      const Tensor& weight = weight_of(buffer);
      addresses_[id] = address_of(weight);
      weight_bytes += weight.bytes();
    });
    for_buffers(Buffer::Kind::Literal, [&](std::size_t id, const Buffer& buffer) {
      addresses_[id] = address_of(graph_.literals[buffer.slot]);
    });
    constants_.clear();
    has_run_.assign(runners_.size(), false);
    for_buffers(Buffer::Kind::Constant, [&](std::size_t id, const Buffer& buffer) {
      addresses_[id] = constants_.emplace_back(allocate(buffer.bytes.constant())).get();
    });
    kept_.forget();
    const std::size_t free = available_memory();
    weights_stay_in_memory_ = weight_bytes < free / 4 * 3;
    // Otherwise the memory serves better as a cache of the weights' file.
    if (weights_stay_in_memory_ &&
        static_cast<double>(kept_.bytes()) <= kRepackedShare * static_cast<double>(free))
      kept_.make_room();
  }

  /// Each block alone might fit, and Linux would kill the process once they had all been written.
  void require_memory(const MemoryPlan& plan) {
    constexpr double kNegligible = 64 << 20;
    const double needed = planned_bytes(plan);
    if (needed < granted_bytes_ + kNegligible) return;
    const double available = granted_bytes_ + static_cast<double>(available_memory());
    if (needed > available)
      fail("out of memory: the call needs {:.0f} MB, and {:.0f} MB are available", needed / 1e6,
           available / 1e6);
    granted_bytes_ = needed;
  }

  void plan(const std::vector<std::int64_t>& symbols) {
    plan_.reset();
    MemoryPlan plan = plan_memory(schedule_, symbols);
    require_memory(plan);
    place_temporaries(plan);
    plan_ = std::move(plan);
    planned_symbols_ = symbols;
  }

  /// Returns private copies of the inputs that share memory with one that is overwritten.
  std::vector<Tensor> bind_inputs(std::span<const Tensor> inputs) {
    std::vector<Tensor> copies;
    for (int i = 0; i < std::ssize(inputs); ++i) {
      void*& address = addresses_[graph_.inputs[i].value->id];
      address = address_of(inputs[i]);
      if (!is_clobbered(inputs, i)) continue;
      address = copies.emplace_back(inputs[i].dtype(), inputs[i].shape()).data();
      copy(address, inputs[i].data(), inputs[i].bytes());
    }
    return copies;
  }

  /// The large weights that products read whole.
  std::vector<ReadAhead::Need> streamed_weights() const {
    constexpr std::size_t kLarge = 1 << 20;
    std::vector<ReadAhead::Need> needs;
    for (std::size_t i = 0; i < schedule_.steps.size(); ++i) {
      const auto* product = std::get_if<schedule::ProductStep>(&schedule_.steps[i].work);
      if (!product) continue;
      for (const schedule::Operand* operand : {&product->a, &product->b}) {
        if (!operand->is_constant) continue;
        for (const int id : operand->kernel.buffers) {
          if (plan_->bytes[id] >= kLarge)
            needs.push_back({i, {static_cast<const std::byte*>(addresses_[id]), plan_->bytes[id]}});
        }
      }
    }
    return needs;
  }

  void run_steps(std::span<std::int64_t> symbols, const Progress& progress, const StepObserver& observe) {
    const std::vector<Step>& steps = schedule_.steps;
    std::optional<ReadAhead> read_ahead;
    if (!is_warm_ || !weights_stay_in_memory_) {
      if (auto needs = streamed_weights(); !needs.empty()) read_ahead.emplace(std::move(needs));
    }
    std::vector<double> done(progress ? steps.size() : 0);
    std::transform_inclusive_scan(
        steps.begin(), steps.begin() + std::ssize(done), done.begin(), std::plus(), [&](const Step& step) {
          return 1 + (step.product ? std::max(ir::product_flops(*step.product, symbols), 0.0) : 0);
        });
    const Call call{addresses_, symbols, *pool_, scratch_, shared_};
    std::size_t furthest = 0;
    for (std::size_t i = 0; i < steps.size();) {
      furthest = std::max(furthest, i);
      if (read_ahead && i == furthest) read_ahead->reached(i);
      const std::size_t taken = std::exchange(i, take_step(i, call, symbols));
      if (observe) observe(taken, symbols);
      if (progress) progress(done[std::max(furthest + 1, i) - 1] / done.back());
    }
  }

  /// Returns the step that comes next.
  std::size_t take_step(std::size_t i, const Call& call, std::span<std::int64_t> symbols) {
    reach(i, symbols);
    const Step& step = schedule_.steps[i];
    void* output = addresses_[step.output];
    if (const auto* control = std::get_if<ControlStep>(&step.work)) {
      const void* input = addresses_[control->input];
      if (step.node->kind == ir::Kind::Loop)
        return next_trip(i, *static_cast<const char*>(input) != 0, symbols);
      if (control->kind == ControlStep::Kind::Measure) {
        std::int64_t value = 0;
        std::memcpy(&value, input, sizeof value);
        ir::run_measure(graph_, *step.node, value, symbols);
      } else {
        copy(output, input, call.size(step.bytes));
      }
      return i + 1;
    }
    if (must_run(i)) runners_[i]->run(call);
    has_run_[i] = true;
    if (step.node->kind == ir::Kind::Check) {
      const std::span elements(static_cast<const std::int64_t*>(output),
                               call.size(step.bytes) / sizeof(std::int64_t));
      ir::run_check(graph_, *step.node, elements, symbols);
    }
    return i + 1;
  }

  void copy(void* to, const void* from, std::size_t bytes) const {
    constexpr std::size_t kPiece = 1 << 20;
    if (bytes <= kPiece) {
      std::memcpy(to, from, bytes);
      return;
    }
    pool_->run(static_cast<std::int64_t>((bytes + kPiece - 1) / kPiece), [&](std::int64_t piece, int) {
      const std::size_t offset = piece * kPiece;
      std::memcpy(static_cast<std::byte*>(to) + offset, static_cast<const std::byte*>(from) + offset,
                  std::min(kPiece, bytes - offset));
    });
  }

  const std::shared_ptr<ThreadPool> pool_;
  CodeLibrary library_;
  std::vector<std::unique_ptr<Runner>> runners_;
  std::vector<std::unique_ptr<Runner>> undoers_;

  std::vector<std::shared_ptr<void>> constants_;
  /// Whether a call has finished with these weights.
  bool is_warm_ = false;
  KeptWeights kept_;
  bool weights_stay_in_memory_ = true;

  std::optional<MemoryPlan> plan_;
  std::vector<std::int64_t> planned_symbols_;
  /// The most that a call's arena and results have taken.
  double granted_bytes_ = 0;
  GrowingBlock shared_;
  std::vector<Scratch> scratch_;
  std::vector<ResultMemory> result_memory_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(ir::Graph graph, const CompileOptions& options,
                                          const codegen::Target& target) {
  return std::make_unique<CpuBackend>(std::move(graph), options, target);
}

}  // namespace tidemill::runtime
