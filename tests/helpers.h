#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <string_view>
#include <vector>

#include "tidemill/error.h"
#include "tidemill/tensor.h"

namespace tidemill::test {

/// A folder that is deleted with all that it holds.
class Scratch {
 public:
  Scratch() {
    std::string pattern = std::filesystem::temp_directory_path() / "tidemill-test-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make " + pattern);
    folder_ = pattern;
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { std::filesystem::remove_all(folder_); }

  std::filesystem::path path(std::string_view name) const { return folder_ / name; }
  std::ptrdiff_t file_count() const {
    return std::distance(std::filesystem::directory_iterator(folder_), {});
  }

  std::filesystem::path write(std::string_view name, std::string_view contents) const {
    std::ofstream(path(name), std::ios::binary) << contents;
    return path(name);
  }

  std::string read(std::string_view name) const {
    std::ifstream stream(path(name), std::ios::binary);
    return {std::istreambuf_iterator<char>(stream), {}};
  }

 private:
  std::filesystem::path folder_;
};

/// Matches a function that throws an Error with all of these in its message.
template <class... Parts>
auto FailsWith(Parts... parts) {
  return testing::ThrowsMessage<Error>(testing::AllOf(testing::HasSubstr(parts)...));
}

inline Tensor tensor_of(DType dtype, std::vector<std::int64_t> shape, const std::vector<double>& values) {
  Tensor tensor(dtype, std::move(shape));
  for (std::int64_t i = 0; i < std::ssize(values); ++i) tensor.set(i, values[i]);
  return tensor;
}

inline std::vector<double> values_of(const Tensor& tensor) {
  std::vector<double> values(tensor.size() * (is_complex(tensor.dtype()) ? 2 : 1));
  for (std::int64_t i = 0; i < std::ssize(values); ++i) values[i] = tensor.get(i);
  return values;
}

}  // namespace tidemill::test
