#pragma once

#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <string_view>
#include <system_error>

#include "support/error.h"

namespace tidemill {

/// Owns what open() returned.
class FileDescriptor {
 public:
  explicit FileDescriptor(int descriptor) : descriptor_(descriptor) {}
  FileDescriptor(const FileDescriptor&) = delete;
  FileDescriptor& operator=(const FileDescriptor&) = delete;
  ~FileDescriptor() {
    if (is_open()) close(descriptor_);
  }

  bool is_open() const { return descriptor_ >= 0; }
  int get() const { return descriptor_; }

 private:
  int descriptor_;
};

/// As in "x.npy: cannot open: No such file or directory".
[[noreturn]] inline void fail_with_errno(const std::filesystem::path& path, std::string_view action) {
  const std::string reason = std::generic_category().message(errno);
  fail("{}: cannot {}: {}", path.string(), action, reason);
}

}  // namespace tidemill
