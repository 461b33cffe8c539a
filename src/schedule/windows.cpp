#include "schedule/windows.h"

#include "ir/views.h"

namespace tidemill::schedule {
namespace {

using ir::Index;
using ir::Value;

/// `views` leads from the windows, [batch, 1, position, tap and channel], to images that are [batch, channel,
/// line, pixel].
bool are_windows(std::span<const Value> views, const ir::Shape& images) {
  const ir::Shape results{images[2] - (kFilterSide - 1), images[3] - (kFilterSide - 1)};
  const ir::Shape window{kFilterSide, kFilterSide, images[1]};
  if (views[0]->shape != ir::Shape{images[0], 1, ir::element_count(results), ir::element_count(window)})
    return false;
  const Index at =
      ir::axes_of(ir::Shape{images[0], results[0], results[1], kFilterSide, kFilterSide, images[1]});
  Index index{at[0], 0, ir::flatten(std::span(at).subspan(1, 2), results),
              ir::flatten(std::span(at).last(3), window)};
  for (const Value view : views) index = composed(view->map, index);
  return index == Index{at[0], at[5], at[1] + at[3], at[2] + at[4]};
}

}  // namespace

std::optional<Image> image_behind(const FusionContext& context, Value windows) {
  std::vector<Value> views;
  Value x = windows;
  do {
    if (!is_view(x)) return std::nullopt;
    views.push_back(x);
    x = x->operands[0];
  } while (x->rank() != 4 || !x->shape[1].is_constant() || !are_windows(views, x->shape));

  const ir::Shape& shape = x->shape;
  const Index line = ir::unflatten(Expr::axis(kBatch, shape[0] * shape[2]), ir::Shape{shape[0], shape[2]});
  Kernel kernel =
      Fuser(context).fetch(x, {line[0], Expr::axis(kColumn, shape[1]), line[1], Expr::axis(kRow, shape[3])});
  kernel.nest.rows = shape[3];
  kernel.nest.columns = shape[1];
  return Image{std::move(kernel), shape[2] - (kFilterSide - 1), shape[3] - (kFilterSide - 1)};
}

}  // namespace tidemill::schedule
