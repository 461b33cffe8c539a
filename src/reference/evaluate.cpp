#include "reference/evaluate.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <optional>
#include <unordered_map>

#include "ir/bind.h"
#include "reference/arithmetic.h"
#include "support/error.h"
#include "tidemill/interrupt.h"

namespace tidemill::reference {
namespace {

using ir::Kind;
using ir::Node;
using ir::Number;
using ir::Op;
using Sizes = std::span<const std::int64_t>;

std::int64_t product(Sizes sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), std::int64_t{1}, std::multiplies());
}

std::int64_t size_from_end(const Tensor& tensor, int axis) { return tensor.shape().rbegin()[axis - 1]; }

/// Visits each position of a shape in row-major order, with its index.
void for_each_index(Sizes shape, const std::function<void(std::int64_t, Sizes)>& visit) {
  std::vector<std::int64_t> index(shape.size());
  const std::int64_t count = product(shape);
  for (std::int64_t position = 0; position < count; ++position) {
    visit(position, index);
    for (std::size_t axis = shape.size(); axis > 0 && ++index[axis - 1] == shape[axis - 1]; --axis) {
      index[axis - 1] = 0;
    }
  }
}

/// Moves bytes, so that even a NaN's bits are kept.
void copy_elements(const Tensor& from, std::int64_t source, const Tensor& to, std::int64_t target,
                   std::int64_t count = 1) {
  ensure(from.dtype() == to.dtype(), "elements are moved between tensors of one type");
  const std::size_t size = size_of(from.dtype());
  std::copy_n(from.data() + (source * size), count * size, to.data() + (target * size));
}

std::vector<double> to_doubles(const Tensor& tensor) {
  std::vector<double> values(tensor.size());
  for (std::int64_t i = 0; i < tensor.size(); ++i) values[i] = tensor.get(i);
  return values;
}

double dot(const double* a, const double* b, std::int64_t count) {
  return std::inner_product(a, a + count, b, 0.0);
}

