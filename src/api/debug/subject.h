#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "ir/graph.h"
#include "tidemill/debugger.h"

namespace tidemill::debug {

/// Adds to a graph the values that will be read in place of `x`.
using Probe = std::function<std::vector<ir::Value>(ir::Graph& graph, ir::Value x)>;

/// One call of a function, to be looked into.
struct Subject {
  const ir::Graph& graph;
  std::vector<Tensor> weights;
  CompileOptions options;
  std::span<const Tensor> inputs;
  std::vector<std::int64_t> symbols;

  double elements(ir::Value x) const;
  SourceValue describe(const ir::NamedValue& named) const;

  /// What the probe gives for each value, in turn. With no precision, the reference evaluator runs.
  std::vector<Tensor> read(std::span<const ir::NamedValue> values, const Probe& probe,
                           std::optional<Precision> precision) const;
  std::vector<ValueRange> ranges(std::span<const ir::NamedValue> values, Precision precision) const;
};

/// The program as its author sees it: the named floats that hold something new, in order, with those that
/// each is made from. Views are looked through, and so are large values that no input affects, such as masks
/// of which only a corner is ever computed.
struct Outline {
  explicit Outline(const Subject& subject);

  struct Origins {
    /// Positions among `values`.
    std::vector<int> operands;
    bool has_infinite_constant = false;
  };

  std::vector<ir::NamedValue> values;
  std::vector<Origins> origins;
  /// The results and overwritten inputs, and what each of them is or is made from.
  std::vector<ir::NamedValue> outputs;
  std::vector<Origins> output_origins;
};

std::optional<NanFinding> find_nan(const Subject& subject);
Comparison compare(const Subject& subject, std::optional<Precision> against);

}  // namespace tidemill::debug
