#pragma once

#include "options.h"

namespace tidemill::cli {

Status run_command(const Options& options);
Status bench_command(const Options& options);
Status compare_command(const Options& options);
/// `inspect` with --graph, --kernels or --kernel.
Status inspect_code(const Options& options);
Status inspect_command(const Options& options);
Status check_command(const Options& options);

}  // namespace tidemill::cli
