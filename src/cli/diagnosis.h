#pragma once

#include "job.h"

namespace tidemill::cli {

/// Does what --dump, --trace and --find-nan ask. A NaN that is found is a Problem.
Status diagnose(const Options& options, const Job& job);

}  // namespace tidemill::cli
