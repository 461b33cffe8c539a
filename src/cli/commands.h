#pragma once

#include "options.h"

namespace tidemill::cli {

Status run_command(const Options& options);
Status bench_command(const Options& options);
Status inspect_command(const Options& options);
Status check_command(const Options& options);

}  // namespace tidemill::cli
