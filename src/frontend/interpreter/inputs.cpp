#include "frontend/interpreter/inputs.h"

#include <algorithm>

#include "support/error.h"

namespace tidemill::frontend {
namespace {

ir::Symbol declared_symbol(const mlir::Operation& declaration) {
  const std::int64_t least =
      std::clamp<std::int64_t>(declaration.attribute("min_val").integer(), 1, kMaxSize);
  const std::int64_t most = std::min(declaration.attribute("max_val").integer(), kMaxSize);
  const std::string name = unescape(declaration.attribute("symbol_name").string());
  if (most < least) fail("the range of {} is empty", name);
  // PyTorch writes 2 because it traces sizes of 0 and 1 as special cases. Callers pass 1 all the same.
  return {name, {least <= 2 ? 1 : least, most}, least};
}

using NewSize = std::function<Expr(ir::Symbol)>;

/// What a function's annotations say about the shapes of its arguments.
class Annotations {
 public:
  Annotations(NewSize new_size, const mlir::Region& body) : new_size_(std::move(new_size)) {
    std::unordered_map<mlir::ValueId, mlir::ValueId> copies;
    for (const mlir::Operation& op : body.operations) {
      if (op.name == "torch.symbolic_int" && op.result_types.size() == 1)
        declarations_[op.first_result] = &op;
      if (op.operands.empty()) continue;
      // A mutable argument is annotated through a copy of it.
      if (op.name == "torch.copy.to_vtensor") copies[op.first_result] = op.operands[0];
      if (op.name == "torch.bind_symbolic_shape") {
        const auto copy = copies.find(op.operands[0]);
        const mlir::ValueId tensor = copy == copies.end() ? op.operands[0] : copy->second;
        if (tensor < body.first_argument + std::ssize(body.argument_types)) bindings_.emplace(tensor, &op);
      }
    }
  }

  std::optional<Shape> shape_of(mlir::ValueId argument) {
    const auto binding = bindings_.find(argument);
    if (binding == bindings_.end()) return std::nullopt;
    std::vector<Expr> symbols;
    for (const mlir::ValueId id : std::span(binding->second->operands).subspan(1))
      symbols.push_back(symbol(id));
    return binding->second->attribute("shape_expressions").affine_map().apply(symbols);
  }

 private:
  /// Symbols are added on first use, because a call could not bind one that no input has.
  Expr symbol(mlir::ValueId id) {
    if (const auto known = symbols_.find(id); known != symbols_.end()) return known->second;
    const auto declaration = declarations_.find(id);
    if (declaration == declarations_.end())
      fail("a shape is bound to something other than a torch.symbolic_int");
    return symbols_[id] = new_size_(declared_symbol(*declaration->second));
  }

  NewSize new_size_;
  std::unordered_map<mlir::ValueId, const mlir::Operation*> declarations_;
  std::unordered_map<mlir::ValueId, const mlir::Operation*> bindings_;
  std::unordered_map<mlir::ValueId, Expr> symbols_;
};

Shape input_shape(const ir::Graph& graph, const std::string& name, const DeclaredShape& declared,
                  const std::optional<Shape>& bound, const NewSize& new_size) {
  if (bound && bound->size() != declared.size()) fail("{} is bound to a shape of another rank", name);
  Shape shape(declared.begin(), declared.end());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (declared[axis] == kDynamic) {
      shape[axis] = bound ? (*bound)[axis] : new_size(unconstrained_size(name, axis));
    } else if (bound && (*bound)[axis] != declared[axis]) {
      fail("{} is bound to {}, which its type contradicts", name, graph.str(*bound));
    }
  }
  return shape;
}

}  // namespace

bool is_incomplete(const mlir::Type& type) {
  return type.is_tensor() && (!type.shape || type.element.empty());
}

std::optional<DType> number_type(const mlir::Type& type) {
  if (type.text == "!torch.int") return DType::I64;
  if (type.text == "!torch.bool") return DType::Bool;
  return type.text == "!torch.float" || type.text == "!torch.number" ? std::optional(DType::F64)
                                                                     : std::nullopt;
}

List add_inputs(ir::Graph& graph, const Function& function, const Sizing& sizing) {
  const NewSize new_size = [&](ir::Symbol symbol) {
    return sizing.trial ? Expr(std::clamp(*sizing.trial, symbol.range.low, symbol.range.high))
                        : graph.add_symbol(std::move(symbol));
  };
  Annotations annotations(new_size, function.body);
  List arguments;
  for (const mlir::Type* type : function.body.argument_types) {
    const int position = static_cast<int>(arguments.size());
    const std::string name = fmt::format("arg{}", position);
    if (const std::optional<DType> number = number_type(*type)) {
      arguments.emplace_back(Scalar{{graph, graph.add_input(name, *number, {})}});
      continue;
    }
    if (!type->is_tensor() && type->kind != mlir::Type::Kind::Element)
      fail("{} is {}, and only tensors and numbers can be passed", name, type->text);
    const Tensor* given = position < std::ssize(sizing.given) ? &sizing.given[position] : nullptr;
    if (!given && is_incomplete(*type))
      fail("{} is {}, which has no rank or no element type", name, type->text);
    const DType dtype = given && type->element.empty() ? given->dtype() : type->known_dtype();
    Shape shape = given
                      ? Shape(given->shape().begin(), given->shape().end())
                      : input_shape(graph, name, type->known_shape(),
                                    annotations.shape_of(function.body.first_argument + position), new_size);
    arguments.push_back(tensor_datum({graph, graph.add_input(name, dtype, std::move(shape))}, dtype));
  }
  return arguments;
}

}  // namespace tidemill::frontend
