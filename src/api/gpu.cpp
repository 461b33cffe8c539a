#include "tidemill/gpu.h"

#include <charconv>

#include "api/function_state.h"
#include "api/views.h"
#include "runtime/cuda/gpu.h"
#include "support/error.h"

namespace tidemill {

using runtime::cuda::Gpu;

std::optional<int> gpu_named(std::string_view device) {
  if (device == "cpu") return std::nullopt;
  if (device == "cuda") return 0;
  for (const std::string_view prefix : {"cuda://", "cuda:"}) {
    if (!device.starts_with(prefix)) continue;
    const char* end = device.data() + device.size();
    int number = -1;
    if (std::from_chars(device.data() + prefix.size(), end, number).ptr == end && number >= 0) return number;
  }
  fail("{} is not supported: use cpu, cuda or cuda:N", device);
}

View copy_to_gpu(const Tensor& tensor, int gpu) {
  const Gpu::Current current(Gpu::numbered(gpu));
  const View copy{
      .elements = {tensor.dtype(), tensor.shape(), runtime::cuda::allocate_on_gpu(tensor.bytes())},
      .gpu = gpu};
  copy.assign(tensor);
  return copy;
}

void order_streams(int gpu, void* first, void* second) {
  if (first == second) return;
  const Gpu::Current current(Gpu::numbered(gpu));
  runtime::cuda::Event().order(first, second);
}

void wait_for_gpu(int gpu) { Gpu::numbered(gpu).wait(); }

std::vector<View> call_on_gpu(const Function& function, std::span<const View> inputs, void* stream) {
  if (function.state_->is_per_call())
    return call_on_gpu(*Specializations::for_call(function, inputs), inputs, stream);
  const std::vector<Parameter>& parameters = function.signature().inputs;
  Function::State& state = *function.state_;
  const std::scoped_lock lock(state.mutex);
  const std::optional<int> gpu = state.options.gpu;
  runtime::GpuCall call{.stream = stream};
  for (std::size_t i = 0; i < std::min(inputs.size(), parameters.size()); ++i) {
    call.on_gpu.push_back(inputs[i].gpu.has_value());
    if (inputs[i].gpu && inputs[i].gpu != gpu) {
      fail("input {} is on CUDA device {}, but the function was compiled for {}", parameters[i].name,
           *inputs[i].gpu, gpu ? fmt::format("device {}", *gpu) : "the processor");
    }
  }
  if (!gpu) fail("{} was compiled for the processor, not for a GPU", function.name());
  std::vector<View> results;
  const auto run = [&](std::span<const Tensor> tensors) {
    return state.loaded_executable().run_on_gpu(tensors, call);
  };
  for (Tensor& result : call_with_views(parameters, inputs, run))
    results.push_back({.elements = std::move(result), .gpu = gpu});
  return results;
}

}  // namespace tidemill
