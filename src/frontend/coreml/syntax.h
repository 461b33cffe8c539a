#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "frontend/declared.h"
#include "tidemill/signature.h"

/// A Core ML program (MIL) as a tree. It owns its strings, and does not depend on how it was stored.
namespace tidemill::frontend::coreml {

struct Type {
  /// `tensor`, `list`, `dict`, `tuple` or `state`. A scalar is a tensor of rank 0.
  std::string kind;
  std::string element;
  DeclaredShape shape;
  /// The types that the other kinds hold.
  std::vector<Type> parameters;

  /// Fails unless this is a tensor of a supported element type. Integers of under 8 bits are held as bytes.
  DType dtype() const;
  /// The width of such an integer, or else 0.
  int packed_bits() const;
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
  /// A package has no lines, so its ops are numbered instead.
  int line = 0;
  std::vector<Variable> outputs;
  std::vector<Argument> arguments;
  std::vector<Attribute> attributes;
  std::vector<Block> blocks;
};

/// What a model says about an input or an output, besides its type.
struct Feature {
  Colors colors = Colors::None;
  std::optional<double> default_value;
  /// These two cover the last axes, or none. Of enumerated shapes only the extremes are kept, since the sizes
  /// between them work as well.
  std::vector<ir::Range> ranges;
  DeclaredShape default_shape;

  /// Widens the ranges to hold a shape.
  void allow(const DeclaredShape& shape);
};

struct Function {
  std::string name;
  /// The version of iOS whose ops it uses.
  int opset = 0;
  int line = 0;
  Block body;
  std::map<std::string, Feature> features;
  /// What `@model_path` stands for.
  std::filesystem::path folder;
  /// Its name in a pipeline.
  std::string stage;
};

/// What a user calls: a function, or a pipeline of them. Each stage takes its inputs by name.
struct Entry {
  std::string name;
  std::vector<Function> stages;
  /// If empty, they are those that no later stage reads.
  std::vector<std::string> outputs;
};

struct Model {
  /// What errors name.
  std::string file;
  /// The folder that weight files must lie in.
  std::filesystem::path root;
  std::vector<Entry> entries;
  /// May be empty.
  std::string default_entry;
  /// Those of a folder that were read.
  std::vector<std::filesystem::path> files;
};

/// Null if there is none.
const Constant* find_attribute(const std::vector<Attribute>& attributes, std::string_view key);

/// Gives each function an entry of its own.
void add_entries(Model& model, std::vector<Function> functions);
/// Makes a model's default entry the next stages of a pipeline.
void add_stages(Model& pipeline, Model part, const std::string& name);

}  // namespace tidemill::frontend::coreml
