#include "frontend/coreml/lower.h"

#include <unordered_map>

#include "frontend/coreml/inputs.h"
#include "frontend/coreml/rules.h"
#include "ops/arithmetic.h"
#include "support/error.h"

namespace tidemill::frontend::coreml {
namespace {

namespace fs = std::filesystem;

void count_ops(const Block& block, Census& census) {
  for (const Operation& op : block.operations) {
    census.add(op.name, op.line, op.name == "const" || find_rule(op.name));
    for (const Block& inner : op.blocks) count_ops(inner, census);
  }
}

/// A program must not be able to read files outside its own folder.
fs::path resolve_blob(const fs::path& folder, std::string_view path) {
  constexpr std::string_view kFolder = "@model_path/";
  const fs::path relative =
      fs::path(path.substr(path.starts_with(kFolder) ? kFolder.size() : 0)).lexically_normal();
  if (relative.empty() || relative.is_absolute() || *relative.begin() == ".." ||
      path.find('\0') != std::string_view::npos) {
    fail("the weight file `{}` lies outside the model's folder", path);
  }
  return folder / relative;
}

/// `datum`, with the static sizes of its declared type. Fails if the type cannot be true of it.
Datum conform(const Datum& datum, const Type& type) {
  const Array* x = std::get_if<Array>(&datum);
  if (!x && type.element != "string") fail("the value is a string, but is declared {}", type.str());
  if (!x) return datum;
  if (x->dtype() != type.dtype() || !may_have_shape(*x, type.shape)) {
    fail("the value is {}{}, but is declared {}", name_of(x->dtype()), x->shape_string(), type.str());
  }
  return with_declared_shape(*x, type.shape);
}

class Lowering {
 public:
  Lowering(ir::Graph& graph, const Function& function, const fs::path& folder)
      : graph_(graph), function_(function), folder_(folder) {}

  void run() {
    graph_.locate(function_.line, function_.name);
    for (const Variable& input : function_.body.inputs) {
      const DType dtype = input.type.dtype();
      define(input,
             Array(graph_, graph_.add_input(input.name, dtype, input_shape(graph_, function_, input))));
    }
    for (const Operation& op : function_.body.operations) {
      graph_.locate(op.line, op.name);
      const std::vector<Datum> results = execute(op);
      if (results.size() != op.outputs.size())
        fail("it has {} results, not {}", results.size(), op.outputs.size());
      for (std::size_t i = 0; i < results.size(); ++i) define(op.outputs[i], results[i]);
    }
    graph_.locate(function_.body.last_line, function_.name);
    for (const std::string& name : function_.body.outputs) {
      const Array* result = std::get_if<Array>(&value_of(name));
      if (!result) fail("`{}` is a string, and only tensor results are supported", name);
      graph_.add_result(name, result->value());
    }
  }

 private:
  std::vector<Datum> execute(const Operation& op) {
    if (!op.blocks.empty()) fail("it takes no blocks");
    if (op.name == "const") {
      const Constant* value = find_attribute(op.attributes, "val");
      if (!value || op.outputs.empty()) fail("a constant needs a name and a `val`");
      return {constant(*value, op.outputs[0].name)};
    }
    Call call(graph_, op, function_.opset);
    for (const auto& [key, bindings] : op.arguments) {
      std::vector<Datum> values;
      for (const Binding& binding : bindings) {
        const auto* name = std::get_if<std::string>(&binding);
        values.push_back(name
                             ? value_of(*name)
                             : constant(std::get<Constant>(binding), fmt::format("line{}.{}", op.line, key)));
      }
      call.bind(key, std::move(values));
    }
    const Results results = find_rule(op.name)->lower(call);
    call.require_all_read();
    return {results.begin(), results.end()};
  }

  Datum constant(const Constant& constant, std::string name) {
    if (const auto* text = std::get_if<std::string>(&constant.value)) return *text;
    const DType dtype = constant.type.dtype();
    if (const Tensor* elements = std::get_if<Tensor>(&constant.value))
      return ops::constant(graph_, *elements);
    const Blob& blob = std::get<Blob>(constant.value);
    require_static(constant.type.shape);
    return Array(graph_, graph_.add_weight({.key = std::move(name),
                                            .dtype = dtype,
                                            .shape = constant.type.shape,
                                            .location = graph_.location(),
                                            .blob_file = resolve_blob(folder_, blob.path).string(),
                                            .blob_offset = blob.offset}));
  }

  void define(const Variable& variable, const Datum& value) {
    if (!values_.emplace(variable.name, conform(value, variable.type)).second)
      fail("`{}` is defined twice", variable.name);
  }

  const Datum& value_of(std::string_view name) const {
    const auto found = values_.find(name);
    if (found == values_.end()) fail("`{}` is not defined", name);
    return found->second;
  }

  ir::Graph& graph_;
  const Function& function_;
  const fs::path& folder_;
  std::unordered_map<std::string_view, Datum> values_;
};

}  // namespace

Census census(const Function& function) {
  Census census;
  count_ops(function.body, census);
  return census;
}

ir::Graph lower(const Function& function, const std::string& file, const fs::path& folder) {
  ir::Graph graph(file);
  try {
    Lowering(graph, function, folder).run();
  } catch (const Error& error) {
    fail("{}: {}", graph.describe(graph.location()), error.what());
  }
  return graph;
}

}  // namespace tidemill::frontend::coreml
