#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tidemill/export.h"
#include "tidemill/signature.h"
#include "tidemill/tensor.h"

namespace tidemill {

/// Tensors by key, for functions to take their weights from. One without a scope serves every scope.
/// Where several would serve, one of the very scope is preferred, and then the one that was added first.
/// Keys may differ from the program's by a prefix, and floats may have another type: see docs/weights.md.
class TIDEMILL_API Weights {
 public:
  Weights();
  Weights(Weights&&) noexcept;
  Weights& operator=(Weights&&) noexcept;
  ~Weights();

  /// Maps a safetensors, irpa or GGUF file, the shards that a safetensors index names, or a folder's one such
  /// file. A Core ML weight.bin stands for the one that the program names.
  void add_file(const std::filesystem::path& path, const std::string& scope = "");
  void add(const std::string& key, Tensor tensor, const std::string& scope = "");
  bool empty() const;
  /// The paths that were added, and the files that they led to.
  const std::vector<std::filesystem::path>& files() const;

  /// Remarks for the user on binding a function that reads these: prefixes, conversions, and entries that are
  /// never read, which may show that a file is meant for another program.
  std::vector<std::string> review(std::span<const WeightInfo> read) const;
  std::vector<std::string> review(std::span<const std::vector<WeightInfo>> functions) const;

  class TIDEMILL_INTERNAL Store;

 private:
  friend class Function;
  std::unique_ptr<Store> store_;
};

}  // namespace tidemill
