#include "frontend/interpreter/stand_in.h"

#include <algorithm>

#include "ops/arithmetic.h"
#include "support/error.h"

namespace tidemill::frontend {
namespace {

/// Small ones come first, since --random and the costs go by them. A model of images may need the last.
constexpr std::int64_t kTrialSizes[] = {2, 1, 32, 224};

bool is_open(const mlir::Type& type) {
  return is_incomplete(type) || (type.shape && std::ranges::count(*type.shape, kDynamic) > 0);
}

void mark_open_types(Lowered& lowered, const Function& entry) {
  for (std::size_t i = 0; const mlir::Type* type : entry.body.argument_types) {
    if (is_open(*type)) lowered.roles[lowered.graph.inputs[i].name].open_type = type->text;
    ++i;
  }
  const bool are_one_to_one = entry.type.results.size() == lowered.graph.results.size();
  for (std::size_t i = 0; const ir::Port& result : lowered.graph.results) {
    const mlir::Type* type = are_one_to_one ? entry.type.results[i++] : nullptr;
    if (!type || !type->is_tensor() || is_open(*type))
      lowered.roles[result.name].open_type = type ? type->text : "?";
  }
}

/// Takes f32, rank 0 and sizes of 1 for what a type leaves open.
Lowered hollow(const std::string& file, const Function& entry) {
  Lowered lowered{.graph = ir::Graph(file), .is_hollow = true};
  ir::Graph& graph = lowered.graph;
  const auto dtype_of = [](const mlir::Type& type) {
    return number_type(type).value_or(type.dtype.value_or(DType::F32));
  };
  const auto shape_of = [](const mlir::Type& type) {
    Shape shape;
    for (const std::int64_t size : type.shape.value_or(DeclaredShape()))
      shape.emplace_back(size == kDynamic ? 1 : size);
    return shape;
  };
  for (const mlir::Type* type : entry.body.argument_types)
    graph.add_input(fmt::format("arg{}", graph.inputs.size()), dtype_of(*type), shape_of(*type));
  for (const mlir::Type* type : entry.type.results) {
    const Array zeros = ops::full(graph, part_type(dtype_of(*type)), 0.0, shape_of(*type));
    graph.add_result(fmt::format("result{}", graph.results.size()), zeros.value());
  }
  return lowered;
}

std::optional<Lowered> lower_at_some_size(const SymbolTable& symbols, const RuleTable& rules,
                                          const Function& entry) {
  if (std::ranges::none_of(entry.body.argument_types, [](const mlir::Type* type) { return is_open(*type); }))
    return std::nullopt;
  for (const std::int64_t size : kTrialSizes) {
    try {
      return Interpreter::lower(symbols, rules, entry, {.trial = size});
    } catch (const Error&) {
      continue;
    }
  }
  return std::nullopt;
}

}  // namespace

Lowered lower_or_defer(const SymbolTable& symbols, const RuleTable& rules, const Function& entry) {
  try {
    return Interpreter::lower(symbols, rules, entry);
  } catch (const Error& error) {
    const std::vector<const mlir::Type*>& types = entry.body.argument_types;
    const auto can_be_passed = [](const mlir::Type* type) {
      return type->is_tensor() || type->dtype || number_type(*type);
    };
    if (!std::ranges::all_of(types, can_be_passed)) throw;
    // A program that fails at every size is broken, and that is best said now.
    std::optional<Lowered> stand_in =
        std::ranges::any_of(types, [](const mlir::Type* type) { return is_incomplete(*type); })
            ? hollow(symbols.module().source.file, entry)
            : lower_at_some_size(symbols, rules, entry);
    if (!stand_in) throw;
    stand_in->why_per_call = error.what();
    mark_open_types(*stand_in, entry);
    return std::move(*stand_in);
  }
}

}  // namespace tidemill::frontend
