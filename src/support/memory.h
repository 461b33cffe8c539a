#pragma once

#include <cstddef>
#include <memory>

namespace tidemill {

/// Zeroed memory, aligned to 64 bytes and never null. Large blocks lie on huge pages.
/// Throws an Error that gives the amount when the machine cannot hold it.
std::shared_ptr<void> allocate(std::size_t bytes);

/// What the process could still take without swapping, within its control group's limit.
std::size_t available_memory();

}  // namespace tidemill
