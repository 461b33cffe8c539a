#include "api/random/index_ranges.h"

#include <algorithm>
#include <optional>
#include <ranges>

#include "api/random/interval.h"
#include "tidemill/statistics.h"

namespace tidemill::random {
namespace {

using ir::Kind;
using ir::Range;
using ir::Value;

Range clamped(double low, double high) {
  const auto clamp = [](double x) {
    return std::clamp(truncate_to_integer(x), -Range::kUnbounded, Range::kUnbounded);
  };
  return {clamp(low), clamp(high)};
}

Range range_of_elements(const Tensor& tensor) {
  const Summary summary = summarize(tensor);
  return summary.finite > 0 ? clamped(summary.min, summary.max) : Range{0, 0};
}

/// Bounds at the given sizes, which are tighter than those that hold for every size.
Range range_of_position(const ir::Expr& position, std::span<const std::int64_t> symbols) {
  const auto fix = [&](const ir::Atom& atom) -> std::optional<ir::Expr> {
    if (atom.kind == ir::Atom::Kind::Symbol) return symbols[atom.id];
    const std::int64_t extent = std::max<std::int64_t>(atom.b.evaluate(symbols), 1);
    return atom.kind == ir::Atom::Kind::Axis ? ir::Expr::axis(atom.id, extent)
                                             : ir::Expr::lookup(atom.id, atom.a, extent);
  };
  return position.rewrite(fix).range();
}

/// Whether the node's values are made of that operand's, and not only chosen by them.
bool passes_values(const ir::Node& node, std::size_t operand) {
  if (node.kind == Kind::Position || node.dtype == DType::Bool || is_float(node.dtype)) return false;
  if (node.kind == Kind::Reindex) return operand == 0;
  return node.kind != Kind::Scatter || operand <= 1;
}

/// Interval arithmetic over the integer nodes that lead to a Check, with a search over the sources' ranges.
class Search {
 public:
  Search(const ir::Graph& graph, std::span<const std::int64_t> symbols, const KnownTensors& known)
      : graph_(graph),
        symbols_(symbols),
        known_(known),
        ranges_(graph.nodes().size()),
        feeds_(graph.nodes().size()) {
    const std::vector<bool> relevant = find_relevant_nodes();
    for (const ir::Node& node : graph.nodes()) {
      if (!relevant[node.id]) continue;
      if (const std::optional<Range> range = fixed_range(node)) {
        ranges_[node.id] = *range;
      } else if (!node.operands.empty()) {
        computed_.push_back(&node);
      } else if (feeds_[node.id] > 0 && is_integer(node.dtype)) {
        sources_.push_back(&node);
      } else {
        ranges_[node.id] = {1, 1};
      }
    }
  }

  IndexRanges run() {
    // A divisor needs 1, and so does a length that indexes its last element.
    for (const Value source : sources_) {
      const std::int64_t start = unproved_checks(source, {1, 1}) < unproved_checks(source, {0, 0}) ? 1 : 0;
      ranges_[source->id] = {start, start};
    }
    IndexRanges chosen;
    for (const Value source : sources_) chosen[source] = ranges_[source->id] = widen(source);
    return chosen;
  }

 private:
  std::int64_t limit_of(const ir::Node& check) const { return check.map[0].evaluate(symbols_); }

  /// Also fills `feeds_`.
  std::vector<bool> find_relevant_nodes() {
    const std::vector<bool> live = ir::live_nodes(graph_);
    std::vector<bool> relevant(live.size());
    for (const ir::Node& node : std::views::reverse(graph_.nodes())) {
      if (live[node.id] && node.kind == Kind::Check) {
        relevant[node.id] = true;
        feeds_[node.id] = std::max<std::int64_t>({feeds_[node.id], node.map.empty() ? 1 : limit_of(node), 1});
      }
      if (!relevant[node.id] || is_float(node.dtype)) continue;
      for (std::size_t i = 0; i < node.operands.size(); ++i) {
        const int operand = node.operands[i]->id;
        relevant[operand] = true;
        if (passes_values(node, i)) feeds_[operand] = std::max(feeds_[operand], feeds_[node.id]);
      }
    }
    return relevant;
  }

  /// Empty if it depends on the search.
  std::optional<Range> fixed_range(const ir::Node& node) const {
    if (is_float(node.dtype)) return range_of(node.dtype);
    const auto if_known = [&](std::span<const Tensor> tensors) -> std::optional<Range> {
      if (tensors.empty() || !tensors[node.slot].storage()) return std::nullopt;
      return range_of_elements(tensors[node.slot]);
    };
    switch (node.kind) {
      case Kind::Input: return if_known(known_.inputs);
      case Kind::Weight: return if_known(known_.weights);
      case Kind::Literal: return if_known(graph_.literals);
      case Kind::Position: return range_of_position(node.map[0], symbols_);
      case Kind::Splat: {
        const auto number = static_cast<double>(std::get<std::int64_t>(node.number));
        return clamped(number, number);
      }
      default: return std::nullopt;
    }
  }

  /// Gives the source that range, and counts the checks that might then fail.
  int unproved_checks(Value source, Range range) {
    ranges_[source->id] = range;
    int count = 0;
    for (const Value node : computed_) {
      const Range values = ranges_[node->id] = bound(*node, ranges_, symbols_);
      if (node->kind != Kind::Check) continue;
      const bool holds = node->map.empty() ? values.low > 0 || values.high < 0
                                           : values.low >= 0 && values.high < limit_of(*node);
      if (!holds) ++count;
    }
    return count;
  }

  /// Raises the source's upper bound as far as no proof is lost.
  Range widen(Value source) {
    Range safe = ranges_[source->id];
    const int unproved = unproved_checks(source, safe);
    // If no proof can be lost, then none of its checks was proved, or any value passes.
    if (unproved > 0 && unproved == unproved_checks(source, range_of(source->dtype))) return safe;
    std::int64_t ceiling = std::min(feeds_[source->id] - 1, range_of(source->dtype).high);
    while (safe.high < ceiling) {
      const std::int64_t middle = ceiling - ((ceiling - safe.high) / 2);
      if (unproved_checks(source, {safe.low, middle}) <= unproved) {
        safe.high = middle;
      } else {
        ceiling = middle - 1;
      }
    }
    return safe;
  }

  const ir::Graph& graph_;
  std::span<const std::int64_t> symbols_;
  KnownTensors known_;
  /// By node id: the bounds on its elements, and the largest size that its values go on to index.
  std::vector<Range> ranges_;
  std::vector<std::int64_t> feeds_;
  std::vector<Value> sources_;
  std::vector<Value> computed_;
};

}  // namespace

IndexRanges choose_index_ranges(const ir::Graph& graph, std::span<const std::int64_t> symbols,
                                const KnownTensors& known) {
  return Search(graph, symbols, known).run();
}

}  // namespace tidemill::random
