#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tidemill/export.h"
#include "tidemill/function.h"

namespace tidemill {

struct LoadOptions {
  /// Refuses a program that needs a repair.
  bool strict = false;
};

/// A parsed program. Copies share it.
class TIDEMILL_API Model {
 public:
  /// Reads Torch-MLIR text, or a Core ML package, compiled folder or text, telling them apart by content.
  explicit Model(const std::filesystem::path& path, const LoadOptions& options = {});

  const std::filesystem::path& path() const;
  /// The files that were read, which for a folder lie inside it. Weight files are in the signatures.
  std::vector<std::filesystem::path> files() const;
  /// As in "Torch-MLIR" or "Core ML".
  std::string format() const;
  /// In source order.
  std::vector<std::string> function_names() const;
  /// The only function, or the one that a Core ML model names as its default. Otherwise empty.
  std::string default_function() const;
  /// How often each source op occurs in a function and those that it calls, most frequent first.
  std::vector<std::pair<std::string, int>> op_counts(const std::string& function) const;

  /// Translates a function anew; it may outlive the model. The name of the default may be left out.
  /// An Error lists every unsupported op.
  Function function(const std::string& name = "") const;

 private:
  struct TIDEMILL_INTERNAL State;
  std::shared_ptr<const State> state_;
};

}  // namespace tidemill
