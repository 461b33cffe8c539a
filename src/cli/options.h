#pragma once

#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "tidemill/tidemill.h"

namespace tidemill::cli {

enum class Status : std::uint8_t { Success = 0, Problem = 1, WrongUsage = 2 };

/// A mistake in the command line, as against the model or the data.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// How close a float must be to its --expected_output.
struct Thresholds {
  std::map<DType, double> absolute{
      {DType::F16, 1e-3}, {DType::BF16, 1e-2}, {DType::F32, 1e-4}, {DType::F64, 1e-4}};
  double relative = 1e-5;
  std::string mode;
};

/// What the command line says. Each command has only some of it: see docs/cli.md.
struct Options {
  Status (*command)(const Options&) = nullptr;
  std::string model;
  std::string function;
  LoadOptions load;
  CompileOptions compile;
  std::vector<std::string> weights;
  std::string inputs_file;
  std::vector<std::string> inputs;
  bool random = false;
  std::string outputs_file;
  std::vector<std::string> outputs;
  std::optional<int> sample_rate;
  std::int64_t printed_elements = 1024;
  std::string expect_file;
  std::optional<double> min_snr_db;
  /// Whether the command line is one of iree-run-module's, whose printed results scripts may read.
  bool like_iree = false;
  std::vector<std::string> expected_outputs;
  Thresholds thresholds;
  bool find_nan = false;
  bool trace = false;
  std::vector<std::string> dumps;
  /// Empty for the reference evaluator.
  std::optional<Precision> against;
  bool profile = false;
  std::string perfetto_file;
  std::string graph_stage;
  bool lists_kernels = false;
  std::optional<int> kernel;
  bool assembly = false;
  std::optional<int> repeat;
  bool json = false;
};

/// A Status if the command line has been answered already, with help or a complaint.
std::variant<Options, Status> parse_options(int argc, const char* const* argv);

}  // namespace tidemill::cli
