#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "frontend/declared.h"
#include "frontend/source.h"
#include "tidemill/tensor.h"

/// A Core ML program (MIL) as a tree. It owns its strings, and does not depend on how it was stored.
namespace tidemill::frontend::coreml {

struct Type {
  /// `tensor`, `list`, `dict`, `tuple` or `state`. A scalar is a tensor of rank 0.
  std::string kind;
  std::string element;
  DeclaredShape shape;
  /// The types that the other kinds hold.
  std::vector<Type> parameters;

  /// Fails unless this is a tensor of a supported element type.
  DType dtype() const;
  /// As in `fp16[1,?]`.
  std::string str() const;
};

/// The element type that MIL calls `name`, if tensors can have it.
std::optional<DType> dtype_named(std::string_view name);

/// A tensor in a weight file.
struct Blob {
  std::string path;
  std::uint64_t offset = 0;
};

struct Constant {
  Type type;
  /// A string, numbers, a blob, or the items of a list or tuple. A dictionary's items are pairs.
  std::variant<std::string, Tensor, Blob, std::vector<Constant>> value;
};

struct Variable {
  std::string name;
  Type type;
};

/// A variable's name, or a constant in its place.
using Binding = std::variant<std::string, Constant>;

struct Argument {
  std::string key;
  /// Several for a tuple.
  std::vector<Binding> bindings;
};

struct Attribute {
  std::string key;
  Constant value;
};

struct Operation;

struct Block {
  std::vector<Variable> inputs;
  std::vector<Operation> operations;
  std::vector<std::string> outputs;
  int last_line = 0;
};

struct Operation {
  std::string name;
  int line = 0;
  std::vector<Variable> outputs;
  std::vector<Argument> arguments;
  std::vector<Attribute> attributes;
  std::vector<Block> blocks;
};

struct Function {
  std::string name;
  /// The version of iOS whose ops it uses.
  int opset = 0;
  int line = 0;
  std::vector<Attribute> attributes;
  Block body;
};

/// Null if there is none.
const Constant* find_attribute(const std::vector<Attribute>& attributes, std::string_view key);

/// Reads the text of a `model.mil`, version 1.0 or 1.3.
std::vector<Function> parse(const Source& source);

}  // namespace tidemill::frontend::coreml
