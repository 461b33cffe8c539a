#pragma once

#include <string>
#include <vector>

#include "tidemill/export.h"
#include "tidemill/model.h"

namespace tidemill {

/// Each line appears once, however many functions it concerns.
struct CheckReport {
  std::vector<std::string> problems;
  std::vector<std::string> remarks;
};

/// Compiles every function and fits the weights to it, without reading their elements. A program that comes
/// with no weights, and is given none, gets a remark and not a problem.
TIDEMILL_API CheckReport check(const Model& model, const Weights& weights = {},
                               const CompileOptions& options = {});

}  // namespace tidemill
