#include "runtime/cuda/kernel_library.h"

#include <fstream>
#include <sstream>

#include "codegen/cpu/jit.h"
#include "codegen/cuda/ptx.h"
#include "support/error.h"

namespace tidemill::runtime::cuda {
namespace {

std::string_view maths_library() {
  static const std::string bitcode = [] {
    const auto path = find_cuda_file("libdevice.10.bc");
    if (!path) {
      fail(
          "CUDA: the program needs NVIDIA's maths library, libdevice.10.bc: install the CUDA toolkit or "
          "tidemill[cuda], or name its folder in TIDEMILL_CUDA_PATH");
    }
    std::ostringstream contents;
    contents << std::ifstream(*path, std::ios::binary).rdbuf();
    return std::move(contents).str();
  }();
  return bitcode;
}

bool have_same_code(const Work& a, const Work& b) {
  return a.batch == b.batch && std::ranges::equal(a.parts, b.parts, [](const auto& x, const auto& y) {
           return x.nest == y.nest && x.buffers.size() == y.buffers.size();
         });
}

Owned load_module(Gpu& gpu, const std::string& ptx) {
  std::array<char, 2048> log{};
  std::array<int, 2> options{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes numbers so.
  std::array<void*, 2> values{log.data(), reinterpret_cast<void*>(log.size() - 1)};
  Handle module = nullptr;
  try {
    driver().cuModuleLoadDataEx(&module, ptx.c_str(), options.size(), options.data(), values.data());
  } catch (const Error& error) {
    fail("{}{}{}", error.what(), log[0] != 0 ? "\n" : "", log.data());
  }
  return gpu.own_in_use(module, driver().cuModuleUnload);
}

}  // namespace

std::string ptx_for(const Gpu& gpu, const std::string& source, const std::string& name) {
  return codegen::cuda::compile_ptx(source, name, gpu.architecture(), maths_library);
}

const Handle* KernelLibrary::request(const Work& work, const std::string& variant, Emit emit) {
  std::uint64_t hash = std::hash<std::string>()(variant);
  for (const schedule::Kernel& part : work.parts) hash = ir::mix_hash(hash, part.nest.hash());
  for (auto [it, end] = by_hash_.equal_range(hash); it != end; ++it) {
    if (it->second->variant == variant && have_same_code(it->second->work, work))
      return &it->second->function;
  }
  kernels_.push_back({work, variant, std::move(emit)});
  return &by_hash_.emplace(hash, &kernels_.back())->second->function;
}

std::vector<std::string> KernelLibrary::sources() const {
  std::vector<std::string> sources;
  for (const Kernel& kernel : kernels_) sources.push_back(kernel.emit(kernel.work));
  return sources;
}

// The cache holds PTX. The driver has a cache of its own for what it makes of that.
void KernelLibrary::build(Gpu& gpu, ThreadPool& pool, const KernelCache& cache) {
  const std::string identity = codegen::cuda::ptx_identity(gpu.architecture());
  pool.run(size(), [&](std::int64_t i, int) {
    Kernel& kernel = kernels_[i];
    const std::string source = kernel.emit(kernel.work);
    // The first word tells a profiler's reader what kind it is.
    const std::string name =
        kernel.variant.substr(0, kernel.variant.find(' ')) + '_' + codegen::digest(identity + source);
    std::optional<std::string> ptx = cache.find(name);
    if (!ptx) {
      ptx = ptx_for(gpu, source, name);
      cache.insert(name, *ptx);
    }
    const Gpu::Current current(gpu);
    kernel.module = load_module(gpu, *ptx);
    driver().cuModuleGetFunction(&kernel.function, kernel.module.get(), name.c_str());
  });
}

}  // namespace tidemill::runtime::cuda
