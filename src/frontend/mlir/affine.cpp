#include "frontend/mlir/affine.h"

#include <algorithm>
#include <optional>

#include "support/error.h"

namespace tidemill::frontend::mlir {
namespace {

using Action = AffineMap::Action;
using ir::Expr;

// Real maps have a handful. Expressions are recursive, so their size must be bounded.
constexpr std::size_t kMaxSteps = 256;

class AffineParser {
 public:
  explicit AffineParser(Scanner& scanner) : scanner_(scanner) {}

  AffineMap map() {
    const auto declare = [&] { variables_.push_back(scanner_.word()); };
    scanner_.expect("(");
    scanner_.list_until(")", declare);
    if (scanner_.accept("[")) scanner_.list_until("]", declare);
    scanner_.expect("->");
    scanner_.expect("(");
    AffineMap map{.variable_count = static_cast<int>(variables_.size())};
    scanner_.list_until(")", [&] {
      sum();
      if (steps_.size() > kMaxSteps) scanner_.fail_at(scanner_.line(), "an affine expression is too long");
      map.results.emplace_back().swap(steps_);
    });
    return map;
  }

 private:
  void sum() {
    product();
    while (scanner_.peek() == '+' || scanner_.peek() == '-') {
      const Action action = scanner_.take(1) == "+" ? Action::Add : Action::Subtract;
      product();
      steps_.push_back({action});
    }
  }

  std::optional<Action> multiplicative_operator() {
    if (scanner_.accept("*")) return Action::Multiply;
    if (scanner_.accept_word("floordiv")) return Action::FloorDivide;
    if (scanner_.accept_word("ceildiv")) return Action::CeilDivide;
    if (scanner_.accept_word("mod")) return Action::Modulo;
    return std::nullopt;
  }

  void product() {
    factor();
    while (const std::optional<Action> action = multiplicative_operator()) {
      factor();
      steps_.push_back({*action});
    }
  }

  void factor() {
    const Scanner::Nesting nesting(scanner_);
    if (scanner_.at_number()) {
      steps_.push_back({Action::Constant, scanner_.integer()});
    } else if (scanner_.accept("-")) {
      steps_.push_back({Action::Constant, 0});
      factor();
      steps_.push_back({Action::Subtract});
    } else if (scanner_.accept("(")) {
      sum();
      scanner_.expect(")");
    } else {
      const auto found = std::ranges::find(variables_, scanner_.peek_word());
      if (found == variables_.end()) scanner_.fail_expecting("one of the map's variables");
      scanner_.word();
      steps_.push_back({Action::Variable, found - variables_.begin()});
    }
  }

  Scanner& scanner_;
  std::vector<std::string_view> variables_;
  std::vector<AffineMap::Step> steps_;
};

Expr combine(Action action, const Expr& a, const Expr& b) {
  if (action == Action::Add) return a + b;
  if (action == Action::Subtract) return a - b;
  if (action == Action::Multiply) return a * b;
  if (!provably_le(1, b)) fail("an affine map must divide by a positive number");
  if (action == Action::FloorDivide) return a / b;
  return action == Action::CeilDivide ? ceil_div(a, b) : a % b;
}

}  // namespace

std::vector<Expr> AffineMap::apply(std::span<const Expr> variables) const {
  if (std::ssize(variables) != variable_count) {
    fail("an affine map of {} variables is given {}", variable_count, variables.size());
  }
  std::vector<Expr> stack;
  for (const std::vector<Step>& result : results) {
    for (const auto& [action, operand] : result) {
      if (action == Action::Constant || action == Action::Variable) {
        stack.push_back(action == Action::Constant ? Expr(operand) : variables[operand]);
      } else {
        const Expr right = stack.back();
        stack.pop_back();
        stack.back() = combine(action, stack.back(), right);
      }
    }
  }
  return stack;
}

std::vector<int> AffineMap::projection() const {
  std::vector<int> variables;
  for (const std::vector<Step>& result : results) {
    if (result.size() != 1 || result[0].action != Action::Variable) {
      fail("an indexing map may only pick out dimensions");
    }
    variables.push_back(static_cast<int>(result[0].operand));
  }
  return variables;
}

AffineMap parse_affine_map(Scanner& scanner) { return AffineParser(scanner).map(); }

}  // namespace tidemill::frontend::mlir
