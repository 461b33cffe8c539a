#include "frontend/linalg/regions.h"

#include <algorithm>
#include <map>

#include "frontend/interpreter/interpreter.h"
#include "frontend/linalg/scalars.h"
#include "support/error.h"

namespace tidemill::frontend::linalg {
namespace {

std::int64_t count_uses(const mlir::Region& region, mlir::ValueId value) {
  std::int64_t count = 0;
  for (const mlir::Operation& op : region.operations) {
    count += std::ranges::count(op.operands, value);
    for (const mlir::Region& inner : op.regions) count += count_uses(inner, value);
  }
  return count;
}

}  // namespace

const mlir::Region& region_of(const Call& c, std::size_t arguments, std::size_t results, std::size_t which) {
  if (which >= c.op().regions.size()) fail("a region is missing");
  const mlir::Region& region = c.op().regions[which];
  if (region.argument_types.size() != arguments)
    fail("its region takes {} arguments, not {}", region.argument_types.size(), arguments);
  const std::size_t yielded = region.operations.empty() ? 0 : region.operations.back().operands.size();
  if (yielded != results) fail("its region yields {} values, not {}", yielded, results);
  return region;
}

std::vector<Array> run_on_arrays(const Call& c, const mlir::Region& region,
                                 const std::vector<Array>& arguments) {
  std::vector<Array> results;
  for (const Datum& result : c.interpreter().run_region(region, {arguments.begin(), arguments.end()}))
    results.push_back(as_array(c.graph(), result));
  return results;
}

std::vector<Array> run_at(const Call& c, const mlir::Region& region, const std::vector<Array>& arguments,
                          std::vector<Array> indices) {
  std::vector<Array>& current = c.interpreter().loop_indices;
  if (!current.empty()) fail("a structured op inside another is not supported");
  current = std::move(indices);
  std::vector<Array> results = run_on_arrays(c, region, arguments);
  current.clear();
  return results;
}

const mlir::Operation* maker_of(const mlir::Region& region, mlir::ValueId value) {
  const auto found = std::ranges::find_if(region.operations, [&](const mlir::Operation& op) {
    return op.result_types.size() == 1 && op.first_result == value;
  });
  return found == region.operations.end() ? nullptr : &*found;
}

std::optional<Accumulation> accumulation(const mlir::Region& region, int result, int argument) {
  using enum ir::Op;
  static const std::map<std::string_view, ir::Op> kOnNumbers{
      {"arith.addf", Add},     {"arith.addi", Add}, {"arith.mulf", Mul},    {"arith.muli", Mul},
      {"arith.minimumf", Min}, {"arith.minf", Min}, {"arith.minnumf", Min}, {"arith.minsi", Min},
      {"arith.maximumf", Max}, {"arith.maxf", Max}, {"arith.maxnumf", Max}, {"arith.maxsi", Max}};
  static const std::map<std::string_view, ir::Op> kOnBits{{"arith.andi", Min}, {"arith.ori", Max}};
  const mlir::ValueId before = region.first_argument + argument;
  const mlir::ValueId after = region.operations.back().operands[result];
  const mlir::Operation* op = maker_of(region, after);
  if (!op || op->operands.size() != 2 || std::ranges::count(op->operands, before) != 1 ||
      count_uses(region, before) != 1 || count_uses(region, after) != 1)
    return std::nullopt;
  const auto& known = region.argument_types[argument]->dtype == DType::Bool ? kOnBits : kOnNumbers;
  const auto found = known.find(op->name);
  if (found == known.end()) return std::nullopt;
  return Accumulation{found->second, op->operands[op->operands[0] == before], op->name.ends_with("numf")};
}

}  // namespace tidemill::frontend::linalg
