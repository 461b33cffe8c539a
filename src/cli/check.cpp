#include "commands.h"
#include "inputs.h"
#include "progress_line.h"
#include "terminal.h"

namespace tidemill::cli {

Status check_command(const Options& options) {
  const Model model = while_showing("reading", [&] { return Model(options.model, options.load); });
  Sources sources;
  const Weights weights = read_weights(options, sources);
  const CheckReport found =
      while_showing("compiling", [&] { return check(model, weights, options.compile); });
  for (const std::string& line : found.remarks) remark("{}", line);
  for (const std::string& line : found.problems) remark("{}", line);
  if (!found.problems.empty()) return Status::Problem;
  report("{}: ok: compiled {}", options.model, counted(std::ssize(model.function_names()), "function"));
  return Status::Success;
}

}  // namespace tidemill::cli
