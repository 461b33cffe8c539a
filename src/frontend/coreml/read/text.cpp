// MIL text has no published grammar. This one follows what Apple's compiler writes.

#include <algorithm>

#include "frontend/coreml/read/readers.h"
#include "support/error.h"

namespace tidemill::frontend::coreml {
namespace {

class Parser {
 public:
  explicit Parser(const Source& source) : scanner_(source.text, source.file, source.first_line) {}

  std::vector<Function> program() {
    scanner_.expect("program");
    scanner_.expect("(");
    scanner_.number();
    scanner_.expect(")");
    attributes();
    scanner_.expect("{");
    std::vector<Function> functions;
    do {
      Function next = function();
      if (std::ranges::count(functions, next.name, &Function::name) > 0) {
        scanner_.fail_at(next.line, fmt::format("`{}` is defined twice", next.name));
      }
      functions.push_back(std::move(next));
    } while (!scanner_.accept("}"));
    require_end_of_program(scanner_);
    return functions;
  }

 private:
  Function function() {
    Function function{.line = scanner_.line()};
    if (!scanner_.accept_word("func")) scanner_.fail_expecting("`func`");
    function.name = scanner_.word();
    scanner_.expect("<ios");
    function.opset = static_cast<int>(scanner_.integer());
    scanner_.expect(">");
    std::vector<Variable> inputs = parameters();
    const std::vector<Attribute> described = attributes();
    try {
      function.features = flexible_features(find_attribute(described, "FlexibleShapeInformation"));
    } catch (const Error& error) {
      scanner_.fail_at(function.line, fmt::format("{}: {}", function.name, error.what()));
    }
    function.body = block(std::move(inputs));
    scanner_.expect(";");
    return function;
  }

  std::vector<Variable> parameters() {
    std::vector<Variable> variables;
    scanner_.expect("(");
    scanner_.list_until(")", [&] { variables.push_back(variable()); });
    return variables;
  }

  Variable variable() {
    Type declared = type();
    return {std::string(scanner_.word()), std::move(declared)};
  }

  Block block(std::vector<Variable> inputs) {
    const Scanner::Nesting nesting(scanner_);
    Block block{.inputs = std::move(inputs)};
    scanner_.expect("{");
    while (!scanner_.accept("}")) block.operations.push_back(operation());
    block.last_line = scanner_.line();
    scanner_.expect("->");
    scanner_.expect("(");
    scanner_.list_until(")", [&] { block.outputs.emplace_back(scanner_.word()); });
    return block;
  }

  /// The character that follows the next word.
  char after_word() const {
    Scanner ahead = scanner_;
    ahead.word();
    return ahead.peek();
  }

  Operation operation() {
    Operation op{.line = scanner_.line()};
    if (after_word() != '(') scanner_.list_until("=", [&] { op.outputs.push_back(variable()); });
    op.name = scanner_.word();
    scanner_.expect("(");
    scanner_.list_until(")", [&] { op.arguments.push_back(argument()); });
    op.attributes = attributes();
    // Blocks may have labels, and commas between them.
    while (!scanner_.accept(";")) {
      scanner_.accept(",");
      if (scanner_.peek() != '(' && (scanner_.peek_word().empty() || after_word() != '('))
        scanner_.fail_expecting("`;`");
      scanner_.take(scanner_.peek_word().size());
      op.blocks.push_back(block(parameters()));
    }
    return op;
  }

  Argument argument() {
    Argument argument{.key = std::string(scanner_.word())};
    scanner_.expect("=");
    const auto bind = [&] {
      const char next = after_word();
      argument.bindings.push_back(next == '<' || next == '(' ? Binding(constant())
                                                             : std::string(scanner_.word()));
    };
    if (scanner_.accept("(")) {
      scanner_.list_until(")", bind);
    } else {
      bind();
    }
    return argument;
  }

  std::vector<Attribute> attributes() {
    std::vector<Attribute> found;
    if (!scanner_.accept("[")) return found;
    scanner_.list_until("]", [&] {
      std::string key(scanner_.word());
      scanner_.expect("=");
      found.push_back({std::move(key), constant()});
    });
    return found;
  }

  std::int64_t dimension() {
    if (scanner_.accept("?")) return kDynamic;
    if (!is_digit(scanner_.peek())) scanner_.fail_expecting("a size");
    const std::int64_t size = scanner_.integer();
    if (size < 0 || size > kMaxSize) scanner_.fail_at(scanner_.line(), "a size is out of range");
    return size;
  }

  Type type() {
    const Scanner::Nesting nesting(scanner_);
    if (scanner_.peek_word().empty()) scanner_.fail_expecting("a type");
    Type type{.kind = std::string(scanner_.word())};
    if (!scanner_.accept("<")) return {.kind = "tensor", .element = std::move(type.kind)};
    if (type.kind == "tensor") {
      type.element = scanner_.word();
      scanner_.expect(",");
      scanner_.expect("[");
      scanner_.list_until("]", [&] { type.shape.push_back(dimension()); });
      scanner_.expect(">");
    } else if (type.kind == "list") {
      type.parameters.push_back(this->type());
      scanner_.expect(",");
      type.shape.push_back(dimension());
      scanner_.expect(">");
    } else {
      scanner_.list_until(">", [&] { type.parameters.push_back(this->type()); });
    }
    return type;
  }

