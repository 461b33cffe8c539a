#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string_view>

namespace tidemill {

/// A whole file in memory, even one larger than memory. Writes change private copies of its pages and never
/// the file. Copies share the mapping.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  std::size_t size() const { return size_; }
  std::string_view text() const { return {data_.get(), size_}; }

  /// Some of the bytes, which keep the mapping alive. If the file ends too soon, an Error names `what`.
  std::shared_ptr<void> share(std::size_t offset, std::size_t bytes, std::string_view what) const;
  /// The same, for as long as the mapping lives.
  std::string_view text(std::size_t offset, std::size_t bytes, std::string_view what) const;

 private:
  std::filesystem::path path_;
  std::size_t size_ = 0;
  std::shared_ptr<char> data_;
};

}  // namespace tidemill
