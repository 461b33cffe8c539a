#pragma once

#include "frontend/interpreter/symbols.h"

namespace tidemill::frontend {

/// What settles the sizes that a function leaves open. By default they stay symbols.
struct Sizing {
  /// A call's inputs, of which only the types and shapes count.
  std::span<const Tensor> given;
  /// A value for every symbol, as far as its range allows.
  std::optional<std::int64_t> trial;
};

/// Whether it is a tensor's type that lacks its rank or its element type.
bool is_incomplete(const mlir::Type& type);
/// The type of the tensor that stands for a Python number of this type.
std::optional<DType> number_type(const mlir::Type& type);

/// Adds a function's arguments to the graph as `arg0`, `arg1`, ... Their dynamic sizes come from the
/// function's `torch.bind_symbolic_shape` ops, or else are symbols of their own. A number is passed as a
/// tensor of rank 0.
List add_inputs(ir::Graph& graph, const Function& function, const Sizing& sizing);

}  // namespace tidemill::frontend
