#include "schedule/placement.h"

#include <algorithm>
#include <deque>

#include "schedule/nest.h"
#include "schedule/recompute_cost.h"
#include "schedule/small_tables.h"

namespace tidemill::schedule {
namespace {

using ir::Index;
using ir::Kind;
using ir::Value;

// These bound the size of a kernel, and with it compile time and the depth of recursion.
constexpr int kDeepestFusion = 96;
constexpr int kMostKernelNodes = 512;
constexpr int kMostKernelReductions = 8;
constexpr int kMostIndexAtoms = 96;
constexpr std::size_t kMostUses = 256;

struct KernelBudget {
  int nodes_left = kMostKernelNodes;
  /// A product's operands and epilogue run on pieces of rows, so they take no reductions.
  int reductions_left = 0;
  bool reduces = false;
  int scope = ir::kAtEntry;
};

/// A loop, inside its parent. A value that does not depend on its axes is computed outside it.
struct Loop {
  const Loop* parent;
  Index axes;
  /// A product merges the batch axes that an operand does not use into the other operand's rows.
  bool skips_unused_axes = false;
  bool reduces = false;
};

/// One place where a kernel needs a node's elements.
struct Use {
  KernelBudget* kernel;
  const Loop* loop;
  std::shared_ptr<const Index> index;
  /// Under a guard nothing is hoisted, and only this share of the points is computed.
  bool guarded = false;
  double share = 1;
  int depth = 0;
};

bool depends_on(const Index& index, const Expr& axis) {
  return std::ranges::any_of(index, [&](const Expr& position) { return position.uses_axis(axis_id(axis)); });
}

class Placer {
 public:
  Placer(const GraphFacts& facts, const Epilogues& epilogues)
      : facts_(facts),
        epilogues_(epilogues),
        costs_(facts, epilogues),
        uses_(facts.users.size()),
        stored_(uses_.size()) {}

  std::vector<bool> run() && {
    for (const Value node : facts_.order) {
      if (facts_.escapes[node->id]) stored_[facts_.behind_reshapes(node)->id] = true;
    }
    for (const Value weight : small_expanded_weights(facts_)) stored_[weight->id] = true;
    std::for_each(facts_.order.rbegin(), facts_.order.rend(), [&](Value node) { visit(node); });
    return std::move(stored_);
  }

 private:
  void visit(Value x) {
    std::vector<Use> uses = std::move(uses_[x->id]);
    if (is_source(x)) {
      stored_[x->id] = true;
      return;
    }
    const auto store = [&](Value operand) { stored_[facts_.behind_reshapes(operand)->id] = true; };
    if (is_opaque(x)) {
      store(x);
      std::ranges::for_each(x->operands, store);
      return;
    }
    if (x->kind == Kind::Table) store(x->operands[0]);
    scope_ = x->scope;
    if (stored_[x->id] || must_store(x, uses)) {
      stored_[x->id] = true;
      uses = {own_kernel(x->shape, epilogues_.last[x->id] ? 0 : kMostKernelReductions)};
    }
    if (is_product(x)) {
      for (const Value operand : x->operands) add_use(operand, operand_kernel(operand->shape));
    } else if (x->kind == Kind::Scatter) {
      add_use(x->operands[0], uses[0]);
      add_use(x->operands[1], own_kernel(x->operands[1]->shape, 0));
    } else {
      for (const Use& use : uses) pass_to_operands(x, use);
    }
  }

  bool must_store(Value x, const std::vector<Use>& uses) const {
    if (epilogues_.product[x->id]) return epilogues_.last[x->id];
    if (x->kind == Kind::Scatter || x->kind == Kind::Check) return true;
    if (x->kind == Kind::Splat || x->kind == Kind::Position || uses.empty()) return false;
    if (x->kind == Kind::Reindex && x->slot == ir::kCopied) return true;
    if (std::ranges::any_of(uses, [&](const Use& use) { return overgrows(x, use); })) return true;

    double evaluations = 0;
    for (const Use& use : uses) evaluations += count(use) * facts_.runs(use.kernel->scope);
    const double times = evaluations / facts_.runs(x->scope) / facts_.elements[x->id];
    constexpr double kAboutOnce = 1.25;
    if (x->kind == Kind::Reduce)
      return times > kAboutOnce || uses.size() > 1 || !can_host_reduction(x, uses[0]);
    if (uses.size() > kMostUses && x->kind == Kind::Elementwise && !costs_.is_cheap(x, times)) return true;
    if (times <= kAboutOnce || costs_.is_cheap(x, times)) return false;
    if (are_passes_over_one_row(uses, times) && costs_.is_cheap_in_cache(x, times)) return false;
    // Behind a broadcast or a permutation lies a node that is no larger.
    return x->kind != Kind::Reindex || x->padded ||
           facts_.elements[x->operands[0]->id] > facts_.elements[x->id];
  }

  static bool are_passes_over_one_row(const std::vector<Use>& uses, double times) {
    const KernelBudget* kernel = uses[0].kernel;
    return kernel->reduces && times <= static_cast<double>(uses.size()) &&
           std::ranges::all_of(uses, [&](const Use& use) { return use.kernel == kernel; });
  }

  bool overgrows(Value x, const Use& use) const {
    int atoms = 0;
    for (const Expr& position : *use.index) atoms += position.complexity();
    if (atoms > kMostIndexAtoms + x->rank() || use.depth > 2 * kDeepestFusion) return true;
    // A view or a widening cast may be of a huge weight, so the cut waits for real work.
    const bool free = x->kind == Kind::Reindex || is_widening(x);
    return !free && (use.depth > kDeepestFusion || use.kernel->nodes_left <= 0);
  }

