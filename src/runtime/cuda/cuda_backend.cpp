#include <algorithm>
#include <map>
#include <thread>

#include "ir/bind.h"
#include "passes/passes.h"
#include "runtime/backend.h"
#include "runtime/cuda/replays.h"
#include "runtime/cuda/resident_weights.h"
#include "runtime/cuda/runner.h"
#include "runtime/memory_plan.h"
#include "support/error.h"
#include "support/guard_pages.h"
#include "tidemill/interrupt.h"

namespace tidemill::runtime::cuda {
namespace {

using codegen::cuda::Failure;
using schedule::Buffer;
using schedule::ControlStep;
using schedule::Step;

void poll_for_interruption() {
  if (InterruptCheck* check = InterruptCheck::current()) check->poll();
}

/// The GPU is current while it is made.
class CudaBackend : public Backend {
 public:
  CudaBackend(const ir::Graph& graph, const CompileOptions& options)
      : Backend(passes::expand_attention(graph, has_attention_kernel), options.precision, allocate_on_gpu,
                allocate_on_gpu),
        precision_(options.precision) {
    for (const Step& step : schedule_.steps) runners_.push_back(runner_for(step, library_));
    for (const auto& undo : schedule_.undos) undoers_.push_back(runner_for(undo.step, library_));
    library_.build(gpu_, *ThreadPool::shared(options.threads),
                   KernelCache(options.cache ? KernelCache::user_folder() : ""));
    stream_.zero(failure_.get(), sizeof(Failure));
  }

  void set_weights(std::vector<Tensor> weights) override {
    const std::scoped_lock lock(mutex_);
    weights_ = std::move(weights);
    has_weights_ = false;
    replays_.clear();
    resident_.clear();
  }

  std::vector<Tensor> run(std::span<const Tensor> inputs, const Progress& progress,
                          const StepObserver& observe) override {
    const std::scoped_lock lock(mutex_);
    const Gpu::Current current(gpu_);
    std::vector<Tensor> results;
    settled([&] {
      for (const Tensor& result :
           enqueue(inputs, {std::vector<bool>(inputs.size()), stream_.get()}, observe)) {
        results.emplace_back(result.dtype(), result.shape(),
                             host_results_[results.size()].get(result.bytes()));
        stream_.download(results.back().data(), result.data(), result.bytes());
      }
      stream_.wait();
    });
    if (progress) progress(1);
    return results;
  }

  std::vector<Tensor> run_on_gpu(std::span<const Tensor> inputs, const GpuCall& call) override {
    const std::scoped_lock lock(mutex_);
    const Gpu::Current current(gpu_);
    std::vector<Tensor> results;
    settled([&] {
      stream_.follow(call.stream);
      results = enqueue(inputs, call, {});
      stream_.lead(call.stream);
      if (std::ranges::count(call.on_gpu, false) > 0) stream_.wait();
    });
    return results;
  }

  int kernel_count() const override { return library_.size(); }

  std::vector<std::string> sources(std::size_t step) const override {
    KernelLibrary library;
    runner_for(schedule_.steps[step], library);
    return library.sources();
  }

  std::string assembly(const std::string& source, const std::string& name) const override {
    return ptx_for(gpu_, source, name);
  }

 private:
  std::unique_ptr<Runner> runner_for(const Step& step, KernelLibrary& library) const {
    return std::visit(
        [&](const auto& work) { return make_runner(work, step, {schedule_, precision_, library}); },
        step.work);
  }

  /// After an exception, nothing queued may touch the caller's memory or fail the next call.
  void settled(const std::function<void()>& work) {
    try {
      work();
    } catch (...) {
      driver().cuMemsetD8Async.attempt(failure_.get(), 0, sizeof(Failure), stream_.get());
      driver().cuStreamSynchronize.attempt(stream_.get());
      throw;
    }
  }

  /// Returns the results, in the GPU's memory.
  std::vector<Tensor> enqueue(std::span<const Tensor> inputs, const GpuCall& call,
                              const StepObserver& observe) {
    std::vector<std::int64_t> symbols = ir::bind_symbols(graph_, inputs);
    if (!has_weights_) upload_weights();
    if (symbols != planned_symbols_) plan(symbols);
    for (int i = 0; i < std::ssize(inputs); ++i) bind_input(inputs, i, call.on_gpu[i]);
    const std::span<ResultMemory> pools = results_for(call.stream);
    std::vector<std::shared_ptr<void>> memory(graph_.results.size());
    bind_results(pools, memory, symbols, false);
    reached_ = 0;
    try {
      if (is_straight_ && !observe) {
        replay_steps(symbols);
      } else {
        run_steps(symbols, observe);
        report_failure(symbols);
      }
    } catch (const Error&) {
      undo_updates(symbols);
      throw;
    }
    if (graph_.binds_late()) bind_results(pools, memory, symbols, true);
    for (const auto& [from, to, bytes] : schedule_.copies)
      stream_.copy(addresses_[to], addresses_[from], bytes.evaluate(symbols));
    for (const ir::Graph::Overwrite& overwrite : graph_.overwrites) {
      const Tensor& input = inputs[overwrite.input];
      const Address updated = addresses_[graph_.inputs[overwrite.input].value->id];
      if (!call.on_gpu[overwrite.input]) {
        stream_.download(input.data(), updated, input.bytes());
      } else if (updated != input.data()) {
        stream_.copy(input.data(), updated, input.bytes());
      }
    }
    return results_in(memory, symbols);
  }

