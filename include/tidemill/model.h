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
  /// Reads Torch-MLIR text, Core ML's MIL text or an .mlmodelc folder, telling them apart by content.
  explicit Model(const std::filesystem::path& path, const LoadOptions& options = {});

  const std::filesystem::path& path() const;
  /// As in "Torch-MLIR" or "Core ML".
  std::string format() const;
  /// In source order.
  std::vector<std::string> function_names() const;
  /// How often each source op occurs in a function and those that it calls, most frequent first.
  std::vector<std::pair<std::string, int>> op_counts(const std::string& function) const;

  /// Translates a function anew; it may outlive the model. The name may be left out if there is only one.
  /// An Error lists every unsupported op.
  Function function(const std::string& name = "") const;

 private:
  struct TIDEMILL_INTERNAL State;
  std::shared_ptr<const State> state_;
};

}  // namespace tidemill
