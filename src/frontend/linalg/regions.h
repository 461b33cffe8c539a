#pragma once

#include "frontend/interpreter/call.h"

namespace tidemill::frontend::linalg {

/// An op's region, which must take that many arguments and yield that many values.
const mlir::Region& region_of(const Call& c, std::size_t arguments, std::size_t results,
                              std::size_t which = 0);
std::vector<Array> run_on_arrays(const Call& c, const mlir::Region& region,
                                 const std::vector<Array>& arguments);

/// The same, for every point of some loops at once.
std::vector<Array> run_at(const Call& c, const mlir::Region& region, const std::vector<Array>& arguments,
                          std::vector<Array> indices);

/// The op of the region that makes a value, or null.
const mlir::Operation* maker_of(const mlir::Region& region, mlir::ValueId value);

/// A result of a region that is `total = op(total, term)`, where nothing else reads either total.
struct Accumulation {
  ir::Op op;
  mlir::ValueId term;
  /// Whether the op passes over NaN.
  bool skips_nan = false;
};
std::optional<Accumulation> accumulation(const mlir::Region& region, int result, int argument);

}  // namespace tidemill::frontend::linalg
