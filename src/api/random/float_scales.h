#pragma once

#include <span>
#include <vector>

#include "api/random/values.h"
#include "ir/graph.h"

namespace tidemill::random {

/// Chooses distributions that keep a graph's values near 1, from the way that it uses each tensor.
class FloatScales {
 public:
  FloatScales(const ir::Graph& graph, std::span<const std::int64_t> symbols);

  /// For an Input or Weight node.
  Normal choose(ir::Value source) const;

 private:
  struct Uses {
    /// The longest sum in which it is a product's coefficients.
    std::int64_t fan_in = 0;
    bool is_factor = false;
    bool is_summand = false;
    /// It may reach a square root, a logarithm or a divisor with its sign.
    bool must_be_positive = false;
  };

  void note_role(const ir::Node& node, std::span<const std::int64_t> symbols);
  void note_signs(const ir::Node& node);

  /// By node id.
  std::vector<Uses> uses_;
};

}  // namespace tidemill::random
