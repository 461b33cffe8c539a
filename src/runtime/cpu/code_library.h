#pragma once

#include <deque>
#include <functional>
#include <map>
#include <unordered_map>

#include "codegen/cpu/jit.h"
#include "codegen/cpu/stream_function.h"
#include "runtime/kernel_cache.h"
#include "support/thread_pool.h"

namespace tidemill::runtime {

/// A generated function. It can be called once its library is built.
template <class Pointer>
class Code {
 public:
  Code() = default;
  explicit Code(void* const* address) : address_(address) {}

  template <class... Arguments>
  void operator()(Arguments... arguments) const {
    reinterpret_cast<Pointer>(*address_)(arguments...);
  }
  explicit operator bool() const { return address_ != nullptr; }

 private:
  void* const* address_ = nullptr;
};

/// Collects the functions that a program needs, then compiles each distinct one once.
class CodeLibrary {
 public:
  explicit CodeLibrary(codegen::Target target) : target_(std::move(target)) {}

  const codegen::Target& target() const { return target_; }

  /// The nest must outlive build().
  Code<codegen::NestFunction> nest(const schedule::Nest& nest);
  Code<codegen::StreamFunction> stream(const schedule::Nest& nest, int rows, bool in_bf16);

  /// The function that `emit(arguments..., target)` writes.
  template <class Pointer, class... Arguments>
  Code<Pointer> routine(auto* emit, Arguments... arguments) {
    const std::vector<std::intptr_t> key{reinterpret_cast<std::intptr_t>(emit),
                                         static_cast<std::intptr_t>(arguments)...};
    auto [entry, is_new] = routines_.try_emplace(key);
    if (is_new) entry->second = request([=, this] { return emit(arguments..., target_); });
    return Code<Pointer>(entry->second);
  }

  /// The LLVM IR of each function.
  std::vector<std::string> sources() const;
  void build(ThreadPool& pool, const KernelCache& cache);
  int size() const { return static_cast<int>(functions_.size()); }

 private:
  struct Function {
    std::function<std::string()> emit;
    void* address = nullptr;
  };
  struct NestEntry {
    const schedule::Nest* nest;
    /// Tells apart the functions that are made from one nest.
    int variant;
    void* const* address;
  };

  void* const* request(std::function<std::string()> emit);
  void* const* request(const schedule::Nest& nest, int variant, std::function<std::string()> emit);

  codegen::Target target_;
  std::deque<Function> functions_;
  std::unordered_multimap<std::uint64_t, NestEntry> nests_;
  std::map<std::vector<std::intptr_t>, void* const*> routines_;
  codegen::Linker linker_;
};

}  // namespace tidemill::runtime
