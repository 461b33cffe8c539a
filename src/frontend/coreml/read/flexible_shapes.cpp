// The text's FlexibleShapeInformation: pairs of a heading and a dictionary by input.

#include "frontend/coreml/read/readers.h"
#include "support/error.h"

namespace tidemill::frontend::coreml {
namespace {

[[noreturn]] void refuse() { fail("FlexibleShapeInformation is malformed"); }

template <class T>
const T& as(const Constant& constant) {
  if (!std::holds_alternative<T>(constant.value)) refuse();
  return std::get<T>(constant.value);
}

template <class Visit>
void for_each_pair(const Constant& pairs, Visit visit) {
  for (const Constant& item : as<std::vector<Constant>>(pairs)) {
    const auto& pair = as<std::vector<Constant>>(item);
    if (pair.size() != 2) refuse();
    visit(as<std::string>(pair[0]), pair[1]);
  }
}

DeclaredShape integers_of(const Constant& vector) {
  const auto& tensor = as<Tensor>(vector);
  if (!is_integer(tensor.dtype())) refuse();
  DeclaredShape sizes(tensor.size());
  for (std::int64_t i = 0; i < tensor.size(); ++i) sizes[i] = tensor.get_integer(i);
  return sizes;
}

std::vector<ir::Range> ranges_of(const Constant& list) {
  std::vector<ir::Range> all;
  for (const Constant& item : as<std::vector<Constant>>(list)) {
    const DeclaredShape bounds = integers_of(item);
    if (bounds.size() != 2) refuse();
    all.push_back({bounds[0], bounds[1]});
  }
  return all;
}

}  // namespace

std::map<std::string, Feature> flexible_features(const Constant* information) {
  std::map<std::string, Feature> features;
  if (!information) return features;
  for_each_pair(*information, [&](const std::string& heading, const Constant& entries) {
    for_each_pair(entries, [&](const std::string& key, const Constant& value) {
      if (heading == "DefaultShapes") features[key].default_shape = integers_of(value);
      if (heading == "RangeDims") features[key].ranges = ranges_of(value);
      if (heading == "EnumeratedShapes") {
        for_each_pair(value, [&](const std::string& input, const Constant& shape) {
          features[input].allow(integers_of(shape));
        });
      }
    });
  });
  return features;
}

}  // namespace tidemill::frontend::coreml
