#pragma once

#include <span>
#include <string>

#include "json.h"
#include "values.h"

namespace tidemill::cli {

/// The time, work and traffic of each kernel in a call.
class Profile {
 public:
  Profile(const Function& function, std::span<const Tensor> inputs, std::int64_t calls);

  /// The kernels that were launched, slowest first.
  Json as_json() const;
  void report_table() const;
  /// The last call, in the JSON format that Perfetto and Chrome read.
  std::string perfetto_trace() const;

 private:
  struct Row {
    int kernel = 0;
    double launches = 0;
    double seconds = 0;
    double flops = 0;
    double bytes = 0;
    double fallback_flops = 0;
  };

  std::vector<KernelInfo> kernels_;
  std::vector<Row> rows_;
  std::vector<Launch> last_call_;
};

/// As in "product f32[16,96], torch.aten.linear, lines 12-14, 17".
std::string kernel_text(const KernelInfo& kernel);

}  // namespace tidemill::cli
