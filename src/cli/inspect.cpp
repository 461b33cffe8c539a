#include <algorithm>
#include <functional>

#include "commands.h"
#include "json.h"
#include "progress_line.h"

namespace tidemill::cli {
namespace {

/// As much as could be learned before the first problem.
struct Findings {
  std::string name;
  std::vector<std::pair<std::string, int>> ops;
  std::optional<Signature> signature;
  std::vector<std::string> repairs;
  std::optional<Cost> cost;
  std::string problem;
};

Findings examine(const Model& model, const std::string& name, const CompileOptions& options) {
  Findings findings{name, model.op_counts(name)};
  try {
    Function function = model.function(name);
    findings.signature = function.signature();
    findings.repairs = function.repairs();
    function.compile(options);
    if (function.signature().why_per_call.empty()) findings.cost = function.cost();
  } catch (const Error& error) {
    findings.problem = error.what();
  }
  return findings;
}

std::size_t weight_bytes(const Signature& signature) {
  std::size_t bytes = 0;
  for (const WeightInfo& weight : signature.weights) bytes += bytes_of(weight.dtype, weight.shape);
  return bytes;
}

std::size_t typical_bytes(const std::vector<Parameter>& parameters) {
  std::size_t bytes = 0;
  for (const Parameter& parameter : parameters) bytes += bytes_of(parameter.dtype, parameter.typical_shape());
  return bytes;
}

std::string_view colors_name(Colors colors) {
  static constexpr std::string_view kNames[] = {"", "gray", "RGB", "BGR", "float gray"};
  return kNames[static_cast<int>(colors)];
}

std::string parameter_text(const Parameter& x) {
  std::string text = fmt::format("{}: {}", x.name, x.type_string());
  if (x.colors != Colors::None) text += fmt::format(", an image in {}", colors_name(x.colors));
  if (x.default_value) text += fmt::format(", {} by default", *x.default_value);
  return text + (x.state ? ", a state" : x.overwritten ? ", updated in place" : "");
}

Json as_json(const Parameter& parameter) {
  Json shape = Json::array();
  for (const Dimension& size : parameter.shape)
    shape.push_back(size.formula.empty() ? Json(size.typical) : Json(size.formula));
  Json json{{"name", parameter.name}, {"dtype", name_of(parameter.dtype)}, {"shape", shape}};
  if (!parameter.open_type.empty()) json["open_type"] = parameter.open_type;
  if (parameter.overwritten) json["overwritten"] = true;
  if (parameter.state) json["state"] = true;
  if (parameter.default_value) json["default"] = *parameter.default_value;
  if (parameter.colors != Colors::None) json["image"] = colors_name(parameter.colors);
  return json;
}

Json as_json(const SizeVariable& size) {
  return {{"name", size.name},
          {"min", size.min},
          {"max", size.max ? Json(*size.max) : Json()},
          {"typical", size.typical}};
}

Json as_json(const WeightInfo& weight) {
  return {{"scope", weight.scope},
          {"key", weight.key},
          {"dtype", name_of(weight.dtype)},
          {"shape", weight.shape}};
}

Json as_json(const Findings& findings);

template <class Item>
Json as_json(const std::vector<Item>& items) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(as_json(item));
  return list;
}

Json as_json(const Findings& findings) {
  Json json{{"name", findings.name}};
  if (const auto& signature = findings.signature) {
    json.update({{"inputs", as_json(signature->inputs)},
                 {"results", as_json(signature->results)},
                 {"sizes", as_json(signature->sizes)},
                 {"weights", as_json(signature->weights)},
                 {"repairs", findings.repairs},
                 {"weight_bytes", weight_bytes(*signature)},
                 {"input_bytes", typical_bytes(signature->inputs)},
                 {"result_bytes", typical_bytes(signature->results)}});
    if (!signature->why_per_call.empty()) json["why_per_call"] = signature->why_per_call;
    if (signature->classifier) json["labels"] = signature->classifier->labels;
  }
  if (const auto& cost = findings.cost) {
    json.update({{"intermediate_bytes", cost->intermediate_bytes},
                 {"flops", cost->flops},
                 {"kernel_launches", cost->kernel_launches},
                 {"distinct_kernels", cost->distinct_kernels}});
  }
  json["ops"] = Json::object();
  for (const auto& [op, count] : findings.ops) json["ops"][op] = count;
  if (!findings.problem.empty()) json["problem"] = findings.problem;
  return json;
}

std::string bytes_text(std::size_t bytes) { return with_prefix(static_cast<double>(bytes), "B"); }

/// A heading and its lines, the first few of them if they are many.
template <class Item, class Describe>
void report_list(std::string_view heading, const std::vector<Item>& items, Describe describe,
                 std::size_t most = 12) {
  if (items.empty()) return;
  report("  {}", heading);
  for (std::size_t i = 0; i < std::min(items.size(), most); ++i) report("    {}", describe(items[i]));
  if (items.size() > most) report("    ... and {} more, which --json lists", items.size() - most);
}

void report_signature(const Signature& signature) {
  if (!signature.why_per_call.empty())
    report("  compiled for the sizes of each call: {}", signature.why_per_call);
  const auto heading = [](const auto& items, std::string_view noun, std::size_t bytes) {
    return fmt::format("{}, {}", counted(std::ssize(items), noun), bytes_text(bytes));
  };
  report_list(heading(signature.inputs, "input", typical_bytes(signature.inputs)), signature.inputs,
              parameter_text);
  report_list(heading(signature.results, "result", typical_bytes(signature.results)), signature.results,
              parameter_text);
  report_list("variable sizes", signature.sizes, [](const SizeVariable& size) {
    return fmt::format("{}: from {}{}; these figures take {}", size.name, size.min,
                       size.max ? fmt::format(" to {}", *size.max) : "", size.typical);
  });
  report_list(
      heading(signature.weights, "weight", weight_bytes(signature)), signature.weights,
      [](const WeightInfo& weight) { return fmt::format("{}: {}", weight.name(), weight.type_string()); });
}

void report_findings(const Findings& findings) {
  report("\nfunction {}", findings.name);
  if (findings.signature) report_signature(*findings.signature);
  std::int64_t op_count = 0;
  for (const auto& op : findings.ops) op_count += op.second;
  report_list(counted(op_count, "op"), findings.ops,
              [](const auto& op) { return fmt::format("{}: {}", op.first, op.second); });
  report_list("repairs", findings.repairs, std::identity());
  if (const auto& cost = findings.cost) {
    report("  a call\n    {}\n    {} of intermediate values\n    {} in {}", with_prefix(cost->flops, "FLOP"),
           bytes_text(cost->intermediate_bytes), counted(cost->distinct_kernels, "distinct kernel"),
           counted(cost->kernel_launches, "step"));
  }
}

}  // namespace

Status inspect_command(const Options& options) {
  if (!options.graph_stage.empty() || options.lists_kernels || options.kernel) return inspect_code(options);
  const Model model = while_showing("reading", [&] { return Model(options.model, options.load); });
  std::vector<Findings> functions;
  for (const std::string& name :
       options.function.empty() ? model.function_names() : std::vector{options.function}) {
    functions.push_back(while_showing("compiling", [&] { return examine(model, name, options.compile); }));
  }
  if (options.json) {
    report_json({{"format", model.format()}, {"functions", as_json(functions)}});
  } else {
    report("{}: {}", options.model, model.format());
    std::ranges::for_each(functions, report_findings);
  }
  Status status = Status::Success;
  for (const Findings& findings : functions) {
    if (findings.problem.empty()) continue;
    remark("{}", findings.problem);
    status = Status::Problem;
  }
  return status;
}

}  // namespace tidemill::cli