  void replay_steps(std::vector<std::int64_t>& symbols) {
    replays_.run(replay_key(symbols), stream_, [&] { run_steps(symbols, {}); });
    // A replay passes every step unseen.
    reached_ = schedule_.steps.size();
    report_failure(symbols);
    // The workspace may have grown, which changes the key.
    replays_.note(replay_key(symbols));
  }

  void undo_updates(std::span<const std::int64_t> symbols) {
    if (undoers_.empty()) return;
    // Until the failure is cleared, no kernel writes to an input.
    stream_.zero(failure_.get(), sizeof(Failure));
    Call call{addresses_, symbols, stream_, workspace_, blas_, dnn_, failure_.get()};
    for_undos([&](std::size_t i) { undoers_[i]->run(call); });
  }

  void upload_weights() {
    resident_.clear();
    const auto keep = [&](std::size_t id, std::shared_ptr<void> memory) {
      addresses_[id] = resident_.emplace_back(std::move(memory)).get();
    };
    for_buffers(Buffer::Kind::Weight, [&](std::size_t id, const Buffer& buffer) {
      poll_for_interruption();
      keep(id, upload_weight(weight_of(buffer), stream_));
    });
    for_buffers(Buffer::Kind::Literal, [&](std::size_t id, const Buffer& buffer) {
      keep(id, upload_weight(graph_.literals[buffer.slot], stream_));
    });
    for_buffers(Buffer::Kind::Constant, [&](std::size_t id, const Buffer& buffer) {
      keep(id, allocate_on_gpu(buffer.bytes.constant()));
    });
    stream_.wait();
    has_run_.assign(runners_.size(), false);
    has_weights_ = true;
  }

  void plan(const std::vector<std::int64_t>& symbols) {
    planned_symbols_.reset();
    const MemoryPlan plan = plan_memory(schedule_, symbols);
    if (const auto total = static_cast<double>(gpu_.total_bytes()); planned_bytes(plan) > total) {
      fail("out of memory on CUDA device {}: the call needs {:.0f} MB, and it has {:.0f} MB", gpu_.number(),
           planned_bytes(plan) / 1e6, total / 1e6);
    }
    if (guard_pages() != GuardPages::None) replays_.clear();
    place_temporaries(plan);
    planned_symbols_ = symbols;
  }

  /// The kernels take every buffer to start on 16 bytes.
  void bind_input(std::span<const Tensor> inputs, int i, bool on_gpu) {
    const Tensor& input = inputs[i];
    const int id = graph_.inputs[i].value->id;
    const bool is_used =
        schedule_.buffers[id].first_step <= schedule_.buffers[id].last_step || is_overwritten(i);
    if (!is_used) return;
    const bool is_aligned = reinterpret_cast<std::uintptr_t>(input.data()) % 16 == 0;
    if (!is_clobbered(inputs, i) && on_gpu && is_aligned && input.size() > 0) {
      addresses_[id] = input.data();
      return;
    }
    addresses_[id] = input_copies_[i].get<std::byte>(input.bytes());
    on_gpu ? stream_.copy(addresses_[id], input.data(), input.bytes())
           : stream_.upload(addresses_[id], input.data(), input.bytes());
  }

  /// A caller may let go of a result that its stream has yet to read, so only that stream gets it again.
  std::span<ResultMemory> results_for(Handle stream) {
    constexpr std::size_t kMostStreams = 32;
    constexpr std::uintptr_t kStreamOfEachThread = 2;
    const std::pair key{stream, reinterpret_cast<std::uintptr_t>(stream) == kStreamOfEachThread
                                    ? std::this_thread::get_id()
                                    : std::thread::id()};
    if (gpu_results_.size() == kMostStreams && !gpu_results_.contains(key)) gpu_results_.clear();
    return gpu_results_.try_emplace(key, graph_.results.size()).first->second;
  }

