// The custom syntax of the dialects on builtin tensors. Its formats are those of custom_syntax.cpp, with more
// directives:
//
//   @name     a bare word, as an attribute        flags     words such as `fastmath<fast>`, which change no
//   result type      a type, and its dynamic sizes       result    the same for the result, whose sizes are
//   operands arrow     an optional `->` and the results' types

#include <algorithm>

#include "frontend/mlir/parser.h"

namespace tidemill::frontend::mlir {

std::optional<std::string_view> builtin_format(std::string_view op) {
  constexpr std::string_view kYield = "{} %* <: types >";
  constexpr std::string_view kCompare = "@predicate , % , % flags {} : types";
  constexpr std::string_view kAffine = "$map ( %* ) <[ %* ] > {}";
  constexpr std::string_view kReshape = "% : type -> result {}";
  constexpr std::string_view kIndexed =
      "{} dimension_map = $dimension_map <unique_indices ( $unique_indices ) > {} operands region arrow";
  constexpr std::string_view kAlong =
      "{} dimension ( $dimension ) <inclusive ( $inclusive ) > {} operands region arrow";
  static const std::unordered_map<std::string_view, std::string_view> kFormats = {
      {"affine.apply", kAffine},
      {"affine.max", kAffine},
      {"affine.min", kAffine},
      {"arith.cmpf", kCompare},
      {"arith.cmpi", kCompare},
      {"arith.constant", "{} $value"},
      {"cf.assert", "% , $msg {}"},
      {"flow.tensor.alloca", ": result {}"},
      {"flow.tensor.barrier", "% : type on $target {}"},
      {"flow.tensor.bitcast", kReshape},
      {"flow.tensor.clone", "% : type {}"},
      {"flow.tensor.constant", "{} $value"},
      {"flow.tensor.empty", ": result {}"},
      {"flow.tensor.load", "% <[ %* ] > : type {}"},
      {"flow.tensor.reshape", kReshape},
      {"flow.tensor.slice", "% [ %* for %* ] : type -> result {}"},
      {"flow.tensor.splat", "% : result {}"},
      {"flow.tensor.store", "% , % <[ %* ] > : type {}"},
      {"flow.tensor.tie_shape", "% : type {}"},
      {"flow.tensor.trace", "trace"},
      {"flow.tensor.transfer", "% : type to $target {}"},
      {"flow.tensor.update", "update"},
      {"iree_linalg_ext.attention", "{} operands region arrow"},
      {"iree_linalg_ext.gather", kIndexed},
      {"iree_linalg_ext.scan", kAlong},
      {"iree_linalg_ext.scatter", kIndexed},
      {"iree_linalg_ext.sort", kAlong},
      {"iree_linalg_ext.topk", kAlong},
      {"iree_linalg_ext.yield", kYield},
      {"iree_tensor_ext.bitcast", kReshape},
      {"linalg.broadcast", "operands dimensions = $dimensions {}"},
      {"linalg.generic", "{} operands <attrs = {} > region arrow"},
      {"linalg.index", "$dim"},
      {"linalg.map", "payload"},
      {"linalg.reduce", "payload"},
      {"linalg.softmax", kAlong},
      {"linalg.transpose", "operands permutation = $permutation {}"},
      {"linalg.yield", kYield},
      {"scf.condition", "( % ) {} %* <: types >"},
      {"scf.for", "loop"},
      {"scf.if", "% arrow block <else block > {}"},
      {"scf.while", "loop"},
      {"scf.yield", kYield},
      {"tensor.bitcast", "% {} sig"},
      {"tensor.cast", "% {} sig"},
      {"tensor.collapse_shape", "% $reassociation {} sig"},
      {"tensor.concat", "dim ( $dim ) %* {} sig"},
      {"tensor.dim", "{} % , % : types"},
      {"tensor.empty", "( %* ) {} sig"},
      {"tensor.expand_shape", "% $reassociation <output_shape #static_output_shape > {} sig"},
      {"tensor.extract", "% [ %* ] {} : types"},
      {"tensor.extract_slice", "% #static_offsets #static_sizes #static_strides {} sig"},
      {"tensor.from_elements", "%* {} sig"},
      {"tensor.generate", "%* region {} sig"},
      {"tensor.insert", "% into % [ %* ] {} sig"},
      {"tensor.insert_slice", "% into % #static_offsets #static_sizes #static_strides {} sig"},
      {"tensor.pad", "% <nofold > low #static_low high #static_high region {} sig"},
      {"tensor.rank", "% {} : types"},
      {"tensor.reshape", "% ( % ) {} sig"},
      {"tensor.splat", "% <[ %* ] > {} sig"},
      {"tensor.yield", kYield},
      {"util.assume.int", "assumptions sig {}"},
      {"util.optimization_barrier", "{} %* sig"},
      {"util.unfoldable_constant", "{} $value"},
  };
  if (const auto found = kFormats.find(op); found != kFormats.end()) return found->second;
  if (op.starts_with("arith.") || op.starts_with("math.")) return "%* flags {} sig";
  // The others of linalg are named structured ops, or else unknown here.
  for (const std::string_view other : {"pack", "init_tensor", "winograd", "tensor_"}) {
    if (op.find(other) != std::string_view::npos) return std::nullopt;
  }
  if (!op.starts_with("linalg.")) return std::nullopt;
  return "kind <indexing_maps = $indexing_maps > {} operands {} arrow";
}

bool Parser::builtin_directive(Operation& op, std::string_view directive) {
  if (directive.starts_with('@')) {
    const std::string_view word = scanner_.peek() == '"' ? scanner_.quoted() : scanner_.word();
    op.attributes.push_back({directive.substr(1), store({.kind = Attribute::Kind::String, .text = word})});
  } else if (directive == "flags") {
    for (const std::string_view flag : {"to_nearest_even", "exact", "nneg", "overflow", "fastmath"}) {
      if (scanner_.accept_word(flag) && scanner_.touches('<')) scanner_.bracketed();
    }
  } else if (directive == "type" || directive == "result") {
    sized_type(op, directive == "result");
  } else if (directive == "arrow") {
    if (scanner_.accept("->")) op.result_types = scanner_.peek() == '(' ? result_types() : type_list();
  } else if (directive == "operands") {
    for (const std::string_view group : {"ins", "outs"}) {
      if (scanner_.accept_word(group)) follow_format(op, "( %* <: types > )");
    }
  } else if (directive == "kind") {
    if (scanner_.peek() == '<')
      op.attributes.push_back(
          {"kind", store({.kind = Attribute::Kind::Tagged, .body = scanner_.bracketed()})});
    if (scanner_.accept_word("kind")) follow_format(op, "= $kind");
  } else if (directive == "block") {
    op.regions.push_back(block_with_yield({}));
  } else if (directive == "payload") {
    payload_form(op);
  } else if (directive == "loop") {
    loop_form(op);
  } else if (directive == "update") {
    follow_format(op, "% , % [ %* ] : type ->");
    operand();
    follow_format(op, "as type {}");
    std::ranges::rotate(op.operands, op.operands.begin() + 1);
  } else if (directive == "assumptions") {
    do {
      op.operands.push_back(operand());
      scanner_.bracketed();
    } while (scanner_.accept(","));
  } else {
    return false;
  }
  return true;
}

void Parser::sized_type(Operation& op, bool is_result) {
  const Type* found = type();
  if (is_result) {
    op.result_types = {found};
  } else {
    op.operand_types.push_back(found);
  }
  if (!scanner_.touches('{')) return;
  Operation unread;
  follow_format(is_result ? op : unread, "{ %* }");
}

/// A region whose `scf.yield` may be left out.
Region Parser::block_with_yield(std::vector<Argument> arguments) {
  Region block = region(std::move(arguments));
  if (block.operations.empty() || !is_terminator(block.operations.back().name))
    block.operations.push_back({.name = "scf.yield", .line = scanner_.line()});
  return block;
}

/// `linalg.map` and `linalg.reduce`, whose region may be just the name of its one op.
void Parser::payload_form(Operation& op) {
  Operation payload{.line = op.line};
  if (scanner_.accept("{")) {
    payload.name = scanner_.word();
    follow_format(payload, "{} }");
  }
  follow_format(op, "operands <dimensions = $dimensions > {}");
  if (payload.name.empty()) {
    std::vector<Argument> arguments;
    scanner_.expect("(");
    scanner_.list_until(")", [&] { arguments.push_back(argument()); });
    return op.regions.push_back(region(std::move(arguments)));
  }
  Region body{.first_argument = module_.value_count};
  for (const Type* tensor : op.operand_types) {
    body.argument_types.push_back(&module_.types.emplace_back(
        Type{Type::Kind::Element, tensor->element, tensor->element, tensor->dtype, DeclaredShape()}));
    payload.operands.push_back(module_.value_count++);
  }
  if (payload.operands.empty()) scanner_.fail_expecting("operands");
  if (op.name == "linalg.map") {
    payload.operands.pop_back();
  } else {
    std::ranges::rotate(payload.operands, payload.operands.end() - 1);
  }
  payload.result_types = {body.argument_types.back()};
  payload.first_result = module_.value_count++;
  body.operations = {payload, {.name = "linalg.yield", .line = op.line, .operands = {payload.first_result}}};
  op.regions.push_back(std::move(body));
}

void Parser::loop_form(Operation& op) {
  std::vector<Argument> arguments;
  const auto assignment = [&] {
    if (scanner_.peek() != '%') scanner_.fail_expecting("a value's name");
    arguments.push_back({scanner_.name_after_sigil(), &module_.types.emplace_back()});
    follow_format(op, "= %");
  };
  const bool counts = op.name == "scf.for";
  if (counts) {
    assignment();
    follow_format(op, "to % step % <iter_args >");
  }
  if (scanner_.accept("(")) scanner_.list_until(")", assignment);
  follow_format(op, counts ? "arrow <: types >" : "sig");
  op.regions.push_back(block_with_yield(std::move(arguments)));
  follow_format(op, counts ? "{}" : "do region <attributes {} >");
}

}  // namespace tidemill::frontend::mlir
