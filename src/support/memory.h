#pragma once

#include <cstddef>
#include <memory>

namespace tidemill {

/// Zeroed memory, aligned to 64 bytes and never null. Large blocks lie on huge pages.
/// Throws an Error that gives the amount when the machine cannot hold it.
std::shared_ptr<void> allocate(std::size_t bytes);

/// The same for working memory. Blocks of middling size share huge pages, since on scattered small ones they
/// would collide in the second-level cache. Such a page lives as long as any of its blocks.
std::shared_ptr<void> allocate_working(std::size_t bytes);

/// What the process could still take without swapping, within its control group's limit.
std::size_t available_memory();

}  // namespace tidemill
