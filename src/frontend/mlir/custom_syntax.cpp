// The custom syntax of ops. Most have a format string here, after the manner of MLIR's own:
//
//   %  %*     one operand, or any number          $name   an attribute
//   #name     a list of sizes and operands        {}      an optional attribute dictionary
//   sig       `:` and the types, of which the last or those after an arrow are the results'
//   types     the operands' types                 results the results' types
//   <x ... >  an optional part that starts with x  trace   the key and the tensors of a trace op
//
// Anything else stands for itself.

#include <algorithm>

#include "frontend/mlir/parser.h"
#include "support/error.h"

namespace tidemill::frontend::mlir {
namespace {

constexpr std::string_view kPlain = "%* {} sig";
constexpr std::string_view kConstant = "$value {}";
constexpr std::string_view kCall = "$callee ( %* ) {} sig";
constexpr std::string_view kReturn = "{} %* <: types >";

std::optional<std::string_view> format_of(std::string_view op) {
  static const std::unordered_map<std::string_view, std::string_view> kFormats = {
      {"call", kCall},
      {"func.call", kCall},
      {"util.call", kCall},
      {"return", kReturn},
      {"func.return", kReturn},
      {"util.return", kReturn},
      {"util.global.load", "<immutable > $global {} sig"},
      {"util.global.store", "% , $global {} : types"},
      {"util.initializer", "<attributes {} > region"},
      {"util.initializer.return", kReturn},
      {"ml_program.global_load", "$global {} sig"},
      {"ml_program.global_load_const", "$global {} sig"},
      {"ml_program.global_store", "$global = % {} : types"},
      {"torch.aten.format", "( %* ) {} sig"},
      {"torch.bind_symbolic_shape", "% , [ %* ] , $shape_expressions {} sig"},
      {"torch.constant.bool", kConstant},
      {"torch.constant.device", kConstant},
      {"torch.constant.float", kConstant},
      {"torch.constant.int", kConstant},
      {"torch.constant.none", "{}"},
      {"torch.constant.number", kConstant},
      {"torch.constant.str", kConstant},
      {"torch.copy.to_tensor", kPlain},
      {"torch.copy.to_vtensor", kPlain},
      {"torch.derefine", kPlain},
      {"torch.dtype.calculate", "region dtypes region {} sig"},
      {"torch.dtype.calculate.yield", kReturn},
      {"torch.hop_flex_attention", kPlain},
      {"torch.operator", "$name ( %* ) {} sig"},
      {"torch.overwrite.tensor", "% overwrites % {} sig"},
      {"torch.overwrite.tensor.contents", "% overwrites % {} sig"},
      {"torch.prim.If", "% -> results region else region {}"},
      {"torch.prim.If.yield", kReturn},
      {"torch.prim.Loop", "% , % , init ( %* ) region {} sig"},
      {"torch.prim.Loop.condition", "% , iter ( %* <: types > ) {}"},
      {"torch.prim.Print", "( %* ) {} <: types >"},
      {"torch.runtime.assert", "% , $message {}"},
      {"torch.shape.calculate", "region shapes region {} sig"},
      {"torch.shape.calculate.yield", kReturn},
      {"torch.tensor.literal", "( $value ) {} sig"},
      {"torch.symbolic_int", "$symbol_name {} sig"},
      {"torch.tensor_static_info_cast", kPlain},
      {"torch.vtensor.literal", "( $value ) {} sig"},
  };
  if (const auto found = kFormats.find(op); found != kFormats.end()) return found->second;
  if (!op.starts_with("torch")) return builtin_format(op);
  // The ops of object graphs have syntax of their own.
  for (const std::string_view member : {"Attr", "CallMethod", "CreateObject", "DictConstruct"}) {
    if (op.ends_with(member)) return std::nullopt;
  }
  for (const std::string_view family :
       {"torch.aten.", "torch.prim.", "torch.prims.", "torch.quantized_decomposed.", "torch.valsem.",
        "torch.pseudo.", "torch_c."}) {
    if (op.starts_with(family)) return kPlain;
  }
  return std::nullopt;
}

std::string_view take_directive(std::string_view& format) {
  const std::string_view directive = format.substr(0, format.find(' '));
  format.remove_prefix(std::min(directive.size() + 1, format.size()));
  return directive;
}

bool accept_literal(Scanner& scanner, std::string_view literal) {
  return literal[0] >= 'a' && literal[0] <= 'z' ? scanner.accept_word(literal) : scanner.accept(literal);
}

/// Ops are named `dialect.op`, except for a few builtin ones.
bool is_op_name(std::string_view word) {
  return word.find('.') != std::string_view::npos || is_function(word) || is_module(word) || format_of(word);
}

/// Whether the token that starts a line belongs to the statement on the line before.
bool continues_statement(const Scanner& scanner) {
  const std::string_view word = scanner.peek_word();
  if (!word.empty()) return !is_op_name(word);
  return std::string_view(":-,{([").find(scanner.peek()) != std::string_view::npos;
}

}  // namespace

void Parser::custom_form(Operation& op) {
  if (!is_op_name(scanner_.peek_word())) scanner_.fail_expecting("an op");
  op.name = scanner_.word();
  if (const std::optional<std::string_view> format = format_of(op.name)) return follow_format(op, *format);
  if (is_function(op.name)) return function_form(op);
  if (is_module(op.name)) return module_form(op);
  if (is_global(op.name)) return global_form(op);
  // It will be reported as unsupported, together with any others.
  op.parsed = false;
  skip_statement();
}

void Parser::follow_format(Operation& op, std::string_view format) {
  while (!format.empty()) {
    const std::string_view directive = take_directive(format);
    if (directive.starts_with('<')) {
      if (!accept_literal(scanner_, directive.substr(1))) format.remove_prefix(format.find('>'));
    } else if (directive != ">") {
      follow_directive(op, directive);
    }
  }
}

void Parser::follow_directive(Operation& op, std::string_view directive) {
  if (directive == "%") return op.operands.push_back(operand());
  if (directive == "%*") return operands(op);
  if (directive == "{}") return optional_dictionary(op);
  if (directive == "sig") return signature(op);
  if (directive == "trace") return trace_form(op);
  if (directive.starts_with('$')) return op.attributes.push_back({directive.substr(1), attribute()});
  if (directive.starts_with('#')) return mixed_list(op, directive.substr(1));
  if (builtin_directive(op, directive)) return;
  if (directive == "types") {
    std::ranges::copy(type_list(), std::back_inserter(op.operand_types));
  } else if (directive == "results") {
    op.result_types = result_types();
  } else if (directive == "region") {
    if (scanner_.peek() == '{') op.regions.push_back(region());
  } else if (!accept_literal(scanner_, directive)) {
    scanner_.fail_expecting(fmt::format("`{}`", directive));
  }
}

void Parser::signature(Operation& op) {
  scanner_.expect(":");
  if (scanner_.peek() == '(') {
    op.result_types = function_type()->results;
    return;
  }
  const bool no_operands = scanner_.rest().starts_with("->");
  const std::vector<const Type*> types = no_operands ? std::vector<const Type*>() : type_list();
  if (scanner_.accept("->") || scanner_.accept_word("to") || scanner_.accept_word("into")) {
    op.operand_types = types;
    op.result_types = scanner_.peek() == '(' ? result_types() : type_list();
  } else {
    op.result_types.assign(types.end() - std::min(std::ssize(types), std::ssize(op.result_types)),
                           types.end());
  }
}

void Parser::mixed_list(Operation& op, std::string_view name) {
  Attribute sizes{.kind = Attribute::Kind::Array};
  scanner_.expect("[");
  scanner_.list_until("]", [&] {
    const bool is_operand = scanner_.peek() == '%';
    if (is_operand) op.operands.push_back(operand());
    const std::string_view size = is_operand ? kOperandPlaceholder : scanner_.number();
    sizes.items.push_back({"", store({.kind = Attribute::Kind::Number, .text = size})});
  });
  op.attributes.push_back({name, store(std::move(sizes))});
}

/// `"key" = [%x : type{%size}, ...]`, or the older `{key = "key"} %x, ... : types`.
void Parser::trace_form(Operation& op) {
  if (scanner_.peek() == '{') return follow_format(op, "{} %* <: types >");
  op.attributes.push_back({"key", attribute()});
  scanner_.expect("=");
  scanner_.expect("[");
  scanner_.list_until("]", [&] {
    follow_format(op, "% :");
    type();
    if (scanner_.peek() == '{') scanner_.bracketed();
  });
}

void Parser::module_form(Operation& op) {
  if (scanner_.peek() == '@') op.attributes.push_back({"sym_name", symbol()});
  if (scanner_.accept_word("attributes")) dictionary(op.attributes);
  op.regions.push_back(region());
}

void Parser::symbol_header(Operation& op) {
  if (const std::string_view word = scanner_.peek_word();
      word == "private" || word == "public" || word == "nested") {
    op.attributes.push_back(
        {"sym_visibility", store({.kind = Attribute::Kind::String, .text = scanner_.word()})});
  }
  if (scanner_.accept_word("mutable")) op.attributes.push_back({"is_mutable", store({})});
  op.attributes.push_back({"sym_name", symbol()});
}

void Parser::function_form(Operation& op) {
  symbol_header(op);
  Type function{.kind = Type::Kind::Function};
  std::vector<Argument> arguments;
  scanner_.expect("(");
  scanner_.list_until(")", [&] { function.inputs.push_back(arguments.emplace_back(argument()).type); });
  if (scanner_.accept("->")) function.results = result_types();
  const Type* stored = &module_.types.emplace_back(std::move(function));
  op.attributes.push_back({"function_type", store({.kind = Attribute::Kind::Type, .type = stored})});
  if (scanner_.accept_word("attributes")) dictionary(op.attributes);
  // Only a private function may go without a body.
  if (scanner_.peek() == '{' || !op.find("sym_visibility"))
    op.regions.push_back(region(std::move(arguments)));
}

void Parser::global_form(Operation& op) {
  symbol_header(op);
  if (scanner_.accept("(")) {
    op.attributes.push_back({"initial_value", attribute()});
    scanner_.expect(")");
  }
  optional_dictionary(op);
  const Type* declared = optional_type();
  if (declared) op.attributes.push_back({"type", store({.kind = Attribute::Kind::Type, .type = declared})});
  if (scanner_.accept("=")) {
    op.attributes.push_back({"initial_value", attribute()});
  } else if (!declared) {
    scanner_.fail_expecting("a global's type or value");
  }
}

void Parser::skip_statement() {
  bool after_comma = false;
  while (!scanner_.at_end() && scanner_.peek() != '}' &&
         (!scanner_.at_new_line() || after_comma || continues_statement(scanner_))) {
    const char c = scanner_.peek();
    after_comma = c == ',';
    if (c == '"') {
      scanner_.quoted();
    } else if (c == '(' || c == '[' || c == '{' || c == '<') {
      scanner_.bracketed();
    } else {
      scanner_.take(std::max(scanner_.peek_word().size(), std::size_t{1}));
    }
  }
}

}  // namespace tidemill::frontend::mlir
