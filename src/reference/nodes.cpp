#include "reference/nodes.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>
#include <optional>
#include <unordered_map>

#include "ir/bind.h"
#include "reference/arithmetic.h"
#include "reference/products.h"
#include "support/error.h"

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

/// One step of a reduction into `dtype`. Floats stay in f64.
Number combine(Op op, Number total, Number element, DType dtype) {
  const DType wide = is_float(dtype) ? DType::F64 : dtype;
  return cast(reference::apply(op, std::array{total, cast(element, wide)}, wide), wide);
}

class Formulas {
 public:
  Formulas(const ir::Graph& graph, std::span<const Tensor> values, Sizes symbols)
      : graph_(graph), values_(values), symbols_(symbols) {}

  Tensor compute(const Node& node) const {
    const auto filled_by = [&](void (Formulas::*fill)(const Node&, const Tensor&) const) {
      Tensor out(node.dtype, ir::evaluate(node.shape, symbols_));
      if (out.size() > 0) (this->*fill)(node, out);
      return out;
    };
    switch (node.kind) {
      case Kind::Splat: return filled_by(&Formulas::splat);
      case Kind::Position: return filled_by(&Formulas::position);
      case Kind::Elementwise: return filled_by(&Formulas::elementwise);
      case Kind::Reindex: return filled_by(&Formulas::reindex);
      case Kind::Concat: return filled_by(&Formulas::concat);
      case Kind::Reduce: return filled_by(&Formulas::reduce);
      case Kind::Scatter: return filled_by(&Formulas::scatter);
      case Kind::Contract: return filled_by(&Formulas::contract);
      case Kind::Attention: return filled_by(&Formulas::attention);
      case Kind::Check: return filled_by(&Formulas::check);
      case Kind::Table: return filled_by(&Formulas::table);
      case Kind::Scan: return filled_by(&Formulas::scan);
      case Kind::Sort: return filled_by(&Formulas::sort);
      default: break;
    }
    throw std::logic_error("internal error: this kind of node has no formula");
  }

 private:
  const Tensor& value(ir::Value x) const { return values_[x->id]; }
  const Tensor& operand(const Node& node, int i) const { return value(node.operands[i]); }

  std::int64_t evaluate(const ir::Expr& expr, Sizes index) const {
    return expr.evaluate([&](const ir::Atom& atom) {
      if (atom.kind == ir::Atom::Kind::Symbol) return symbols_[atom.id];
      if (atom.kind == ir::Atom::Kind::Axis) return index[atom.id];
      const Tensor& table = values_[atom.id];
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
    const std::int64_t width = entries.shape().back();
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
      total = i % out.shape().back() == 0 ? element : combine(node.op, total, element, node.dtype);
      store(out, i, total);
    }
  }

  void sort(const Node& node, const Tensor& out) const {
    const Tensor& x = operand(node, 0);
    const std::int64_t count = out.shape().back();
    std::vector<std::int64_t> order(x.shape().back());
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

  void check(const Node& node, const Tensor& out) const {
    copy_elements(operand(node, 0), 0, out, 0, out.size());
    ir::run_check(graph_, node, Sizes(out.data<std::int64_t>(), out.size()), symbols_);
  }

  void contract(const Node& node, const Tensor& out) const {
    multiply(operand(node, 0), operand(node, 1), out);
  }

  void attention(const Node& node, const Tensor& out) const {
    std::vector<Tensor> operands;
    for (const ir::Value x : node.operands) operands.push_back(value(x));
    attend(operands, node, out);
  }

  const ir::Graph& graph_;
  std::span<const Tensor> values_;
  Sizes symbols_;
};

}  // namespace

Tensor compute_node(const ir::Graph& graph, const Node& node, std::span<const Tensor> values, Sizes symbols) {
  return Formulas(graph, values, symbols).compute(node);
}

}  // namespace tidemill::reference
