#include "frontend/mlir/parser.h"
#include "support/error.h"

namespace tidemill::frontend::mlir {
namespace {

std::optional<DType> dtype_named(std::string_view name) {
  static const std::unordered_map<std::string_view, DType> kNames = {
      {"i1", DType::Bool},
      {"i8", DType::I8},
      {"si8", DType::I8},
      {"i16", DType::I16},
      {"si16", DType::I16},
      {"i32", DType::I32},
      {"si32", DType::I32},
      {"i64", DType::I64},
      {"si64", DType::I64},
      {"index", DType::I64},
      {"ui8", DType::U8},
      {"ui16", DType::U16},
      {"ui32", DType::U32},
      {"!torch.qint8", DType::I8},
      {"!torch.quint8", DType::U8},
      {"!torch.qint16", DType::I16},
      {"!torch.qint32", DType::I32},
      {"f8E4M3FN", DType::F8E4M3FN},
      {"f8E4M3FNUZ", DType::F8E4M3FNUZ},
      {"f8E5M2", DType::F8E5M2},
      {"f8E5M2FNUZ", DType::F8E5M2FNUZ},
      {"f16", DType::F16},
      {"bf16", DType::BF16},
      {"f32", DType::F32},
      {"f64", DType::F64},
      {"complex<f32>", DType::C64},
      {"complex<f64>", DType::C128},
  };
  const auto found = kNames.find(name);
  return found == kNames.end() ? std::nullopt : std::optional(found->second);
}

/// A type's name, and its parameters if it has any.
std::string_view spelling(Scanner& scanner) {
  const std::string_view start = scanner.rest();
  if (scanner.peek() == '!') {
    scanner.name_after_sigil();
  } else if (scanner.peek_word().empty()) {
    scanner.fail_expecting("a type");
  } else {
    scanner.word();
  }
  if (scanner.touches('<')) scanner.bracketed();
  return scanner.since(start);
}

/// Takes digits alone, because in `4x8xf32` letters follow them.
std::int64_t dimension(Scanner& scanner) {
  if (scanner.accept("?")) return kDynamic;
  if (!is_digit(scanner.peek())) scanner.fail_expecting("a size");
  const std::string_view digits = scanner.rest().substr(0, scanner.rest().find_first_not_of("0123456789"));
  if (digits.size() > 18) scanner.fail_expecting("a smaller size");
  return parse_integer(scanner.take(digits.size()));
}

void read_builtin_tensor(Scanner& scanner, Type& type) {
  if (!scanner.accept("*x")) {
    for (type.shape.emplace(); is_digit(scanner.peek()) || scanner.peek() == '?'; scanner.expect("x")) {
      type.shape->push_back(dimension(scanner));
    }
  }
  type.element = spelling(scanner);
  scanner.expect(">");
}

void read_torch_tensor(Scanner& scanner, Type& type) {
  if (!scanner.accept("*")) {
    scanner.expect("[");
    type.shape.emplace();
    scanner.list_until("]", [&] { type.shape->push_back(dimension(scanner)); });
  }
  scanner.expect(",");
  if (!scanner.accept_word("unk")) type.element = spelling(scanner);
  if (scanner.peek() == ',') scanner.fail_at(scanner.line(), "sparse tensors are not supported");
  scanner.expect(">");
}

Type read_type(Scanner scanner) {
  Type type{.text = scanner.rest()};
  const std::string_view name = scanner.peek() == '!' ? scanner.name_after_sigil() : scanner.word();
  if (name == "tensor") {
    type.kind = Type::Kind::BuiltinTensor;
    scanner.expect("<");
    read_builtin_tensor(scanner, type);
  } else if (name == "!torch.vtensor" || name == "!torch.tensor") {
    type.kind = name == "!torch.tensor" ? Type::Kind::MutableTensor : Type::Kind::ValueTensor;
    if (scanner.accept("<")) read_torch_tensor(scanner, type);
  } else if (!name.starts_with('!')) {
    type = {.kind = Type::Kind::Element, .text = type.text, .element = type.text, .shape = DeclaredShape()};
  } else if (name.find('.') == std::string_view::npos) {
    scanner.fail_at(scanner.line(), fmt::format("{} is not defined", name));
  }
  type.dtype = dtype_named(type.element);
  return type;
}

}  // namespace

const Type* Parser::type() {
  if (scanner_.peek() == '(') return function_type();
  const int line = scanner_.line();
  const std::string_view text = spelling(scanner_);
  const Type*& known = types_[text];
  if (!known) known = &module_.types.emplace_back(read_type(Scanner(text, module_.source.file, line)));
  return known;
}

const Type* Parser::function_type() {
  const Scanner::Nesting nesting(scanner_);
  const std::string_view start = scanner_.rest();
  Type function{.kind = Type::Kind::Function};
  scanner_.expect("(");
  scanner_.list_until(")", [&] { function.inputs.push_back(type()); });
  scanner_.expect("->");
  function.results = result_types();
  function.text = scanner_.since(start);
  return &module_.types.emplace_back(std::move(function));
}

std::vector<const Type*> Parser::type_list() {
  std::vector<const Type*> types;
  do types.push_back(type());
  while (scanner_.accept(","));
  return types;
}

/// One type, or several in parentheses. A function's may have attributes.
std::vector<const Type*> Parser::result_types() {
  if (!scanner_.accept("(")) return {type()};
  std::vector<const Type*> types;
  scanner_.list_until(")", [&] {
    types.push_back(type());
    if (scanner_.peek() == '{') attribute();
  });
  return types;
}

}  // namespace tidemill::frontend::mlir
