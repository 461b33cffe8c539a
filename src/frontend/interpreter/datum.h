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
struct Variable;
struct None {};
/// A list or a tuple, or the results of an op that has other than one.
using List = std::vector<Datum>;

/// What an MLIR value stands for while a function is lowered. Tensors are values of the graph. Everything
/// else is known already, integers as expressions over the inputs' sizes.
struct Datum : std::variant<None, bool, Expr, double, std::string_view, Array, Complex, List,
                            std::shared_ptr<Variable>> {
  using variant::variant;

  template <class T>
  const T* get_if() const {
    return std::get_if<T>(this);
  }

  /// As in "a list" or "f32[4,128]".
  std::string describe() const;
};

/// A mutable tensor.
struct Variable {
  Datum contents;
  /// Its position among the graph's inputs, if it is one.
  std::optional<int> input;
};

/// The datum for a graph value that holds elements of this type. Complex ones are pairs in the graph.
Datum tensor_datum(Array stored, DType dtype);
/// The graph value for a real or complex tensor.
Array stored_form(const Datum& tensor);

}  // namespace tidemill::frontend
