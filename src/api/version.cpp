#include "tidemill/version.h"

namespace tidemill {

std::string_view version() { return TIDEMILL_VERSION; }

}  // namespace tidemill
