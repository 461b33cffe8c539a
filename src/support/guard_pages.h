#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace tidemill {

/// For testing generated code: the end of each block of memory that lies against a page which faults. It is
/// slow, and temporaries then share no memory.
enum class GuardPages : std::uint8_t { None, After, Before };

/// At first, what TIDEMILL_GUARD_PAGES says: `after` or `before`.
GuardPages guard_pages();
void set_guard_pages(GuardPages side);

/// Zeroed memory, or null. What alignment leaves between the block and either page is checked when the block
/// is released, and the process aborts if that was written.
std::shared_ptr<void> allocate_guarded(std::size_t bytes, std::size_t alignment, GuardPages side);

}  // namespace tidemill
