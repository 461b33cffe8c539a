#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

#include "support/file_descriptor.h"

namespace tidemill {

/// A file that appears whole, at commit(), or not at all. Until then, an older one stays as it is.
/// A device or pipe, such as /dev/null, is written directly.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  const std::filesystem::path& path() const { return path_; }

  void write(std::string_view bytes);
  void commit();

 private:
  enum class State : std::uint8_t { Unnamed, Temporary, InPlace };

  int open_destination();

  std::filesystem::path path_;
  /// `path_` behind any symbolic links.
  std::filesystem::path target_;
  std::filesystem::path temporary_;
  State state_ = State::InPlace;
  FileDescriptor file_;
};

}  // namespace tidemill
