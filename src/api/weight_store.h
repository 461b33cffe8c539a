#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/mapped_file.h"
#include "tidemill/weights.h"

namespace tidemill {

class Weights::Store {
 public:
  struct Entry {
    std::string scope;
    Tensor tensor;
    /// Its file, for messages.
    std::string origin;
  };

  const Entry* find(const std::string& scope, const std::string& key) const;

  /// Equal keys stay in the order in which they were added.
  std::multimap<std::string, Entry> entries;
  std::optional<MappedFile> blobs;
};

}  // namespace tidemill
