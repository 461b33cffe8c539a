#include "passes/passes.h"

namespace tidemill::passes {
namespace {

using ir::Atom;
using ir::Expr;

const Atom* as_symbol(const Expr& size) {
  const Atom* atom = size.as_atom();
  return atom && atom->kind == Atom::Kind::Symbol ? atom : nullptr;
}

class Substitution {
 public:
  explicit Substitution(const ir::Graph& graph) {
    for (const ir::Requirement& requirement : graph.requirements) {
      if (!requirement.equal || requirement.after != ir::kAtEntry) continue;
      const Expr left = (*this)(requirement.left);
      const Expr right = (*this)(requirement.right);
      const Atom* a = as_symbol(left);
      const Atom* b = as_symbol(right);
      if (!a || !b || a->id == b->id) continue;
      const auto [kept, dropped] = a->id < b->id ? std::pair(left, b->id) : std::pair(right, a->id);
      replacements_[dropped] = kept;
    }
  }

  bool is_empty() const { return replacements_.empty(); }

  Expr operator()(const Expr& expr) const {
    return expr.rewrite([&](const Atom& atom) -> std::optional<Expr> {
      if (atom.kind == Atom::Kind::Axis) return Expr::axis(atom.id, (*this)(atom.b));
      if (atom.kind != Atom::Kind::Symbol || !replacements_.contains(atom.id)) return std::nullopt;
      return (*this)(replacements_.at(atom.id));
    });
  }

 private:
  std::map<int, Expr> replacements_;
};

}  // namespace

ir::Graph merge_equal_sizes(const ir::Graph& graph) {
  const Substitution substitute(graph);
  return ir::rebuild(graph, [&](ir::Graph& rebuilt, const ir::Node&, ir::Node node) {
    if (!substitute.is_empty() && node.kind != ir::Kind::Input) {
      for (Expr& size : node.shape) size = substitute(size);
      for (Expr& position : node.map) position = substitute(position);
    }
    return rebuilt.intern(std::move(node));
  });
}

}  // namespace tidemill::passes
