#pragma once

#include <optional>
#include <span>
#include <vector>

#include "api/debug/probes.h"
#include "tidemill/debugger.h"

namespace tidemill::debug {

/// Of a body that runs more often, the later runs are not looked at.
constexpr std::int64_t kMostRunsSeen = 1 << 16;

/// What a probe gave, on one occasion when its value was computed.
struct Reading {
  /// A position among the values that were probed.
  int value;
  /// The counter of each of scopes_around().
  std::vector<std::int64_t> trips;
  std::vector<Tensor> probes;
};

/// By scope, how many trips lowering wrote out ahead of the loop.
std::map<int, std::int64_t> written_out_trips(const ir::Graph& graph);

/// One call of a function, to be looked into.
struct Subject {
  const ir::Graph& graph;
  std::vector<Tensor> weights;
  CompileOptions options;
  std::span<const Tensor> inputs;
  std::vector<std::int64_t> symbols;
  std::map<int, std::int64_t> first_trips = written_out_trips(graph);

  double elements(ir::Value x) const;
  SourceValue describe(const ir::NamedValue& named, std::span<const std::int64_t> trips) const;

  /// In the order of `values`, whose loops repeat trip by trip. With no precision, the reference evaluator
  /// runs.
  std::vector<Reading> read(std::span<const ir::NamedValue> values, const Probe& probe,
                            std::optional<Precision> precision, std::int64_t most_runs = kMostRunsSeen) const;
  /// With the least and the greatest element as the probes.
  std::vector<Reading> read_extremes(std::span<const ir::NamedValue> values, Precision precision) const;
  ValueRange range(std::span<const ir::NamedValue> values, const Reading& extremes) const;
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

  /// The origins of each reading of `values`, and then of each output, as positions among the readings.
  std::vector<Origins> trace_origins(std::span<const Reading> readings) const;

  std::vector<ir::NamedValue> values;
  /// A loop's variable has operands that come after it.
  std::vector<Origins> origins;
  /// The results and overwritten inputs, and what each of them is or is made from.
  std::vector<ir::NamedValue> outputs;
  std::vector<Origins> output_origins;
};

std::optional<NanFinding> find_nan(const Subject& subject);
Comparison compare(const Subject& subject, std::optional<Precision> against);

}  // namespace tidemill::debug
