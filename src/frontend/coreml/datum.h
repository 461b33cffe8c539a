#pragma once

#include <string>
#include <variant>
#include <vector>

#include "ops/array.h"
#include "tidemill/signature.h"

namespace tidemill::frontend::coreml {

using ir::Expr;
using ir::Index;
using ir::Shape;
using ops::Array;

/// A list of tensors of one shape.
struct List {
  /// The elements, stacked. A size that only the first write will show is 0 until then.
  Array items;
  bool grows;
};

/// One of a function's states, by its place in Scope::states.
struct State {
  std::size_t slot;
};

/// The stored elements of a sparse tensor. They are kept where the mask puts them, and the rest mean nothing.
struct Nonzeros {
  Array spread;
  Array mask;
};

/// The vector that they stand for.
Array compacted(const Nonzeros& nonzeros);

/// A constant list of strings or integers.
struct Labels {
  std::vector<std::string> names;
  bool numbered;
};

/// A result of `classify`.
struct Verdict {
  Array tensor;
  Labels labels;
  bool is_best;
};

/// What a variable stands for while a function is lowered.
using Datum = std::variant<Array, std::string, List, State, Nonzeros, Labels, Verdict>;
using Results = std::vector<Datum>;

/// As in "a tensor".
std::string_view kind_of(const Datum& datum);

}  // namespace tidemill::frontend::coreml
