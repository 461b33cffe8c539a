#include "support/kernel_file.h"

#include <fstream>
#include <limits>
#include <string>

namespace tidemill {

std::optional<std::int64_t> read_kernel_field(const std::filesystem::path& file, std::string_view key) {
  std::ifstream stream(file);
  for (std::string word; stream >> word; stream.ignore(std::numeric_limits<std::streamsize>::max(), '\n')) {
    std::int64_t value = 0;
    if (word == key && stream >> value) return value;
  }
  return std::nullopt;
}

}  // namespace tidemill
