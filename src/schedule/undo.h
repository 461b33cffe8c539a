#pragma once

#include "schedule/schedule.h"

namespace tidemill::schedule {

/// Where a call can still be refused after it has updated an input in place, adds a step that saves what the
/// update replaces, and an Undo that puts it back. Both cost what the update does, and not what the input
/// would.
void make_updates_undoable(Schedule& schedule);

}  // namespace tidemill::schedule
