#include "runtime/cpu/code_library.h"

namespace tidemill::runtime {

void* const* CodeLibrary::request(std::function<std::string()> emit) {
  functions_.push_back({std::move(emit)});
  return &functions_.back().address;
}

void* const* CodeLibrary::request(const schedule::Nest& nest, int variant,
                                  std::function<std::string()> emit) {
  const std::uint64_t hash = nest.hash();
  for (auto [it, end] = nests_.equal_range(hash); it != end; ++it) {
    if (it->second.variant == variant && *it->second.nest == nest) return it->second.address;
  }
  void* const* address = request(std::move(emit));
  nests_.emplace(hash, NestEntry{&nest, variant, address});
  return address;
}

Code<codegen::NestFunction> CodeLibrary::nest(const schedule::Nest& nest) {
  return Code<codegen::NestFunction>(
      request(nest, 0, [&nest, this] { return codegen::emit_nest(nest, target_); }));
}

Code<codegen::StreamFunction> CodeLibrary::stream(const schedule::Nest& nest, int rows, bool in_bf16) {
  return Code<codegen::StreamFunction>(request(nest, in_bf16 ? -rows : rows, [&nest, rows, in_bf16, this] {
    return codegen::emit_stream(nest, rows, in_bf16, target_);
  }));
}

std::vector<std::string> CodeLibrary::sources() const {
  std::vector<std::string> sources;
  for (const Function& function : functions_) sources.push_back(function.emit());
  return sources;
}

void CodeLibrary::build(ThreadPool& pool, const KernelCache& cache) {
  const std::string identity = codegen::compiler_identity(target_);
  std::vector<std::string> names(functions_.size());
  std::vector<std::string> objects(functions_.size());
  std::vector<std::unique_ptr<codegen::Compiler>> compilers(pool.size());
  pool.run(size(), [&](std::int64_t i, int worker) {
    const std::string source = functions_[i].emit();
    names[i] = "kernel_" + codegen::digest(identity + source);
    if (auto found = cache.find(names[i])) {
      objects[i] = std::move(*found);
      return;
    }
    if (!compilers[worker]) compilers[worker] = std::make_unique<codegen::Compiler>(target_);
    objects[i] = compilers[worker]->compile(source, names[i]);
    cache.insert(names[i], objects[i]);
  });

  // Nests that differ only in their number of rows have the same code.
  std::unordered_map<std::string_view, void*> linked;
  for (std::size_t i = 0; i < functions_.size(); ++i) {
    void*& address = linked[names[i]];
    if (!address) address = linker_.link(objects[i], names[i]);
    functions_[i].address = address;
  }
}

}  // namespace tidemill::runtime
