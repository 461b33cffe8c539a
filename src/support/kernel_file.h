#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>

namespace tidemill {

/// The number after `key` on a line of a /proc or /sys file, such as "MemAvailable:" in /proc/meminfo.
std::optional<std::int64_t> read_kernel_field(const std::filesystem::path& file, std::string_view key);

}  // namespace tidemill
