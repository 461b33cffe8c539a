#include <algorithm>

#include "commands.h"
#include "job.h"
#include "json.h"
#include "memory_watch.h"
#include "profile.h"
#include "progress_line.h"

namespace tidemill::cli {
namespace {

bool needs_more_calls(const Options& options, std::int64_t done, double seconds) {
  constexpr int kFewestCalls = 3;
  if (options.repeat) return done < *options.repeat;
  return done < kFewestCalls || seconds < 1;
}

/// On a GPU the inputs and results stay there, so that the time is not that of copying them.
std::function<void()> steady_call(const Job& job, std::optional<int> gpu) {
  if (!gpu) return [&job] { job.call(); };
  std::vector<View> inputs;
  for (const Tensor& input : job.inputs()) inputs.push_back(copy_to_gpu(input, *gpu));
  auto call = [&job, gpu, inputs] {
    call_on_gpu(job.function(), inputs);
    wait_for_gpu(*gpu);
  };
  // The second call at these addresses is captured as a graph.
  call();
  call();
  return call;
}

/// In order of duration. Each call's results are gone before the next, which can then reuse their memory.
std::vector<double> time_steady_calls(const Job& job, const Options& options) {
  const ProgressLine line("timing more calls");
  const std::function<void()> call = steady_call(job, options.compile.gpu);
  std::vector<double> durations;
  for (const Stopwatch all; needs_more_calls(options, std::ssize(durations), all.seconds());) {
    const Stopwatch one;
    call();
    durations.push_back(one.seconds());
  }
  std::ranges::sort(durations);
  return durations;
}

void write_text(TensorWriter& writer, std::string_view text) {
  const Tensor bytes(DType::U8, {std::ssize(text)});
  text.copy(bytes.data<char>(), text.size());
  writer.write(std::vector<NamedTensor>{{"", bytes}});
  writer.commit();
}

}  // namespace

Status bench_command(const Options& options) {
  MemoryWatch memory;
  Job job(options);
  std::optional<TensorWriter> trace;
  if (!options.perfetto_file.empty()) {
    require_unused(options.perfetto_file, job.sources(), job.output_paths());
    trace.emplace(options.perfetto_file, FileFormat::Raw);
  }

  const Stopwatch stopwatch;
  std::vector<Tensor> results = job.call_showing_progress();
  const double first = stopwatch.seconds();
  memory.sample();
  const Status status = job.deliver(results, /*summarize_all=*/false);
  results.clear();

  const std::vector<double> steady = time_steady_calls(job, options);
  Json figures{{"compile_s", job.compile_seconds()},
               {"first_s", first},
               {"median_s", (steady[(steady.size() - 1) / 2] + steady[steady.size() / 2]) / 2},
               {"min_s", steady.front()},
               {"peak_private_mb", static_cast<double>(memory.sample()) / 1e6},
               {"calls", steady.size()}};
  std::optional<Profile> profile;
  if (options.profile || trace) {
    constexpr std::int64_t kMostCalls = 100;
    while_showing("profiling", [&] {
      profile.emplace(job.function(), job.inputs(), std::min<std::int64_t>(std::ssize(steady), kMostCalls));
    });
  }
  if (trace) write_text(*trace, profile->perfetto_trace());
  if (options.json) {
    if (options.profile) figures["kernels"] = profile->as_json();
    report_json(figures);
  } else {
    for (const auto& item : figures.items()) report("{:16} {:.6g}", item.key(), item.value().get<double>());
    if (options.profile) profile->report_table();
  }
  return status;
}

}  // namespace tidemill::cli
