#include "frontend/coreml/syntax.h"

#include <algorithm>

#include "support/error.h"

namespace tidemill::frontend::coreml {

std::optional<DType> dtype_named(std::string_view name) {
  static constexpr std::pair<std::string_view, DType> kNames[] = {
      {"bool", DType::Bool}, {"int8", DType::I8},   {"int16", DType::I16},  {"int32", DType::I32},
      {"int64", DType::I64}, {"uint8", DType::U8},  {"uint16", DType::U16}, {"uint32", DType::U32},
      {"fp16", DType::F16},  {"bf16", DType::BF16}, {"fp32", DType::F32},   {"fp64", DType::F64},
  };
  for (const auto& [spelling, dtype] : kNames) {
    if (spelling == name) return dtype;
  }
  return std::nullopt;
}

DType Type::dtype() const {
  const std::optional<DType> known = dtype_named(element);
  if (!known) fail("the type {} is not supported", str());
  return *known;
}

std::string Type::str() const {
  if (kind != "tensor") return kind;
  std::string sizes;
  for (const std::int64_t size : shape) {
    if (!sizes.empty()) sizes += ',';
    sizes += size == kDynamic ? "?" : std::to_string(size);
  }
  return fmt::format("{}[{}]", element, sizes);
}

const Constant* find_attribute(const std::vector<Attribute>& attributes, std::string_view key) {
  const auto found = std::ranges::find(attributes, key, &Attribute::key);
  return found == attributes.end() ? nullptr : &found->value;
}

}  // namespace tidemill::frontend::coreml
