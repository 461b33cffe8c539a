#pragma once

#include <string_view>

namespace tidemill {

/// As in "0.1.0".
std::string_view version();

}  // namespace tidemill
