#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace tidemill::runtime {

/// Object files on disk, one for each key. It is disposable: whatever goes wrong, the caller just compiles.
class KernelCache {
 public:
  static constexpr std::uintmax_t kDefaultLimit = std::uintmax_t{256} << 20;

  /// $XDG_CACHE_HOME/tidemill, or else ~/.cache/tidemill. Empty if there is no home.
  static std::filesystem::path user_folder();

  /// The cache stays off unless the folder is, or can be made, private to this user: its files get executed.
  explicit KernelCache(const std::filesystem::path& folder, std::uintmax_t limit = kDefaultLimit);

  std::optional<std::string> find(const std::string& key) const;
  /// Trims the cache now and then.
  void insert(const std::string& key, const std::string& object) const;
  /// Removes the least recently used entries while the folder is over its limit.
  void trim() const;

 private:
  std::filesystem::path folder_;
  std::uintmax_t limit_;
};

}  // namespace tidemill::runtime
