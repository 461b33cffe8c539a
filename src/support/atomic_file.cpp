#include "support/atomic_file.h"

#include <fcntl.h>

#include <cstdio>
#include <random>

namespace tidemill {

namespace fs = std::filesystem;

AtomicFile::AtomicFile(const fs::path& path) : path_(path), file_(open_destination()) {
  if (!file_.is_open()) fail_with_errno(path, "write");
}

AtomicFile::~AtomicFile() {
  if (state_ == State::Temporary) unlink(temporary_.c_str());
}

int AtomicFile::open_destination() {
  constexpr int kFlags = O_WRONLY | O_CLOEXEC;
  constexpr mode_t kMode = 0666;
  std::error_code error;
  const fs::file_status status = fs::status(path_, error);
  if (fs::exists(status) && !fs::is_regular_file(status)) return open(path_.c_str(), kFlags);

  target_ = fs::weakly_canonical(fs::absolute(path_, error), error);
  if (error || !target_.has_filename()) fail("{}: cannot write: not a usable file name", path_.string());
  temporary_ = target_.parent_path() / fmt::format(".tidemill-{:08x}.tmp", std::random_device()());
  // A file with no name vanishes even if the process is killed, but not every file system has them.
  state_ = State::Unnamed;
  const int unnamed = open(target_.parent_path().c_str(), kFlags | O_TMPFILE, kMode);
  if (unnamed >= 0) return unnamed;
  state_ = State::Temporary;
  return open(temporary_.c_str(), kFlags | O_CREAT | O_EXCL, kMode);
}

void AtomicFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(file_.get(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail_with_errno(path_, "write");
    if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
  }
}

void AtomicFile::commit() {
  if (state_ == State::Unnamed) {
    // linkat() cannot replace a file, so the name comes in two steps.
    const std::string self = fmt::format("/proc/self/fd/{}", file_.get());
    if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      fail_with_errno(path_, "write");
    }
    state_ = State::Temporary;
  }
  if (state_ == State::Temporary && std::rename(temporary_.c_str(), target_.c_str()) != 0) {
    fail_with_errno(path_, "write");
  }
  state_ = State::InPlace;
}

}  // namespace tidemill
