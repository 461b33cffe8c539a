#include "frontend/mlir/syntax.h"

#include <algorithm>
#include <bit>

#include "support/error.h"

namespace tidemill::frontend::mlir {
namespace {

void require_attribute(bool is_right_kind, std::string_view wanted) {
  if (!is_right_kind) fail("expected {} as an attribute", wanted);
}

}  // namespace

DType Type::known_dtype() const {
  if (element.empty()) fail("{} has no element type", text);
  if (!dtype) fail("the element type {} is not supported", element);
  return *dtype;
}

const DeclaredShape& Type::known_shape() const {
  if (!shape) fail("{} has no rank", text);
  return *shape;
}

bool Attribute::boolean() const {
  require_attribute(kind == Kind::Bool, "a boolean");
  return text == "true";
}

std::int64_t Attribute::integer() const {
  require_attribute(kind == Kind::Number, "an integer");
  return parse_integer(text);
}

double Attribute::real() const {
  require_attribute(kind == Kind::Number, "a number");
  return real_literal(text, type ? type->known_dtype() : DType::F64);
}

std::string_view Attribute::string() const {
  require_attribute(kind == Kind::String || kind == Kind::Symbol, "a name");
  return text;
}

std::vector<const Attribute*> Attribute::array() const {
  require_attribute(kind == Kind::Array, "an array");
  std::vector<const Attribute*> values;
  values.reserve(items.size());
  for (const NamedAttribute& item : items) values.push_back(item.value);
  return values;
}

std::vector<std::int64_t> Attribute::integers() const {
  std::vector<std::int64_t> values;
  for (const Attribute* item : array()) values.push_back(item->integer());
  return values;
}

const AffineMap& Attribute::affine_map() const {
  require_attribute(kind == Kind::AffineMap, "an affine map");
  return map;
}

const Attribute* Operation::find(std::string_view attribute_name) const {
  const auto found = std::ranges::find(attributes, attribute_name, &NamedAttribute::name);
  return found == attributes.end() ? nullptr : found->value;
}

const Attribute& Operation::attribute(std::string_view attribute_name) const {
  const Attribute* found = find(attribute_name);
  if (!found) fail("the attribute `{}` is missing", attribute_name);
  return *found;
}

double real_literal(std::string_view token, DType dtype) {
  if (!token.starts_with("0x") || !is_float(dtype)) return parse_real(token);
  const std::int64_t bits = parse_integer(token);
  if (dtype == DType::F64) return std::bit_cast<double>(bits);
  if (static_cast<std::uint64_t>(bits) >> (8 * size_of(dtype)) != 0) {
    fail("{} has too many bits for {}", token, name_of(dtype));
  }
  if (dtype == DType::F32) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  return decode_float(dtype, static_cast<std::uint16_t>(bits));
}

}  // namespace tidemill::frontend::mlir
