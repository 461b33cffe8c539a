// A function's or a pipeline's inputs and results. What lies between them is Scope's.

#include "frontend/coreml/lower.h"

#include <algorithm>

#include "frontend/coreml/rules.h"
#include "ops/arithmetic.h"
#include "support/error.h"

namespace tidemill::frontend::coreml {
namespace {

void count_ops(const Block& block, Census& census) {
  for (const Operation& op : block.operations) {
    census.add(op.name, op.line, op.name == "const" || find_rule(op.name));
    for (const Block& inner : op.blocks) count_ops(inner, census);
  }
}

Feature feature_of(const Function& function, const std::string& name) {
  const auto found = function.features.find(name);
  return found == function.features.end() ? Feature() : found->second;
}

Expr flexible_size(ir::Graph& graph, const Variable& input, const Feature& feature, std::size_t axis) {
  const std::size_t from_end = input.type.shape.size() - axis;
  ir::Symbol symbol = unconstrained_size(input.name, axis);
  auto& [low, high] = symbol.range;
  if (from_end <= feature.ranges.size()) symbol.range = feature.ranges[feature.ranges.size() - from_end];
  high = high < 0 ? kMaxSize : std::min(high, kMaxSize);
  if (low < 0 || low > high) fail("the range of {} is empty", symbol.name);
  if (low == high) return low;
  const DeclaredShape& usual = feature.default_shape;
  symbol.typical = std::clamp(from_end <= usual.size() ? usual[usual.size() - from_end] : 1, low, high);
  return graph.add_symbol(std::move(symbol));
}

void require_image_shape(Array image, Colors colors, std::string_view name) {
  const int channels = colors == Colors::Rgb || colors == Colors::Bgr ? 3 : 1;
  if (image.rank() != 4 || image.size(0) != 1 || image.size(1) != channels)
    fail("the image `{}` is {}, not [1,{},height,width]", name, image.shape_string(), channels);
}

/// The converter's default size is the lower bound, which may be too small for the program's own padding or
/// windows. One size is then raised to the first that works, so that made-up inputs fit.
void raise_unworkable_default(ir::Graph& graph) {
  constexpr std::int64_t kMostRaised = 1 << 14;
  std::vector<std::int64_t> sizes;
  for (const ir::Symbol& symbol : graph.symbols) sizes.push_back(symbol.typical);
  const auto is_met = [&](const ir::Requirement& wanted) {
    if (wanted.after != ir::kAtEntry) return true;
    const std::int64_t slack = (wanted.right - wanted.left).evaluate(sizes);
    return wanted.equal ? slack == 0 : slack >= 0;
  };
  for (std::size_t i = 0; i < sizes.size() && graph.symbols[i].origin == ir::Symbol::Origin::Input; ++i) {
    ir::Symbol& symbol = graph.symbols[i];
    for (; sizes[i] <= std::min(symbol.range.high, symbol.typical + kMostRaised); ++sizes[i]) {
      if (!std::ranges::all_of(graph.requirements, is_met)) continue;
      symbol.typical = sizes[i];
      return;
    }
    sizes[i] = symbol.typical;
  }
}

class Lowering {
 public:
  Lowering(const Model& model, Lowered& lowered) : model_(model), lowered_(lowered), graph_(lowered.graph) {}

  void run(const Entry& entry) {
    for (const Function& function : entry.stages) run_stage(function);
    for (const std::string& name : entry.outputs.empty() ? unread_ : entry.outputs) add_result(name);
  }

