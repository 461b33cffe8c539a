#include "frontend/coreml/inputs.h"

#include <algorithm>

#include "support/error.h"

namespace tidemill::frontend::coreml {
namespace {

[[noreturn]] void refuse() { fail("FlexibleShapeInformation does not fit the inputs"); }

const std::vector<Constant>& items_of(const Constant& collection) {
  const auto* items = std::get_if<std::vector<Constant>>(&collection.value);
  if (!items) refuse();
  return *items;
}

const Constant& item(const Constant& collection, std::size_t position) {
  if (position >= items_of(collection).size()) refuse();
  return items_of(collection)[position];
}

/// The value for a key, among pairs. Null if there is none, or no pairs.
const Constant* find(const Constant* pairs, std::string_view key) {
  if (!pairs) return nullptr;
  for (const Constant& pair : items_of(*pairs)) {
    const auto* name = std::get_if<std::string>(&item(pair, 0).value);
    if (name && *name == key) return &item(pair, 1);
  }
  return nullptr;
}

std::int64_t element(const Constant& vector, std::size_t position) {
  const Tensor* tensor = std::get_if<Tensor>(&vector.value);
  const auto offset = static_cast<std::int64_t>(position);
  if (!tensor || is_float(tensor->dtype()) || offset >= tensor->size()) refuse();
  return std::get<std::int64_t>(ops::element_of(*tensor, offset));
}

ir::Symbol flexible_size(const Constant* flexibility, const std::string& input, std::size_t axis) {
  ir::Symbol symbol = unconstrained_size(input, axis);
  auto& [low, high] = symbol.range;
  if (const Constant* ranges = find(find(flexibility, "RangeDims"), input)) {
    low = element(item(*ranges, axis), 0);
    const std::int64_t limit = element(item(*ranges, axis), 1);
    high = limit < 0 ? kMaxSize : std::min(limit, kMaxSize);
  } else if (const Constant* choices = find(flexibility, "EnumeratedShapes")) {
    // The sizes between the listed ones work as well, so only the extremes are kept.
    std::vector<std::int64_t> sizes;
    for (const Constant& choice : items_of(*choices)) {
      if (const Constant* shape = find(&item(choice, 1), input)) sizes.push_back(element(*shape, axis));
    }
    if (!sizes.empty()) symbol.range = {std::ranges::min(sizes), std::min(std::ranges::max(sizes), kMaxSize)};
  }
  if (low < 0 || low > high) fail("the range of {} is empty", symbol.name);
  const Constant* usual = find(find(flexibility, "DefaultShapes"), input);
  symbol.typical = std::clamp(usual ? element(*usual, axis) : 1, low, high);
  return symbol;
}

}  // namespace

ir::Shape input_shape(ir::Graph& graph, const Function& function, const Variable& input) {
  const Constant* flexibility = find_attribute(function.attributes, "FlexibleShapeInformation");
  ir::Shape shape;
  for (const std::int64_t size : input.type.shape) {
    shape.push_back(size == kDynamic ? graph.add_symbol(flexible_size(flexibility, input.name, shape.size()))
                                     : size);
  }
  return shape;
}

}  // namespace tidemill::frontend::coreml
