#pragma once

#include <span>
#include <vector>

#include "ir/graph.h"

namespace tidemill::ir {

/// The symbols' values for a call. Checks the inputs' count, types and shapes, the symbols' ranges and the
/// graph's requirements; an Error names the input or the source line. Symbols that are bound in mid-call
/// start at their typical values.
std::vector<std::int64_t> bind_symbols(const Graph& graph, std::span<const Tensor> inputs);

std::vector<std::int64_t> evaluate(std::span<const Expr> shape, std::span<const std::int64_t> symbols);

/// The floating-point operations of a Contract or an Attention node. Other nodes count as none.
double product_flops(const Node& node, std::span<const std::int64_t> symbols);
/// The same, summed over the live nodes.
double product_flops(const Graph& graph, std::span<const std::int64_t> symbols);

/// Throws the located Error for the first of a Check node's elements that fails it.
void run_check(const Graph& graph, const Node& check, std::span<const std::int64_t> elements,
               std::span<const std::int64_t> symbols);

/// Binds a Measure node's symbol, and checks what is required of it.
void run_measure(const Graph& graph, const Node& measure, std::int64_t value,
                 std::span<std::int64_t> symbols);
/// The same for a Loop node's counter.
void begin_trip(const Graph& graph, const Node& loop, std::int64_t trip, std::span<std::int64_t> symbols);

}  // namespace tidemill::ir
