#include <algorithm>

#include "commands.h"
#include "diagnosis.h"
#include "job.h"
#include "terminal.h"

namespace tidemill::cli {

Status run_command(const Options& options) {
  Job job(options);
  // The call may overwrite its inputs, so this comes first.
  const Status diagnosis = diagnose(options, job);
  if (options.like_iree) report("EXEC @{}", job.function().name());
  const std::vector<Tensor> results = job.call_showing_progress();
  const bool has_other_use = !options.outputs_file.empty() || !options.outputs.empty() ||
                             !options.expect_file.empty() || !options.expected_outputs.empty();
  if (options.like_iree && !has_other_use) {
    for (std::size_t i = 0; i < results.size(); ++i)
      report("result[{}]: hal.buffer_view\n{}", i, iree_text(results[i], options.printed_elements));
  }
  return std::max(diagnosis, job.deliver(results, /*summarize_all=*/!has_other_use && !options.like_iree));
}

}  // namespace tidemill::cli
