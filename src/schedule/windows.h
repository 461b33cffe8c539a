#pragma once

#include "schedule/fuser.h"
#include "schedule/schedule.h"

namespace tidemill::schedule {

/// If the rows of `windows` are all the 3 x 3 windows of some images, channels last.
std::optional<Image> image_behind(const FusionContext& context, ir::Value windows);

}  // namespace tidemill::schedule
