#include "frontend/declared.h"

#include <algorithm>

#include "ops/views.h"
#include "support/error.h"

namespace tidemill::frontend {

bool may_have_shape(ops::Array x, const DeclaredShape& declared) {
  return std::ranges::equal(x.shape(), declared, [](const ir::Expr& size, std::int64_t wanted) {
    return wanted == kDynamic || (size.range().low <= wanted && wanted <= size.range().high);
  });
}

ops::Array with_declared_shape(ops::Array x, const DeclaredShape& declared) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (declared[axis] == kDynamic || x.size(axis) == declared[axis]) continue;
    x.graph().require_equal(x.size(axis), declared[axis], "a size differs from its declaration");
    x = ops::slice(x, axis, {0, declared[axis]});
  }
  return x;
}

ir::Symbol unconstrained_size(std::string_view input, std::size_t axis) {
  return {fmt::format("{}.dim{}", input, axis), {1, kMaxSize}, 1};
}

void require_static(const DeclaredShape& declared) {
  if (std::ranges::count(declared, kDynamic) > 0) fail("a constant must have a static shape");
}

}  // namespace tidemill::frontend
