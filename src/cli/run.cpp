#include "commands.h"
#include "job.h"

namespace tidemill::cli {

Status run_command(const Options& options) {
  Job job(options);
  const bool has_other_use =
      !options.outputs_file.empty() || !options.outputs.empty() || !options.expect_file.empty();
  return job.deliver(job.call_showing_progress(), /*summarize_all=*/!has_other_use);
}

}  // namespace tidemill::cli
