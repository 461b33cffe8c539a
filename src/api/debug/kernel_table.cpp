#include "api/debug/kernel_table.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "api/signature.h"
#include "ir/bind.h"
#include "support/error.h"

namespace tidemill::debug {
namespace {

using schedule::Step;

/// Empty for what the runtime does between kernels.
std::string kind_of(const Step& step) {
  if (std::holds_alternative<schedule::ControlStep>(step.work)) return "";
  if (const auto* rows = std::get_if<schedule::RowStep>(&step.work)) return rows->sorts ? "sort" : "scan";
  if (!step.product) return "loop";
  return step.product->kind == ir::Kind::Attention ? "attention" : "product";
}

std::uint64_t hash_of(const Step& step) {
  std::uint64_t hash =
      ir::mix_hash(static_cast<int>(step.node->kind), ir::element_count(step.node->shape).hash());
  for (const schedule::Kernel* kernel : step.kernels()) hash = ir::mix_hash(hash, kernel->nest.hash());
  return hash;
}

}  // namespace

KernelTable::KernelTable(const runtime::Executable& executable)
    : executable_(executable),
      graph_(executable.graph()),
      schedule_(executable.schedule()),
      stored_(graph_.nodes().size()) {
  for (const Step& step : schedule_.steps) stored_[step.node->id] = true;
  const std::vector<std::int64_t> symbols = typical_symbols(graph_);
  std::map<std::uint64_t, int> numbers;
  for (const Step& step : schedule_.steps) {
    const std::string kind = kind_of(step);
    if (kind.empty()) {
      kernel_of_.push_back(-1);
      continue;
    }
    const auto [entry, is_new] = numbers.try_emplace(hash_of(step), kernels_.size());
    kernel_of_.push_back(entry->second);
    if (!is_new) continue;
    const ir::Value main = step.product ? step.product : step.node;
    kernels_.push_back({kind, std::string(name_of(step.node->dtype)) + graph_.str(step.node->shape),
                        graph_.source_ops[main->location.op], measure(kernel_of_.size() - 1, symbols).lines});
  }
}

std::optional<Launch> KernelTable::launch(std::size_t step, std::span<const std::int64_t> symbols) const {
  if (kernel_of_[step] < 0 || schedule_.steps[step].once) return std::nullopt;
  return measure(step, symbols);
}

/// Walks back from what the step stores to what it loads, with how many elements of each node are needed.
Launch KernelTable::measure(std::size_t position, std::span<const std::int64_t> symbols) const {
  const Step& step = schedule_.steps[position];
  const auto elements = [&](ir::Value x) {
    double count = 1;
    for (const std::int64_t size : ir::evaluate(x->shape, symbols)) count *= static_cast<double>(size);
    return count;
  };
  // A scatter writes only its updates. If it cannot do so in place, a step before it copies its base.
  const bool copies_base = position + 1 < schedule_.steps.size() &&
                           schedule_.steps[position + 1].node == step.node &&
                           schedule_.steps[position + 1].output == step.output;
  const bool scatters = step.node->kind == ir::Kind::Scatter && !copies_base;
  const double written = elements(scatters ? step.node->operands[1] : step.node);
  Launch launch{.kernel = kernel_of_[position],
                .bytes = written * static_cast<double>(size_of(step.node->dtype))};
  std::set<int> lines;
  std::map<int, double, std::greater<>> needed{{step.node->id, written}};
  for (const auto& [id, count] : needed) {
    const ir::Value x = &graph_.nodes()[id];
    if (x->kind == ir::Kind::Splat || x->kind == ir::Kind::Position) continue;
    if (x != step.node && (stored_[id] || x->operands.empty() || x->kind == ir::Kind::Final)) {
      launch.bytes += count * static_cast<double>(size_of(x->dtype));
      continue;
    }
    if (x->kind != ir::Kind::Reindex || x == step.node || x->operands.size() > 1)
      lines.insert(x->location.line);
    const bool sums = x == step.product || x->kind == ir::Kind::Reduce || x->kind == ir::Kind::Sort;
    if (x->kind == ir::Kind::Reduce) launch.flops += elements(x->operands[0]);
    if (x->kind == ir::Kind::Elementwise && x->op != ir::Op::Cast) launch.flops += count;
    launch.flops += ir::product_flops(*x, symbols);
    std::span operands(x->operands);
    if (x->kind == ir::Kind::Scatter) operands = scatters ? operands.subspan(1) : operands.first(1);
    for (const ir::Value operand : operands) {
      double& need = needed[operand->id];
      need = std::min(sums ? HUGE_VAL : need + count, elements(operand));
    }
  }
  launch.lines.assign(lines.begin(), lines.end());
  return launch;
}

std::string KernelTable::listing(int kernel, Listing form) const {
  if (kernel < 0 || kernel >= std::ssize(kernels_))
    fail("there is no kernel {}: the function has {}, from 0", kernel, kernels_.size());
  const std::vector<std::string> sources =
      executable_.sources(std::ranges::find(kernel_of_, kernel) - kernel_of_.begin());
  if (sources.empty()) fail("kernel {} is a routine of the runtime, and is not generated", kernel);
  std::string text;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const std::string name = fmt::format("kernel{}_part{}", kernel, i);
    text += form == Listing::Assembly ? executable_.assembly(sources[i], name)
                                      : fmt::format("; {}\n{}\n", name, sources[i]);
  }
  return text;
}

}  // namespace tidemill::debug
