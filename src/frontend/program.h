#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "tidemill/signature.h"

namespace tidemill::frontend {

/// Loops inside loops multiply. Once writing them out has added this many ops, the rest stay loops.
constexpr std::int64_t kMostUnrolledOps = 100'000;

/// What an input or a result is besides a tensor, as in Parameter.
struct Role {
  bool state = false;
  std::optional<double> default_value;
  Colors colors = Colors::None;
  std::string open_type;
};

struct Lowered {
  ir::Graph graph;
  /// One line for each kind of defect that was repaired, with its first location.
  std::vector<std::string> repairs;
  std::map<std::string, Role> roles;
  std::optional<Classifier> classifier;
  /// As in Signature. If it is not empty, the graph only stands in for those that lower_for() gives.
  std::string why_per_call;
  /// Whether the graph has the function's ports and nothing between them.
  bool is_hollow = false;
};

/// A parsed program, in any source format.
class Program {
 public:
  virtual ~Program() = default;

  /// As in "Torch-MLIR" or "Core ML".
  virtual std::string format() const = 0;
  /// The functions that a user may call, in source order.
  virtual std::vector<std::string> functions() const = 0;
  /// The files of a folder that were read.
  virtual std::vector<std::filesystem::path> files() const { return {}; }
  /// Empty unless the program names one.
  virtual std::string default_function() const { return ""; }
  /// How often each source op occurs in a function and those it calls, most frequent first.
  virtual std::vector<std::pair<std::string, int>> op_counts(const std::string& function) const = 0;
  /// Throws an Error with a line for every unsupported op, or else for the first other problem.
  virtual Lowered lower(const std::string& function) const = 0;
  /// The same, for just the types and shapes of these inputs.
  virtual Lowered lower_for(const std::string& function, std::span<const Tensor> /*inputs*/) const {
    return lower(function);
  }
  /// As lower(), but gives a stand-in for a function that only lower_for() can serve.
  virtual Lowered lower_or_defer(const std::string& function) const { return lower(function); }
};

/// Reads a file or a Core ML folder, telling the format by content.
std::unique_ptr<Program> read_program(const std::filesystem::path& path);

}  // namespace tidemill::frontend
