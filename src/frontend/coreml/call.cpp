#include "frontend/coreml/call.h"

#include <algorithm>

#include "ops/folding.h"
#include "support/error.h"

namespace tidemill::frontend::coreml {

void Call::bind(std::string_view key, std::vector<Datum> values) {
  if (has(key)) fail("`{}` is given twice", key);
  arguments_.push_back({key, std::move(values)});
}

void Call::require_all_read() const {
  for (const Bound& argument : arguments_) {
    if (!argument.read) fail("the argument `{}` is not supported", argument.key);
  }
}

DType Call::declared_dtype() const {
  if (op_.outputs.empty()) fail("there is no result");
  return op_.outputs[0].type.dtype();
}

bool Call::has(std::string_view key) const { return std::ranges::count(arguments_, key, &Bound::key) > 0; }

const std::vector<Datum>& Call::values(std::string_view key) const {
  const auto found = std::ranges::find(arguments_, key, &Bound::key);
  if (found == arguments_.end()) fail("the argument `{}` is missing", key);
  found->read = true;
  return found->values;
}

std::vector<Array> Call::tensors(std::string_view key) const {
  std::vector<Array> arrays;
  for (const Datum& value : values(key)) {
    if (!std::holds_alternative<Array>(value)) fail("`{}` must be a tensor, not a string", key);
    arrays.push_back(std::get<Array>(value));
  }
  return arrays;
}

Array Call::tensor(std::string_view key) const {
  const std::vector<Array> arrays = tensors(key);
  if (arrays.size() != 1) fail("`{}` must be one tensor, not {}", key, arrays.size());
  return arrays[0];
}

std::string Call::text(std::string_view key, std::optional<std::string_view> otherwise) const {
  if (otherwise && !has(key)) return std::string(*otherwise);
  const std::vector<Datum>& given = values(key);
  if (given.size() != 1 || !std::holds_alternative<std::string>(given[0])) fail("`{}` must be a string", key);
  return std::get<std::string>(given[0]);
}

double Call::real(std::string_view key, double otherwise) const {
  const std::optional<double> number = has(key) ? tensor(key).uniform() : otherwise;
  if (!number) fail("`{}` must be a constant number", key);
  return *number;
}

Shape Call::sizes(std::string_view key) const {
  std::optional<Shape> folded = ops::fold_integers(tensor(key));
  if (!folded) fail("`{}` must be integers that follow from constants and the inputs' sizes", key);
  return *std::move(folded);
}

std::vector<std::int64_t> Call::integers(std::string_view key) const {
  std::vector<std::int64_t> constants;
  for (const Expr& size : sizes(key)) {
    if (!size.is_constant()) fail("`{}` must be constant", key);
    constants.push_back(size.constant());
  }
  return constants;
}

std::vector<std::int64_t> Call::integers(std::string_view key, std::int64_t count,
                                         std::int64_t otherwise) const {
  std::vector<std::int64_t> constants = has(key) ? integers(key) : std::vector(count, otherwise);
  if (std::ssize(constants) != count)
    fail("`{}` must have {} elements, not {}", key, count, constants.size());
  return constants;
}

std::int64_t Call::integer(std::string_view key, std::optional<std::int64_t> otherwise) const {
  if (!otherwise && !has(key)) fail("the argument `{}` is missing", key);
  return integers(key, 1, otherwise.value_or(0))[0];
}

ops::Axes Call::axes(std::string_view key, Array x) const {
  return has(key) ? integers(key) : ops::axis_range(0, x.rank());
}

}  // namespace tidemill::frontend::coreml
