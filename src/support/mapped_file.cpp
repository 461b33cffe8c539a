#include "support/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "support/error.h"
#include "support/file_descriptor.h"

namespace tidemill {

MappedFile::MappedFile(const std::filesystem::path& path) : path_(path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!file.is_open() || fstat(file.get(), &status) != 0) fail_with_errno(path, "open");
  if (!S_ISREG(status.st_mode)) {
    fail("{}: expected a file, not a {}", path.string(),
         S_ISDIR(status.st_mode) ? "folder" : "pipe or device");
  }
  size_ = static_cast<std::size_t>(status.st_size);
  if (size_ == 0) {
    data_ = std::make_shared<char>();
    return;
  }
  // Without MAP_NORESERVE, Linux refuses a writable mapping that is larger than memory.
  void* base = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, file.get(), 0);
  if (base == MAP_FAILED) fail_with_errno(path, "map");
  // Where the file system can, it then reads into huge pages, from which weights stream much faster.
  madvise(base, size_, MADV_HUGEPAGE);
  data_ = {static_cast<char*>(base), [size = size_](char* data) { munmap(data, size); }};
}

std::shared_ptr<void> MappedFile::share(std::size_t offset, std::size_t bytes, std::string_view what) const {
  if (offset > size_ || bytes > size_ - offset) {
    fail("{}: the file is truncated: {} takes {} bytes from offset {}, but the file has {}", path_.string(),
         what, bytes, offset, size_);
  }
  return {data_, data_.get() + offset};
}

std::string_view MappedFile::text(std::size_t offset, std::size_t bytes, std::string_view what) const {
  return {static_cast<const char*>(share(offset, bytes, what).get()), bytes};
}

}  // namespace tidemill
