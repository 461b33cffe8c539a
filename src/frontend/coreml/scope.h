#pragma once

#include <unordered_map>

#include "frontend/coreml/datum.h"
#include "frontend/coreml/syntax.h"
#include "frontend/program.h"

namespace tidemill::frontend::coreml {

/// Lowers the blocks of one function, and holds the variables that are in sight.
class Scope {
 public:
  Scope(ir::Graph& graph, const Model& model, const Function& function)
      : graph_(graph), model_(model), function_(function) {}

  ir::Graph& graph() const { return graph_; }
  int opset() const { return function_.opset; }
  /// A block may be run many times.
  Results run(const Block& block, const Results& inputs);
  bool may_unroll() const { return executed_ < kMostUnrolledOps; }
  /// Points later errors at the function, or at one of its ops.
  void locate(int line, std::string_view name) const;

  /// The present contents of each state.
  std::vector<Array> states;
  /// The first place of each kind of repair.
  std::map<std::string_view, ir::Location> repairs;

 private:
  Results execute(const Operation& op);
  Datum constant(const Constant& constant, std::string name);
  Array weight(const Type& type, const Blob& blob, std::string name);
  const Datum& value_of(std::string_view name) const;

  ir::Graph& graph_;
  const Model& model_;
  const Function& function_;
  std::unordered_map<std::string_view, Datum> values_;
  /// Each blob is one weight, however often it is named.
  std::map<std::tuple<std::string, std::uint64_t, std::string>, Array> weights_;
  std::map<std::string, std::string> files_;
  std::int64_t executed_ = 0;
};

}  // namespace tidemill::frontend::coreml
