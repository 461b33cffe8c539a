#include "frontend/coreml/scope.h"

#include "frontend/coreml/rules.h"
#include "frontend/coreml/weight_files.h"
#include "ops/arithmetic.h"
#include "ops/quantization.h"
#include "support/error.h"

namespace tidemill::frontend::coreml {
namespace {

/// Nested loops multiply the ops that are lowered.
constexpr std::int64_t kMaxOps = 2'000'000;

/// `datum`, with the static sizes of its declared type. Fails if the type cannot be true of it.
Datum conform(const Datum& datum, const Type& type) {
  const Array* x = std::get_if<Array>(&datum);
  if (std::holds_alternative<std::string>(datum) && type.element != "string")
    fail("the value is a string, but is declared {}", type.str());
  if (!x) return datum;
  // Scalars and tensors of one element stand for each other in what coremltools writes.
  if (x->shape().size() + type.shape.size() == 1 && element_count(x->shape()) == 1 &&
      (type.shape.empty() || type.shape[0] == 1))
    return conform(x->with(x->graph().reshape(x->value(), Shape(type.shape.size(), 1))), type);
  if (x->dtype() != type.dtype() || !may_have_shape(*x, type.shape)) {
    fail("the value is {}{}, but is declared {}", name_of(x->dtype()), x->shape_string(), type.str());
  }
  return with_declared_shape(*x, type.shape);
}

/// Only the ops that expand weights take sparse data in its spread form.
Datum as_seen_by(std::string_view op, const Datum& datum) {
  const auto* nonzeros = std::get_if<Nonzeros>(&datum);
  return nonzeros && !op.starts_with("constexpr_") ? compacted(*nonzeros) : datum;
}

Labels labels_of(const std::vector<Constant>& items) {
  Labels labels{.numbered = false};
  for (const Constant& item : items) {
    const Tensor* number = std::get_if<Tensor>(&item.value);
    if (const auto* text = std::get_if<std::string>(&item.value)) {
      labels.names.push_back(*text);
    } else if (number && number->size() == 1 && is_integer(number->dtype())) {
      labels.names.push_back(std::to_string(number->get_integer(0)));
      labels.numbered = true;
    } else {
      fail("a constant list must hold strings or integers");
    }
  }
  return labels;
}

}  // namespace

void Scope::locate(int line, std::string_view name) const {
  graph_.locate(line, function_.stage + std::string(name));
}

Results Scope::run(const Block& block, const Results& inputs) {
  const ir::Location owner = graph_.location();
  std::vector<std::string_view> defined;
  const auto define = [&](const std::vector<Variable>& variables, const Results& values, const char* what) {
    if (values.size() != variables.size())
      fail("it has {} {}, not {}", values.size(), what, variables.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (!values_.emplace(defined.emplace_back(variables[i].name), conform(values[i], variables[i].type))
               .second)
        fail("`{}` is defined twice", variables[i].name);
    }
  };
  define(block.inputs, inputs, "values for its block");
  for (const Operation& op : block.operations) {
    locate(op.line, op.name);
    define(op.outputs, execute(op), "results");
    for (const Variable& output : op.outputs) {
      if (const Array* x = std::get_if<Array>(&values_.at(output.name)))
        graph_.names.push_back({output.name, x->value(), graph_.location()});
    }
  }
  graph_.locate({block.last_line, owner.op});
  Results outputs;
  for (const std::string& name : block.outputs) outputs.push_back(as_seen_by("", value_of(name)));
  for (const std::string_view name : defined) values_.erase(name);
  graph_.locate(owner);
  return outputs;
}

Results Scope::execute(const Operation& op) {
  if (++executed_ > kMaxOps) fail("with its loops written out, the function has over {} ops", kMaxOps);
  const std::string name = op.outputs.empty() ? op.name : op.outputs[0].name;
  if (op.name == "const") {
    const Constant* value = find_attribute(op.attributes, "val");
    if (!value || op.outputs.empty()) fail("a constant needs a name and a `val`");
    return {constant(*value, name)};
  }
  Call call(*this, op);
  for (const auto& [key, bindings] : op.arguments) {
    Results values;
    for (const Binding& binding : bindings) {
      const auto* variable = std::get_if<std::string>(&binding);
      values.push_back(variable ? as_seen_by(op.name, value_of(*variable))
                                : constant(std::get<Constant>(binding), name + "." + key));
    }
    call.bind(key, std::move(values));
  }
  // Before iOS 18, these ops hold their operands as attributes.
  for (const auto& [key, value] : op.attributes) {
    if (op.name.starts_with("constexpr_") && key != "name")
      call.bind(key, {constant(value, name + "." + key)});
  }
  Results results = find_rule(op.name)->lower(call);
  call.require_all_read();
  return results;
}

Datum Scope::constant(const Constant& constant, std::string name) {
  if (const auto* text = std::get_if<std::string>(&constant.value)) return *text;
  if (const auto* items = std::get_if<std::vector<Constant>>(&constant.value)) return labels_of(*items);
  if (const auto* blob = std::get_if<Blob>(&constant.value))
    return weight(constant.type, *blob, std::move(name));
  constant.type.dtype();
  return ops::constant(graph_, std::get<Tensor>(constant.value));
}

Array Scope::weight(const Type& type, const Blob& blob, std::string name) {
  require_static(type.shape);
  std::string& file = files_[blob.path];
  if (file.empty()) file = weight_file(model_, function_, blob.path).string();
  const int bits = type.packed_bits();
  const auto bytes = static_cast<std::int64_t>((bytes_of(type.dtype(), type.shape) * bits + 7) / 8);
  Array& stored = weights_[{blob.path, blob.offset, type.str()}];
  if (!stored)
    stored = Array(graph_, graph_.add_weight({.key = function_.stage + std::move(name),
                                              .dtype = bits > 0 ? DType::U8 : type.dtype(),
                                              .shape = bits > 0 ? DeclaredShape{bytes} : type.shape,
                                              .location = graph_.location(),
                                              .blob_file = file,
                                              .blob_offset = blob.offset}));
  return bits > 0 ? ops::unpack_bits(stored, bits, {type.shape.begin(), type.shape.end()}, type.dtype())
                  : stored;
}

const Datum& Scope::value_of(std::string_view name) const {
  const auto found = values_.find(name);
  if (found == values_.end()) fail("`{}` is not defined", name);
  return found->second;
}

}  // namespace tidemill::frontend::coreml