 private:
  void run_stage(const Function& function) {
    Scope scope(graph_, model_, function);
    scope.locate(function.line, function.name);
    Results inputs;
    std::vector<std::string> states;
    for (const Variable& input : function.body.inputs) {
      const Array value = take(input, feature_of(function, input.name));
      inputs.push_back(input.type.kind == "state" ? Datum(State{states.size()}) : value);
      if (input.type.kind != "state") continue;
      states.push_back(input.name);
      scope.states.push_back(value);
    }
    const Results outputs = scope.run(function.body, inputs);
    scope.locate(function.body.last_line, function.name);
    for (const auto& [kind, place] : scope.repairs)
      lowered_.repairs.push_back(fmt::format("{}: {}", graph_.describe(place), kind));
    for (std::size_t i = 0; i < states.size(); ++i) update_state(states[i], scope.states[i]);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const std::string& name = function.body.outputs[i];
      values_.insert_or_assign(name, outputs[i]);
      unread_.push_back(name);
      const Colors colors = feature_of(function, name).colors;
      const Array* image = std::get_if<Array>(&outputs[i]);
      if (colors == Colors::None || !image) continue;
      require_image_shape(*image, colors, name);
      lowered_.roles[name].colors = colors;
    }
  }

  /// What an earlier stage had under this name, or else a new input.
  Array take(const Variable& input, const Feature& feature) {
    const bool is_state = input.type.kind == "state" && input.type.parameters.size() == 1;
    const Type& type = is_state ? input.type.parameters[0] : input.type;
    if (const auto found = values_.find(input.name); found != values_.end()) {
      std::erase(unread_, input.name);
      if (!std::holds_alternative<Array>(found->second))
        fail("`{}` is {}, not a tensor", input.name, kind_of(found->second));
      return convert(std::get<Array>(found->second), type.dtype());
    }
    const DType dtype = type.dtype();
    if (is_state) require_static(type.shape);
    Shape shape;
    for (const std::int64_t size : type.shape)
      shape.push_back(size == kDynamic ? flexible_size(graph_, input, feature, shape.size()) : size);
    const Array value(graph_, graph_.add_input(input.name, dtype, std::move(shape)));
    if (feature.colors != Colors::None) require_image_shape(value, feature.colors, input.name);
    lowered_.roles[input.name] = {is_state, feature.default_value, feature.colors};
    values_.emplace(input.name, value);
    return value;
  }

  void update_state(const std::string& name, Array contents) {
    const auto input = std::ranges::find(graph_.inputs, name, &ir::Port::name);
    if (input == graph_.inputs.end()) fail("the state `{}` is also an output", name);
    if (contents.value() != input->value)
      graph_.overwrite(static_cast<int>(input - graph_.inputs.begin()), contents.value());
    values_.insert_or_assign(name, contents);
  }

  void add_result(const std::string& name) {
    const auto found = values_.find(name);
    if (found == values_.end()) fail("no stage gives the output `{}`", name);
    if (const auto* verdict = std::get_if<Verdict>(&found->second)) {
      if (!lowered_.classifier)
        lowered_.classifier = {.labels = verdict->labels.names, .numbered = verdict->labels.numbered};
      (verdict->is_best ? lowered_.classifier->best : lowered_.classifier->probabilities) = name;
      return graph_.add_result(name, verdict->tensor.value());
    }
    if (!std::holds_alternative<Array>(found->second))
      fail("`{}` is {}, which cannot be a result", name, kind_of(found->second));
    graph_.add_result(name, std::get<Array>(found->second).value());
  }

  const Model& model_;
  Lowered& lowered_;
  ir::Graph& graph_;
  /// The inputs, and the outputs of the stages so far.
  std::map<std::string, Datum> values_;
  std::vector<std::string> unread_;
};

}  // namespace

Census census(const Entry& entry) {
  Census census;
  for (const Function& function : entry.stages) count_ops(function.body, census);
  return census;
}

Lowered lower(const Model& model, const Entry& entry) {
  Lowered lowered{ir::Graph(model.file)};
  try {
    Lowering(model, lowered).run(entry);
    raise_unworkable_default(lowered.graph);
  } catch (const Error& error) {
    fail("{}: {}", lowered.graph.describe(lowered.graph.location()), error.what());
  }
  return lowered;
}

}  // namespace tidemill::frontend::coreml
