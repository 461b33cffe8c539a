#include "runtime/kernel_cache.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <vector>

#include "codegen/cpu/jit.h"
#include "support/atomic_file.h"

namespace tidemill::runtime {
namespace {

namespace fs = std::filesystem;

/// An entry starts with this, so that damage and misplaced files are noticed.
std::string seal(const std::string& key, std::string_view object) {
  return codegen::digest(key + std::string(object));
}

}  // namespace

fs::path KernelCache::user_folder() {
  if (const char* root = std::getenv("XDG_CACHE_HOME"); root && *root == '/')
    return fs::path(root) / "tidemill";
  if (const char* home = std::getenv("HOME"); home && *home == '/') return fs::path(home) / ".cache/tidemill";
  return {};
}

KernelCache::KernelCache(const fs::path& folder, std::uintmax_t limit) : limit_(limit) {
  if (folder.empty()) return;
  std::error_code ignored;
  fs::create_directories(folder.parent_path(), ignored);
  mkdir(folder.c_str(), S_IRWXU);
  struct stat status{};
  const bool is_private = stat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
                          status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
  if (is_private) folder_ = folder;
}

std::optional<std::string> KernelCache::find(const std::string& key) const {
  if (folder_.empty()) return std::nullopt;
  std::ostringstream contents;
  contents << std::ifstream(folder_ / key, std::ios::binary).rdbuf();
  const std::string entry = std::move(contents).str();
  std::string object = entry.substr(std::min(entry.size(), codegen::kDigestLength));
  if (!entry.starts_with(seal(key, object))) return std::nullopt;
  std::error_code ignored;
  fs::last_write_time(folder_ / key, fs::file_time_type::clock::now(), ignored);
  return object;
}

void KernelCache::insert(const std::string& key, const std::string& object) const {
  if (folder_.empty()) return;
  try {
    AtomicFile file(folder_ / key);
    file.write(seal(key, object) + object);
    file.commit();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a full or read-only disk costs only a later
                            // compilation.
  }
  // Listing a full cache takes as long as compiling twenty kernels. Keys are hashes, so this is one in 256.
  if (key.ends_with("00")) trim();
}

void KernelCache::trim() const {
  struct Entry {
    fs::file_time_type used;
    std::uintmax_t bytes;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::error_code error;
  for (fs::directory_iterator file(folder_, error); !error && file != fs::directory_iterator();
       file.increment(error)) {
    std::error_code vanished;
    const std::uintmax_t bytes = file->file_size(vanished);
    if (!vanished) entries.push_back({file->last_write_time(vanished), bytes, file->path()});
  }
  std::ranges::sort(entries, std::greater(), &Entry::used);
  std::uintmax_t total = 0;
  for (const Entry& entry : entries) {
    total += entry.bytes;
    if (total > limit_) fs::remove(entry.path, error);
  }
}

}  // namespace tidemill::runtime
