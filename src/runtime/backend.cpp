#include "runtime/backend.h"

#include <algorithm>

#include "ir/bind.h"
#include "support/error.h"

namespace tidemill::runtime {
namespace {

bool overlap(const Tensor& a, const Tensor& b) {
  return std::less<>()(a.data(), b.data() + b.bytes()) && std::less<>()(b.data(), a.data() + a.bytes());
}

}  // namespace

std::vector<Tensor> Backend::run_on_gpu(std::span<const Tensor>, const GpuCall&) {
  throw std::logic_error("internal error: expected that the function was compiled for a GPU");
}

double Backend::planned_bytes(const MemoryPlan& plan) const {
  auto bytes = static_cast<double>(plan.arena_bytes);
  for_results(false,
              [&](std::size_t id, const schedule::Buffer&) { bytes += static_cast<double>(plan.bytes[id]); });
  return bytes;
}

const Tensor& Backend::weight_of(const schedule::Buffer& buffer, std::span<const Tensor> weights) const {
  const ir::Weight& declared = graph_.weights[buffer.slot];
  ensure(buffer.slot < std::ssize(weights) && weights[buffer.slot].dtype() == declared.dtype &&
             weights[buffer.slot].shape() == declared.shape,
         "the weights are bound");
  return weights[buffer.slot];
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
