#include <algorithm>

#include "commands.h"
#include "job.h"
#include "profile.h"
#include "progress_line.h"

namespace tidemill::cli {

Status inspect_code(const Options& options) {
  Sources sources;
  Function function = open_function(options, sources);
  while_showing("compiling", [&] { function.compile(options.compile); });
  const Debugger debugger(function);
  if (options.lists_kernels) {
    int number = 0;
    for (const KernelInfo& kernel : debugger.kernels()) report("{:4}  {}", number++, kernel_text(kernel));
    return Status::Success;
  }
  std::string text = options.kernel ? debugger.listing(*options.kernel,
                                                       options.assembly ? Listing::Assembly : Listing::LlvmIr)
                                    : debugger.graph(options.graph_stage);
  std::ranges::replace(text, '\t', ' ');
  if (text.ends_with('\n')) text.pop_back();
  report("{}", text);
  return Status::Success;
}

}  // namespace tidemill::cli
