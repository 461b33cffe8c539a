#pragma once

#include "frontend/interpreter/call.h"

namespace tidemill::frontend::linalg {

/// The loops of a structured op. Its scalars are arrays with an axis for each loop, of size 1 where they do
/// not depend on it.
class Iteration {
 public:
  /// Each operand's position, from the loops' positions.
  using Maps = std::function<std::vector<ir::Index>(const ir::Index& at)>;

  /// A loop is as long as an operand's axis that it alone indexes. Calls must keep every map inside its
  /// operand.
  Iteration(std::vector<Array> operands, std::vector<bool> reduces, Maps maps);

  const Shape& sizes() const { return sizes_; }
  const std::vector<bool>& reduces() const { return reduces_; }
  bool has_reductions() const;
  /// The sizes with 1 for each reduction.
  Shape parallel_shape() const;

  Array element(int operand) const { return element(operand, axes_of(sizes_)); }
  Array element(int operand, const ir::Index& at) const;
  /// Lays values that no reduction varies out as an output operand.
  Array collect(int operand, Array values) const;

  /// Combines `start` with `terms` over the reductions. The result has the type of `start`.
  Array reduce(ir::Op op, Array start, Array terms) const;
  /// The same for a sum of products, which goes to the product kernels where it can.
  Array add_products(Array start, Array a, Array b) const;

 private:
  std::vector<Array> operands_;
  std::vector<bool> reduces_;
  Maps maps_;
  Shape sizes_;
};

/// `sizes`, with 1 on the axes that `index` does not use.
Shape sizes_used(Shape sizes, std::span<const Expr> index);
/// Those of an op's attribute `indexing_maps`.
Iteration::Maps declared_maps(const Call& c);
/// Maps that pick out loops.
Iteration::Maps projections(std::vector<std::vector<int>> loops);

}  // namespace tidemill::frontend::linalg
