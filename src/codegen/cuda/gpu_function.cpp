#include "codegen/cuda/gpu_function.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace tidemill::codegen::cuda {
namespace {

/// Simplifying may bring in the symbols of an axis's extent, so those count too.
void collect_symbols(const ir::Expr& expr, std::set<int>& symbols) {
  expr.for_each_atom([&](const ir::Atom& atom) {
    if (atom.kind == ir::Atom::Kind::Symbol) symbols.insert(atom.id);
    if (atom.kind <= ir::Atom::Kind::Lookup) collect_symbols(atom.b, symbols);
  });
}

}  // namespace

std::vector<int> Work::symbols() const {
  std::set<int> found;
  const auto collect = [&](const ir::Expr& expr) { collect_symbols(expr, found); };
  collect(batch);
  for (const schedule::Kernel& part : parts) {
    collect(part.nest.rows);
    collect(part.nest.columns);
    part.nest.for_each_expr(collect);
    for (const schedule::Term& term : part.nest.terms) std::ranges::for_each(term.axes, collect);
  }
  return {found.begin(), found.end()};
}

void GpuFunction::Part::at(const Value& batch, const Value& row, const Value& vector, int lanes,
                           const Function::Body& body) {
  addressing.bind(schedule::kBatch, batch);
  addressing.bind(schedule::kRow, row);
  terms.scoped([&] {
    if (nest.columns == 1) return body();
    addressing.spread(ir::Expr::axis(schedule::kColumn, nest.columns), lanes, lanes, vector, body);
  });
}

// Addressing reads buffers and symbols from arrays. These ones dissolve into the parameters.
GpuFunction::GpuFunction(const Work& work) {
  const std::vector<int> symbols = work.symbols();
  const Value symbol_array = function.local(Scalar::I64, symbols.empty() ? 1 : symbols.back() + 1);
  for (const schedule::Kernel& part : work.parts) {
    const Value buffers = function.local(Scalar::Pointer, static_cast<int>(part.buffers.size()) + 1);
    for (std::size_t slot = 0; slot < part.buffers.size(); ++slot)
      store(function.parameter(Scalar::Pointer), buffers, slot);
    parts.emplace_back(function, part.nest, buffers, symbol_array);
  }
  for (const int symbol : symbols) store(function.parameter(Scalar::I64), symbol_array, symbol);

  const auto special = [&](const char* name) {
    return convert("zext", function.call(Scalar::I32, fmt::format("llvm.nvvm.read.ptx.sreg.{}.x", name), {}),
                   Scalar::I64);
  };
  block = special("ctaid");
  thread = special("tid") & (kBlockThreads - 1);
  warp = quotient(thread, kWarpLanes);
  lane = remainder(thread, kWarpLanes);
  grid_thread = block * kBlockThreads + thread;
  grid_warp = block * kBlockWarps + warp;
}

Value GpuFunction::shared(int bytes) {
  shared_bytes_ = std::max(shared_bytes_, bytes);
  return function.instruction(Scalar::Pointer, "addrspacecast ptr addrspace(3) @shared_memory to ptr");
}

std::string GpuFunction::finish() const {
  std::string head = "target triple = \"nvptx64-nvidia-cuda\"\n";
  if (shared_bytes_ > 0)
    head += fmt::format("@shared_memory = internal addrspace(3) global [{} x i8] undef, align 16\n",
                        shared_bytes_);
  if (expected_blocks_ > 0) {
    head += fmt::format(
        "!nvvm.annotations = !{{!0}}\n!0 = !{{ptr @{}, !\"maxntidx\", i32 {}, !\"minctasm\", i32 {}}}\n",
        Function::kEntry, kBlockThreads, expected_blocks_);
  }
  return head + function.finish();
}

int dividing_lanes(const ir::Expr& extent, int most) {
  int lanes = most;
  while (lanes > 1 && (extent == 0 || extent % lanes != 0)) lanes /= 2;
  return lanes;
}

}  // namespace tidemill::codegen::cuda
