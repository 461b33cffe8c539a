#include <algorithm>

#include "commands.h"
#include "job.h"
#include "json.h"
#include "memory_watch.h"
#include "progress_line.h"

namespace tidemill::cli {
namespace {

bool needs_more_calls(const Options& options, std::int64_t done, double seconds) {
  constexpr int kFewestCalls = 3;
  if (options.repeat) return done < *options.repeat;
  return done < kFewestCalls || seconds < 1;
}

/// In order of duration. Each call's results are gone before the next, which can then reuse their memory.
std::vector<double> time_steady_calls(const Job& job, const Options& options) {
  const ProgressLine line("timing more calls");
  std::vector<double> durations;
  for (const Stopwatch all; needs_more_calls(options, std::ssize(durations), all.seconds());) {
    const Stopwatch one;
    job.call();
    durations.push_back(one.seconds());
  }
  std::ranges::sort(durations);
  return durations;
}

}  // namespace

Status bench_command(const Options& options) {
  MemoryWatch memory;
  Job job(options);

  const Stopwatch stopwatch;
  std::vector<Tensor> results = job.call_showing_progress();
  const double first = stopwatch.seconds();
  memory.sample();
  const Status status = job.deliver(results, /*summarize_all=*/false);
  results.clear();

  const std::vector<double> steady = time_steady_calls(job, options);
  const Json figures{{"compile_s", job.compile_seconds()},
                     {"first_s", first},
                     {"median_s", (steady[(steady.size() - 1) / 2] + steady[steady.size() / 2]) / 2},
                     {"min_s", steady.front()},
                     {"peak_private_mb", static_cast<double>(memory.sample()) / 1e6},
                     {"calls", steady.size()}};
  if (options.json) {
    report_json(figures);
  } else {
    for (const auto& item : figures.items()) report("{:16} {:.6g}", item.key(), item.value().get<double>());
  }
  return status;
}

}  // namespace tidemill::cli