  Replays::Key replay_key(const std::vector<std::int64_t>& symbols) {
    Replays::Key key = symbols;
    const auto add = [&](Address address) { key.push_back(reinterpret_cast<std::intptr_t>(address)); };
    add(arena_.get<std::byte>(0));
    add(workspace_.get<std::byte>(0));
    for (const ir::Port& input : graph_.inputs) add(addresses_[input.value->id]);
    for_results(false, [&](std::size_t id, const Buffer&) { add(addresses_[id]); });
    return key;
  }

  /// Waits for the stream, if the program has checks, and throws the Error of the first that has failed.
  void report_failure(std::span<const std::int64_t> symbols) const {
    if (!has_checks_) return;
    const auto failure = stream_.read<Failure>(failure_.get());
    if (failure.rank != 0)
      ir::run_check(graph_, *schedule_.steps.end()[-failure.rank].node, {&failure.value, 1}, symbols);
  }

  void run_steps(std::span<std::int64_t> symbols, const StepObserver& observe) {
    Call call{addresses_, symbols, stream_, workspace_, blas_, dnn_, failure_.get()};
    for (std::size_t i = 0; i < schedule_.steps.size();) {
      const std::size_t taken = std::exchange(i, take_step(i, call, symbols));
      if (!observe) continue;
      stream_.wait();
      observe(taken, symbols);
    }
  }

  /// Returns the step that comes next.
  std::size_t take_step(std::size_t i, Call& call, std::span<std::int64_t> symbols) {
    reach(i, symbols);
    const Step& step = schedule_.steps[i];
    if (const auto* control = std::get_if<ControlStep>(&step.work))
      return take_control_step(i, *control, symbols);
    const bool checks_indices = step.node->kind == ir::Kind::Check && !step.node->map.empty();
    call.rank = std::ssize(schedule_.steps) - static_cast<std::int64_t>(i);
    call.limit = checks_indices ? std::max<std::int64_t>(call.size(step.node->map[0]), 0) : 0;
    if (must_run(i)) runners_[i]->run(call);
    has_run_[i] = true;
    // Not even 0 could stand in for a bad index.
    if (checks_indices && call.limit == 0 && call.size(step.bytes) > 0) report_failure(symbols);
    return i + 1;
  }

  std::size_t take_control_step(std::size_t i, const ControlStep& control, std::span<std::int64_t> symbols) {
    const Step& step = schedule_.steps[i];
    const Address input = addresses_[control.input];
    if (control.kind == ControlStep::Kind::Copy || control.kind == ControlStep::Kind::PassOn) {
      stream_.copy(addresses_[step.output], input, step.bytes.evaluate(symbols));
      return i + 1;
    }
    poll_for_interruption();
    report_failure(symbols);
    if (control.kind != ControlStep::Kind::Measure)
      return next_trip(i, stream_.read<char>(input) != 0, symbols);
    ir::run_measure(graph_, *step.node, stream_.read<std::int64_t>(input), symbols);
    return i + 1;
  }

  const Precision precision_;
  const bool has_checks_ = std::ranges::any_of(
      schedule_.steps, [](const Step& step) { return step.node->kind == ir::Kind::Check; });
  /// Whether the host decides nothing in mid-call, so that a graph can replay it.
  const bool is_straight_ =
      !schedule_.steps.empty() && std::ranges::none_of(schedule_.steps, [](const Step& step) {
        return std::holds_alternative<ControlStep>(step.work);
      });
  Gpu& gpu_ = Gpu::current();
  Stream stream_;
  KernelLibrary library_;
  Blas blas_;
  Dnn dnn_;
  std::vector<std::unique_ptr<Runner>> runners_;
  std::vector<std::unique_ptr<Runner>> undoers_;

  /// Weights, literals and constants.
  std::vector<std::shared_ptr<void>> resident_;
  bool has_weights_ = false;

  std::optional<std::vector<std::int64_t>> planned_symbols_;
  GrowingBlock workspace_{allocate_on_gpu};
  std::vector<GrowingBlock> input_copies_{graph_.inputs.size(), GrowingBlock(allocate_on_gpu)};
  std::map<std::pair<Handle, std::thread::id>, std::vector<ResultMemory>> gpu_results_;
  std::vector<ResultMemory> host_results_{graph_.results.size()};
  Replays replays_;
  /// It is destroyed first, and that waits for the work which uses the rest.
  std::shared_ptr<void> failure_ = allocate_on_gpu(sizeof(Failure));
};

}  // namespace
}  // namespace tidemill::runtime::cuda

std::unique_ptr<tidemill::runtime::Backend> tidemill::runtime::make_cuda_backend(
    const ir::Graph& graph, const CompileOptions& options) {
  const cuda::Gpu::Current current(cuda::Gpu::numbered(*options.gpu));
  return std::make_unique<cuda::CudaBackend>(graph, options);
}
