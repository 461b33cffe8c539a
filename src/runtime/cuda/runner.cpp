#include "runtime/cuda/runner.h"

#include <numeric>

#include "support/error.h"

namespace tidemill::runtime::cuda {

void Call::reserve(std::initializer_list<std::size_t> bytes) {
  constexpr std::size_t kAlignment = 256;
  std::array<std::size_t, std::tuple_size_v<decltype(temporaries)> + 1> offsets{};
  std::transform_inclusive_scan(bytes.begin(), bytes.end(), offsets.begin() + 1, std::plus(),
                                [](std::size_t size) { return (size / kAlignment + 1) * kAlignment; });
  std::byte* start = workspace.get<std::byte>(offsets[bytes.size()]);
  for (std::size_t i = 0; i < bytes.size(); ++i) temporaries[i] = start + offsets[i];
}

void Launcher::operator()(const Call& call, std::int64_t blocks, std::initializer_list<Argument> own) const {
  if (blocks <= 0) return;
  if (blocks > INT32_MAX) fail("CUDA: a kernel needs {} blocks, which is more than a grid can have", blocks);
  std::vector<Argument> arguments;
  for (const schedule::Kernel& part : work_.parts) {
    for (const int buffer : part.buffers) arguments.emplace_back(call.address(buffer));
  }
  for (const int symbol : symbols_) arguments.emplace_back(call.symbols[symbol]);
  arguments.insert(arguments.end(), own);
  std::vector<void*> pointers;
  for (Argument& argument : arguments) pointers.push_back(&argument);
  driver().cuLaunchKernel(*function_, blocks, 1, 1, codegen::cuda::kBlockThreads, 1, 1, 0, call.stream.get(),
                          pointers.data(), nullptr);
}

}  // namespace tidemill::runtime::cuda
