#pragma once

#include <span>
#include <vector>

#include "frontend/scanner.h"
#include "ir/expr.h"

namespace tidemill::frontend::mlir {

/// `(d0, d1)[s0] -> (d0 + s0, d1 floordiv 2)`
struct AffineMap {
  enum class Action : std::uint8_t {
    Constant,
    Variable,
    Add,
    Subtract,
    Multiply,
    FloorDivide,
    CeilDivide,
    Modulo
  };
  struct Step {
    Action action;
    std::int64_t operand = 0;
  };

  /// Variables are numbered with the dimensions first, then the symbols.
  int variable_count = 0;
  /// Each result, in postfix order.
  std::vector<std::vector<Step>> results;

  std::vector<ir::Expr> apply(std::span<const ir::Expr> variables) const;
  /// The variable that each result is. Fails if one is anything more.
  std::vector<int> projection() const;
};

/// Reads what lies between the angle brackets of `affine_map<...>`.
AffineMap parse_affine_map(Scanner& scanner);

}  // namespace tidemill::frontend::mlir
