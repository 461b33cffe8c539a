#include "runtime/backend.h"

#include <algorithm>

#include "ir/bind.h"
#include "support/error.h"
#include "support/guard_pages.h"

namespace tidemill::runtime {
namespace {

bool overlap(const Tensor& a, const Tensor& b) {
  return std::less<>()(a.data(), b.data() + b.bytes()) && std::less<>()(b.data(), a.data() + a.bytes());
}

}  // namespace

std::vector<Tensor> Backend::run_on_gpu(std::span<const Tensor>, const GpuCall&) {
  throw std::logic_error("internal error: expected that the function was compiled for a GPU");
}

void Backend::place_temporaries(const MemoryPlan& plan) {
  auto* arena = arena_.get<std::byte>(plan.arena_bytes);
  guarded_.clear();
  for_buffers(schedule::Buffer::Kind::Temporary, [&](std::size_t id, const schedule::Buffer&) {
    addresses_[id] = guard_pages() == GuardPages::None
                         ? arena + plan.offsets[id]
                         : guarded_.emplace_back(allocate_(plan.bytes[id])).get();
  });
}

void Backend::reach(std::size_t step, std::span<const std::int64_t> symbols) {
  reached_ = step;
  const schedule::Step& next = schedule_.steps[step];
  const schedule::Buffer& buffer = schedule_.buffers[next.output];
  if (buffer.kind != schedule::Buffer::Kind::Late) return;
  // A kernel may read the first element of an empty tensor and discard it.
  addresses_[next.output] =
      late_blocks_[buffer.slot].get<std::int64_t>(next.bytes.evaluate(symbols) / sizeof(std::int64_t) + 1);
}

void Backend::bind_results(std::span<ResultMemory> pools, std::span<std::shared_ptr<void>> memory,
                           std::span<const std::int64_t> symbols, bool late) {
  for_results(late, [&](std::size_t id, const schedule::Buffer& buffer) {
    memory[buffer.slot] = pools[buffer.slot].get(buffer.bytes.evaluate(symbols), allocate_);
    addresses_[id] = memory[buffer.slot].get();
  });
}

std::vector<Tensor> Backend::results_in(std::span<std::shared_ptr<void>> memory,
                                        std::span<const std::int64_t> symbols) const {
  std::vector<Tensor> results;
  for (const ir::Port& port : graph_.results)
    results.emplace_back(port.dtype, ir::evaluate(port.shape, symbols), std::move(memory[results.size()]));
  return results;
}

double Backend::planned_bytes(const MemoryPlan& plan) const {
  auto bytes = static_cast<double>(plan.arena_bytes);
  for_results(false,
              [&](std::size_t id, const schedule::Buffer&) { bytes += static_cast<double>(plan.bytes[id]); });
  return bytes;
}

const Tensor& Backend::weight_of(const schedule::Buffer& buffer) const {
  const ir::Weight& declared = graph_.weights[buffer.slot];
  ensure(buffer.slot < std::ssize(weights_) && weights_[buffer.slot].dtype() == declared.dtype &&
             weights_[buffer.slot].shape() == declared.shape,
         "the weights are bound");
  return weights_[buffer.slot];
}

bool Backend::is_overwritten(int input) const {
  return std::ranges::count(graph_.overwrites, input, &ir::Graph::Overwrite::input) > 0;
}

bool Backend::is_clobbered(std::span<const Tensor> inputs, int input) const {
  const auto clobbers = [&](const auto& overwrite) {
    return overwrite.input != input && overlap(inputs[overwrite.input], inputs[input]);
  };
  if (std::ranges::none_of(graph_.overwrites, clobbers)) return false;
  if (is_overwritten(input))
    fail("input {} is overwritten, and shares memory with another that is", graph_.inputs[input].name);
  return true;
}

std::size_t Backend::next_trip(std::size_t step, bool continues, std::span<std::int64_t> symbols) const {
  const ir::Node& loop = *schedule_.steps[step].node;
  const std::size_t partner = std::get<schedule::ControlStep>(schedule_.steps[step].work).partner;
  const std::int64_t trip = step < partner ? 0 : symbols[loop.slot] + 1;
  if (!continues || trip >= loop.map[0].evaluate(symbols)) return std::max(step, partner) + 1;
  ir::begin_trip(graph_, loop, trip, symbols);
  return std::min(step, partner) + 1;
}

}  // namespace tidemill::runtime
