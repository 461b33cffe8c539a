#pragma once

#include <deque>
#include <unordered_map>

#include "codegen/cuda/gpu_function.h"
#include "runtime/cuda/gpu.h"
#include "runtime/kernel_cache.h"
#include "support/thread_pool.h"

namespace tidemill::runtime::cuda {

using codegen::cuda::Work;

/// Collects the kernels that a program needs, then compiles and loads each distinct one once.
class KernelLibrary {
 public:
  using Emit = std::function<std::string(const Work&)>;

  /// `variant` tells apart the kernels that are made from the same work. The handle is set by build().
  const Handle* request(const Work& work, const std::string& variant, Emit emit);

  /// The LLVM IR of each kernel.
  std::vector<std::string> sources() const;
  void build(Gpu& gpu, ThreadPool& pool, const KernelCache& cache);
  int size() const { return static_cast<int>(kernels_.size()); }

 private:
  struct Kernel {
    Work work;
    std::string variant;
    Emit emit;
    Owned module;
    Handle function = nullptr;
  };

  std::deque<Kernel> kernels_;
  std::unordered_multimap<std::uint64_t, const Kernel*> by_hash_;
};

std::string ptx_for(const Gpu& gpu, const std::string& source, const std::string& name);

}  // namespace tidemill::runtime::cuda
