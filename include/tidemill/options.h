#pragma once

#include <cstdint>
#include <functional>
#include <optional>

namespace tidemill {

/// How narrow floats are rounded and products are summed: see docs/numerics.md.
enum class Precision : std::uint8_t { Wide, Exact, Default, Fast };

struct CompileOptions {
  Precision precision = Precision::Default;
  /// 0 means every processor that the process may use. Results do not depend on it.
  int threads = 0;
  /// Whether machine code is read from and written to the per-user kernel cache.
  bool cache = true;
  /// The number of the CUDA device that runs the function: see docs/cuda.md. Without one, the processor does.
  std::optional<int> gpu;
};

/// Told the finished share of a call's work, from 0 to 1, on the calling thread.
using Progress = std::function<void(double)>;

}  // namespace tidemill
