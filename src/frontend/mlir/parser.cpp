#include "frontend/mlir/parser.h"

#include "support/error.h"

namespace tidemill::frontend::mlir {
namespace {

constexpr std::int64_t kMaxResults = 1 << 16;

/// Exporters unpack a list right after the op that makes it.
void note_unpacking(std::vector<Operation>& operations) {
  const Operation& last = operations.back();
  if (last.name != "torch.prim.ListUnpack" || last.operands.size() != 1 || operations.size() < 2) return;
  Operation& maker = operations.end()[-2];
  if (maker.first_result == last.operands[0])
    maker.unpacked_count = static_cast<int>(last.result_types.size());
}

}  // namespace

Parser::Parser(Module& module)
    : module_(module), scanner_(module.source.text, module.source.file, module.source.first_line) {}

void Parser::read_module() {
  while (true) {
    if (scanner_.accept("{-#")) {
      read_resources();
    } else if (!starts_mlir(scanner_.rest())) {
      break;
    } else if (scanner_.peek() == '#' || scanner_.peek() == '!') {
      read_alias();
    } else {
      module_.operations.push_back(operation());
    }
  }
  if (module_.operations.empty()) scanner_.fail_expecting("a module or a function");
  require_end_of_program(scanner_);
}

void Parser::read_alias() {
  const std::string_view name = scanner_.name_after_sigil();
  scanner_.expect("=");
  if (name.starts_with('#')) {
    const Attribute* value = attribute();
    attribute_aliases_[name] = value;
  } else {
    scanner_.accept_word("type");
    const Type* value = type();
    types_[name] = value;
  }
}

void Parser::read_resources() {
  const auto entry = [&](const auto& self) -> void {
    const Scanner::Nesting nesting(scanner_);
    const std::string_view key = scanner_.peek() == '"' ? scanner_.quoted() : scanner_.word();
    scanner_.expect(":");
    if (scanner_.accept("{")) {
      scanner_.list_until("}", [&] { self(self); });
    } else {
      module_.resources[key] = attribute()->text;
    }
  };
  scanner_.list_until("#-}", [&] { entry(entry); });
}

Operation Parser::operation() {
  const Scanner::Nesting nesting(scanner_);
  Operation op{.line = scanner_.line()};
  const std::vector<ResultGroup> groups = result_groups();
  std::size_t result_count = 0;
  for (const ResultGroup& group : groups) result_count += group.count;
  op.result_types.resize(result_count);

  if (scanner_.peek() == '"') {
    generic_form(op);
  } else {
    custom_form(op);
  }
  skip_location();
  if (op.result_types.size() != result_count) {
    scanner_.fail_at(op.line, fmt::format("{}: {} results are named, but {} have types", op.name,
                                          result_count, op.result_types.size()));
  }
  op.first_result = module_.value_count;
  for (const ResultGroup& group : groups) define(group.name, group.count, op.line);
  return op;
}

std::vector<Parser::ResultGroup> Parser::result_groups() {
  std::vector<ResultGroup> groups;
  if (scanner_.peek() != '%') return groups;
  scanner_.list_until("=", [&] {
    if (scanner_.peek() != '%') scanner_.fail_expecting("a result's name");
    const std::string_view name = scanner_.name_after_sigil();
    const std::int64_t count = scanner_.accept(":") ? scanner_.integer() : 1;
    if (count < 1 || count > kMaxResults)
      scanner_.fail_at(scanner_.line(), "the result count is out of range");
    groups.push_back({name, static_cast<int>(count)});
  });
  return groups;
}

void Parser::generic_form(Operation& op) {
  op.name = scanner_.quoted();
  scanner_.expect("(");
  operands(op);
  scanner_.expect(")");
  if (scanner_.accept("<")) {
    dictionary(op.attributes);
    scanner_.expect(">");
  }
  if (scanner_.accept("(")) scanner_.list_until(")", [&] { op.regions.push_back(region()); });
  optional_dictionary(op);
  scanner_.expect(":");
  scanner_.expect("(");
  scanner_.list_until(")", [&] { op.operand_types.push_back(type()); });
  if (op.operand_types.size() != op.operands.size()) {
    scanner_.fail_at(op.line, fmt::format("{}: {} operands have {} types", op.name, op.operands.size(),
                                          op.operand_types.size()));
  }
  scanner_.expect("->");
  op.result_types = result_types();
}

Region Parser::region(std::vector<Argument> arguments) {
  const int line = scanner_.line();
  scanner_.expect("{");
  if (scanner_.peek() == '^') {
    scanner_.name_after_sigil();
    if (scanner_.accept("(")) scanner_.list_until(")", [&] { arguments.push_back(argument()); });
    scanner_.expect(":");
  }

  const std::size_t outer_names = defined_.size();
  Region region{.first_argument = module_.value_count};
  for (const Argument& each : arguments) {
    define(each.name, 1, line);
    region.argument_types.push_back(each.type);
  }
  while (!scanner_.accept("}")) {
    if (scanner_.peek() == '^')
      scanner_.fail_at(scanner_.line(), "branches between blocks are not supported");
    if (scanner_.at_end()) scanner_.fail_expecting(fmt::format("a `}}` for the `{{` at line {}", line));
    region.operations.push_back(operation());
    note_unpacking(region.operations);
  }
  for (; defined_.size() > outer_names; defined_.pop_back()) values_.erase(defined_.back());
  return region;
}

/// A function that is only declared leaves its arguments unnamed.
Parser::Argument Parser::argument() {
  Argument argument;
  if (scanner_.peek() == '%') {
    argument.name = scanner_.name_after_sigil();
    scanner_.expect(":");
  }
  argument.type = type();
  std::vector<NamedAttribute> attributes;
  if (scanner_.peek() == '{') dictionary(attributes);
  for (const auto& [name, bound] : attributes) {
    // TorchScript's importer leaves the type open, and says here what the caller will pass.
    if (name != "torch.type_bound" || !bound->type || !bound->type->is_tensor()) continue;
    Type& narrowed = module_.types.emplace_back(*bound->type);
    narrowed.kind = argument.type->kind;
    argument.type = &narrowed;
  }
  skip_location();
  return argument;
}

ValueId Parser::operand() {
  if (scanner_.peek() != '%') scanner_.fail_expecting("a value");
  const int line = scanner_.line();
  const std::string_view name = scanner_.name_after_sigil();
  const std::int64_t member = scanner_.touches('#') && scanner_.accept("#") ? scanner_.integer() : 0;
  const auto found = values_.find(name);
  if (found == values_.end()) scanner_.fail_at(line, fmt::format("{} is not defined", name));
  if (member < 0 || member >= found->second.count) {
    scanner_.fail_at(line, fmt::format("{} has no result {}", name, member));
  }
  const ValueId id = found->second.first + static_cast<int>(member);
  if (id >= std::ssize(module_.is_used)) module_.is_used.resize(id + 1);
  module_.is_used[id] = true;
  return id;
}

void Parser::operands(Operation& op) {
  if (scanner_.peek() != '%') return;
  do op.operands.push_back(operand());
  while (scanner_.accept(","));
}

void Parser::define(std::string_view name, int count, int line) {
  if (!values_.try_emplace(name, Definition{module_.value_count, count}).second) {
    scanner_.fail_at(line, fmt::format("{} is defined twice", name));
  }
  defined_.push_back(name);
  module_.value_names.emplace_hint(module_.value_names.end(), module_.value_count, name);
  if (__builtin_add_overflow(module_.value_count, count, &module_.value_count)) {
    scanner_.fail_at(line, "there are too many values");
  }
}

void Parser::skip_location() {
  if (scanner_.accept_word("loc")) scanner_.bracketed();
}

Module parse(Source source) {
  Module module{.source = std::move(source)};
  Parser(module).read_module();
  module.is_used.resize(module.value_count);
  return module;
}

}  // namespace tidemill::frontend::mlir
