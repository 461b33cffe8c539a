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
class TIDEMILL_API Weights {
 public:
  Weights();
  Weights(Weights&&) noexcept;
  Weights& operator=(Weights&&) noexcept;
  ~Weights();

  /// Maps a safetensors file, or a Core ML weight.bin to stand for the one that the program names.
  void add_file(const std::filesystem::path& path, const std::string& scope = "");
  void add(const std::string& key, Tensor tensor, const std::string& scope = "");
  bool empty() const;

  /// Remarks on the entries that are not among `read`, since they may show that the file is meant for
  /// another program.
  std::vector<std::string> review(std::span<const WeightInfo> read) const;

  class TIDEMILL_INTERNAL Store;

 private:
  friend class Function;
  std::unique_ptr<Store> store_;
};

}  // namespace tidemill
