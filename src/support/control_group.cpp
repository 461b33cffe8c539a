#include "support/control_group.h"

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "support/kernel_file.h"

namespace tidemill {
namespace {

namespace fs = std::filesystem;

/// The folders of the process's group and of its ancestors, whose limits also apply.
std::vector<fs::path> group_folders(const std::string& controller) {
  const fs::path root = "/sys/fs/cgroup";
  std::vector<fs::path> folders;
  std::ifstream groups("/proc/self/cgroup");
  std::string number;
  std::string controllers;
  std::string group;
  while (std::getline(groups, number, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, group)) {
    const bool version_2 = controllers.empty();
    if (!version_2 && ("," + controllers + ",").find("," + controller + ",") == std::string::npos) continue;
    folders.push_back(version_2 ? root : root / controller);
    for (const fs::path& part : fs::path(group).relative_path()) folders.push_back(folders.back() / part);
  }
  return folders;
}

/// Word `position` of a file, or 0 if it is missing or is not a number, like "max".
std::int64_t read_number(const fs::path& file, int position = 0) {
  std::ifstream stream(file);
  std::int64_t value = 0;
  for (int i = 0; i <= position; ++i) stream >> value;
  return stream ? value : 0;
}

}  // namespace

std::optional<int> control_group_processors() {
  std::optional<int> least;
  const auto limit_to = [&](std::int64_t quota, std::int64_t period) {
    if (quota <= 0 || period <= 0) return;
    const int processors = static_cast<int>((quota + period - 1) / period);
    least = std::min(least.value_or(processors), processors);
  };
  for (const fs::path& folder : group_folders("cpu")) {
    limit_to(read_number(folder / "cpu.max", 0), read_number(folder / "cpu.max", 1));
    limit_to(read_number(folder / "cpu.cfs_quota_us"), read_number(folder / "cpu.cfs_period_us"));
  }
  return least;
}

std::optional<std::size_t> control_group_free_memory() {
  std::optional<std::size_t> least;
  for (const fs::path& folder : group_folders("memory")) {
    const auto limit_to = [&](const char* limit_file, const char* anonymous_key) {
      const std::int64_t limit = read_number(folder / limit_file);
      if (limit <= 0) return;
      const std::int64_t used = read_kernel_field(folder / "memory.stat", anonymous_key).value_or(0);
      const auto left = static_cast<std::size_t>(std::max<std::int64_t>(limit - used, 0));
      least = std::min(least.value_or(left), left);
    };
    limit_to("memory.max", "anon");
    limit_to("memory.limit_in_bytes", "total_rss");
  }
  return least;
}

}  // namespace tidemill
