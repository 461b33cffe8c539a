#pragma once

#include <string_view>

#include "tidemill/export.h"

namespace tidemill {

/// As in "0.1.0".
TIDEMILL_API std::string_view version();

}  // namespace tidemill