  /// `TYPE(value)`
  Constant constant() {
    const Type declared = type();
    scanner_.expect("(");
    Constant result = scanner_.accept_word("BLOBFILE") ? Constant{declared, blob()} : value_of(declared);
    scanner_.expect(")");
    return result;
  }

  Blob blob() {
    const int line = scanner_.line();
    const auto field = [&](std::string_view before, std::string_view key) {
      for (const std::string_view token : {before, key, std::string_view("=")}) scanner_.expect(token);
      return constant();
    };
    const Scanner::Nesting nesting(scanner_);
    const Constant path = field("(", "path");
    const Constant offset = field(",", "offset");
    scanner_.expect(")");
    const Tensor* number = std::get_if<Tensor>(&offset.value);
    if (!std::holds_alternative<std::string>(path.value) || !number || number->size() != 1 ||
        is_float(number->dtype())) {
      scanner_.fail_at(line, "a blob needs a path and an offset");
    }
    return {std::get<std::string>(path.value),
            static_cast<std::uint64_t>(std::get<std::int64_t>(ops::element_of(*number, 0)))};
  }

  /// Inside a collection, a value may go without its type.
  Constant item_of(const Type& declared) {
    return !scanner_.peek_word().empty() && (after_word() == '<' || after_word() == '(') ? constant()
                                                                                         : value_of(declared);
  }

  Constant value_of(const Type& declared) {
    const Scanner::Nesting nesting(scanner_);
    if (declared.kind == "tensor" && declared.element != "string") return numbers(declared);
    if (declared.kind == "tensor" && declared.shape.empty()) return {declared, unescape(scanner_.quoted())};
    if (declared.kind == "tuple") return {declared, fields("(", ")", declared.parameters)};

    std::vector<Constant> items;
    if (declared.kind == "dict") {
      scanner_.expect("{");
      scanner_.list_until(
          "}", [&] { items.push_back({{.kind = "tuple"}, fields("{", "}", declared.parameters)}); });
    } else {
      // A tensor of strings is read as a list of its rows.
      Type row = declared.kind == "list" ? declared.parameters[0] : declared;
      if (declared.kind == "tensor") row.shape.erase(row.shape.begin());
      scanner_.expect("[");
      scanner_.list_until("]", [&] { items.push_back(item_of(row)); });
    }
    return {declared, std::move(items)};
  }

  std::vector<Constant> fields(std::string_view open, std::string_view close,
                               const std::vector<Type>& types) {
    std::vector<Constant> items;
    scanner_.expect(open);
    for (const Type& field : types) {
      if (!items.empty()) scanner_.expect(",");
      items.push_back(item_of(field));
    }
    scanner_.expect(close);
    return items;
  }

  Constant numbers(Type declared) {
    const DType dtype =
        declared.packed_bits() > 0 ? declared.dtype() : dtype_named(declared.element).value_or(DType::I64);
    std::vector<ir::Number> elements;
    read_rows(declared.shape, 0, dtype, elements);
    std::ranges::replace(declared.shape, kDynamic, 0);
    Tensor tensor(dtype, declared.shape);
    for (std::int64_t i = 0; i < std::ssize(elements); ++i) ops::set_element(tensor, i, elements[i]);
    return {std::move(declared), std::move(tensor)};
  }

  /// Fills in the dynamic sizes of `shape` from the first row that has them.
  void read_rows(DeclaredShape& shape, std::size_t axis, DType dtype, std::vector<ir::Number>& elements) {
    if (axis == shape.size()) return elements.push_back(number(dtype));
    const Scanner::Nesting nesting(scanner_);
    const int line = scanner_.line();
    std::int64_t count = 0;
    scanner_.expect("[");
    scanner_.list_until("]", [&] {
      read_rows(shape, axis + 1, dtype, elements);
      ++count;
    });
    if (shape[axis] == kDynamic) shape[axis] = count;
    if (count != shape[axis])
      scanner_.fail_at(line, fmt::format("expected {} elements, not {}", shape[axis], count));
  }

  ir::Number number(DType dtype) {
    if (is_float(dtype)) return parse_real(scanner_.number());
    return dtype == DType::Bool ? std::int64_t{scanner_.boolean()} : scanner_.integer();
  }

  Scanner scanner_;
};

}  // namespace

Model read_text(const Source& source, const std::filesystem::path& folder) {
  std::vector<Function> functions = Parser(source).program();
  for (Function& function : functions) function.folder = folder;
  Model model{.file = source.file, .root = folder};
  add_entries(model, std::move(functions));
  return model;
}

}  // namespace tidemill::frontend::coreml
