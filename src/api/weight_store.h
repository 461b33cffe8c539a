#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/mapped_file.h"
#include "tensor/weight_file.h"
#include "tidemill/weights.h"

namespace tidemill {

class Weights::Store {
 public:
  struct Entry {
    std::string scope;
    StoredTensor stored;
    /// Its file, for messages.
    std::string origin;

    /// The tensor with the weight's shape and type, or with its own float type. An Error if it does not fit.
    Tensor as(const WeightInfo& weight) const;
  };

  const Entry* find(const std::string& scope, const std::string& key) const;

  /// Equal keys stay in the order in which they were added.
  std::multimap<std::string, Entry> entries;
  std::optional<MappedFile> blobs;
  std::vector<std::filesystem::path> files;
};

}  // namespace tidemill
