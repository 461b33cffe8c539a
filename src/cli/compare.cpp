#include <algorithm>
#include <cmath>

#include "commands.h"
#include "job.h"
#include "progress_line.h"
#include "terminal.h"

namespace tidemill::cli {
namespace {

void report_jumps(std::span<const Deviation> jumps) {
  constexpr std::size_t kShown = 8;
  if (jumps.empty()) report("no op adds much more error than its rounding");
  for (const Deviation& jump : jumps.first(std::min(jumps.size(), kShown))) {
    report("{}: the error {} grows from {:.1e} to {:.1e}, in {}: {}", jump.value.place,
           &jump == jumps.data() ? "first" : "again", jump.operand_error, jump.error, jump.value.name,
           jump.value.type);
  }
  if (jumps.size() > kShown) report("... and at {} more ops", jumps.size() - kShown);
}

}  // namespace

Status compare_command(const Options& options) {
  if (options.against == options.compile.precision)
    throw UsageError("--against names the precision that is run");
  const Job job(options);
  const Comparison comparison = while_showing(
      "comparing", [&] { return Debugger(job.function()).compare(job.inputs(), options.against); });
  report_jumps(comparison.jumps);
  const double required = required_snr_db(options, job.function().signature());
  Status status = Status::Success;
  for (const Deviation& output : comparison.outputs) {
    const double snr = -20 * std::log10(output.error);
    if (snr < required) status = Status::Problem;
    report("{}: {}: {}", output.value.name, snr < required ? "FAILED" : "ok",
           output.error == 0 ? "identical"
                             : fmt::format("relative error {:.1e}, or {:.1f} dB ({:g} required)",
                                           output.error, snr, required));
  }
  return status;
}

}  // namespace tidemill::cli
