#include "profile.h"

#include <algorithm>
#include <cmath>

namespace tidemill::cli {
namespace {

std::string lines_text(std::span<const int> lines) {
  constexpr int kMostRuns = 6;
  std::string text = lines.size() == 1 ? "line " : "lines ";
  int runs = 0;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (runs == kMostRuns && i + 1 < lines.size()) return fmt::format("{} ... {}", text, lines.back());
    const int first = lines[i];
    while (i + 1 < lines.size() && lines[i + 1] == lines[i] + 1) ++i;
    text += fmt::format("{}{}", runs++ > 0 ? ", " : "", first);
    if (lines[i] > first) text += fmt::format("-{}", lines[i]);
  }
  return text;
}

double billions_a_second(double amount, double seconds) { return seconds > 0 ? amount / seconds / 1e9 : 0; }

}  // namespace

Profile::Profile(const Function& function, std::span<const Tensor> inputs, std::int64_t calls) {
  const Debugger debugger(function);
  kernels_ = debugger.kernels();
  rows_.resize(kernels_.size());
  const double share = 1 / static_cast<double>(calls);
  for (; calls > 0; --calls) {
    last_call_ = debugger.profile(inputs);
    for (const Launch& launch : last_call_) {
      Row& row = rows_[launch.kernel];
      row = {launch.kernel,
             row.launches + share,
             row.seconds + (share * launch.seconds),
             row.flops + (share * launch.flops),
             row.bytes + (share * launch.bytes),
             row.fallback_flops + (share * launch.fallback_flops)};
    }
  }
  std::erase_if(rows_, [](const Row& row) { return row.launches == 0; });
  std::ranges::sort(rows_, std::greater(), &Row::seconds);
}

Json Profile::as_json() const {
  Json list = Json::array();
  for (const Row& row : rows_) {
    const KernelInfo& kernel = kernels_[row.kernel];
    list.push_back({{"kernel", row.kernel},
                    {"kind", kernel.kind},
                    {"op", kernel.op},
                    {"type", kernel.type},
                    {"lines", kernel.lines},
                    {"launches", std::llround(row.launches)},
                    {"seconds", row.seconds},
                    {"flops", row.flops},
                    {"bytes", row.bytes},
                    {"fallback_flops", row.fallback_flops}});
  }
  return list;
}

void Profile::report_table() const {
  constexpr std::size_t kShown = 25;
  double total = 0;
  double flops = 0;
  double fallback_flops = 0;
  for (const Row& row : rows_) {
    total += row.seconds;
    flops += row.flops;
    fallback_flops += row.fallback_flops;
  }
  report("\nkernel  launches         ms  share  GFLOP/s     GB/s");
  for (const Row& row : std::span(rows_).first(std::min(rows_.size(), kShown))) {
    report("{:6} {:9.0f} {:10.3f} {:5.1f}% {:8.1f} {:8.1f}  {}", row.kernel, row.launches, 1e3 * row.seconds,
           100 * row.seconds / total, billions_a_second(row.flops, row.seconds),
           billions_a_second(row.bytes, row.seconds), kernel_text(kernels_[row.kernel]));
  }
  if (rows_.size() > kShown) report("... and {} more, which --json lists", rows_.size() - kShown);
  if (fallback_flops > 0)
    report("the int16 guard sent {:.2g}% of the arithmetic to f32", 100 * fallback_flops / flops);
}

std::string Profile::perfetto_trace() const {
  Json events = Json::array();
  for (const Launch& launch : last_call_) {
    const KernelInfo& kernel = kernels_[launch.kernel];
    events.push_back({{"name", fmt::format("{} {}", kernel.op, kernel.type)},
                      {"cat", kernel.kind},
                      {"ph", "X"},
                      {"pid", 1},
                      {"tid", 1},
                      {"ts", 1e6 * launch.start_seconds},
                      {"dur", 1e6 * launch.seconds},
                      {"args",
                       {{"kernel", launch.kernel},
                        {"source", lines_text(launch.lines)},
                        {"GFLOP/s", billions_a_second(launch.flops, launch.seconds)},
                        {"GB/s", billions_a_second(launch.bytes, launch.seconds)}}}});
  }
  return Json{{"traceEvents", events}}.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

std::string kernel_text(const KernelInfo& kernel) {
  return fmt::format("{} {}, {}, {}", kernel.kind, kernel.type, kernel.op, lines_text(kernel.lines));
}

}  // namespace tidemill::cli
