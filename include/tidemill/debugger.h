#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tidemill/export.h"
#include "tidemill/function.h"

namespace tidemill {

/// A value of the program, in the terms of its source.
struct SourceValue {
  /// As in "%12", "input arg0" or a trace's key.
  std::string name;
  /// As in "model.mlir:412: torch.aten.mm".
  std::string place;
  /// As in "f16[4,128]".
  std::string type;
};

struct ValueRange {
  SourceValue value;
  /// Both are NaN if any element is. With no elements, `min` exceeds `max`.
  double min;
  double max;
};

/// An op that made a NaN from none, or an infinity from finite operands. An input or a weight has none.
struct NanFinding {
  ValueRange result;
  std::vector<ValueRange> operands;
  /// Whether every value on some path from it to an output is also NaN or infinite.
  bool reaches_outputs;
};

/// How far two runs are apart at one value: the norm of the difference over that of the second run's value.
struct Deviation {
  SourceValue value;
  double error;
  /// The largest among its operands.
  double operand_error;
};

struct Comparison {
  /// In the order of the program: the ops whose error is far above both their operands' and their rounding.
  std::vector<Deviation> jumps;
  /// The results, and then the overwritten inputs.
  std::vector<Deviation> outputs;
};

/// A distinct piece of machine code. Equal layers launch the same one.
struct KernelInfo {
  /// "loop", "product", "attention", "sort" or "scan".
  std::string kind;
  /// The type of what its first launch stores, and the source op that does most of the work.
  std::string type;
  std::string op;
  /// The source lines that its first launch computes.
  std::vector<int> lines;
};

struct Launch {
  /// A position among Debugger::kernels().
  int kernel;
  std::vector<int> lines;
  double start_seconds;
  double seconds;
  double flops;
  /// What it reads and writes, each element counted once.
  double bytes;
  /// Those of `flops` that the guard on scaled int16 sent to f32.
  double fallback_flops;
};

enum class Listing : std::uint8_t { LlvmIr, Assembly };

/// Looks inside a function, with the weights and the options that it was last given. The function must
/// outlive it. See docs/debugging.md.
class TIDEMILL_API Debugger {
 public:
  explicit Debugger(const Function& function);

  // Each of these compiles and runs a copy of the function with probes in it, and leaves the inputs alone.

  /// Values by their names in the source, or by the keys of their trace ops.
  std::vector<Tensor> values(std::span<const std::string> names, std::span<const Tensor> inputs) const;
  /// The operands of the program's own trace ops.
  std::vector<ValueRange> traces(std::span<const Tensor> inputs) const;
  /// The first that reaches the outputs, or else the first of all.
  std::optional<NanFinding> find_nan(std::span<const Tensor> inputs) const;
  /// Against another precision, or else against the slow reference evaluator.
  Comparison compare(std::span<const Tensor> inputs, std::optional<Precision> against) const;

  /// Makes an ordinary call, and times each launch.
  std::vector<Launch> profile(std::span<const Tensor> inputs) const;

  /// The core graph as text, after the pass of that name, or as "lowered" or "final".
  std::string graph(const std::string& stage) const;
  std::vector<KernelInfo> kernels() const;
  /// Every generated function that a kernel uses.
  std::string listing(int kernel, Listing form) const;

 private:
  const Function& function_;
};

}  // namespace tidemill
