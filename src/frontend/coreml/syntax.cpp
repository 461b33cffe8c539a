#include "frontend/coreml/syntax.h"

#include <algorithm>

#include "support/error.h"

namespace tidemill::frontend::coreml {

std::optional<DType> dtype_named(std::string_view name) {
  static constexpr std::pair<std::string_view, DType> kNames[] = {
      {"bool", DType::Bool},          {"int8", DType::I8},        {"int16", DType::I16},
      {"int32", DType::I32},          {"int64", DType::I64},      {"uint8", DType::U8},
      {"uint16", DType::U16},         {"uint32", DType::U32},     {"fp16", DType::F16},
      {"bf16", DType::BF16},          {"fp32", DType::F32},       {"fp64", DType::F64},
      {"fp8e4m3fn", DType::F8E4M3FN}, {"fp8e5m2", DType::F8E5M2},
  };
  for (const auto& [spelling, dtype] : kNames) {
    if (spelling == name) return dtype;
  }
  return std::nullopt;
}

int Type::packed_bits() const {
  for (const std::string_view name : {"int4", "uint1", "uint2", "uint3", "uint4", "uint6"}) {
    if (name == element) return name.back() - '0';
  }
  return 0;
}

DType Type::dtype() const {
  if (packed_bits() > 0) return element.starts_with('u') ? DType::U8 : DType::I8;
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

void Feature::allow(const DeclaredShape& shape) {
  if (ranges.empty()) ranges.resize(shape.size(), {kMaxSize, 0});
  if (ranges.size() != shape.size()) fail("the enumerated shapes differ in rank");
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    ranges[axis] = {std::min(ranges[axis].low, shape[axis]), std::max(ranges[axis].high, shape[axis])};
}

void add_entries(Model& model, std::vector<Function> functions) {
  for (Function& function : functions) {
    if (model.default_entry.empty() && function.name == "main") model.default_entry = function.name;
    Entry& entry = model.entries.emplace_back(Entry{.name = function.name, .outputs = function.body.outputs});
    entry.stages.push_back(std::move(function));
  }
}

void add_stages(Model& pipeline, Model part, const std::string& name) {
  const auto entry = part.entries.size() == 1
                         ? part.entries.begin()
                         : std::ranges::find(part.entries, part.default_entry, &Entry::name);
  if (entry == part.entries.end()) fail("the stage `{}` has no default function", name);
  pipeline.files.insert(pipeline.files.end(), part.files.begin(), part.files.end());
  if (pipeline.entries.empty()) pipeline.entries.push_back({.name = "main"});
  for (Function& stage : entry->stages) {
    stage.stage = name + "/" + stage.stage;
    pipeline.entries[0].stages.push_back(std::move(stage));
  }
}

const Constant* find_attribute(const std::vector<Attribute>& attributes, std::string_view key) {
  const auto found = std::ranges::find(attributes, key, &Attribute::key);
  return found == attributes.end() ? nullptr : &found->value;
}

}  // namespace tidemill::frontend::coreml
