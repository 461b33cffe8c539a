#pragma once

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
  std::string expect_file;
  std::optional<double> min_snr_db;
  std::optional<int> repeat;
  bool json = false;
};

/// A Status if the command line has been answered already, with help or a complaint.
std::variant<Options, Status> parse_options(int argc, const char* const* argv);

}  // namespace tidemill::cli