/// One step of a reduction into `dtype`. Floats stay in f64.
Number combine(Op op, Number total, Number element, DType dtype) {
  const DType wide = is_float(dtype) ? DType::F64 : dtype;
  return cast(reference::apply(op, std::array{total, cast(element, wide)}, wide), wide);
}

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
        ir::run_measure(graph_, *node, operand(*node, 0).get_integer(0), symbols_);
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
  const Tensor& operand(const Node& node, int i) const { return value(node.operands[i]); }

  /// Passes between a complex tensor and its pairs of floats.
  Tensor view(const Tensor& tensor, DType dtype, const ir::Shape& shape) const {
    Tensor result(dtype, ir::evaluate(shape, symbols_), tensor.storage());
    ensure(part_type(dtype) == part_type(tensor.dtype()) && result.bytes() == tensor.bytes(),
           "a tensor has its declared type");
    return result;
  }

  std::int64_t evaluate(const ir::Expr& expr, Sizes index) const {
    return expr.evaluate([&](const ir::Atom& atom) {
      if (atom.kind == ir::Atom::Kind::Symbol) return symbols_.at(atom.id);
      if (atom.kind == ir::Atom::Kind::Axis) return index[atom.id];
      const Tensor& table = values_.at(atom.id);
      const std::int64_t offset = evaluate(atom.a, index);
      ensure(table.storage() && offset >= 0 && offset < table.size(), "a lookup is inside an operand");
      return table.get_integer(offset);
    });
  }

  /// The row-major position in `shape` to which the node maps an index, unless that is in the padding.
  std::optional<std::int64_t> map_index(const Node& node, Sizes index, Sizes shape) const {
    std::int64_t position = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const std::int64_t coordinate = evaluate(node.map[axis], index);
      if (coordinate < 0 || coordinate >= shape[axis]) {
        ensure(node.padded, "an index map stays inside its tensor");
        return std::nullopt;
      }
      position = (position * shape[axis]) + coordinate;
    }
    return position;
  }

  Tensor compute(const Node& node) const {
    const auto filled_by = [&](void (Evaluator::*fill)(const Node&, const Tensor&) const) {
      Tensor out(node.dtype, ir::evaluate(node.shape, symbols_));
      if (out.size() > 0) (this->*fill)(node, out);
      return out;
    };
    switch (node.kind) {
      case Kind::Input: return view(inputs_[node.slot], node.dtype, node.shape);
      case Kind::Weight: return view(weight(node.slot), node.dtype, node.shape);
      case Kind::Literal: return view(graph_.literals[node.slot], node.dtype, node.shape);
      case Kind::Splat: return filled_by(&Evaluator::splat);
      case Kind::Position: return filled_by(&Evaluator::position);
      case Kind::Elementwise: return filled_by(&Evaluator::elementwise);
      case Kind::Reindex: return filled_by(&Evaluator::reindex);
      case Kind::Concat: return filled_by(&Evaluator::concat);
      case Kind::Reduce: return filled_by(&Evaluator::reduce);
      case Kind::Scatter: return filled_by(&Evaluator::scatter);
      case Kind::Contract: return filled_by(&Evaluator::contract);
      case Kind::Attention: return filled_by(&Evaluator::attention);
      case Kind::Check: return filled_by(&Evaluator::check);
      case Kind::Table: return filled_by(&Evaluator::table);
      case Kind::Scan: return filled_by(&Evaluator::scan);
      case Kind::Sort: return filled_by(&Evaluator::sort);
      case Kind::Carried: return view(value(&node), node.dtype, node.shape);
      case Kind::Final:
        return view(value(ir::carries_of(*node.operands[0])[node.slot].carried), node.dtype, node.shape);
      case Kind::Measure:
      case Kind::Loop: break;
    }
    throw std::logic_error("internal error: unknown kind of node");
  }

  const Tensor& weight(std::size_t slot) const {
    ensure(slot < weights_.size() && weights_[slot].storage(), "every live weight is given");
    return weights_[slot];
  }

  void splat(const Node& node, const Tensor& out) const {
    for (std::int64_t i = 0; i < out.size(); ++i) store(out, i, node.number);
  }

  void position(const Node& node, const Tensor& out) const {
    for_each_index(out.shape(),
                   [&](std::int64_t i, Sizes index) { store(out, i, evaluate(node.map[0], index)); });
  }

  void elementwise(const Node& node, const Tensor& out) const {
    if (node.op == Op::Bitcast) {
      std::copy_n(operand(node, 0).data(), out.bytes(), out.data());
      return;
    }
    std::vector<Number> operands(node.operands.size());
    for (std::int64_t i = 0; i < out.size(); ++i) {
      std::ranges::transform(node.operands, operands.begin(), [&](ir::Value x) { return load(value(x), i); });
      store(out, i, reference::apply(node.op, operands, node.operands[0]->dtype));
    }
  }

  void reindex(const Node& node, const Tensor& out) const {
    const Tensor& x = operand(node, 0);
    for_each_index(out.shape(), [&](std::int64_t i, Sizes index) {
      if (const auto source = map_index(node, index, x.shape())) {
        copy_elements(x, *source, out, i);
      } else {
        store(out, i, node.number);
      }
    });
  }

  void concat(const Node& node, const Tensor& out) const {
    const std::int64_t rows = product(Sizes(out.shape()).first(node.slot));
    std::int64_t written = 0;
    for (std::int64_t row = 0; row < rows; ++row) {
      for (const ir::Value piece : node.operands) {
        const std::int64_t width = value(piece).size() / rows;
        copy_elements(value(piece), row * width, out, written, width);
        written += width;
      }
    }
  }

  void reduce(const Node& node, const Tensor& out) const {
    const Tensor& x = operand(node, 0);
    const std::int64_t width = x.size() / out.size();
    for (std::int64_t row = 0; row < out.size(); ++row) {
      Number total = identity(node.op, node.dtype);
      for (std::int64_t i = 0; i < width; ++i)
        total = combine(node.op, total, load(x, (row * width) + i), node.dtype);
      store(out, row, total);
    }
  }

  void scatter(const Node& node, const Tensor& out) const {
    const Tensor& updates = operand(node, 1);
    copy_elements(operand(node, 0), 0, out, 0, out.size());
    std::unordered_map<std::int64_t, Number> totals;
    for_each_index(updates.shape(), [&](std::int64_t i, Sizes index) {
      const auto target = map_index(node, index, out.shape());
      if (!target) return;
      Number& total = totals.try_emplace(*target, load(out, *target)).first->second;
      total = node.op == ir::kOverwrite ? load(updates, i)
                                        : combine(node.op, total, load(updates, i), node.dtype);
    });
    for (const auto& [target, total] : totals) store(out, target, total);
  }

  void table(const Node& node, const Tensor& out) const {
    const Tensor& entries = operand(node, 0);
    const std::int64_t width = size_from_end(entries, 1);
    for_each_index(out.shape(), [&](std::int64_t i, Sizes index) {
      const std::int64_t row =
          map_index(node, index, Sizes(entries.shape()).first(node.map.size())).value_or(0);
      const std::int64_t code = operand(node, 1).get_integer(i);
      copy_elements(entries, (row * width) + (code < 0 || code >= width ? width - 1 : code), out, i);
    });
  }

  void scan(const Node& node, const Tensor& out) const {
    Number total;
    for (std::int64_t i = 0; i < out.size(); ++i) {
      const Number element = load(operand(node, 0), i);
      total = i % size_from_end(out, 1) == 0 ? element : combine(node.op, total, element, node.dtype);
      store(out, i, total);
    }
  }

  void sort(const Node& node, const Tensor& out) const {
    const Tensor& x = operand(node, 0);
    const std::int64_t count = size_from_end(out, 1);
    std::vector<std::int64_t> order(size_from_end(x, 1));
    for (std::int64_t row = 0; row < out.size() / count; ++row) {
      const auto key = [&](std::int64_t i) {
        const std::int64_t position = (row * std::ssize(order)) + i;
        const bool is_nan = std::isnan(x.get(position));
        return std::pair(is_nan, is_nan ? Number() : load(x, position));
      };
      std::iota(order.begin(), order.end(), 0);
      std::ranges::sort(order, [&](std::int64_t a, std::int64_t b) {
        if (key(a) == key(b)) return a < b;
        return node.op == Op::Min ? key(a) < key(b) : key(b) < key(a);
      });
      std::copy_n(order.begin(), count, out.data<std::int64_t>() + (row * count));
    }
  }

  void contract(const Node& node, const Tensor& out) const {
    const std::vector<double> a = to_doubles(operand(node, 0));
    const std::vector<double> b = to_doubles(operand(node, 1));
    const std::int64_t m = size_from_end(out, 2);
    const std::int64_t n = size_from_end(out, 1);
    const std::int64_t k = size_from_end(operand(node, 0), 1);
    for (std::int64_t row = 0; row < out.size() / n; ++row) {
      const std::int64_t first_column = row / m * n;
      for (std::int64_t j = 0; j < n; ++j) {
        out.set((row * n) + j, dot(a.data() + (row * k), b.data() + ((first_column + j) * k), k));
      }
    }
  }

  void attention(const Node& node, const Tensor& out) const {
    const std::vector<double> q = to_doubles(operand(node, 0));
    const std::vector<double> k = to_doubles(operand(node, 1));
    const std::vector<double> v = to_doubles(operand(node, 2));
    const double scale = operand(node, 3).get(0);
    const bool has_mask = node.operands.size() > 4;
    const std::int64_t m = size_from_end(out, 2);
    const std::int64_t e = size_from_end(out, 1);
    const std::int64_t n = size_from_end(operand(node, 1), 2);
    const std::int64_t d = size_from_end(operand(node, 1), 1);
    std::vector<double> scores(n);
    for (std::int64_t row = 0; row < out.size() / e; ++row) {
      const std::int64_t first_key = row / m * n;
      for (std::int64_t j = 0; j < n; ++j) {
        scores[j] = scale * dot(q.data() + (row * d), k.data() + ((first_key + j) * d), d);
        if (has_mask) scores[j] += operand(node, 4).get((row * n) + j);
      }
      const bool is_visible = softmax(scores);
      for (std::int64_t column = 0; column < e; ++column) {
        double sum = 0;
        for (std::int64_t j = 0; j < n; ++j) sum += scores[j] * v[((first_key + j) * e) + column];
        store(out, (row * e) + column, is_visible || n == 0 ? sum : node.number);
      }
    }
  }

  /// In place. False if the row is wholly masked.
  static bool softmax(std::vector<double>& row) {
    constexpr double kMasked = -std::numeric_limits<double>::infinity();
    if (std::ranges::all_of(row, [](double score) { return score == kMasked; })) return false;
    const double top = std::ranges::max(row);
    double sum = 0;
    for (double& score : row) sum += score = std::exp(score - top);
    for (double& score : row) score /= sum;
    return true;
  }

  void check(const Node& node, const Tensor& out) const {
    copy_elements(operand(node, 0), 0, out, 0, out.size());
    ir::run_check(graph_, node, Sizes(out.data<std::int64_t>(), out.size()), symbols_);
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
