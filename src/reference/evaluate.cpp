#include "reference/evaluate.h"

#include <algorithm>

#include "ir/bind.h"
#include "reference/nodes.h"
#include "support/error.h"
#include "tidemill/interrupt.h"

namespace tidemill::reference {
namespace {

using ir::Kind;
using ir::Node;

class Evaluator {
 public:
  Evaluator(const ir::Graph& graph, std::span<const Tensor> inputs, std::span<const Tensor> weights)
      : graph_(graph),
        inputs_(inputs),
        weights_(weights),
        symbols_(ir::bind_symbols(graph, inputs)),
        scopes_(ir::live_nodes_by_scope(graph)),
        values_(graph.nodes().size()) {}

  std::vector<Tensor> run() {
    run_scope(ir::kAtEntry);
    // Any of these may be an input that is about to be overwritten, so all are copied first.
    std::vector<Tensor> results;
    std::vector<Tensor> contents;
    for (const ir::Port& port : graph_.results) {
      results.push_back(view(value(port.value), port.dtype, port.shape).clone());
    }
    for (const auto& overwrite : graph_.overwrites) contents.push_back(value(overwrite.value).clone());
    for (std::size_t i = 0; i < contents.size(); ++i) {
      const Tensor& input = inputs_[graph_.overwrites[i].input];
      ensure(contents[i].bytes() == input.bytes(), "an overwrite has its input's size");
      std::copy_n(contents[i].data(), input.bytes(), input.data());
    }
    return results;
  }

 private:
  void run_scope(int scope) {
    for (const ir::Value node : scopes_.at(scope)) {
      if (node->kind == Kind::Loop) {
        run_loop(*node);
      } else if (node->kind == Kind::Measure) {
        ir::run_measure(graph_, *node, value(node->operands[0]).get_integer(0), symbols_);
      } else {
        values_[node->id] = compute(*node);
      }
    }
  }

  void run_loop(const Node& loop) {
    const std::vector<ir::Carry> carries = ir::carries_of(loop);
    const auto hold = [&](ir::Value ir::Carry::* source) {
      std::vector<Tensor> held;
      held.reserve(carries.size());
      for (const ir::Carry& carry : carries) held.push_back(value(carry.*source));
      for (std::size_t i = 0; i < held.size(); ++i) values_[carries[i].carried->id] = held[i];
    };
    hold(&ir::Carry::initial);
    const std::int64_t limit = loop.map[0].evaluate(symbols_);
    for (std::int64_t trip = 0; trip < limit && value(carries[0].carried).get_integer(0) != 0; ++trip) {
      if (InterruptCheck* check = InterruptCheck::current()) check->poll();
      ir::begin_trip(graph_, loop, trip, symbols_);
      run_scope(loop.slot);
      hold(&ir::Carry::next);
    }
  }

  const Tensor& value(ir::Value x) const { return values_[x->id]; }

  /// Passes between a complex tensor and its pairs of floats.
  Tensor view(const Tensor& tensor, DType dtype, const ir::Shape& shape) const {
    Tensor result(dtype, ir::evaluate(shape, symbols_), tensor.storage());
    ensure(part_type(dtype) == part_type(tensor.dtype()) && result.bytes() == tensor.bytes(),
           "a tensor has its declared type");
    return result;
  }

  Tensor compute(const Node& node) const {
    switch (node.kind) {
      case Kind::Input: return view(inputs_[node.slot], node.dtype, node.shape);
      case Kind::Weight: return view(weight(node.slot), node.dtype, node.shape);
      case Kind::Literal: return view(graph_.literals[node.slot], node.dtype, node.shape);
      case Kind::Carried: return view(value(&node), node.dtype, node.shape);
      case Kind::Final:
        return view(value(ir::carries_of(*node.operands[0])[node.slot].carried), node.dtype, node.shape);
      default: return compute_node(graph_, node, values_, symbols_);
    }
  }

  const Tensor& weight(std::size_t slot) const {
    ensure(slot < weights_.size() && weights_[slot].storage(), "every live weight is given");
    return weights_[slot];
  }

  const ir::Graph& graph_;
  std::span<const Tensor> inputs_;
  std::span<const Tensor> weights_;
  std::vector<std::int64_t> symbols_;
  std::map<int, std::vector<ir::Value>> scopes_;
  std::vector<Tensor> values_;
};

}  // namespace

std::vector<Tensor> evaluate(const ir::Graph& graph, std::span<const Tensor> inputs,
                             std::span<const Tensor> weights) {
  return Evaluator(graph, inputs, weights).run();
}

}  // namespace tidemill::reference
