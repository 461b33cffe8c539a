#pragma once

#include <filesystem>
#include <vector>

#include "options.h"

namespace tidemill::cli {

/// The files that a command reads, which no output may replace.
using Sources = std::vector<std::filesystem::path>;

/// What --weights names.
Weights read_weights(const Options& options, Sources& sources);

/// What --inputs or --input gives.
std::vector<NamedTensor> read_inputs(const Options& options, const Signature& signature, Sources& sources);

}  // namespace tidemill::cli
