#include "frontend/coreml/call.h"

#include <algorithm>
#include <limits>

#include "ops/control.h"
#include "ops/folding.h"
#include "ops/views.h"

namespace tidemill::frontend::coreml {

void Call::bind(std::string_view key, std::vector<Datum> values) {
  if (has(key)) fail("`{}` is given twice", key);
  arguments_.push_back({key, std::move(values)});
}

void Call::require_all_read() const {
  if (!blocks_read_) blocks(0);
  for (const Bound& argument : arguments_) {
    if (!argument.read) fail("the argument `{}` is not supported", argument.key);
  }
}

const std::vector<Block>& Call::blocks(std::size_t count) const {
  if (op_.blocks.size() != count) fail("it takes {} blocks, not {}", count, op_.blocks.size());
  blocks_read_ = true;
  return op_.blocks;
}

void Call::ignore(std::string_view key) const {
  if (has(key)) values(key);
}

const Type& Call::declared_type() const {
  if (op_.outputs.empty()) fail("there is no result");
  return op_.outputs[0].type;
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
    if (!std::holds_alternative<Array>(value)) fail("`{}` must be a tensor, not {}", key, kind_of(value));
    arrays.push_back(std::get<Array>(value));
  }
  return arrays;
}

const Datum& Call::one_like(std::string_view key, const Datum& example) const {
  const std::vector<Datum>& given = values(key);
  if (given.size() != 1) fail("`{}` must be one value, not {}", key, given.size());
  if (given[0].index() != example.index())
    fail("`{}` must be {}, not {}", key, kind_of(example), kind_of(given[0]));
  return given[0];
}

std::string Call::text(std::string_view key, std::optional<std::string_view> otherwise) const {
  return otherwise && !has(key) ? std::string(*otherwise) : one<std::string>(key);
}

DType Call::dtype(std::string_view key, std::optional<std::string_view> otherwise) const {
  const std::optional<DType> named = dtype_named(text(key, otherwise));
  if (!named) fail("the type {} is not supported", text(key));
  return *named;
}

double Call::real(std::string_view key, std::optional<double> otherwise) const {
  const std::optional<double> number = otherwise && !has(key) ? otherwise : tensor(key).uniform();
  if (!number) fail("`{}` must be a constant number", key);
  return *number;
}

Shape Call::measured(std::string_view key, std::int64_t least) const {
  constexpr std::int64_t kMostSizes = 64;
  const Array x = tensor(key);
  if (std::optional<Shape> folded = ops::fold_integers(x)) return *std::move(folded);
  const Expr count = element_count(x.shape());
  if (is_float(x.dtype()) || !count.is_constant() || count.constant() > kMostSizes)
    fail("`{}` must be a few integers", key);
  Shape sizes;
  for (std::int64_t i = 0; i < count.constant(); ++i) {
    const Array element = select(reshape(x, {count}), 0, i);
    const std::optional<Shape> folded = ops::fold_integers(element);
    sizes.push_back(folded ? folded->front() : measure(element, least));
  }
  return sizes;
}

Shape Call::positions(std::string_view key, std::int64_t count) const {
  return counted(key, measured(key, std::numeric_limits<std::int32_t>::min()), count);
}

std::vector<std::int64_t> Call::integers(std::string_view key) const {
  const std::optional<Shape> folded = ops::fold_integers(tensor(key));
  if (!folded || !std::ranges::all_of(*folded, &Expr::is_constant))
    fail("`{}` must be constant integers", key);
  std::vector<std::int64_t> constants;
  for (const Expr& element : *folded) constants.push_back(element.constant());
  return constants;
}

std::vector<std::int64_t> Call::integers(std::string_view key, std::int64_t count,
                                         std::int64_t otherwise) const {
  return has(key) ? counted(key, integers(key), count) : std::vector(count, otherwise);
}

std::int64_t Call::integer(std::string_view key, std::optional<std::int64_t> otherwise) const {
  if (!otherwise && !has(key)) fail("the argument `{}` is missing", key);
  return integers(key, 1, otherwise.value_or(0))[0];
}

std::int64_t Call::positive(std::string_view key, std::optional<std::int64_t> otherwise) const {
  const std::int64_t value = integer(key, otherwise);
  if (value < 1) fail("`{}` must be positive", key);
  return value;
}

ops::Axes Call::axes(std::string_view key, Array x) const {
  return has(key) ? integers(key) : ops::axis_range(0, x.rank());
}

}  // namespace tidemill::frontend::coreml
