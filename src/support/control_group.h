#pragma once

#include <cstddef>
#include <optional>

namespace tidemill {

// What Linux control groups, of version 1 or 2, allow this process. Empty means no limit.

/// The processor-time quota, in processors, rounded up.
std::optional<int> control_group_processors();

/// The memory limit, less what is in use and cannot be reclaimed.
std::optional<std::size_t> control_group_free_memory();

}  // namespace tidemill
