#pragma once

#include "frontend/mlir/syntax.h"

namespace tidemill::frontend::mlir {

/// The format of an op on builtin tensors, if it is known.
std::optional<std::string_view> builtin_format(std::string_view op);

/// The parser's own declarations. Its users want parse(), in syntax.h.
class Parser {
 public:
  explicit Parser(Module& module);
  void read_module();

 private:
  // parser.cpp: the structure that all ops share.
  struct ResultGroup {
    std::string_view name;
    int count;
  };
  struct Argument {
    std::string_view name;
    const Type* type;
  };
  struct Definition {
    ValueId first;
    int count;
  };
  void read_alias();
  void read_resources();
  Operation operation();
  std::vector<ResultGroup> result_groups();
  void generic_form(Operation& op);
  Region region(std::vector<Argument> arguments = {});
  Argument argument();
  ValueId operand();
  void operands(Operation& op);
  void define(std::string_view name, int count, int line);
  void skip_location();

  // custom_syntax.cpp
  void custom_form(Operation& op);
  void follow_format(Operation& op, std::string_view format);
  void follow_directive(Operation& op, std::string_view directive);
  void signature(Operation& op);
  void mixed_list(Operation& op, std::string_view name);
  void trace_form(Operation& op);
  void module_form(Operation& op);
  void function_form(Operation& op);
  void global_form(Operation& op);
  void symbol_header(Operation& op);
  void skip_statement();

  // builtin_syntax.cpp
  /// False if the directive is none of its own.
  bool builtin_directive(Operation& op, std::string_view directive);
  void sized_type(Operation& op, bool is_result);
  Region block_with_yield(std::vector<Argument> arguments);
  void payload_form(Operation& op);
  void loop_form(Operation& op);

  // types.cpp
  const Type* type();
  const Type* function_type();
  std::vector<const Type*> type_list();
  std::vector<const Type*> result_types();

  // attributes.cpp
  const Attribute* attribute();
  const Attribute* tagged_attribute(std::string_view tag);
  const Attribute* array_until(std::string_view close);
  const Attribute* symbol();
  const Type* optional_type();
  void dictionary(std::vector<NamedAttribute>& entries);
  void optional_dictionary(Operation& op);
  const Attribute* store(Attribute attribute);

  Module& module_;
  Scanner scanner_;
  std::unordered_map<std::string_view, Definition> values_;
  /// The names in values_, oldest first, so that a region can forget its own.
  std::vector<std::string_view> defined_;
  /// By spelling or alias. A program has few types, and spells them out on every line.
  std::unordered_map<std::string_view, const Type*> types_;
  std::unordered_map<std::string_view, const Attribute*> attribute_aliases_;
};

}  // namespace tidemill::frontend::mlir
