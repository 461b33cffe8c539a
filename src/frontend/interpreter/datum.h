#pragma once

#include <memory>
#include <string_view>
#include <variant>
#include <vector>

#include "ops/complex.h"

namespace tidemill::frontend {

using ir::Expr;
using ir::Shape;
using ops::Array;
using ops::Complex;

struct Datum;
class Variable;
struct None {};
/// A Python number that depends on data: a bool, i64 or f64 array of rank 0.
struct Scalar {
  Array value;
};
/// A tensor of one of PyTorch's quantised types.
struct Quantized {
  Array integers;
  /// What they stand for.
  Array reals;
};
/// A list or a tuple, or the results of an op that has other than one.
using List = std::vector<Datum>;

/// What an MLIR value stands for while a function is lowered. Tensors and Scalars are values of the graph.
/// Everything else is known already, integers as expressions over the inputs' sizes.
struct Datum : std::variant<None, bool, Expr, double, Scalar, std::string_view, Array, Complex, Quantized,
                            List, std::shared_ptr<Variable>> {
  using variant::variant;

  template <class T>
  const T* get_if() const {
    return std::get_if<T>(this);
  }

  /// As in "a list" or "f32[4,128]".
  std::string describe() const;
};

/// An array of one element as a Python number, which is a constant or a size where it follows from those.
Datum number_datum(Array x);
/// A Python number as a bool, i64 or f64 array of rank 0. It is absent for any other datum.
Array number_array(ir::Graph& graph, const Datum& number);

/// The datum for a graph value that holds elements of this type. Complex ones are pairs in the graph.
Datum tensor_datum(Array stored, DType dtype);
/// The graph value for a real or complex tensor.
Array stored_form(const Datum& tensor);

}  // namespace tidemill::frontend
