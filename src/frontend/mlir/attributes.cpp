#include "frontend/mlir/parser.h"
#include "support/error.h"

namespace tidemill::frontend::mlir {

using Kind = Attribute::Kind;

const Attribute* Parser::attribute() {
  const Scanner::Nesting nesting(scanner_);
  if (scanner_.at_number())
    return store({.kind = Kind::Number, .text = scanner_.number(), .type = optional_type()});
  if (scanner_.peek() == '"') return store({.kind = Kind::String, .text = scanner_.quoted()});
  if (scanner_.peek() == '@') return symbol();
  if (scanner_.accept("[")) return array_until("]");
  if (scanner_.peek() == '{') {
    Attribute entries{.kind = Kind::Dictionary};
    dictionary(entries.items);
    return store(std::move(entries));
  }
  if (scanner_.peek() == '#') {
    const int line = scanner_.line();
    const std::string_view name = scanner_.name_after_sigil();
    if (scanner_.touches('<') || name.find('.') != std::string_view::npos) return tagged_attribute(name);
    const auto found = attribute_aliases_.find(name);
    if (found == attribute_aliases_.end()) scanner_.fail_at(line, fmt::format("{} is not defined", name));
    return found->second;
  }

  const std::string_view word = scanner_.peek_word();
  if (word == "true" || word == "false") return store({.kind = Kind::Bool, .text = scanner_.word()});
  if (scanner_.accept_word("unit")) return store({});
  if (word == "loc") {
    skip_location();
    return store({});
  }
  if (scanner_.accept("array<")) {
    type();
    scanner_.accept(":");
    return array_until(">");
  }
  if (scanner_.accept("affine_map<")) {
    const Attribute* map = store({.kind = Kind::AffineMap, .map = parse_affine_map(scanner_)});
    scanner_.expect(">");
    return map;
  }
  for (const std::string_view tag :
       {"dense", "dense_resource", "opaque", "sparse", "affine_set", "strided"}) {
    if (word == tag) return tagged_attribute(scanner_.word());
  }
  return store({.kind = Kind::Type, .type = type()});
}

const Attribute* Parser::tagged_attribute(std::string_view tag) {
  const std::string_view body = scanner_.touches('<') ? scanner_.bracketed() : "";
  return store({.kind = Kind::Tagged, .text = tag, .body = body, .type = optional_type()});
}

const Attribute* Parser::array_until(std::string_view close) {
  Attribute array{.kind = Kind::Array};
  scanner_.list_until(close, [&] { array.items.push_back({"", attribute()}); });
  return store(std::move(array));
}

/// Of a nested reference such as `@module::@name`, the last part is kept.
const Attribute* Parser::symbol() {
  std::string_view name;
  do {
    if (scanner_.peek() != '@') scanner_.fail_expecting("a symbol");
    name = scanner_.rest().starts_with("@\"") && scanner_.accept("@") ? scanner_.quoted()
                                                                      : scanner_.name_after_sigil().substr(1);
  } while (scanner_.accept("::"));
  return store({.kind = Kind::Symbol, .text = name});
}

const Type* Parser::optional_type() { return scanner_.accept(":") ? type() : nullptr; }

void Parser::dictionary(std::vector<NamedAttribute>& entries) {
  scanner_.expect("{");
  scanner_.list_until("}", [&] {
    const std::string_view name = scanner_.peek() == '"' ? scanner_.quoted() : scanner_.word();
    entries.push_back({name, scanner_.accept("=") ? attribute() : store({})});
  });
}

void Parser::optional_dictionary(Operation& op) {
  if (scanner_.peek() == '{') dictionary(op.attributes);
}

const Attribute* Parser::store(Attribute attribute) {
  return &module_.attributes.emplace_back(std::move(attribute));
}

}  // namespace tidemill::frontend::mlir
