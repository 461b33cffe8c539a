#pragma once

#include <cstdint>
#include <vector>

#include "ops/array.h"

/// What programs declare about their values' sizes.
namespace tidemill::frontend {

/// A `?` in a declared shape.
constexpr std::int64_t kDynamic = -1;
/// The largest value of a size that has no declared limit. Products of a few such sizes still fit i64.
constexpr std::int64_t kMaxSize = std::int64_t{1} << 40;

using DeclaredShape = std::vector<std::int64_t>;

/// Whether some call could give `x` that shape.
bool may_have_shape(ops::Array x, const DeclaredShape& declared);
/// `x`, which may have that shape, with its declared static sizes. Calls must then bear them out.
ops::Array with_declared_shape(ops::Array x, const DeclaredShape& declared);

/// A symbol for an input's size, about which the program says nothing.
ir::Symbol unconstrained_size(std::string_view input, std::size_t axis);
/// Fails if a constant's shape has a dynamic size.
void require_static(const DeclaredShape& declared);

}  // namespace tidemill::frontend
