#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "tidemill/error.h"

namespace tidemill {

/// Reports the user's mistake. Front ends put the source location before the message.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

/// Calls `work`, and puts `place` before the message of any Error from it.
template <class Work>
auto at_place(std::string_view place, Work work) {
  try {
    return work();
  } catch (const Error& error) {
    fail("{}: {}", place, error.what());
  }
}

/// Checks for our own mistakes, in every build.
inline void ensure(bool condition, const char* expectation) {
  if (!condition) throw std::logic_error(std::string("internal error: expected that ") + expectation);
}

}  // namespace tidemill
