#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "frontend/declared.h"
#include "frontend/mlir/affine.h"
#include "frontend/source.h"

/// MLIR text as a tree, whatever its dialects and their age. An op in custom syntax gets the operands and
/// attributes of its generic form. Strings are views of the text, with their escapes as they are.
namespace tidemill::frontend::mlir {

struct Type {
  enum class Kind : std::uint8_t {
    Element,        ///< `f32`, `index`
    BuiltinTensor,  ///< `tensor<4x?xf32>`
    ValueTensor,    ///< `!torch.vtensor<[4,?],f32>`
    MutableTensor,  ///< `!torch.tensor<[4,?],f32>`
    Function,
    Other,
  };
  Kind kind = Kind::Other;
  std::string_view text;
  /// The element type's name. It is empty if the program leaves the type open.
  std::string_view element;
  /// The element type, if it is one that tensors can have.
  std::optional<DType> dtype;
  /// Absent if the rank is open.
  std::optional<DeclaredShape> shape;
  std::vector<const Type*> inputs;
  std::vector<const Type*> results;

  bool is_tensor() const { return kind >= Kind::BuiltinTensor && kind <= Kind::MutableTensor; }
  /// The width of an element type such as i4, which has no DType and is held as one code in each byte.
  /// Otherwise 0.
  int code_bits() const {
    return element == "i2"                            ? 2
           : element == "i4" || element == "f4E2M1FN" ? 4
           : element == "f8E8M0FNU"                   ? 8
                                                      : 0;
  }
  /// Fail where the type does not say.
  DType known_dtype() const;
  const DeclaredShape& known_shape() const;
};

struct Attribute;

struct NamedAttribute {
  std::string_view name;
  const Attribute* value;
};

struct Attribute {
  enum class Kind : std::uint8_t {
    Unit,
    Bool,
    Number,
    String,
    Symbol,
    Array,
    Dictionary,
    Type,
    AffineMap,
    /// `text<body> : type`, such as `dense<1.0> : tensor<f32>`. Its user reads the body.
    Tagged,
  };
  Kind kind = Kind::Unit;
  std::string_view text;
  std::string_view body;
  const Type* type = nullptr;
  /// An array's items have no names.
  std::vector<NamedAttribute> items;
  AffineMap map;

  /// Each fails on an attribute of another kind.
  bool boolean() const;
  std::int64_t integer() const;
  double real() const;
  std::string_view string() const;
  std::vector<const Attribute*> array() const;
  std::vector<std::int64_t> integers() const;
  const AffineMap& affine_map() const;
};

/// In a list of static sizes, the place of one that is an operand.
constexpr std::string_view kOperandPlaceholder = "-9223372036854775808";

struct Operation;

/// Values are numbered across the whole module. Those that are defined together are consecutive.
using ValueId = int;

/// A region of one block.
struct Region {
  ValueId first_argument = 0;
  std::vector<const Type*> argument_types;
  std::vector<Operation> operations;
};

struct Operation {
  std::string_view name;
  int line = 0;
  std::vector<ValueId> operands;
  ValueId first_result = 0;
  /// Null for a result whose type the syntax leaves out.
  std::vector<const Type*> result_types;
  /// As many as the syntax spells out.
  std::vector<const Type*> operand_types;
  std::vector<NamedAttribute> attributes;
  std::vector<Region> regions;
  /// False for custom syntax that is not known here. Only the name, line and result count are then read.
  bool parsed = true;
  /// If its result is a list that a later op unpacks, the number of items that that op expects. Otherwise -1.
  int unpacked_count = -1;

  const Attribute* find(std::string_view attribute_name) const;
  const Attribute& attribute(std::string_view attribute_name) const;
};

struct Module {
  Source source;
  std::vector<Operation> operations;
  int value_count = 0;
  /// By ValueId: whether any op has it as an operand.
  std::vector<bool> is_used;
  /// The name of each group of values that are defined together, by its first.
  std::map<ValueId, std::string_view> value_names;
  /// The hexadecimal strings that `dense_resource` attributes name.
  std::unordered_map<std::string_view, std::string_view> resources;
  std::deque<Type> types;
  std::deque<Attribute> attributes;
};

/// Whether an op of this name is a module, or a function, in any version of MLIR.
constexpr bool is_module(std::string_view op) { return op == "module" || op == "builtin.module"; }
constexpr bool is_function(std::string_view op) {
  return op == "func" || op == "builtin.func" || op == "func.func" || op == "util.func";
}

constexpr bool is_global(std::string_view op) { return op == "util.global" || op == "ml_program.global"; }
/// Whether an op of this name ends a region, handing on its operands.
constexpr bool is_terminator(std::string_view op) {
  return op.ends_with("return") || op.ends_with(".yield") || op.ends_with(".condition");
}

/// The value of a float literal, which may be written as the bits of its type.
double real_literal(std::string_view token, DType dtype);

Module parse(Source source);

}  // namespace tidemill::frontend::mlir