  bool can_host_reduction(Value x, const Use& use) const {
    // A kernel that hosts a reduction is split among threads by rows alone.
    constexpr double kFewRows = 16;
    constexpr double kWorthThreads = 1 << 16;
    const bool starves =
        facts_.elements[x->id] < kFewRows && facts_.elements[x->operands[0]->id] > kWorthThreads;
    // A reduction that ran for each element of another would lose the lanes to it.
    const bool nested = use.loop && use.loop->reduces;
    return use.kernel->reductions_left > 0 && !use.guarded && !starves && !nested;
  }

  double count(const Use& use) const {
    double points = use.share;
    for (const Loop* loop = use.loop; loop; loop = loop->parent) {
      for (const Expr& axis : loop->axes) {
        if (!loop->skips_unused_axes || depends_on(*use.index, axis))
          points *= facts_.estimate(extent_of(axis));
      }
    }
    return points;
  }

  void pass_to_operands(Value x, Use use) {
    ++use.depth;
    --use.kernel->nodes_left;
    const Index& index = *use.index;
    if (x->kind == Kind::Reindex) {
      Index source;
      for (const Expr& position : x->map) source.push_back(position.at(index));
      use.guarded |= x->padded;
      add_use(x->operands[0], moved(use, std::move(source)));
    } else if (x->kind == Kind::Concat) {
      Index piece_index = index;
      for (const Value piece : x->operands) {
        Use part = use;
        if (!interleaves(x)) {
          part.guarded = true;
          part.share *= facts_.elements[piece->id] / facts_.elements[x->id];
        }
        add_use(piece, moved(part, squeezed(piece_index, piece->shape)));
        piece_index[x->slot] = piece_index[x->slot] - piece->shape[x->slot];
      }
    } else if (x->kind == Kind::Reduce) {
      --use.kernel->reductions_left;
      use.kernel->reduces = true;
      Index source = index;
      const Index summed = fresh_axes(std::span(x->operands[0]->shape).last(x->slot));
      source.insert(source.end(), summed.begin(), summed.end());
      use.loop = &loops_.emplace_back(Loop{.parent = use.loop, .axes = summed, .reduces = true});
      add_use(x->operands[0], moved(use, std::move(source)));
    } else if (x->kind == Kind::Table) {
      add_use(x->operands[1], use);
    } else if (x->kind != Kind::Position) {
      for (const Value operand : x->operands) add_use(operand, use);
    }
  }

  /// The use at another index, hoisted out of the loops that the index does not depend on.
  static Use moved(Use use, Index index) {
    const auto in_index = [&](const Expr& axis) { return depends_on(index, axis); };
    while (!use.guarded && use.loop && std::ranges::none_of(use.loop->axes, in_index))
      use.loop = use.loop->parent;
    use.index = std::make_shared<const Index>(std::move(index));
    return use;
  }

  void add_use(Value x, const Use& use) {
    if (is_source(x) || epilogues_.last[x->id] || x->kind == Kind::Splat) return;
    std::vector<Use>& uses = uses_[x->id];
    const auto known = std::find_if(uses.rbegin(), uses.rend(), [&](const Use& other) {
      return other.kernel == use.kernel && other.guarded == use.guarded &&
             (other.index == use.index || *other.index == *use.index);
    });
    if (known == uses.rend()) {
      uses.push_back(use);
    } else {
      known->depth = std::max(known->depth, use.depth);
    }
  }

  Index fresh_axes(std::span<const Expr> shape) {
    Index axes;
    for (const Expr& size : shape) axes.push_back(Expr::axis(next_axis_++, size));
    return axes;
  }

  Use own_kernel(const ir::Shape& shape, int reductions) {
    const Index axes = fresh_axes(shape);
    Index rows = axes;
    std::erase(rows, 0);
    Index columns;
    if (!rows.empty()) {
      columns.push_back(rows.back());
      rows.pop_back();
    }
    const Loop* outer = &loops_.emplace_back(Loop{nullptr, rows});
    return {&kernels_.emplace_back(KernelBudget{.reductions_left = reductions, .scope = scope_}),
            &loops_.emplace_back(Loop{outer, columns}), std::make_shared<const Index>(axes)};
  }

  Use operand_kernel(const ir::Shape& shape) {
    const Index axes = fresh_axes(shape);
    const Loop* loop = nullptr;
    if (!axes.empty()) {
      loop = &loops_.emplace_back(Loop{nullptr, {axes.begin(), axes.end() - 2}, true});
      for (const Expr& axis : std::span(axes).last(2)) loop = &loops_.emplace_back(Loop{loop, {axis}});
    }
    return {&kernels_.emplace_back(KernelBudget{.scope = scope_}), loop, std::make_shared<const Index>(axes)};
  }

  const GraphFacts& facts_;
  const Epilogues& epilogues_;
  const RecomputeCosts costs_;
  std::vector<std::vector<Use>> uses_;
  std::vector<bool> stored_;
  std::deque<KernelBudget> kernels_;
  std::deque<Loop> loops_;
  int next_axis_ = 0;
  /// That of the node being visited.
  int scope_ = ir::kAtEntry;
};

}  // namespace

std::vector<bool> place(const GraphFacts& facts, const Epilogues& epilogues) {
  return Placer(facts, epilogues).run();
}

}  // namespace tidemill::schedule
